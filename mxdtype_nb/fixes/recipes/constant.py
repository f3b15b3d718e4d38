"""Replace a number that float16 cannot hold, if its exact size does not matter."""

from __future__ import annotations

import ast
import math
from typing import Iterator

from mxdtype_nb.core import ops
from mxdtype_nb.diagnose.blame import CastCost
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.edits.edit import Recipe
from mxdtype_nb.fixes.priority import Priority
from mxdtype_nb.source import editing

# Both leave room: the first can be added to a score, and the second can be divided by.
_LARGE, _SMALL = "1e4", "1e-4"


def drafts(situation: Situation) -> Iterator[Draft]:
    trace, symptom = situation.trace, situation.symptom
    if symptom is None or symptom.dtype != "float16":
        return
    gap, op = symptom.gap, situation.fault.step.call.op
    number = abs(symptom.constant or gap.peak)
    is_mask = number > 1 and math.isclose(gap.least, number, rel_tol=1e-3) and gap.non_finite > 0
    is_epsilon = number < 1 and symptom.constant and (ops.adds(op) or "maximum" in op)
    calls = filter(None, (trace.source.issuer(fault.step) for fault in situation.alike))
    written = dict.fromkeys(s for call in calls for s in spelling.literals(trace, call, number))
    if not written or not (is_mask or is_epsilon):
        return
    first, text = next(iter(written)), _LARGE if is_mask else _SMALL
    sign = "-" if isinstance(getattr(first.parent.node, "op", None), ast.USub) else ""
    recipe = Recipe(
        f"Use {sign}{text} instead of {sign}{first.text}, which float16 cannot hold",
        [change for spot in written for change in editing.replace(spot, text)],
        "a score that large is no longer masked" if is_mask else "results near zero change",
    )
    priority = Priority(cast_cost=CastCost(rounds=not is_mask))
    yield Draft(recipe, priority, rounds_to="" if is_mask else "float16")
