"""The cells of the running IPython shell, as Documents."""

from __future__ import annotations

import dataclasses
import linecache
import re
import sys
import traceback
from typing import TYPE_CHECKING, Any, Sequence

from mxdtype_nb.source.documents import (
    PROMPT,
    TIMED,
    Document,
    split_lines,
    without_prompt,
    without_timing,
)

if TYPE_CHECKING:
    from mxdtype_nb.source.ipynb import CodeCell

OUR_LINE = re.compile(rf"\s*(?:{PROMPT})?%%mxdtype\b(?P<options>[^\r\n]*)(?:\r\n|\r|\n|\Z)")
_RUNS_PYTHON = re.compile(
    rf"\s*(?:{PROMPT})?%%"
    r"(?:(?:time|capture|prun)\b[^\r\n]*|timeit(?: +-[a-z]+ ?\d*)* *)(?:\r\n|\r|\n)"
)
OUR_COMMAND = re.compile(r"\s*%mxdtype\b.*\s*")
UPDATE = re.compile(r"--update=(?P<names>[\w.,]+)")
RESUME = re.compile(r"--resume=(?P<digest>\w+)")
_CELL = ("<module>", "<cell line")


def shell() -> Any:
    """The running IPython shell, or None."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def name_of(filename: str) -> str:
    """ "In[3]" for the temporary file of a cell; any other name as it is."""
    compiled = "".join(linecache.getlines(filename)).split()
    history = shell().history_manager.input_hist_parsed if shell() and compiled else []
    numbers = [number for number, text in enumerate(history) if text.split() == compiled]
    if not numbers:  # %%mxdtype compiles its cell by itself
        numbers = [int(cell.name[3:-1]) for cell in so_far() if cell.python.split() == compiled]
    return f"In[{numbers[-1]}]" if numbers and compiled else filename


def raw_text(ipython: Any, name: str) -> str:
    """The whole text of a cell such as "In[3]"; "" if it ran without a history."""
    history, number = ipython.history_manager.input_hist_raw, int(name[3:-1])
    return str(history[number]) if number < len(history) else ""


def resumed_by(raw: str) -> str:
    """The digest of the cell from which a fix cell goes on; "" for any other cell."""
    ours = OUR_LINE.match(raw)
    option = RESUME.search(ours["options"]) if ours else None
    return option["digest"] if option else ""


def id_of(ipython: Any, name: str) -> str | None:
    """That which the front end gave the cell. IPython passes it on from 8.3."""
    return _ids(ipython).get(name)


def _ids(ipython: Any) -> dict[str, str | None]:
    ids: dict[str, str | None] = vars(ipython).setdefault("_mxdtype_ids", {})
    return ids


def note_start(ipython: Any, info: Any) -> None:
    if info.store_history:  # IPython stores it after this event
        number = len(ipython.history_manager.input_hist_raw)
        _ids(ipython)[f"In[{number}]"] = getattr(info, "cell_id", None)


def note_file(ipython: Any, cells: Sequence[CodeCell]) -> None:
    vars(ipython)["_mxdtype_file"] = cells


def of_the_file() -> Sequence[CodeCell] | None:
    """All the cells that ``mxdtype run`` runs; None in any other session."""
    return vars(shell()).get("_mxdtype_file") if shell() else None


def skipped(ipython: Any) -> set[int]:
    """The numbers of the fix cells that had nothing to do."""
    numbers: set[int] = vars(ipython).setdefault("_mxdtype_skipped", set())
    return numbers


def running(ipython: Any, body: str) -> tuple[int, str]:
    """The number and the whole text of the cell whose magic was handed `body`."""
    history = ipython.history_manager.input_hist_raw
    if _bare(history[-1]).endswith(_bare(body).lstrip()):
        return len(history) - 1, history[-1]
    return ipython.execution_count, f"%%mxdtype\n{body}"  # it is run without a history


def to_python(ipython: Any, raw: str, body: str) -> str:
    """`body`, the end of the cell `raw`, with each line at the number that the user sees."""
    above = len(_bare(raw).splitlines()) - len(_bare(body).lstrip().splitlines())
    return "\n" * above + str(ipython.transform_cell(body)).lstrip("\n")


def _bare(text: str) -> str:
    """The text without prompts or indentation, which IPython may drop before it calls a magic."""
    return "\n".join(without_prompt(line).strip() for line in split_lines(text)).rstrip()


def _unwrapped(text: str) -> str:
    while wrapper := _RUNS_PYTHON.match(text) or OUR_LINE.match(text):
        text = text[wrapper.end() :]
    return text


def document(ipython: Any, number: int, raw: str) -> Document:
    ours = OUR_LINE.match(raw)
    text = raw[ours.end() :] if ours else raw
    body = _unwrapped(text)
    parsed = ipython.history_manager.input_hist_parsed
    is_parsed = body is raw and number < len(parsed)
    python = parsed[number] if is_parsed else to_python(ipython, raw, body)
    first_line = len(split_lines(ours.group())) + 1 if ours else 1
    failed_at = _failures(ipython).get(number)
    option = UPDATE.search(ours["options"]) if ours else None
    updates = tuple(option["names"].split(",")) if option else ()
    cell = Document(f"In[{number}]", text, python, ipython.user_ns, first_line, failed_at, updates)
    if without_timing(body) == body:
        return cell
    untimed = to_python(ipython, without_timing(raw), without_timing(body))
    return dataclasses.replace(cell, python=untimed, compiled=python)


def rewritten(cell: Document, text: str) -> Document:
    """The same cell with another text."""
    untimed = without_timing(text)
    python = to_python(shell(), "\n" * (cell.first_line - 1) + untimed, _unwrapped(untimed))
    return dataclasses.replace(cell, text=text, python=python)


def note_ending(ipython: Any, result: Any) -> None:
    """IPython's history does not say which cells failed, or how far they got."""
    number, error = len(ipython.history_manager.input_hist_raw) - 1, result.error_in_exec
    if not result.info.store_history or not result.info.raw_cell.strip():
        return
    if result.success:
        _failures(ipython).pop(number, None)
    elif error is None:  # it could not be compiled
        _failures(ipython)[number] = 1
    else:
        _failures(ipython)[number] = _line_of(error, ipython, number)


def _line_of(error: BaseException, ipython: Any, number: int) -> int:
    cell = document(ipython, number, ipython.history_manager.input_hist_raw[number])
    header = len(cell.python) - len(cell.python.lstrip("\n"))  # %%time counts from below itself
    lines = [
        line + header if frame.f_code.co_filename in TIMED else line
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals is ipython.user_global_ns and frame.f_code.co_name.startswith(_CELL)
        if frame.f_code.co_filename not in TIMED or cell.is_under_a_magic
    ]
    return lines[-1] if lines else sys.maxsize  # an error that no line read comes after the last


def _failures(ipython: Any) -> dict[int, int]:
    failures: dict[int, int] = vars(ipython).setdefault("_mxdtype_failed_at", {})
    return failures


def so_far(current: Document | None = None) -> list[Document]:
    ipython = shell()
    history = ipython.history_manager.input_hist_raw if ipython else []
    found = [
        document(ipython, number, raw)
        for number, raw in enumerate(history)
        if raw.strip() and not OUR_COMMAND.fullmatch(raw) and number not in skipped(ipython)
    ]
    return [d for d in found if d.name != current.name] + [current] if current else found
