"""Cast the block or parameter that was left out, or take BatchNorm's back to float32."""

from __future__ import annotations

from typing import Any, Iterable, Iterator, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.core import ops
from mxdtype_nb.core.context import Scope
from mxdtype_nb.core.propagate import Effect
from mxdtype_nb.diagnose.blame import OperandToCast
from mxdtype_nb.diagnose.scene import Scene
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.priority import EditPlace, Priority
from mxdtype_nb.mx import blocks, models, quirks
from mxdtype_nb.mx.hooks.gluon import history_of
from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.source import editing
from mxdtype_nb.source.documents import Spot

MOST_NAMED = 4


def drafts(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    parameter, reader = odd.root.owner, odd.links[-1].reader
    if parameter is None or odd.root.is_gradient or not reader.scope:
        return
    if not dtypes.is_float(odd.target) and dtypes.is_float(odd.source):
        return
    is_norm = ops.is_batch_norm(reader.call.op) and odd.target == dtypes.DEFAULT
    steps = [fault.step for fault in situation.alike] if odd.root is odd.value else [reader]
    scopes = [step.scope for step in steps if step.scope and step.scope.root is reader.scope.root]
    place = EditPlace.EDGE_OF_MODEL if odd.root is odd.value else EditPlace.UPSTREAM
    priority = Priority(strands_optimizer_state=models.has_optimizer_state(parameter), place=place)
    whole = [_widest(scope, odd.source, is_norm) for scope in scopes]
    if all(block is not None for block in whole) and parameter in blocks.all_parameters(whole[0]):
        distinct = list({id(block): block for block in whole}.values())
        yield from cast_blocks(situation, distinct, odd.source, odd.target, priority)
        layers = list({id(scope.block()): scope.block() for scope in scopes}.values())
        if list(map(id, layers)) != list(map(id, distinct)):
            yield from cast_blocks(situation, layers, odd.source, odd.target, priority)
    else:
        yield from _cast_parameters(situation, odd, reader.scope.root.block(), priority)


def _widest(scope: Scope | None, dtype: str, only_own: bool) -> Any:
    """The outermost block around `scope` all of whose parameters have the odd dtype."""
    found = None
    while scope and scope.block() is not None:
        block = scope.block()
        own = blocks.all_parameters(block) if only_own else blocks.parameters_cast_to(block, dtype)
        is_graph = isinstance(block, mxnet().gluon.SymbolBlock) and only_own
        if is_graph or {blocks.parameter_dtype(parameter) for parameter in own} - {dtype}:
            break
        found, scope = block, None if only_own else scope.parent
    return found


def retyped(parameters: Iterable[Any], dtype: str) -> Effect:
    return Effect({v: dtype for p in parameters for v in history_of(p).values.values()})


def cast_blocks(
    situation: Situation, targets: Sequence[Any], source: str, target: str, priority: Priority
) -> Iterator[Draft]:
    step = situation.fault.step
    handle = spelling.handle_on(situation.scene, step, targets)
    if handle is None:
        return
    literal = spelling.setting_or_literal(situation, handle.statement, target)
    written = [handle.expression(block) for block in targets]
    lines = [f"{expression}.cast({literal})" for expression in written]
    what = " and ".join(written) if len(written) <= 2 else f"{len(written)} blocks"
    if len(targets) > MOST_NAMED and len(set(map(type, targets))) == 1 and step.scope:
        root, kind = step.scope.root.block(), type(targets[0]).__name__
        every = [block for _, block in blocks.walk(root) if type(block).__name__ == kind]
        whole = spelling.handle_on(situation.scene, step, [root])
        if whole and len(every) == len(targets):
            handle, what = whole, f"the {len(targets)} {kind} layers"
            test = f"type(layer).__name__ == {editing.quoted(handle.statement, kind)}"
            action = f"lambda layer: layer.cast({literal}) if {test} else None"
            lines = [f"{handle.expression(root)}.apply({action})"]
    if quirks.cast_stops_hybridization():
        again = zip(written, map(blocks.hybridize_call, targets))
        lines += [f"{expression}.{call}" for expression, call in again if call]
    yield Draft(
        f"Cast {what} to {target}",
        editing.insert_before(handle.statement, "\n".join(lines)),
        retyped((p for block in targets for p in blocks.parameters_cast_to(block, target)), target)
        + _sparing_earlier(situation.scene, handle.statement, targets),
        priority,
        _cost(source, target),
    )


def _sparing_earlier(scene: Scene, statement: Spot, targets: Sequence[Any]) -> Effect:
    """The lines above the new cast still get the parameters as they were."""
    cast = {parameter for block in targets for parameter in blocks.all_parameters(block)}
    return Effect(
        replaced=frozenset(
            step
            for step in scene.steps
            if any(value.owner in cast for value in step.inputs)
            for spot in scene.spots(step.stack)
            if spot.document is statement.document and spot.function == statement.function
            if spot.end <= statement.start
        )
    )


def _cast_parameters(
    situation: Situation, odd: OperandToCast, root: Any, priority: Priority
) -> Iterator[Draft]:
    values = [odd.root]
    if odd.root is odd.value:
        inputs = (value for fault in situation.alike for value in fault.step.inputs)
        values = [value for value in inputs if value.dtype == odd.source]
    wanted = {value.owner for value in values}
    owners = {
        parameter: block
        for _, block in (blocks.walk(root) if root is not None else ())
        for parameter in blocks.own_parameters(block)
        if parameter in wanted
    }
    handle = spelling.handle_on(situation.scene, situation.fault.step, list(owners.values()))
    if not owners or handle is None:
        return
    written = []
    for parameter, block in owners.items():
        attribute = next((k for k, v in vars(block).items() if v is parameter), None)
        key = next((k for k, v in block.params.items() if v is parameter), parameter.name)
        member = (
            f".{attribute}" if attribute else f".params[{editing.quoted(handle.statement, key)}]"
        )
        written.append(handle.expression(block) + member)
    literal = spelling.setting_or_literal(situation, handle.statement, odd.target)
    what = " and ".join(written) if len(written) <= 2 else f"{len(written)} parameters"
    yield Draft(
        f"Cast {what} to {odd.target}",
        editing.insert_before(handle.statement, "\n".join(f"{e}.cast({literal})" for e in written)),
        retyped(owners, odd.target),
        priority,
        _cost(odd.source, odd.target),
    )


def _cost(source: str, target: str) -> str:
    grows = dtypes.BY_NAME[target].size > dtypes.BY_NAME[source].size
    return dtypes.loss(source, target) or ("those parameters take more memory" if grows else "")
