"""Show a report, or the progress towards one, wherever this process is running."""

from __future__ import annotations

import contextlib
import sys
from typing import Callable, Iterator

from mxdtype_nb import cells
from mxdtype_nb.report import Report

_WORKING = "mxdtype: replaying the calls to find the fault and try fixes..."


def show(report: Report) -> None:
    if cells.shell() is None:
        print(report, file=sys.stderr)
        return
    from mxdtype_nb.explorer import explorer_for
    from mxdtype_nb.views import notebook

    notebook.show(report, explorer_for(report))


@contextlib.contextmanager
def progress() -> Iterator[Callable[[], None]]:
    """Gives a function to call if the work proves slow. A notebook's notice is taken down after."""
    if getattr(cells.shell(), "kernel", None) is None:
        yield lambda: print(_WORKING, file=sys.stderr, flush=True)
        return
    from IPython.display import DisplayHandle

    handle, shown = DisplayHandle(), []

    def announce() -> None:
        handle.display({"text/plain": _WORKING}, raw=True)
        shown.append(True)

    try:
        yield announce
    finally:
        if shown:
            handle.update({"text/plain": ""}, raw=True)
