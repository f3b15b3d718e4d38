"""The cells of the running IPython shell, as Documents."""

from __future__ import annotations

import re
import sys
from typing import Any

from mxdtype_nb.source.documents import Document, split_lines

OUR_LINE = re.compile(r"\s*%%mxdtype\b(?P<options>[^\r\n]*)(?:\r\n|\r|\n|\Z)")
_RUNS_PYTHON = re.compile(r"\s*%%(?:time|capture|prun)\b[^\r\n]*(?:\r\n|\r|\n)")


def shell() -> Any:
    """None outside IPython."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def running(ipython: Any, body: str) -> tuple[int, str]:
    """The number and the whole text of the cell whose magic was handed `body`."""
    history = ipython.history_manager.input_hist_raw
    if history[-1].rstrip().endswith(body.strip()):
        return len(history) - 1, history[-1]
    return ipython.execution_count, f"%%mxdtype\n{body}"  # it is run without a history


def to_python(ipython: Any, raw: str, body: str) -> str:
    """`body`, the end of the cell `raw`, with each line at the number that the user sees."""
    above = raw[: raw.rfind(body.strip())]
    return "\n" * above.count("\n") + str(ipython.transform_cell(body))


def document(ipython: Any, number: int, raw: str) -> Document:
    ours = OUR_LINE.match(raw)
    text = body = raw[ours.end() :] if ours else raw
    while wrapper := _RUNS_PYTHON.match(body) or OUR_LINE.match(body):
        body = body[wrapper.end() :]
    parsed = ipython.history_manager.input_hist_parsed
    is_parsed = body is raw and number < len(parsed)
    python = parsed[number] if is_parsed else to_python(ipython, raw, body)
    first_line = len(split_lines(ours.group())) + 1 if ours else 1
    return Document(f"In[{number}]", text, python, ipython.user_ns, first_line)


def so_far(current: Document | None = None) -> list[Document]:
    ipython = shell()
    history = ipython.history_manager.input_hist_raw if ipython else []
    found = [
        document(ipython, number, raw)
        for number, raw in enumerate(history)
        if raw.strip() and not re.fullmatch(r"\s*%mxdtype\b.*\s*", raw)
    ]
    return [d for d in found if d.name != current.name] + [current] if current else found
