"""Give ``unroll`` a first state in the cell's dtype: left to itself, it makes float32."""

from __future__ import annotations

from typing import Iterator

from mxdtype_nb.core.graph import Value
from mxdtype_nb.core.propagate import Effect
from mxdtype_nb.diagnose import calls, lookup
from mxdtype_nb.diagnose.blame import OperandToCast
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.source import editing


def drafts(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    scene, call, step = situation.scene, odd.origin.maker, odd.root.step
    if not call or not step or calls.name_of(call) != "unroll" or not call.receiver:
        return
    inputs = call.argument("inputs", 1)
    if inputs is None or call.argument("begin_state", 2):
        return
    dtype = spelling.dtype_at(situation, call, odd.target).text
    layout = call.argument("layout", 3)
    axis = str(lookup.held(layout) if layout else "NTC").find("N")
    if step.node:
        size = "batch_size=0, " * ("gluon" in lookup.module_of(lookup.held(call.receiver)))
    elif module := scene.operators_parameter(call):  # a Symbol has no shape
        size = f"batch_size={(odd.root.layout.shape or (0,))[0]}, func={module}.zeros, "
    else:
        held = lookup.held(inputs, scene.sites(step.stack)[0][1].names)
        is_list = type(held) is not Value and isinstance(held, (list, tuple))
        size = f"batch_size={inputs.text}{'[0].shape[0]' if is_list else f'.shape[{axis}]'}, "
    states = [s for s in scene.steps_under(call) if not s.inputs]
    yield Draft(
        f"Start {spelling.brief(call.receiver)} from a {odd.target} state",
        editing.set_keyword(
            call, "begin_state", f"{call.receiver.text}.begin_state({size}dtype={dtype})"
        ),
        Effect(values={value: odd.target for state in states for value in state.outputs}),
    )
