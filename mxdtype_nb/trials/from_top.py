"""Try a notebook from its top, as it will run after the next restart of the kernel."""

from __future__ import annotations

import functools
from typing import NamedTuple

from mxdtype_nb.fixes.cell.revision import Revision
from mxdtype_nb.sandbox.program import Program
from mxdtype_nb.source.statements import Statement
from mxdtype_nb.trials.outcome import Trial
from mxdtype_nb.trials.runner import LONG, SHORT, TrialRunner
from mxdtype_nb.trials.slicing import needed_for, piece_of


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
        before = needed_for(revision, revision.earlier[:first], rest)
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
