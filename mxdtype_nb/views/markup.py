"""The templates and static files. All of the user's text passes through here and is escaped."""

from __future__ import annotations

import functools
import re
from pathlib import Path
from typing import Any, Iterator

import jinja2
from markupsafe import Markup
from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, String

from mxdtype_nb import dtypes, words
from mxdtype_nb.views import diff, phrases, plan, ranges

_HERE = Path(__file__).parent
_TOKENS: dict[str, Any] = {"keyword": Keyword, "string": String, "comment": Comment}


def render(template: str, **values: Any) -> Markup:
    return Markup(_environment().get_template(template).render(values))


def part(macro: str, *arguments: Any) -> Markup:
    """One macro of parts.html."""
    return Markup(getattr(_environment().get_template("parts.html").module, macro)(*arguments))


def styles(*names: str) -> Markup:
    return Markup("".join(_static(f"{name}.css") for name in names))


def script(*names: str) -> Markup:
    """These modules joined into one, since neither a widget nor a saved page can load others."""
    source = "".join(_static(f"{name}.js") for name in names)
    return Markup(re.sub(r"^import .*\n", "", source, flags=re.MULTILINE))


def _static(name: str) -> str:
    return (_HERE / "static" / name).read_text(encoding="utf-8")


def _hue(dtype: str) -> str:
    """The CSS class that colours a dtype."""
    if dtype not in dtypes.BY_NAME:
        return "mxd-other"
    return f"mxd-{dtype if dtypes.is_float(dtype) else dtype.rstrip('0123456789')}"


def _breakable(name: str) -> Markup:
    """A long name that wraps after its underscores and dots."""
    return Markup("<wbr>").join(re.findall(r"[^_.]*[_.]+|[^_.]+", words.printable(name)))


def _code(source: str, span: tuple[int, int] | None = None) -> Markup:
    """A line of Python, coloured, with `span` marked."""
    start, stop = span or (0, 0)
    tokens = list(PythonLexer().get_tokens_unprocessed(source))

    def between(low: int, high: int) -> Iterator[Markup]:
        for at, token, text in tokens:
            piece = words.printable(text[max(low - at, 0) : max(high - at, 0)])
            style = next((name for name, kind in _TOKENS.items() if token in kind), None)
            if piece and style:
                yield Markup('<span class="mxd-{}">{}</span>').format(style, piece)
            else:
                yield Markup.escape(piece)

    if not 0 <= start < stop:
        return Markup().join(between(0, len(source)))
    pieces = [*between(0, start), Markup("<mark>"), *between(start, stop), Markup("</mark>")]
    return Markup().join([*pieces, *between(stop, len(source))])


def _changed(line: diff.Line, hunk: list[diff.Line]) -> tuple[int, int] | None:
    """The part of an added line that is new, where it clearly replaces one removed line."""
    removed = [other.text for other in hunk if other.sign == "-"] if line.sign == "+" else []
    for old in removed:
        head = _shared(old, line.text)
        tail = _shared(old[head:][::-1], line.text[head:][::-1])
        if head + tail >= 0.75 * len(old) and old.strip():
            return head, len(line.text) - tail
    return None


def _shared(one: str, other: str) -> int:
    """The length of their common start."""
    differing = (i for i, pair in enumerate(zip(one, other)) if pair[0] != pair[1])
    return next(differing, min(len(one), len(other)))


def _finalize(value: object) -> object:
    if isinstance(value, float):
        return round(value, 1)
    return words.printable(value) if type(value) is str else value


@functools.lru_cache(maxsize=None)
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        finalize=_finalize,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(words=words, phrases=phrases, diff=diff, ranges=ranges, plans=plan)
    environment.globals.update(styles=styles, script=script)
    environment.filters.update(hue=_hue, breakable=_breakable, code=_code, changed=_changed)
    return environment
