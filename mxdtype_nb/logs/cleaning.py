"""Undo what pasting, launchers and log services do to an error's text."""

from __future__ import annotations

import re
import unicodedata
from typing import Iterator

from mxdtype_nb.errors import InputError
from mxdtype_nb.logs.prefixes import without_prefixes
from mxdtype_nb.logs.records import unwrapped

MAX_CHARACTERS = 128 * 2**20
_BLOCK = 2**16
_COLOUR = re.compile(r"(?:\x1b|\\x1b|\\u001b|\\033|#033|\^\[|\ufffd)\[[0-9;]{0,40}[mK]")
_ESCAPED_BREAK = re.compile(r"(?:\\r)?\\n(?=[\s\"'\[]|[A-Z][a-zA-Z]+[ :]|mxnet\.base|$)")
_SUBSTITUTES = (
    *(("\\'", "'"), ('\\"', '"'), ("\r", "\n")),
    *(("\u2018", "'"), ("\u2019", "'"), ("\u201c", '"'), ("\u201d", '"')),
    *(("&lt;", "<"), ("&gt;", ">"), ("&quot;", '"'), ("&#39;", "'"), ("&#x27;", "'")),
    ("&amp;", "&"),
    *(("#011", " "), ("#012", "\n"), ("#015", "\n")),  # as syslog writes tabs and line ends
    (": :", "::"),  # from 1.7 on, MXNet splits the first "::" of a message
)


def clean(text: str) -> str:
    """The text with only single spaces and single line breaks."""
    if not isinstance(text, str):
        raise InputError(f"the error's text must be a str, not {type(text).__name__}")
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"the log has {len(text):,} characters and the limit is {MAX_CHARACTERS:,}: "
            "pass only its end"
        )
    text = text.replace("\0", "").lstrip("\ufeff\ufffd")
    text = _ESCAPED_BREAK.sub("\n", _COLOUR.sub("", unwrapped(text)))
    text = unicodedata.normalize("NFC", text)
    for old, new in _SUBSTITUTES:
        text = text.replace(old, new)
    return without_prefixes("\n".join(filter(None, map(_tidy, _whole_lines(text)))))


def _whole_lines(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = text.find("\n", start + _BLOCK) + 1 or len(text)
        yield text[start:end]
        start = end


def _tidy(block: str) -> str:
    lines = (_unquoted(" ".join(line.split())) for line in block.split("\n"))
    return "\n".join(filter(None, lines))


def _unquoted(line: str) -> str:
    # A lone ">" with no space after it is more likely the wrapped end of "->" than a quote mark.
    return line.lstrip("> ") if line.startswith(("> ", ">>")) or line == ">" else line
