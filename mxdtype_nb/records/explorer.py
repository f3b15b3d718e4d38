"""What the inspector can ask of a live session."""

from __future__ import annotations

from typing import Protocol, Sequence

from mxdtype_nb.records.diagram import Choice, Outcome
from mxdtype_nb.records.finding import Fix


class Explorer(Protocol):
    """The questions about a graph that only a live MXNet can answer. All raise InputError."""

    def accepts(self, node: str) -> tuple[str, ...]:
        """The dtypes in which this node runs here."""

    def what_if(self, changes: Sequence[Choice]) -> Outcome:
        """The graph after these changes, taken in order."""

    def code(self, changes: Sequence[Choice]) -> Fix:
        """The edits that make these changes, after their trial."""

    def tried(self, fix: Fix) -> Fix:
        """A fix of the report, after the trial that it awaits."""
