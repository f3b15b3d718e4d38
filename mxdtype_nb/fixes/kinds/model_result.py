"""Widen what a model returns, so that its loss runs in float32: ``net(x).astype("float32")``."""

from __future__ import annotations

from typing import Iterator

from mxdtype_nb import dtypes
from mxdtype_nb.core.propagate import Effect
from mxdtype_nb.diagnose.blame import OperandToCast
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.kinds import cast_input
from mxdtype_nb.fixes.priority import EditPlace, Priority
from mxdtype_nb.source import editing


def drafts(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    scene, scope = situation.scene, odd.links[-1].reader.scope
    if (
        not scope
        or not odd.root.parameter
        or (odd.source, odd.target) != ("float16", dtypes.DEFAULT)
    ):
        return
    call = scene.innermost(scope.root.called)
    inside = set(scene.steps_under(call)) if call and call.is_call else set()
    if not call or not inside or situation.fault.step in inside:
        return
    made = {value for step in inside for value in step.outputs}
    reads = [(step, value) for value in made for step in scene.readers(value) if step not in inside]
    if any(value.dtype not in (odd.source, odd.target) for _, value in reads):
        return  # it returns ids too, say, which must stay as they are
    literal = editing.quoted(call, odd.target)
    if scope.root.gives:
        changes = editing.call_method(call, f"astype({literal})")
    else:
        changes = cast_input.cast_each(call, literal)
    yield Draft(
        f"Cast what {spelling.brief(call)} returns to {odd.target}",
        changes,
        Effect(reads=dict.fromkeys(reads, odd.target)),
        Priority(place=EditPlace.UPSTREAM),
        f"what follows it is computed in {odd.target}",
    )
