"""The block or parameter that was left out of a cast, or should have been."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.core import ops
from mxdtype_nb.core.context import Scope
from mxdtype_nb.diagnose.blame import OperandToCast
from mxdtype_nb.diagnose.parameters import roots
from mxdtype_nb.diagnose.trace import Trace
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.edits.cast_block import MOST_NAMED, CastBlock, EveryLayer
from mxdtype_nb.fixes.priority import EditPlace, Priority
from mxdtype_nb.mx import blocks, models, quirks
from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.source import editing


def owner(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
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
        edits = [cast_of(situation, distinct, odd.source, odd.target)]
        layers = list({id(scope.block()): scope.block() for scope in scopes}.values())
        if list(map(id, layers)) != list(map(id, distinct)):
            edits.append(cast_of(situation, layers, odd.source, odd.target))
    else:
        edits = [_cast_of_parameters(situation, odd, reader.scope.root.block())]
    for edit in filter(None, edits):
        is_shared = _serves_another_model(situation.trace, reader.scope.root.block(), edit)
        yield Draft(edit, priority._replace(breaks_healthy_call=is_shared))


FOR_AN_OPERAND = (owner,)


def _serves_another_model(trace: Trace, model: Any, edit: CastBlock) -> bool:
    """Whether a model that stays in the old dtype has some of the parameters that are cast."""
    cast, own = (
        set(edit.parameters),
        set(blocks.all_parameters(model)) if model is not None else set(),
    )
    for _, other in roots(trace):
        theirs = set(blocks.all_parameters(other))
        if (
            theirs & cast
            and not theirs >= own
            and edit.source in map(blocks.parameter_dtype, theirs - own)
        ):
            return True
    return False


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


def cast_of(
    situation: Situation, targets: Sequence[Any], source: str, dtype: str
) -> CastBlock | None:
    """The cast of some blocks, if a statement that leads to the fault can name them."""
    trace, step = situation.trace, situation.fault.step
    root = step.scope.root.block() if step.scope else None
    whole = spelling.handle_on(trace, step, [root]) if are_all_of_a_class(root, targets) else None
    handle = whole or spelling.handle_on(trace, step, targets)
    if handle is None:
        return None
    written = [handle.expression(block) for block in targets]
    again = zip(written, map(blocks.hybridize_call, targets))
    return CastBlock(
        handle.statement,
        written,
        source,
        spelling.setting_or_literal(situation, handle.statement, dtype),
        whole and EveryLayer(whole.expression(root), type(targets[0]).__name__),
        [f"{code}.{call}" for code, call in again if call and quirks.cast_stops_hybridization()],
        [] if dtypes.loss(source, dtype) else list(_rounded_constants(handle, targets)),
        [parameter for block in targets for parameter in blocks.parameters_cast_to(block, dtype)],
    )


def _rounded_constants(handle: spelling.Handle, targets: Sequence[Any]) -> Iterator[str]:
    for block in (block for target in targets for _, block in blocks.walk(target)):
        for attribute, thing in vars(block).items():
            if blocks.is_rounded_constant(thing):
                yield f"{handle.expression(block)}.{attribute}"


def are_all_of_a_class(root: Any, layers: Sequence[Any]) -> bool:
    """Whether the layers are too many to name, and are just those of one class in the model."""
    if root is None or len(layers) <= MOST_NAMED:
        return False
    kind = type(layers[0]).__name__
    every = {id(block) for _, block in blocks.walk(root) if type(block).__name__ == kind}
    return every == set(map(id, layers))


def _cast_of_parameters(situation: Situation, odd: OperandToCast, root: Any) -> CastBlock | None:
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
    handle = spelling.handle_on(situation.trace, situation.fault.step, list(owners.values()))
    if not owners or handle is None:
        return None
    written = []
    for parameter, block in owners.items():
        attribute = next((k for k, v in vars(block).items() if v is parameter), None)
        key = next((k for k, v in block.params.items() if v is parameter), parameter.name)
        member = (
            f".{attribute}" if attribute else f".params[{editing.quoted(handle.statement, key)}]"
        )
        written.append(handle.expression(block) + member)
    dtype = spelling.setting_or_literal(situation, handle.statement, odd.target)
    return CastBlock(handle.statement, written, odd.source, dtype, parameters=list(owners))
