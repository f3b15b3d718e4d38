"""Where an operand is bound or stored, one cast serves all the lines that use it."""

from __future__ import annotations

import ast
from typing import Iterator, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.core.lineage import Link
from mxdtype_nb.diagnose import lookup
from mxdtype_nb.diagnose.blame import OperandToCast
from mxdtype_nb.diagnose.trace import Trace
from mxdtype_nb.diagnose.uses import Use, uses
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation, at
from mxdtype_nb.fixes.edits.cast_expression import CastExpression, Variable
from mxdtype_nb.fixes.edits.edit import Spelling, literal
from mxdtype_nb.fixes.finders import arguments
from mxdtype_nb.fixes.priority import EditPlace
from mxdtype_nb.mx import blocks
from mxdtype_nb.mx.arrays import dtype_of, is_array, tag_of
from mxdtype_nb.source import names
from mxdtype_nb.source.documents import Spot


def attribute(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    """What an object of the user's keeps: ``self.master = weight.astype("float32")``."""
    trace = situation.trace
    use = next(iter(uses(trace, arguments.links_to_cast(odd))), None)
    if not use or not isinstance(use.arguments[0].node, ast.Attribute):
        return
    bindings, maker = names.assignments(trace.notebook, use.arguments[0]), use.value.step
    if len(bindings) != 1 or not bindings[0].whole:
        return
    stored = bindings[0].value
    is_computed = maker and trace.source.issuer(maker) == stored and maker.inputs
    # State that is written to cannot be cast at the call, so here is the only place.
    is_state = not maker and stored.is_call and arguments.is_written_under(trace, use)
    if is_computed or is_state:
        edit = arguments.cast_of(trace, use, [stored], odd.source, literal(stored, odd.target))
        yield at(EditPlace.VARIABLE, edit)


def variable(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    trace = situation.trace
    for use in _of_variables(trace, arguments.links_to_cast(odd)):
        spot = use.arguments[0]
        if not _may_be_rebound(trace, use):
            continue
        binding = next(iter(names.assignments(trace.notebook, spot)), None)
        is_beside = binding is not None and binding.target.function == spot.function
        is_own = is_beside and binding is not None and binding.target.document is spot.document
        if spot.function and spot.text in names.parameters(spot.function):
            if arguments.is_written_under(trace, use) and dtypes.is_float(odd.source):
                continue  # the caller would no longer see the write
        elif spot.function and not is_beside:
            continue  # an assignment here would make another variable
        dtype = _spelled(situation, binding if is_own else None, spot, odd.target)
        place = (
            EditPlace.VARIABLE if is_own or spot.function else EditPlace.VARIABLE_OF_EARLIER_CELL
        )
        if is_own and binding and binding.whole:
            yield at(place, arguments.cast_of(trace, use, [binding.value], odd.source, dtype))
        elif where := _own_statement(spot, binding if is_own else None):
            yield at(place, CastExpression([where], odd.source, dtype, {use.value}))


def held_by_a_library(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    """An attribute of a library's block that is no parameter, such as a table of positions."""
    trace, reader = situation.trace, odd.links[-1].reader
    root = reader.scope.root.block() if reader.scope else None
    is_in_library = root is not None and not trace.source.is_direct(reader)
    if not is_in_library or odd.root.parameter or not dtypes.is_float(odd.target):
        return
    held = [(b, n, a) for _, b in blocks.walk(root) for n, a in vars(b).items() if is_array(a)]
    kinds = {(type(block), name) for block, name, array in held if tag_of(array) is odd.root}
    alike = [(b, n, a) for b, n, a in held if (type(b), n) in kinds and dtype_of(a) == odd.source]
    handle = spelling.handle_on(trace, situation.fault.step, [root]) if alike else None
    if handle:
        places = [Variable(f"{handle.expression(b)}.{n}", handle.statement) for b, n, _ in alike]
        dtype = spelling.setting_or_literal(situation, handle.statement, odd.target)
        holds = {tag_of(array) or odd.root for _, _, array in alike}
        yield at(EditPlace.EDGE_OF_MODEL, CastExpression(places, odd.source, dtype, holds))


FOR_AN_OPERAND = (attribute, variable, held_by_a_library)


def _of_variables(trace: Trace, links: Sequence[Link]) -> Iterator[Use]:
    """A use for each variable that is passed on, whole or as in ``weights.reshape(-1)``."""
    for use in uses(trace, links):
        variables = use.frame and use.frame.names
        for spot in use.arguments:
            start = spot.chain_start
            if start == spot or lookup.held(start, variables) is use.value:
                yield use._replace(arguments=[start])


def _spelled(
    situation: Situation, binding: names.Assignment | None, use: Spot, dtype: str
) -> Spelling:
    if binding and binding.whole and use.function:
        return spelling.dtype_at(situation, binding.value, dtype)
    return spelling.in_shared_code(situation, use, dtype)


def _may_be_rebound(trace: Trace, use: Use) -> bool:
    """Whether the use is of a variable that holds one array, for which a copy will do."""
    spot = use.arguments[0]
    if not isinstance(spot.node, ast.Name) or arguments.is_sequence(spot, use):
        return False
    if isinstance(lookup.held(spot, use.frame and use.frame.names), dict):
        return False
    attributes = {
        getattr(r.parent.node, "attr", "") for r in names.reads(trace.notebook, spot.text)
    }
    if attributes & {"attach_grad", "grad"} or use.value.parameter:
        return False  # a copy has no gradient
    bindings = names.assignments(trace.notebook, spot)
    if bindings and isinstance(bindings[0].value.node, ast.Constant):
        return False
    is_alias = bool(bindings) and isinstance(bindings[0].value.node, ast.Attribute)
    return not (is_alias and any(step.writes_to(use.value) for step in trace.readers(use.value)))


def _own_statement(name: Spot, binding: names.Assignment | None) -> Variable | None:
    """The place just after the binding; or with none, before the first statement that reads it."""
    if binding is None:
        body = name.function.node.body if name.function else name.document.tree.body
        for statement in map(name.at, body if isinstance(body, list) else ()):
            is_reader = any(getattr(p.node, "id", None) == name.text for p in statement.parts())
            if is_reader and not isinstance(statement.node, names.DEFINITIONS):
                return Variable(name.text, statement)
        return None
    statement = binding.target.statement
    if binding.target.enclosing(ast.comprehension):
        return None
    if isinstance(statement.node, (ast.For, ast.With)):
        return Variable(name.text, statement.at(statement.node.body[0]))
    return Variable(name.text, statement, is_after=True)
