"""The cells of the running IPython shell, as Documents."""

from __future__ import annotations

import dataclasses
import re
import sys
import traceback
from typing import Any

from mxdtype_nb.source.documents import (
    PROMPT,
    TIMED,
    Document,
    split_lines,
    without_prompt,
    without_timing,
)

OUR_LINE = re.compile(rf"\s*(?:{PROMPT})?%%mxdtype\b(?P<options>[^\r\n]*)(?:\r\n|\r|\n|\Z)")
_RUNS_PYTHON = re.compile(
    rf"\s*(?:{PROMPT})?%%"
    r"(?:(?:time|capture|prun)\b[^\r\n]*|timeit(?: +-[a-z]+ ?\d*)* *)(?:\r\n|\r|\n)"
)
OUR_COMMAND = re.compile(r"\s*%mxdtype\b.*\s*")
UPDATE = re.compile(r"--update=(?P<names>[\w.,]+)")
_CELL = ("<module>", "<cell line")


def shell() -> Any:
    """The running IPython shell, or None."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def name_of(filename: str) -> str:
    """ "In[3]" for the temporary file of a cell. IPython 8.0 has no public way to ask for that."""
    number = getattr(shell() and shell().compile, "_filename_map", {}).get(filename)
    return filename if number is None else f"In[{number}]"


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
        if raw.strip() and not OUR_COMMAND.fullmatch(raw)
    ]
    return [d for d in found if d.name != current.name] + [current] if current else found
