"""Give a library's function float32 copies of what it changes in place, and write them back."""

from __future__ import annotations

import ast
from typing import Iterator

from mxdtype_nb import dtypes
from mxdtype_nb.diagnose import calls, lookup
from mxdtype_nb.diagnose.blame import OperandToCast
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.edits.cast_expression import Expression
from mxdtype_nb.fixes.edits.edit import Recipe
from mxdtype_nb.fixes.edits.run_in import RunCallIn
from mxdtype_nb.mx import blocks
from mxdtype_nb.source import editing, names
from mxdtype_nb.source.documents import Spot

_ARRAY = "{wide} = {narrow}.astype({dtype})", "{narrow}[:] = {wide}"
_ARRAYS = (
    "{wide} = [part.astype({dtype}) for part in {narrow}]",
    "for {own}, {changed} in zip({narrow}, {wide}):\n    {own}[:] = {changed}",
)
# A shallow copy of a Parameter gets arrays of its own from the cast.
_PARAMETERS = (
    """\
{wide} = [copy.copy(part) for part in {narrow} if part.grad_req != {null}]
for {changed} in {wide}:
    {changed}.cast({dtype})""",
    """\
for {own}, {changed} in zip([part for part in {narrow} if part.grad_req != {null}], {wide}):
    for gradient, result in zip({own}.list_grad(), {changed}.list_grad()):
        gradient[:] = result""",
)


def drafts(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    """A draft for a function that scales its arguments in place, as ``clip_global_norm`` does."""
    trace, step = situation.trace, situation.fault.step
    is_widening = dtypes.is_float(odd.source) and not dtypes.loss(odd.source, odd.target)
    sites = trace.source.sites(step.stack)
    if not is_widening or not sites or trace.source.is_direct(step) or step.scope:
        return
    call, frame = sites[0]
    steps, statement = trace.source.steps_under(call), call.statement.node
    writes = any(s.writes_to(v) and v.dtype == odd.source for s in steps for v in s.inputs)
    is_simple = not hasattr(statement, "body") and not isinstance(statement, ast.Return)
    if not (writes and is_simple and call.arguments) or calls.name_of(call.arguments[0]) == "len":
        return
    cost = f"it gets a {odd.target} copy of those arrays at each call, which is written back"
    for form in _forms(lookup.held(call.arguments[0], frame.names), call.arguments[0]):
        copies = Recipe("", _changes(call.arguments[0], form, odd.target), cost)
        yield Draft(RunCallIn(Expression(call), call.spelled_name, odd.source, odd.target, copies))


def _forms(held: object, argument: Spot) -> list[tuple[str, str]]:
    """The code that suits what the argument holds; if that is unknown, each for a trial."""
    if isinstance(held, (int, float, str)) or blocks.is_block(held):
        return []
    if isinstance(held, (list, tuple)):
        has_parameters = any(blocks.is_parameter(lookup.alive(item)) for item in held)
        return [_PARAMETERS if has_parameters else _ARRAYS]
    if lookup.values_in(held):
        return [_ARRAY]
    are_collected = any(part.spelled_name == "collect_params" for part in argument.parts())
    is_of_parameters = are_collected and not isinstance(argument.node, ast.ListComp)
    return [_PARAMETERS, _ARRAYS] if is_of_parameters else [_ARRAYS, _PARAMETERS, _ARRAY]


def _changes(spot: Spot, form: tuple[str, str], dtype: str) -> list[editing.Change]:
    words = {name: names.unused(spot, name) for name in ("narrow", "wide", "own", "changed")}
    words.update(dtype=editing.quoted(spot, dtype), null=editing.quoted(spot, "null"))
    lines, changes = [], []
    if isinstance(spot.node, ast.Name):
        words["narrow"] = spot.text
    else:
        lines.append(f"{words['narrow']} = {spot.text if form is _ARRAY else f'list({spot.text})'}")
    if form is _PARAMETERS:
        changes = spelling.importing(spot, "import copy")
    before, after = (text.format(**words) for text in form)
    return [
        *changes,
        *editing.insert_before(spot.statement, "\n".join([*lines, before])),
        *editing.replace(spot, words["wide"]),
        *editing.insert_after(spot.statement, after),
    ]
