"""Try a notebook from its top, as it will run after the next restart of the kernel."""

from __future__ import annotations

import ast
import functools
import inspect
from typing import AbstractSet, Any, Mapping, NamedTuple, Sequence

from mxdtype_nb.fixes.cell.revision import Revision
from mxdtype_nb.sandbox.program import Piece, Program
from mxdtype_nb.source.names import globals_read
from mxdtype_nb.source.statements import Statement, usage_of
from mxdtype_nb.trials.outcome import Trial
from mxdtype_nb.trials.runner import LONG, SHORT, TrialRunner


class TopTrial(NamedTuple):
    """What `FromTop.run` tells the verifier."""

    trial: Trial
    statement: Statement  # the one that was running at its end


class FromTop:
    def __init__(self, runner: TrialRunner, unedited: Revision) -> None:
        self._runner, self._unedited = runner, unedited

    def run(self, revision: Revision, share: float = LONG, in_fork: bool = True) -> TopTrial:
        """A statement of an earlier cell may fail only where the edits cannot be the cause."""
        changed = revision.edited | revision.added
        first = next((i for i, s in enumerate(revision.earlier) if s in changed), None)
        rest = [*revision.earlier[first:], *revision.failed_cell] if first is not None else None
        rest = rest or revision.failed_cell
        before = _needed_for(revision, revision.earlier[:first], rest)
        statements, earlier = [*before, *rest], len(before) + len(rest) - len(revision.failed_cell)
        unaffected = 0 if revision.files else len(before)

        def run(excused: frozenset[Statement]) -> Trial:
            pieces = [
                piece_of(statement, i < unaffected or revision.original.get(statement) in excused)
                for i, statement in enumerate(statements)
            ]
            program = Program(tuple(pieces), revision.cells, revision.edits)
            return self._runner.run(program, in_fork, share)

        trial = run(self._of_failed_cells)
        if trial.ending == "error" and trial.piece < earlier and self.fail_anyway:
            trial = run(self.fail_anyway)
        return TopTrial(trial, statements[trial.piece])

    @property
    def _of_failed_cells(self) -> frozenset[Statement]:
        return frozenset(s for s in self._unedited.earlier if s.document.failed_at)

    @functools.cached_property
    def fail_anyway(self) -> frozenset[Statement]:
        """The statements of earlier cells that may not run from the top, even without a fix."""
        earlier = self._unedited.earlier
        program = Program(tuple(piece_of(s, True) for s in earlier), self._unedited.cells)
        failures = self._runner.run_once(program, True, SHORT).failures
        return self._of_failed_cells.union(earlier[position] for position in failures)


def _needed_for(
    revision: Revision, earlier: Sequence[Statement], rest: Sequence[Statement]
) -> list[Statement]:
    """Those of `earlier` that `rest` depends on, and all that act on modules or on files."""
    history, variables = revision.history, revision.session.variables
    acting = {statement for statement in earlier if _acts_outside(statement, variables)}
    read_late = set().union(*(globals_read(s) for s in (*earlier, *rest)))
    wanted = history.inputs_of(rest).union(read_late, *map(history.reads, acting))
    needed = set(acting)
    for statement in reversed(earlier):
        if _changes(statement, variables) & wanted:
            needed.add(statement)
            wanted = wanted - statement.usage.always_binds | history.reads(statement) | read_late
    return [statement for statement in earlier if statement in needed]


def makers_of(
    revision: Revision, names: AbstractSet[str], given: AbstractSet[str]
) -> list[Statement]:
    """The statements that brought these variables to their state, if the `given` ones are there."""
    wanted, found = set(names), []
    for statement in reversed(revision.reached):
        if _changes(statement, revision.session.variables) & wanted:
            found.append(statement)
            wanted = (
                wanted - statement.usage.always_binds | revision.history.reads(statement) - given
            )
    return found[::-1]


def _changes(statement: Statement, variables: Mapping[str, Any]) -> AbstractSet[str]:
    usage, used = statement.usage, set(statement.usage.calls_on)
    for loop in (part.node for part in statement.parts() if isinstance(part.node, ast.For)):
        if usage_of(loop.target).binds & {*usage.updates, *usage.calls_on}:  # it changes the items
            used |= usage_of(loop.iter).reads
    return usage.changes | {name for name in used if _has_state(name, variables)}


def _acts_outside(statement: Statement, variables: Mapping[str, Any]) -> bool:
    usage = statement.usage
    is_registered = bool(getattr(statement.node, "decorator_list", None))
    is_import = isinstance(statement.node, (ast.Import, ast.ImportFrom))
    has_targets = all(_has_state(name, variables) for name in {*usage.calls_on, *usage.updates})
    return is_registered or is_import or not has_targets or not _changes(statement, variables)


def _has_state(name: str, variables: Mapping[str, Any]) -> bool:
    thing = variables.get(name)
    is_code = inspect.ismodule(thing) or inspect.isroutine(thing) or inspect.isclass(thing)
    return name in variables and not is_code


def piece_of(statement: Statement, may_fail: bool) -> Piece:
    is_update = statement.is_definition and statement.node.name in statement.document.updates
    return Piece(statement.document, statement.start, may_fail, is_update)
