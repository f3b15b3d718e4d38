"""Drop a manual cast under AMP, which needs float32 parameters; or AMP's own, on a CPU."""

from __future__ import annotations

import ast
from typing import Iterable, Iterator

from mxdtype_nb.core.graph import Value
from mxdtype_nb.diagnose import calls, origins, parameters
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.edits.edit import Recipe, brief
from mxdtype_nb.fixes.priority import Aim, Priority
from mxdtype_nb.mx import models
from mxdtype_nb.source import editing


def drafts(situation: Situation) -> Iterator[Draft]:
    trace = situation.trace
    if not models.is_amp_started():
        return
    narrow = [v for v in situation.fault.step.inputs if v.parameter and v.dtype == "float16"]
    histories = dict.fromkeys(value.parameter for value in narrow if value.parameter)
    casts = dict.fromkeys(parameters.origin(trace, history, "float16") for history in histories)
    statements = [
        c for c in casts if c and calls.name_of(c) == "cast" and type(c.parent.node) is ast.Expr
    ]
    if statements and len(statements) == len(casts):
        values = [value for history in histories for value in history.values.values()]
        recipe = Recipe(
            f"Remove {brief(statements[0])}: AMP casts to float16 by itself",
            [change for cast in statements for change in editing.delete(cast.statement)],
            "the parameters are stored in float32, as AMP intends",
        )
        yield _undoing(recipe, values)


def for_converted_graph(situation: Situation) -> Iterator[Draft]:
    trace, step = situation.trace, situation.fault.step
    is_converted = any(v.step and v.step.node and v.step.call.op == "amp_cast" for v in step.inputs)
    call = origins.amp_conversion(trace)
    if situation.kind != "unsupported" or not is_converted or not call:
        return
    names = (
        ("sym", "arg_params", "aux_params")
        if calls.name_of(call) == "convert_model"
        else ("block",)
    )
    kept = [call.argument(name, position) for position, name in enumerate(names)]
    texts = [spot.text for spot in kept if spot]
    casts = [other for other in trace.steps if other.node and other.call.op == "amp_cast"]
    if len(texts) == len(names):
        recipe = Recipe(
            f"Skip {call.spelled_name} here: this device has no float16 {step.call.op}",
            editing.replace(call, f"({', '.join(texts)})" if texts[1:] else texts[0]),
            "all of it runs in float32",
        )
        yield _undoing(recipe, (value for cast in casts for value in cast.outputs))


def without_float16(situation: Situation) -> Iterator[Draft]:
    """An empty list of float16 operators leaves the rest of AMP, such as its scaler, working."""
    trace, step = situation.trace, situation.fault.step
    casts = [other for other in trace.steps if origins.is_amps_own(other)]
    is_cast = any(value.step in casts for value in step.inputs)
    call = origins.amp_init(trace)
    if situation.kind == "unsupported" and is_cast and call:
        recipe = Recipe(
            f"Keep AMP in float32 here: this device has no float16 {step.call.op}",
            editing.set_keyword(call, "target_precision_ops", "[]"),
            "all of it runs in float32; restart the kernel, because AMP starts only once",
        )
        yield _undoing(recipe, (value for cast in casts for value in cast.outputs))


def _undoing(recipe: Recipe, narrow: Iterable[Value]) -> Draft:
    priority = Priority(aim=Aim.UNDO_WHAT_CANNOT_WORK)
    return Draft(recipe, priority, retypes=dict.fromkeys(narrow, "float32"))
