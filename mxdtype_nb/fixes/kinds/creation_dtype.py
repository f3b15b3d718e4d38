"""Give the call that made an array its dtype: ``nd.zeros(3, dtype="float16")``."""

from __future__ import annotations

import ast
import inspect
from typing import Iterator

from mxdtype_nb import dtypes
from mxdtype_nb.core import ops
from mxdtype_nb.core.graph import Step, Value
from mxdtype_nb.core.lineage import Link
from mxdtype_nb.core.propagate import Effect
from mxdtype_nb.diagnose import calls, lookup
from mxdtype_nb.diagnose.blame import OperandToCast
from mxdtype_nb.diagnose.origins import How, origin_of
from mxdtype_nb.diagnose.scene import Scene
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.priority import EditPlace, Priority
from mxdtype_nb.mx import operators
from mxdtype_nb.mx.arrays import is_array
from mxdtype_nb.source import editing, names
from mxdtype_nb.source.documents import Spot

_MOST_OUTSIDERS = 12


def drafts(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    scene, maker, root = situation.scene, odd.origin.maker, odd.root
    passed_through = [link.value.step for link in odd.links[:-1] if link.value.step]
    is_computed = any(step.call.op != ops.PASS_ON for step in passed_through)
    if maker is None or root.parameter or (is_computed and not dtypes.is_float(odd.target)):
        return
    effect = _effect(scene, maker, odd)
    if effect is None or not _takes_dtype(scene, maker, root.step):
        return
    loss = dtypes.loss(odd.source, odd.target)
    dtype = spelling.dtype_at(situation, maker, odd.target)
    if not dtype.follows and spelling.ran_unwatched(scene, maker, odd.origin.trail):
        place = EditPlace.CODE_THAT_OTHER_CELLS_USE
    elif odd.origin.how is How.CHOSEN:
        place = EditPlace.AUTHORS_CHOICE
    elif is_computed and not dtypes.is_float(odd.source):  # the results would be other ones
        place = EditPlace.CHANGES_EARLIER_RESULTS
    elif root.step:
        place = EditPlace.SOURCE
    else:
        place = EditPlace.CHANGES_EARLIER_RESULTS if loss else EditPlace.SOURCE_IN_EARLIER_CELL
    written = calls.dtype_argument(maker) or _positional_dtype(scene, maker, root.step)
    call = spelling.brief(maker, most=0) if written else spelling.brief(maker)
    title = f"Create {call} with dtype={editing.quoted(maker, odd.target)}"
    if calls.name_of(maker) in calls.CASTS:
        title = f"Cast to {odd.target} instead of {odd.source}"
    if calls.name_of(maker) == "astype" and root.step and root.step.dtypes == (odd.target,):
        title, changes = f"Remove the cast to {odd.source}", editing.remove_method_call(maker)
    elif written:
        changes = editing.replace(written, dtype.text)
    else:
        changes = editing.set_keyword(maker, "dtype", dtype.text)
    yield Draft(title, changes, effect, Priority(place=place), loss or "")


def for_a_library(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    """``split_and_load`` and its kin make float32 of NumPy data, but leave MXNet's arrays alone."""
    scene, step = situation.scene, situation.fault.step
    if step.call.op != ops.ALLOCATE or scene.is_direct(step):
        return
    for call, frame in scene.sites(step.stack)[:1]:
        held = ((spot, lookup.held(spot, frame.names)) for spot in call.arguments)
        data = [spot for spot, thing in held if lookup.dtypes_in(thing, 0) and not is_array(thing)]
        module, literal = spelling.name_of_arrays(call), editing.quoted(call, odd.target)
        for spot in data if module else ():
            yield Draft(
                f"Pass {spelling.brief(spot)} as an MXNet array of {odd.target}",
                editing.surround(spot, f"{module}.array(", f", dtype={literal})"),
                Effect({odd.root: odd.target}),
            )


def for_output(situation: Situation) -> Iterator[Draft]:
    """An operator that makes float32 unless told otherwise is writing to ``out=``."""
    scene, (step, given, *_) = situation.scene, situation.fault
    call = scene.issuer(step)
    if call is None or not step.call.writes or not scene.is_direct(step):
        return
    if call.argument("out") and _takes_dtype(scene, call, step):
        typed = operators.with_dtype(step.call, given[-1])
        if scene.rules.check(step, given, call=typed).ran:
            dtype = spelling.dtype_at(situation, call, given[-1])
            yield Draft(
                f"Ask {call.spelled_name} for {given[-1]}, the dtype of its out= array",
                editing.set_keyword(call, "dtype", dtype.text),
                Effect(calls={fault.step: typed for fault in situation.alike}),
            )


def _effect(scene: Scene, maker: Spot, odd: OperandToCast) -> Effect | None:
    step = odd.root.step
    siblings = [s for s in scene.steps_under(maker) if step and s.call.op == step.call.op]
    if step and step.call.op not in ("Cast", ops.ALLOCATE):
        typed = operators.with_dtype(step.call, odd.target)
        if any(value.inferred for value in step.inputs):  # an Embedding's weight follows
            return Effect(calls=dict.fromkeys(siblings, typed))
        verdict = scene.rules.check(step, step.dtypes, call=typed)
        if verdict.error or odd.target not in verdict.outputs:
            return None
    made = [value for s in siblings for value in s.outputs if value.dtype == odd.source]
    if step is None and (maker.function or maker.enclosing(ast.For, *names.COMPREHENSIONS)):
        made += _made_by_the_same_call(scene, maker, odd.source)
    fills = [s for s in scene.steps_under(maker) if s.call.writes]  # as nd.full has
    return Effect(dict.fromkeys([odd.root, *made], odd.target), replaced=frozenset(fills))


def _made_by_the_same_call(scene: Scene, maker: Spot, dtype: str) -> Iterator[Value]:
    """Unwatched, in a loop or a function, it may have made other arrays that are read here."""
    readers = {value: step for step in reversed(scene.steps) for value in step.inputs}
    outsiders = [v for v in readers if v.dtype == dtype and not v.step and not v.parameter]
    for value in outsiders[:_MOST_OUTSIDERS]:
        if origin_of(scene, [Link(value, readers[value])]).maker == maker:
            yield value


def _signature(scene: Scene, call: Spot, step: Step | None) -> inspect.Signature | None:
    frames = (
        [f for spot, f in scene.sites(step.built or step.stack) if spot == call] if step else []
    )
    _, module, function = calls.resolve(call, frames[0].names if frames else None)
    is_mxnet = inspect.isfunction(function) and module.startswith("mxnet")
    return inspect.signature(function) if is_mxnet else None


def _takes_dtype(scene: Scene, call: Spot, step: Step | None) -> bool:
    if not call.is_call or any(keyword.arg is None for keyword in call.node.keywords):
        return False
    if calls.dtype_argument(call) or calls.name_of(call) in ("begin_state", "one_hot"):
        return True
    signature = _signature(scene, call, step)
    return signature is not None and "dtype" in signature.parameters


def _positional_dtype(scene: Scene, call: Spot, step: Step | None) -> Spot | None:
    signature = _signature(scene, call, step)
    parameter = signature and signature.parameters.get("dtype")
    if signature and parameter and parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
        return call.argument("dtype", list(signature.parameters).index("dtype"))
    return None
