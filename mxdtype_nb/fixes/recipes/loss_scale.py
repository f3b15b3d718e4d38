"""Scale the loss, so that its gradients fit float16, and let the Trainer take that out again."""

from __future__ import annotations

import ast
import math
from typing import Iterator

from mxdtype_nb.core import ops
from mxdtype_nb.core.graph import Step
from mxdtype_nb.core.values.symptoms import Cause
from mxdtype_nb.diagnose import calls
from mxdtype_nb.diagnose.trace import Trace
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.edits.edit import Recipe
from mxdtype_nb.source import editing, names
from mxdtype_nb.source.documents import Spot

_AIM = 1024  # for the largest gradient, which leaves it room to grow
_LARGEST = 32768  # a float16 loss must be able to hold the scale


def drafts(situation: Situation) -> Iterator[Draft]:
    trace, symptom = situation.trace, situation.symptom
    if (
        not situation.fault.backward
        or not symptom
        or symptom.cause not in (Cause.SMALL, Cause.LARGE)
    ):
        return
    narrow = [e.peak for value, e in trace.gradient_extents.items() if value.dtype == "float16"]
    factor = min(
        2.0 ** math.floor(math.log2(_AIM / max(symptom.gap.peak, *narrow, 1e-30))), _LARGEST
    )
    heads = [step for step in trace.steps if step.call.op == ops.HEAD_GRADIENT]
    updates = dict.fromkeys(trace.source.issuer(step) for step in trace.steps if step.optimizer)
    sizes = [
        call.argument("batch_size", 0) for call in updates if call and calls.name_of(call) == "step"
    ]
    if not heads or not sizes or (factor > 1) != (symptom.cause is Cause.SMALL):
        return
    known = [size for size in sizes if size]
    yield from _changing_the_scale(trace, heads[-1], known, factor) or _adding_a_scale(
        trace, heads, known, factor
    )


def _changing_the_scale(trace: Trace, head: Step, sizes: list[Spot], factor: float) -> list[Draft]:
    """The user's own scale is a number by which both the loss and the batch size are multiplied."""
    scaling = head.inputs[0].step
    call = trace.source.issuer(scaling) if scaling and "mul" in scaling.call.op else None
    scale = float(scaling.call.attr("scalar") or 0) if scaling else 0
    in_loss = list(spelling.literals(trace, call, scale)) if call else []
    in_sizes = [spot for size in sizes for spot in spelling.literals(trace, size, scale)]
    if not in_loss or not in_sizes:
        return []
    text, written = f"{scale * factor:.10g}", dict.fromkeys(in_loss + in_sizes)
    changes = [change for spot in written for change in editing.replace(spot, text)]
    return [Draft(Recipe(f"Change the loss scale from {in_loss[0].text} to {text}", changes))]


def _adding_a_scale(
    trace: Trace, heads: list[Step], sizes: list[Spot], factor: float
) -> list[Draft]:
    backwards = dict.fromkeys(filter(None, map(trace.source.issuer, heads)))
    losses = [call.receiver for call in backwards if call.receiver and not call.arguments]
    are_named = all(isinstance(loss.node, ast.Name) for loss in losses)
    if not losses or len(losses) != len(backwards) or not are_named:
        return []
    first = min(backwards, key=lambda call: call.start)
    if any(spot.document is not first.document for spot in (*backwards, *sizes)):
        return []
    name = names.unused(first, "loss_scale")
    outermost = [first.statement, *first.statement.ancestors()][-1]
    changes = editing.insert_before(outermost, f"{name} = {factor:.10g}")
    for call, loss in zip(backwards, losses):
        changes += _scaled(trace, call, loss, name)
    for size in sizes:
        is_sum = isinstance(size.node, (ast.BinOp, ast.IfExp))
        before, after = ("(", ")") if is_sum else ("", "")
        changes += editing.surround(size, before, f"{after} * {name}")
    cost = f"gradients are {factor:.10g} times as large until the step, also where clipped"
    return [Draft(Recipe(f"Scale the loss by {factor:.10g}", changes, cost))]


def _scaled(trace: Trace, backward: Spot, loss: Spot, name: str) -> list[editing.Change]:
    """The loss itself stays as it is, for whoever logs it."""
    binding = next(iter(names.assignments(trace.notebook, loss)), None)
    if (
        binding
        and binding.whole
        and any(step.differentiated for step in trace.source.steps_under(binding.value))
    ):
        scaled = names.unused(loss, f"scaled_{loss.text}")
        line = f"{scaled} = {loss.text} * {name}"
        return editing.insert_after(binding.target.statement, line) + editing.replace(loss, scaled)
    return editing.set_keyword(backward, "out_grad", f"{loss.text}.ones_like() * {name}")
