"""Cast an operand where it is passed on: ``net(batch.astype("float16"))``."""

from __future__ import annotations

import ast
import inspect
from typing import Iterator, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.core import ops
from mxdtype_nb.core.graph import Step, Value
from mxdtype_nb.core.lineage import Link
from mxdtype_nb.core.propagate import Effect
from mxdtype_nb.diagnose import calls, lookup
from mxdtype_nb.diagnose.blame import OperandToCast
from mxdtype_nb.diagnose.scene import Scene
from mxdtype_nb.diagnose.uses import Use, uses
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.priority import EditPlace, Priority
from mxdtype_nb.mx.arrays import is_array
from mxdtype_nb.source import editing
from mxdtype_nb.source.documents import Spot
from mxdtype_nb.views.words import listing


def drafts(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    links = links_to_cast(odd)
    yield from _along(situation, odd, links, EditPlace.FAILING_CALL)
    for index, link in enumerate(links[:-1]):
        if link.value.inferred:  # a weight that takes the dtype of its node's data
            yield from _along(situation, odd, links[index + 1 :], EditPlace.UPSTREAM)


def _along(
    situation: Situation, odd: OperandToCast, links: Sequence[Link], nearest: EditPlace
) -> Iterator[Draft]:
    scene = situation.scene
    # If only the user's own call lacks a kernel, a cast further out widens all that lies between.
    is_for_one_call = (
        situation.kind == "unsupported"
        and scene.is_direct(situation.fault.step)
        and dtypes.is_float(odd.source)
    )
    for use in uses(scene, links):
        if not all(_is_castable(spot, use) for spot in use.arguments):
            continue
        is_at_door = nearest is EditPlace.FAILING_CALL and _is_at_the_models_door(scene, use, links)
        place = EditPlace.EDGE_OF_MODEL if is_at_door else nearest
        if is_written_under(scene, use):
            if isinstance(use.call.parent.node, ast.Expr) or dtypes.is_float(odd.source):
                continue  # the write would go to a copy
            place = max(place, EditPlace.VARIABLE)
        dtype = spelling.dtype_at(situation, use.call, odd.target)
        if not dtype.follows and spelling.ran_unwatched(scene, use.call):
            place = max(place, EditPlace.VARIABLE)
        try:
            changes = [
                change
                for spot in use.arguments
                for change in cast(scene, spot, use, dtype.text, odd.target)
            ]
        except editing.Uneditable:
            continue
        named = list(dict.fromkeys(map(spelling.brief, use.arguments)))
        what = " and ".join(named) if len(named) <= 2 else listing(named, 4)
        yield Draft(
            f"Cast {what} to {odd.target}",
            changes,
            Effect(reads=reads_through(scene, use, links[0].reader, odd.target, dtype.follows)),
            Priority(gives_up_dtype=is_for_one_call and not use.is_direct, place=place),
            dtypes.loss(odd.source, odd.target) or "",
        )


def links_to_cast(odd: OperandToCast) -> Sequence[Link]:
    """The lineage, from the point at which a cast should be made."""
    if dtypes.is_float(odd.source) or not dtypes.is_float(odd.target):
        return odd.links
    lossy = [i for i, link in enumerate(odd.links) if ops.needs_floats(link.reader.call.op)]
    return odd.links[max(lossy, default=0) :]


def _is_at_the_models_door(scene: Scene, use: Use, links: Sequence[Link]) -> bool:
    """A model should be given the dtype that it needs, rather than convert it inside."""
    scope = links[0].reader.scope
    is_outermost_call = scope is not None and use.call == scene.innermost(scope.root.called)
    return is_outermost_call and use.value is links[0].value


def is_written_under(scene: Scene, use: Use) -> bool:
    return any(step.writes_to(use.value) for step in scene.steps_under(use.call))


def is_sequence(spot: Spot, use: Use) -> bool:
    thing = lookup.held(spot, use.frame and use.frame.names)
    is_spread = isinstance(spot.parent.node, ast.Starred)
    return type(thing) in (list, tuple) or is_spread or isinstance(spot.node, ast.ListComp)


def _is_castable(spot: Spot, use: Use) -> bool:
    holder = spot.parent.node
    if getattr(holder, "target", None) is spot.node or getattr(holder, "arg", "") in ("out", None):
        return False
    if isinstance(getattr(holder, "ctx", None), ast.Store):  # x[i] = ... would go to a copy
        return False
    variables = use.frame and use.frame.names
    thing = lookup.held(spot, variables)
    if type(thing) in (list, tuple):
        held = {value.dtype for value in lookup.values_in(thing)}
        is_flat = all(type(item) is Value or is_array(item) for item in thing)
        return is_flat and len({dtypes.is_float(dtype) for dtype in held}) == 1
    if type(thing) is Value or is_array(thing) or use.is_direct:
        return True
    makes_object = inspect.isclass(calls.resolve(spot, variables).function)
    return thing is None and not makes_object and not isinstance(spot.node, ast.Name)


def cast(scene: Scene, spot: Spot, use: Use, dtype_text: str, dtype: str) -> list[editing.Change]:
    if isinstance(spot.node, ast.ListComp):
        return editing.call_method(spot.at(spot.node.elt), f"astype({dtype_text})")
    if is_sequence(spot, use):
        return cast_each(spot, dtype_text)
    steps = scene.steps_under(spot)
    is_creation = bool(steps) and all(not s.inputs and scene.issuer(s) == spot for s in steps)
    is_retyped = is_creation and dtypes.is_float(dtype) and dtypes.is_float(use.value.dtype)
    is_retyped |= calls.name_of(spot) in calls.CASTS
    written = calls.dtype_argument(spot) if is_retyped else None
    if written is None:
        return editing.call_method(spot, f"astype({dtype_text})")
    if calls.name_of(spot) == "astype" and {s.dtypes for s in _casts_at(scene, spot)} == {(dtype,)}:
        return editing.remove_method_call(spot)
    return editing.replace(written, dtype_text)


def _casts_at(scene: Scene, spot: Spot) -> list[Step]:
    return [step for step in scene.steps_under(spot) if step.call.op == ops.CAST]


def cast_each(spot: Spot, dtype_text: str) -> list[editing.Change]:
    return editing.surround(spot, f"[part.astype({dtype_text}) for part in ", "]")


def reads_through(
    scene: Scene, use: Use, reader: Step, dtype: str, follows: bool
) -> dict[tuple[Step, Value], str]:
    """The cast applies at each call of that line, whatever the arguments hold there."""
    reads = {(reader, use.value): dtype} if use.value in reader.inputs else {}
    ports = [i for i, value in enumerate(reader.inputs) if value is use.value]
    for step in scene.steps_under(use.call):
        frames = [frame for spot, frame in scene.sites(step.stack) if spot == use.call]
        held = {use.value}
        for spot in use.arguments if frames and not use.is_direct else ():
            held |= scene.values_of(spot, frames[0])
        if use.is_direct and step.call.op == reader.call.op:
            held |= {step.inputs[i] for i in ports if i < len(step.inputs)}
        if not follows or step.call.op != reader.call.op or step.dtypes == reader.dtypes:
            reads.update({(step, value): dtype for value in held.intersection(step.inputs)})
    return reads
