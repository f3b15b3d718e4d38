"""The statements that a session has reached, in order, and what each has changed so far."""

from __future__ import annotations

import ast
import dataclasses
import functools
import inspect

from mxdtype_nb.diagnose import loops
from mxdtype_nb.diagnose.aftermath import Aftermath
from mxdtype_nb.fixes.cell.revision import Revision
from mxdtype_nb.mx import models
from mxdtype_nb.source.documents import Position, Spot
from mxdtype_nb.source.statements import Statement, Usage, usage_of


class Timeline:
    def __init__(self, revision: Revision) -> None:
        self._revision, self._aftermath = revision, revision.session.aftermath
        self.statements = revision.reached
        self.at_fault = next(iter(revision.at(self._aftermath.fault_at)), None)
        self.stopped = next(iter(revision.at(self._aftermath.stopped_at)), None)
        self._positions = {statement: i for i, statement in enumerate(self.statements)}
        self.usage = functools.lru_cache(maxsize=None)(self._usage)

    def before(self, statement: Statement) -> list[Statement]:
        """All of them, for a statement that never ran."""
        return self.statements[: self._positions.get(statement)]

    def after(self, statement: Statement) -> list[Statement]:
        return self.statements[self._positions[statement] + 1 :]

    def binding(self, name: str, reader: Statement) -> Statement | None:
        return next((s for s in reversed(self.before(reader)) if name in s.usage.binds), None)

    def has_changed(self, statement: Statement, name: str) -> bool:
        thing = self._revision.session.variables.get(name)
        is_code = inspect.ismodule(thing) or inspect.isclass(thing)
        return name in self.usage(statement).changes and not is_code

    def calls_made(self, statement: Statement) -> list[Spot]:
        """The calls that it may have finished, as far as it has run."""
        if not self.progress(statement):
            return self._revision.history.calls_in(statement)
        parts = self._revision.original[statement].parts()
        return [part for part in parts if part.is_call and _has_returned(part, self._aftermath)]

    def progress(self, statement: Statement) -> Position | None:
        """Where it stopped, if it did, and if nothing of it beyond that place has run."""
        stop, loop = self._aftermath.stopped_at, self._aftermath.loop
        if statement is not self.stopped or stop is None or (loop and not loop.has_just_begun):
            return None
        old = self._revision.original[statement]
        innermost = [part for part in old.parts() if part.start <= stop < part.end][-1]
        return stop if loops.known_progress(innermost, loop) else None

    def start_for(self, edited: str) -> str:
        """The cell from which to run the notebook again, once this one has been edited.

        That is an earlier one, if running on from here would build on a change a second time.
        """
        aftermath, history = self._aftermath, self._revision.history
        variables = self._revision.session.variables
        order = [cell.name for cell in self._revision.cells]
        first, earliest = len(order), order.index(edited)
        while earliest < first:
            first = earliest
            again = [s for s in self.statements if s.document.name in order[first:]]
            changed = aftermath.ruined.union(aftermath.changed_data)
            for name in history.inputs_of(again):
                is_changed = name in changed or any(self.has_changed(s, name) for s in again)
                if is_changed or models.is_used_iterator(variables.get(name)):
                    binding = self.binding(name, again[0])
                    if binding:
                        earliest = min(earliest, order.index(binding.document.name))
        return order[first]

    def _usage(self, statement: Statement) -> Usage:
        """That of the part which has run, with what its functions do."""
        if statement in self._revision.added:
            return Usage()
        progress = self.progress(statement)
        old, history = self._revision.original[statement], self._revision.history
        own, within = usage_of(old.node, progress), history.usage_within(statement)
        if progress:  # the Aftermath has the data that the running functions had changed by then
            within = Usage(tallies=within.tallies)
        updates = own.updates | within.updates
        for part in old.parts():
            if part.is_call and (not progress or _has_returned(part, self._aftermath)):
                updates |= history.changed_arguments(part)
        for loop in (part.node for part in old.parts() if isinstance(part.node, ast.For)):
            if usage_of(loop.target).binds & updates:  # as in: for row in rows: row /= 255
                updates |= set(filter(self._holds_its_items, usage_of(loop.iter).reads))
        binds, tallies = own.binds | within.binds, own.tallies | within.tallies
        compounds = own.compounds | within.compounds
        return dataclasses.replace(
            own, binds=binds, updates=updates, tallies=tallies, compounds=compounds
        )

    def _holds_its_items(self, name: str) -> bool:
        """Unlike a DataLoader, which makes new ones for each pass."""
        thing = self._revision.session.variables.get(name)
        return isinstance(thing, (list, tuple, dict)) or hasattr(type(thing), "shape")


def _has_returned(call: Spot, aftermath: Aftermath) -> bool:
    """Whether it lies before, or within, the expression at which the cell stopped."""
    start, end = aftermath.stopped_at, aftermath.stopped_until
    return end is not None and call.end <= end and (call.start, call.end) != (start, end)
