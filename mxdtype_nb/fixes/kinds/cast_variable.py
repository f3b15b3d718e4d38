"""Cast a variable once, where it is bound, when several lines use it."""

from __future__ import annotations

import ast
from typing import Iterator, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.core.graph import Step, Value
from mxdtype_nb.core.propagate import Effect
from mxdtype_nb.diagnose import lookup
from mxdtype_nb.diagnose.blame import OperandToCast
from mxdtype_nb.diagnose.scene import Scene
from mxdtype_nb.diagnose.uses import Use, uses
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.kinds import cast_input
from mxdtype_nb.fixes.priority import EditPlace, Priority
from mxdtype_nb.source import editing, names
from mxdtype_nb.source.documents import Spot


def drafts(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    scene = situation.scene
    for use in uses(scene, cast_input.links_to_cast(odd)):
        spot = use.arguments[0]
        if not isinstance(spot.node, ast.Name) or cast_input.is_sequence(spot, use):
            continue
        if isinstance(lookup.held(spot, use.frame and use.frame.names), dict):
            continue
        name = spot.node.id
        attributes = {getattr(r.parent.node, "attr", "") for r in names.reads(scene.notebook, name)}
        bindings = names.assignments(scene.notebook, spot)
        if attributes & {"attach_grad", "grad"} or use.value.parameter:
            continue  # a copy has no gradient
        is_alias = bool(bindings) and isinstance(bindings[0].value.node, ast.Attribute)
        if is_alias and any(step.writes_to(use.value) for step in scene.readers(use.value)):
            continue  # the write would go to a copy
        literal = spelling.setting_or_literal(situation, spot, odd.target)
        is_own = bool(bindings) and bindings[0].target.document is spot.document
        if spot.function and name in names.parameters(spot.function):
            is_own = is_own and bindings[0].target.function == spot.function
            if cast_input.is_written_under(scene, use) and dtypes.is_float(odd.source):
                continue  # the caller would no longer see the write
        elif (is_own or spot.function) and not _is_bound_beside(spot, bindings):
            continue  # an assignment here would make another variable
        try:
            changes, since = _edit(situation, use, bindings[0] if is_own else None, literal, odd)
        except editing.Uneditable:
            continue
        yield Draft(
            f"Cast the variable {name} to {odd.target}",
            changes,
            Effect(reads=dict.fromkeys(_reads(scene, use, since), odd.target)),
            Priority(
                place=EditPlace.VARIABLE
                if is_own or spot.function
                else EditPlace.VARIABLE_OF_EARLIER_CELL
            ),
            dtypes.loss(odd.source, odd.target) or "",
        )


def _is_bound_beside(use: Spot, bindings: Sequence[names.Assignment]) -> bool:
    return bool(bindings) and bindings[0].target.function == use.function


def _reads(scene: Scene, use: Use, since: tuple[int, int]) -> Iterator[tuple[Step, Value]]:
    """Whatever reads the variable after the cast, at every call of its function."""
    spot = use.arguments[0]
    mentions = [s for s in spot.document.spots if s.function == spot.function]
    mentions = [s for s in mentions if getattr(s.node, "id", "") == spot.text and s.start >= since]
    is_rebound = any(isinstance(mention.node.ctx, ast.Store) for mention in mentions)
    is_own = spot.function is not None and spot.text not in names.parameters(spot.function)
    is_returned = is_own and any(map(_is_returned, mentions))
    for step in scene.steps:
        sites = scene.sites(step.built or step.stack)
        inside = [
            (site, frame)
            for site, frame in sites
            if site.document is spot.document and site.function == spot.function
        ]
        held = {use.value} if is_returned and not inside else set()
        for site, frame in inside:
            if site.start >= since:
                held |= {use.value} | (set() if is_rebound else scene.values_of(spot, frame))
        yield from ((step, value) for value in held.intersection(step.inputs))


def _is_returned(name: Spot) -> bool:
    holder = name.parent.parent if isinstance(name.parent.node, ast.Tuple) else name.parent
    return isinstance(holder.node, (ast.Return, ast.Yield))


def _edit(
    situation: Situation,
    use: Use,
    binding: names.Assignment | None,
    literal: str,
    odd: OperandToCast,
) -> tuple[list[editing.Change], tuple[int, int]]:
    """The changes, and the position from which they hold."""
    spot = use.arguments[0]
    line = f"{spot.text} = {spot.text}.astype({literal})"
    if binding is None:
        first = _first_statement(spot)
        return editing.insert_before(first, line), first.start
    statement = binding.target.statement
    if binding.target.enclosing(ast.comprehension):
        raise editing.Uneditable
    if isinstance(statement.node, (ast.For, ast.With)):
        return editing.insert_before(statement.at(statement.node.body[0]), line), statement.start
    if binding.whole:
        changes = cast_input.cast(situation.scene, binding.value, use, literal, odd.target)
        return changes, statement.end
    return editing.insert_after(statement, line), statement.end


def _first_statement(use: Spot) -> Spot:
    """The first statement of the function, or of the cell, that reads the name."""
    holder = use.function.node if use.function else use.document.tree
    if not isinstance(holder.body, list):
        raise editing.Uneditable
    for statement in holder.body:
        is_reader = any(getattr(node, "id", None) == use.text for node in ast.walk(statement))
        if is_reader and not isinstance(statement, names.DEFINITIONS):
            return use.at(statement)
    raise editing.Uneditable
