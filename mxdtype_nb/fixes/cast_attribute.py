"""Cast what an object keeps, where it is stored: ``self.master = weight.astype("float32")``."""

from __future__ import annotations

import ast
from typing import Iterator

from mxdtype_nb import dtypes
from mxdtype_nb.diagnose.lineage import uses
from mxdtype_nb.diagnose.odd_one import Move
from mxdtype_nb.diagnose.simulation import Effect
from mxdtype_nb.fixes import cast_input, spelling
from mxdtype_nb.fixes.remedy import Remedy, Situation
from mxdtype_nb.source import editing, names


def remedies(situation: Situation, move: Move) -> Iterator[Remedy]:
    scene = situation.scene
    for use in uses(scene, cast_input.links_to_cast(move))[:1]:
        spot, maker = use.arguments[0], use.value.step
        bindings = names.assignments(scene.notebook, spot)
        if not isinstance(spot.node, ast.Attribute) or len(bindings) != 1 or not maker:
            return
        stored = bindings[0].value
        if bindings[0].whole and scene.issuer(maker) == stored and maker.inputs:
            literal = editing.quoted(stored, move.target)
            yield Remedy(
                f"Keep {spelling.brief(spot)} in {move.target}",
                cast_input.cast(scene, stored, use, literal, move.target),
                Effect(values={use.value: move.target}),
                3.5,
                dtypes.loss(move.source, move.target) or "",
            )
