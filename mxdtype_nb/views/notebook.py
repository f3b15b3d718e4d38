"""Show a report in the richest form that the running front end can display."""

from __future__ import annotations

from IPython.core.getipython import get_ipython
from IPython.display import display

from mxdtype_nb.graph import Explorer
from mxdtype_nb.report import Report
from mxdtype_nb.views.text import to_text


def in_kernel() -> bool:
    return getattr(get_ipython(), "kernel", None) is not None


def show(report: Report, explorer: Explorer | None = None) -> None:
    if in_kernel():
        display(report)
    else:
        print(to_text(report))
