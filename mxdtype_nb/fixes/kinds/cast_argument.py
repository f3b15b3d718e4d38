"""Cast another argument of a library's call: the library may take a dtype from it."""

from __future__ import annotations

from typing import Iterator

from mxdtype_nb import dtypes
from mxdtype_nb.core.graph import Value
from mxdtype_nb.core.propagate import Effect
from mxdtype_nb.diagnose.blame import OperandToCast
from mxdtype_nb.diagnose.uses import Use
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.kinds import cast_input
from mxdtype_nb.fixes.priority import EditPlace, Priority


def drafts(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    """As in ``arange(n, dtype=length.dtype)``, which leaves no trace in a lineage."""
    scene, step, maker = situation.scene, situation.fault.step, odd.root.step
    if not maker or scene.is_direct(maker) or not dtypes.is_float(odd.source):
        return
    for call, frame in scene.sites(step.stack)[:1]:
        if maker not in scene.steps_under(call):
            return
        for spot in call.arguments:
            held: set[Value] = scene.values_of(spot, frame)
            if len(held) == 1 and (value := held.pop()).dtype == odd.source:
                dtype = spelling.dtype_at(situation, call, odd.target)
                use = Use(call, frame, [spot], value, is_direct=False)
                reads = cast_input.reads_through(scene, use, step, odd.target, dtype.follows)
                yield Draft(
                    f"Cast {spelling.brief(spot)} to {odd.target}",
                    cast_input.cast(scene, spot, use, dtype.text, odd.target),
                    Effect({odd.root: odd.target}, reads),
                    Priority(place=EditPlace.UPSTREAM),
                    dtypes.loss(odd.source, odd.target) or "",
                )
