"""Where a library calls the model, the model itself can cast what it takes and gives."""

from __future__ import annotations

from typing import Iterator, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.core.context import Scope
from mxdtype_nb.diagnose.blame import OperandToCast
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.edits.edit import literal
from mxdtype_nb.fixes.edits.run_in import Layer, RunLayersIn
from mxdtype_nb.fixes.priority import EditPlace, Priority
from mxdtype_nb.mx.loading import mxnet

# It changes every call of the block, so a cast at the one call comes first, if there can be one.
_PRIORITY = Priority(reaches_too_far=True, place=EditPlace.LAYER_AROUND_CALL)


def inputs(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    """The outermost block that was handed the operand. A whole model also gives its old dtype."""
    if situation.kind != "mismatch" or not dtypes.is_float(odd.source) or odd.root.is_weight:
        return
    lineage = {link.value for link in odd.links}
    scope, taker = situation.fault.step.scope, None
    while scope:
        taker = scope if any(lineage & set(given) for given in scope.given) else taker
        scope = scope.parent
    path = spelling.dtype_of_a_weight(taker.block(), odd.target) if taker else None
    if not taker or not path:
        return
    alike = [{value.dtype for value in given} == {odd.source} for given in taker.given]
    only_its_own = [not lineage.isdisjoint(given) for given in taker.given]
    gives_floats = taker.gives is not None and dtypes.is_float(taker.gives.dtype)
    is_recurring = taker.parent is None and _was_trained_earlier(situation, odd.target)
    casts_back = gives_floats and taker.parent is None and not is_recurring
    for casts in (alike, only_its_own):  # another argument may hold ids
        for edit in _edit(situation, odd, taker, casts, casts_back, f"self{path}"):
            yield Draft(edit, Priority() if is_recurring else _PRIORITY)


def result(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    """The model that gave the operand, so that the loss runs in float32."""
    makers = (link.value.step.scope for link in odd.links if link.value.step)
    models = [scope.root for scope in makers if scope]
    given = {link.value for link in odd.links}
    giver = next((model for model in reversed(models) if model.gives in given), None)
    if giver and (odd.source, odd.target) == ("float16", dtypes.DEFAULT):
        yield from (Draft(edit, _PRIORITY) for edit in _edit(situation, odd, giver, (), False, ""))


FOR_AN_OPERAND = (inputs, result)


def _was_trained_earlier(situation: Situation, dtype: str) -> bool:
    """Whether an earlier cell was seen to train it in float16, and so has had this fault mended.

    More cells will then call the model as this one does.
    """
    weights = [value for value in situation.fault.step.inputs if value.parameter]
    is_training = any(step.optimizer for step in situation.trace.steps)
    return dtype == "float16" and not is_training and any(value.was_updated for value in weights)


def _edit(
    situation: Situation,
    odd: OperandToCast,
    scope: Scope,
    casts: Sequence[bool],
    casts_back: bool,
    lender: str,
) -> Iterator[RunLayersIn]:
    trace, block, root = situation.trace, scope.block(), scope.root.block()
    if block is None or root is None or isinstance(block, mxnet().gluon.SymbolBlock):
        return
    handle = spelling.handle_on(trace, situation.fault.step, [root, block])
    if handle:
        base = spelling.name_of_class(trace, handle.statement, type(block))
        lists = {i for i, is_cast in enumerate(casts) if is_cast and i in scope.lists}
        layer = Layer(handle.expression(block), scope.type, base, casts, casts_back, [scope], lists)
        yield RunLayersIn(
            handle.statement,
            [layer],
            odd.target,
            literal(handle.statement, odd.source),
            only_results=not lender,
            lender=lender,
            hybridizing=spelling.hybridize_again(handle, root) if scope.parent else (),
        )
