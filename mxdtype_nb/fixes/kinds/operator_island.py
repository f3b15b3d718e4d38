"""Run one call in float32, while the code around it keeps its precision."""

from __future__ import annotations

import ast
import dataclasses

from mxdtype_nb import dtypes
from mxdtype_nb.core import ops
from mxdtype_nb.core.propagate import Effect
from mxdtype_nb.diagnose import calls
from mxdtype_nb.diagnose.blame import OperandToCast
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.kinds import cast_input
from mxdtype_nb.mx import operators
from mxdtype_nb.source import editing

_CONVERTS = ("astype", "asnumpy", "asscalar", "item", "wait_to_read")


def is_called_for(situation: Situation, odd: OperandToCast) -> bool:
    floats = dtypes.is_float(odd.source) and dtypes.is_float(odd.target)
    return floats and (situation.kind == "unsupported" or situation.symptom is not None)


def casting_back(situation: Situation, odd: OperandToCast, casts: Draft) -> Draft | None:
    """`casts` widens the operands of the user's own call; this narrows its result again."""
    scene, (step, _, verdict, _) = situation.scene, situation.fault
    call = scene.issuer(step)
    if call is None or not scene.is_direct(step) or not is_called_for(situation, odd):
        return None
    if odd.value not in step.inputs:
        return None
    start, end = call.document.offset(*call.start), call.document.offset(*call.end)
    if start is None or end is None:
        return None
    if not all(c.document is call.document and start <= c.start <= end for c in casts.changes):
        return None
    name, title = ops.spoken(step.call.op), casts.title
    named = dataclasses.replace(
        casts, title=f"Run {name} in {odd.target}; the rest stays {odd.source}"
    )
    asked = calls.dtype_argument(call)
    if situation.symptom and asked:  # as Embedding's must be its weight's
        retyped = editing.replace(asked, editing.quoted(call, odd.target))
        effect = Effect(calls={step: operators.with_dtype(step.call, odd.target)})
        casts = named = dataclasses.replace(
            named, changes=casts.changes + retyped, effect=casts.effect + effect
        )
    outputs = [value for value in step.outputs if value.dtype == odd.source]
    intended = set(verdict.outputs) if verdict.outputs else {odd.source}
    is_converted = getattr(call.parent.node, "attr", "") in _CONVERTS
    stays_wide = situation.symptom and not situation.symptom.result_fits
    if stays_wide:
        return dataclasses.replace(named, title=title, cost=f"the result becomes {odd.target}")
    if intended != {odd.source} or is_converted or step.call.writes:
        return named
    dtype = spelling.dtype_at(situation, call, odd.source).text
    if len(step.outputs) > 1:
        changes = cast_input.cast_each(call, dtype)
    else:
        changes = editing.call_method(call, f"astype({dtype})")
    if isinstance(call.parent.node, ast.Expr):
        return named
    siblings = [f.step for f in situation.alike if scene.issuer(f.step) == call]
    outputs += [value for sibling in siblings for value in sibling.outputs]
    opening, closing = changes
    widens_weights = step.node and any(v.inferred and v.is_weight for v in step.inputs)
    return dataclasses.replace(
        named,
        changes=[opening, *casts.changes, closing],
        effect=casts.effect + Effect(values=dict.fromkeys(outputs, odd.source)),
        cost=f"that call works on {odd.target} copies" + " and weights" * bool(widens_weights),
    )
