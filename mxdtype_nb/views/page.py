"""The report as one self-contained page, with pan, zoom and details."""

from __future__ import annotations

from typing import Any

from mxdtype_nb.errors import InputError
from mxdtype_nb.records.diagram import Outcome
from mxdtype_nb.records.finding import Results
from mxdtype_nb.views import markup, phrases
from mxdtype_nb.views.composing import compose
from mxdtype_nb.views.details import WHOLE, details
from mxdtype_nb.views.index import IndexedDiagram, State
from mxdtype_nb.views.outline import Outline
from mxdtype_nb.views.svg import draw

UNFOLDED_BOXES = 250


def to_page(
    report: Results,
    outcome: Outcome | None = None,
    what_if: str = "",
    warning: phrases.Heading | None = None,
) -> str:
    """With a what-if's HTML and its `outcome`, the graph is drawn as that would leave it."""
    heading = phrases.heading(report)
    heading = warning._replace(notes=heading.notes) if warning else heading
    figure = _figure(report, outcome) if report.graph and report.graph.nodes else None
    parts = {"heading": heading, "figure": figure, "what_if": what_if}
    return str(markup.render("page.html", report=report, **parts))


def _figure(report: Results, outcome: Outcome | None) -> dict[str, Any]:
    """A page has no kernel to lay out other views, so it carries two: folded and unfolded."""
    flow = IndexedDiagram(report)
    outline, state = Outline(flow, next(iter(report.findings), None)), State(flow, outcome)
    folds = (outline.first_view(), outline.filling(UNFOLDED_BOXES))
    scenes = [compose(outline, opened, state) for opened in folds[: 1 + (folds[0] != folds[1])]]
    drawings, keys = [], {WHOLE}
    for picture in scenes:
        try:
            drawings.append(draw(picture).svg)
        except InputError as error:
            if not drawings:
                return {"picture": picture, "problem": str(error)}
        else:
            keys |= {box.selects for box in picture.boxes} | {frame.id for frame in picture.frames}
    data = {
        "drawings": drawings,
        "details": {key: details(outline, state, key) for key in sorted(keys)},
        "fault": None if outline.fault is None else f"n{outline.fault}",
    }
    return {"picture": scenes[0], "problem": "", "data": data, "selected": data["fault"] or WHOLE}
