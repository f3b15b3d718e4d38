"""The static report: no script, and readable even where its styles are stripped."""

from __future__ import annotations

import base64
from typing import Any

from mxdtype_nb.errors import InputError
from mxdtype_nb.records.finding import Results
from mxdtype_nb.views import markup
from mxdtype_nb.views.composing import compose
from mxdtype_nb.views.index import IndexedDiagram, State
from mxdtype_nb.views.outline import Outline
from mxdtype_nb.views.svg import draw


def to_html(report: Results, *, is_stand_in: bool = False) -> str:
    """A stand-in is hidden for as long as the widget in the next output is alive."""
    figure = _figure(report) if report.graph and report.graph.nodes else None
    return str(markup.render("report.html", report=report, figure=figure, is_stand_in=is_stand_in))


def _figure(report: Results) -> dict[str, Any]:
    flow = IndexedDiagram(report)
    outline = Outline(flow, next(iter(report.findings), None))
    picture = compose(outline, outline.first_view(), State(flow))
    try:
        drawing = draw(picture, alone=True)
    except InputError as error:
        return {"picture": picture, "problem": str(error)}
    # An image, because an untrusted notebook strips inline SVG.
    data = base64.b64encode(drawing.svg.encode()).decode()
    return {"picture": picture, "problem": "", "data": data, "width": drawing.width}
