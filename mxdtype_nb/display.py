"""Show a report, or the progress towards one, wherever this process is running."""

from __future__ import annotations

import contextlib
import importlib
import sys
from typing import Iterator

from mxdtype_nb import cells
from mxdtype_nb.report import Report
from mxdtype_nb.runtime.isolation import Onlooker

_WORKING = "mxdtype: replaying the calls to find the fault and try fixes..."


def show(report: Report) -> None:
    if cells.shell() is None:
        print(report, file=sys.stderr)
        return
    from mxdtype_nb.explorer import explorer_for
    from mxdtype_nb.views import notebook

    notebook.show(report, explorer_for(report))


@contextlib.contextmanager
def progress() -> Iterator[Onlooker]:
    """Says so if the work proves slow. A notebook's notice is taken down afterwards."""
    if getattr(cells.shell(), "kernel", None) is None:
        yield Onlooker(lambda: print(_WORKING, file=sys.stderr, flush=True))
        return
    from IPython.display import DisplayHandle

    handle, shown = DisplayHandle(), []

    def announce() -> None:
        handle.display({"text/plain": _WORKING}, raw=True)
        shown.append(True)

    try:
        yield Onlooker(announce, lambda: importlib.import_module("mxdtype_nb.views.inspector"))
    finally:
        if shown:
            handle.update({"text/plain": ""}, raw=True)
