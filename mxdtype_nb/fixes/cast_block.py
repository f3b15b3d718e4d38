"""Cast the block or parameter that was left out, or take BatchNorm's back to float32."""

from __future__ import annotations

from typing import Any, Iterable, Iterator, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.diagnose.odd_one import Move
from mxdtype_nb.diagnose.scene import Scene
from mxdtype_nb.diagnose.simulation import Effect
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.remedy import Remedy, Situation
from mxdtype_nb.runtime import blocks
from mxdtype_nb.runtime.hooks.gluon import history_of
from mxdtype_nb.runtime.loading import mxnet, release
from mxdtype_nb.runtime.trace import Scope
from mxdtype_nb.source import editing
from mxdtype_nb.source.documents import Spot

MOST_NAMED = 4


def remedies(situation: Situation, move: Move) -> Iterator[Remedy]:
    parameter, reader = move.root.owner, move.links[-1].reader
    if parameter is None or move.root.is_gradient or not reader.scope:
        return
    if not dtypes.is_float(move.target) and dtypes.is_float(move.source):
        return
    is_norm = "BatchNorm" in reader.call.op and move.target == dtypes.DEFAULT
    steps = [fault.step for fault in situation.alike] if move.root is move.value else [reader]
    scopes = [step.scope for step in steps if step.scope and step.scope.root is reader.scope.root]
    rank = (1.0 if move.root is move.value else 4.0) + 25 * _has_optimizer_state(parameter)
    whole = [_widest(scope, move.source, is_norm) for scope in scopes]
    if all(block is not None for block in whole) and parameter in blocks.all_parameters(whole[0]):
        distinct = list({id(block): block for block in whole}.values())
        yield from cast_blocks(situation, distinct, move.source, move.target, rank)
        layers = list({id(scope.block()): scope.block() for scope in scopes}.values())
        if list(map(id, layers)) != list(map(id, distinct)):
            yield from cast_blocks(situation, layers, move.source, move.target, rank + 0.5)
    else:
        yield from _cast_parameters(situation, move, reader.scope.root.block(), rank)


def _has_optimizer_state(parameter: Any) -> bool:
    trainer = parameter._trainer() if callable(parameter._trainer) else parameter._trainer
    return trainer is not None and any(updater.states for updater in trainer._updaters)


def _follows_cast(block: Any, dtype: str) -> list[Any]:
    """`Block.cast` keeps the parameters of BatchNorm out of float16."""
    kept = mxnet().gluon.nn.BatchNorm if dtype == "float16" else ()
    parts = [part for _, part in blocks.walk(block) if not isinstance(part, kept)]
    return [parameter for part in parts for parameter in blocks.own_parameters(part)]


def _widest(scope: Scope | None, dtype: str, only_own: bool) -> Any:
    """The outermost block round `scope` all of whose parameters have the odd dtype."""
    found = None
    while scope and scope.block() is not None:
        block = scope.block()
        own = blocks.all_parameters(block) if only_own else _follows_cast(block, dtype)
        is_graph = isinstance(block, mxnet().gluon.SymbolBlock) and only_own
        if is_graph or {blocks.parameter_dtype(parameter) for parameter in own} - {dtype}:
            break
        found, scope = block, None if only_own else scope.parent
    return found


def retyped(parameters: Iterable[Any], dtype: str) -> Effect:
    return Effect({v: dtype for p in parameters for v in history_of(p).values.values()})


def cast_blocks(
    situation: Situation, targets: Sequence[Any], source: str, target: str, rank: float
) -> Iterator[Remedy]:
    step = situation.fault.step
    handle = spelling.handle_on(situation.scene, step, targets)
    if handle is None:
        return
    literal = editing.quoted(handle.statement, target)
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
    if release() >= (2, 0):  # where a cast turns hybridization off
        lines += [f"{e}.hybridize()" for e, b in zip(written, targets) if vars(b).get("_active")]
    yield Remedy(
        f"Cast {what} to {target}",
        editing.insert_before(handle.statement, "\n".join(lines)),
        retyped((p for block in targets for p in _follows_cast(block, target)), target)
        + _sparing_earlier(situation.scene, handle.statement, targets),
        rank,
        _cost(source, target),
    )


def _sparing_earlier(scene: Scene, statement: Spot, targets: Sequence[Any]) -> Effect:
    """The lines above the new cast still meet the parameters as they were."""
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


def _cast_parameters(situation: Situation, move: Move, root: Any, rank: float) -> Iterator[Remedy]:
    values = [move.root]
    if move.root is move.value:
        inputs = (value for fault in situation.alike for value in fault.step.inputs)
        values = [value for value in inputs if value.dtype == move.source]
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
    literal = editing.quoted(handle.statement, move.target)
    what = " and ".join(written) if len(written) <= 2 else f"{len(written)} parameters"
    yield Remedy(
        f"Cast {what} to {move.target}",
        editing.insert_before(handle.statement, "\n".join(f"{e}.cast({literal})" for e in written)),
        retyped(owners, move.target),
        rank,
        _cost(move.source, move.target),
    )


def _cost(source: str, target: str) -> str:
    grows = dtypes.BY_NAME[target].size > dtypes.BY_NAME[source].size
    return dtypes.loss(source, target) or ("those parameters take more memory" if grows else "")
