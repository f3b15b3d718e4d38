"""Show a report in the richest form that the running front end can display."""

from __future__ import annotations

from IPython.display import display

from mxdtype_nb.records.explorer import Explorer
from mxdtype_nb.records.finding import Results
from mxdtype_nb.views.front_end import in_kernel
from mxdtype_nb.views.text import to_text


def show(report: Results, explorer: Explorer | None = None) -> None:
    """In Jupyter, the static report and, if there is a graph, the inspector. Elsewhere, text."""
    if not in_kernel():
        print(to_text(report))
    elif report.graph and report.graph.nodes:
        from mxdtype_nb.views.inspector import Inspector

        display(Inspector(report, explorer))
    else:
        display(report)
