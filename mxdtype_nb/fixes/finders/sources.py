"""The line at which a dtype came in, where that is not the call that made the MXNet array."""

from __future__ import annotations

import ast
import inspect
from typing import Any, Iterator

from mxdtype_nb import dtypes
from mxdtype_nb.diagnose import calls, lookup, origins
from mxdtype_nb.diagnose.backtrack import MAKE_FLOATS
from mxdtype_nb.diagnose.blame import OperandToCast
from mxdtype_nb.diagnose.parameters import cast_behind
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.edits.edit import Spelling, literal
from mxdtype_nb.fixes.edits.set_argument import SetArgument
from mxdtype_nb.fixes.forecast import retyped
from mxdtype_nb.mx import blocks
from mxdtype_nb.source import names
from mxdtype_nb.source.documents import Spot


def forgotten_argument(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    """A call that leaves out the dtype, which its function would have passed on."""
    trace, maker, step = situation.trace, odd.origin.maker, odd.root.step
    written = calls.dtype_argument(maker) if maker else None
    callers = trace.source.spots(step.stack) if step else []
    default = written and lookup.spelling(trace.notebook, written, callers)
    name = lookup.defaulted(default) if default else ""
    function = default.function if default else None
    if not name or not function:
        return
    position = names.position_of(function, name)
    forgetting = [
        c for c in names.calls_of(trace.notebook, function) if not c.argument(name, position)
    ]
    is_for_object = names.is_constructor(function) or not step  # which was made before this step
    for call in [call for call in forgetting if call in callers or is_for_object][:2]:
        dtype = _passed_nearby(call, name, odd.target) if is_for_object else None
        dtype = dtype or spelling.dtype_at(situation, call, odd.target)
        edit = SetArgument(call, odd.source, dtype, name=name)
        yield Draft(edit, retypes=retyped(_built_by(call, odd), odd.target))


def layer_without_dtype(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    """A layer or a parameter that is built with no dtype, beside others that are given one."""
    call, step = odd.origin.maker, situation.fault.step
    if not call or odd.root.owner is None or calls.dtype_argument(call) or not call.is_call:
        return
    kind = calls.resolve(call).function
    takes_one = inspect.isclass(kind) and "dtype" in inspect.signature(kind).parameters
    takes_one |= call.spelled_name == "get"  # as in self.params.get("weight")
    dtype = _passed_nearby(call, "dtype", odd.target) if takes_one else None
    if (
        dtype
        and odd.source == dtypes.DEFAULT
        and not cast_behind(situation.trace, step, odd.target)
    ):
        yield Draft(SetArgument(call, odd.source, dtype))


def made_by_numpy(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    """A field of the data, whose dtype a shared function or a library passes on to MXNet."""
    maker = odd.origin.maker
    is_passed_on = odd.origin.how in (origins.How.KEPT, origins.How.INHERITED)
    if odd.target != dtypes.DEFAULT or not is_passed_on or odd.root.parameter:
        return
    trails = *origins.stored_by_name(situation.trace, odd.links), odd.origin.trail
    for call in dict.fromkeys(trail[0] for trail in trails if trail and trail[0] != maker):
        name, module, _ = calls.resolve(call)
        written = calls.dtype_argument(call)
        # What the others compute would be rounded before NumPy's own arithmetic.
        if module.startswith("numpy") and name in (*MAKE_FLOATS, "full"):
            yield Draft(SetArgument(call, odd.source, literal(call, odd.target), written))


FOR_AN_OPERAND = (forgotten_argument, layer_without_dtype, made_by_numpy)


def _passed_nearby(call: Spot, name: str, dtype: str) -> Spelling | None:
    """What the function around a call was given under this name, or passes on to others."""
    if call.function is None:
        return None
    if name in names.parameters(call.function):
        return Spelling(dtype, name, follows=True)
    for other in call.function.parts():
        passed = other.argument(name)
        if passed and isinstance(passed.node, (ast.Name, ast.Attribute)):
            return Spelling(dtype, passed.text, follows=True)
    return None


def _built_by(call: Spot, odd: OperandToCast) -> list[Any]:
    """The parameters of the odd dtype, in the model's blocks of the class that the call makes."""
    scope = odd.links[-1].reader.scope
    model = scope.root.block() if scope and odd.root.parameter else None
    built = [
        block
        for _, block in (blocks.walk(model) if model is not None else ())
        if type(block).__name__ == call.spelled_name
    ]
    owned = (p for block in built for p in blocks.parameters_cast_to(block, odd.target))
    return [parameter for parameter in owned if blocks.parameter_dtype(parameter) == odd.source]
