"""An initializer cannot fill a parameter of this dtype: cast the block once it is initialized."""

from __future__ import annotations

from typing import Iterator

from mxdtype_nb import dtypes
from mxdtype_nb.core.graph import Layout, Value
from mxdtype_nb.core.propagate import Effect
from mxdtype_nb.diagnose import calls, parameters
from mxdtype_nb.diagnose.scene import Scene
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.mx.holders import Held
from mxdtype_nb.source import editing


def drafts(situation: Situation) -> Iterator[Draft]:
    scene, (step, given, *_) = situation.scene, situation.fault
    call = scene.issuer(step)
    if (
        not call
        or calls.name_of(call) != "initialize"
        or not step.passes_through("mxnet/initializer.py")
    ):
        return
    if not scene.rules.check(step, ["float32"] * len(given)).ran:
        return
    cast = parameters.cast_behind(scene, step, given[-1])
    is_near = cast and cast.document is call.document and cast.function == call.function
    if cast and is_near and cast.start < call.start:
        yield Draft(
            f"Cast to {given[-1]} after initialize, not before",
            editing.delete(cast.statement) + editing.insert_after(call.statement, cast.text),
            Effect(replaced=frozenset(scene.steps_under(call))),
            cost="the first values are drawn in float32",
        )


def after_a_first_call(situation: Situation) -> Iterator[Draft]:
    """Layers that do not know their input sizes are initialized only by the first call."""
    scene, (step, given, *_) = situation.scene, situation.fault
    if not step.scope or not step.passes_through("mxnet/initializer.py"):
        return
    cast, takes = parameters.cast_behind(scene, step, given[-1]), step.scope.root.takes or (None,)
    module = cast and spelling.name_of_arrays(cast)
    if not cast or not cast.receiver or not module or None in takes:
        return
    ones = []
    for value, layout in zip(takes, (_layout_of(scene, value) for value in takes)):
        dtype = f", dtype={editing.quoted(cast, value.dtype)}" * (not dtypes.is_float(value.dtype))
        device = f", ctx={module.partition('.')[0]}.{layout.device}" * ("gpu" in layout.device)
        ones.append(f"{module}.ones({layout.shape}{dtype}{device})")
    line = f"{cast.receiver.text}({', '.join(ones)})  # the first call initializes it, in float32"
    changes = editing.insert_before(cast.statement, line)
    starts = calls.to(scene.notebook, "initialize")[:1]
    for later in starts:
        if scene.notebook.is_before(cast, later):
            moved = editing.insert_after(later.statement, f"{line}\n{cast.text}")
            changes = editing.delete(cast.statement) + moved
    model, name = step.scope.root.block(), cast.receiver.text

    def conversion(held: Held) -> str:
        """A second ``initialize`` fills only the parameters that have no values yet."""
        is_plain = starts and not starts[0].function and not starts[0].argument("force_reinit")
        if held.thing is not model or held.code != name or not is_plain or cast is None:
            return ""
        return "\n".join([f'{name}.cast("float32")', starts[0].text, line, cast.text])

    yield Draft(
        f"Call {cast.receiver.text} once in float32, before the cast to {given[-1]}",
        changes,
        Effect(
            replaced=frozenset(s for s in scene.steps if s.passes_through("mxnet/initializer.py"))
        ),
        cost="the first values are drawn in float32",
        conversion=conversion,
    )


def _layout_of(scene: Scene, value: Value) -> Layout:
    """An array that was only allocated has its shape where it is read."""
    read = (step.layouts[step.inputs.index(value)] for step in scene.readers(value))
    return value.layout if value.layout.shape else next(read, value.layout)
