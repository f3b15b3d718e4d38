"""Show a report, wherever this process is running."""

from __future__ import annotations

import sys

from mxdtype_nb.report import Report
from mxdtype_nb.session import cells


def show(report: Report) -> None:
    if cells.of_the_file() is not None:  # the command shows one report, at the end
        return
    if cells.shell() is None:
        print(report, file=sys.stderr)
        return
    from mxdtype_nb.session.explorer import explorer_for
    from mxdtype_nb.views import notebook

    notebook.show(report, explorer_for(report))
