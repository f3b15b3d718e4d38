"""Cast what an object keeps, where it is stored: ``self.master = weight.astype("float32")``."""

from __future__ import annotations

import ast
from typing import Iterator

from mxdtype_nb import dtypes
from mxdtype_nb.core.propagate import Effect
from mxdtype_nb.diagnose.blame import OperandToCast
from mxdtype_nb.diagnose.uses import uses
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.kinds import cast_input
from mxdtype_nb.fixes.priority import EditPlace, Priority
from mxdtype_nb.source import editing, names


def drafts(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    scene = situation.scene
    for use in uses(scene, cast_input.links_to_cast(odd))[:1]:
        spot, maker = use.arguments[0], use.value.step
        bindings = names.assignments(scene.notebook, spot)
        if not isinstance(spot.node, ast.Attribute) or len(bindings) != 1:
            return
        stored = bindings[0].value
        is_computed = maker and scene.issuer(maker) == stored and maker.inputs
        # State that is written to cannot be cast at the call, so here is the only place.
        is_state = not maker and stored.is_call and cast_input.is_written_under(scene, use)
        if bindings[0].whole and (is_computed or is_state):
            literal = editing.quoted(stored, odd.target)
            yield Draft(
                f"Keep {spelling.brief(spot)} in {odd.target}",
                cast_input.cast(scene, stored, use, literal, odd.target),
                Effect(values={use.value: odd.target}),
                Priority(place=EditPlace.VARIABLE),
                dtypes.loss(odd.source, odd.target) or "",
            )
