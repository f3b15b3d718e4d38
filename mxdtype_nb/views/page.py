"""The report as one self-contained page, with pan, zoom and details."""

from __future__ import annotations

from typing import Any

from mxdtype_nb.errors import InputError
from mxdtype_nb.report import Report
from mxdtype_nb.views import markup
from mxdtype_nb.views.details import WHOLE, details
from mxdtype_nb.views.drawing import draw
from mxdtype_nb.views.flow import Flow, State
from mxdtype_nb.views.outline import Outline
from mxdtype_nb.views.scene import compose

UNFOLDED_BOXES = 250


def to_page(report: Report) -> str:
    figure = _figure(report) if report.graph and report.graph.nodes else None
    return str(markup.render("page.html", report=report, figure=figure))


def _figure(report: Report) -> dict[str, Any]:
    """A page has no kernel to lay out other views, so it carries two: folded and unfolded."""
    flow = Flow(report)
    outline, state = Outline(flow, next(iter(report.findings), None)), State(flow)
    folds = (outline.first_view(), outline.filling(UNFOLDED_BOXES))
    scenes = [compose(outline, opened, state) for opened in folds[: 1 + (folds[0] != folds[1])]]
    drawings, keys = [], {WHOLE}
    for scene in scenes:
        try:
            drawings.append(draw(scene).svg)
        except InputError as error:
            if not drawings:
                return {"scene": scene, "problem": str(error)}
        else:
            keys |= {box.selects for box in scene.boxes} | {frame.id for frame in scene.frames}
    data = {
        "drawings": drawings,
        "details": {key: details(outline, state, key) for key in sorted(keys)},
        "fault": None if outline.fault is None else f"n{outline.fault}",
    }
    return {"scene": scenes[0], "problem": "", "data": data}
