"""What the inspector can ask of a live session."""

from __future__ import annotations

from typing import NamedTuple, Protocol, Sequence

from mxdtype_nb.records.diagram import Choice, Outcome
from mxdtype_nb.records.finding import Fix, Results
from mxdtype_nb.records.plan import Measured


class CellChange(NamedTuple):
    """One cell that Apply edits. Its texts are whole, with any ``%%mxdtype`` line."""

    name: str  # "In[3]"
    id: str | None  # that the front end gave it, if the kernel was told
    befores: Sequence[str]  # the text that ran, and those that earlier fixes gave it
    after: str
    is_needed: bool  # or else only an earlier fix changes it, and it may be passed over


class Explorer(Protocol):
    """The questions about a graph that only a live MXNet can answer. All raise InputError."""

    @property
    def has_inputs(self) -> bool:
        """Whether there are real ones, to measure and to plan on."""

    def accepts(self, node: str) -> tuple[str, ...]:
        """The dtypes in which this node runs here."""

    def what_if(self, changes: Sequence[Choice]) -> Outcome:
        """The graph after these changes, taken in order."""

    def measured(self, changes: Sequence[Choice]) -> Measured:
        """The model's outputs after these changes, against those that it gives now."""

    def planned(self) -> Results:
        """The plan for the model, on the inputs that it was inspected with."""

    def code(self, changes: Sequence[Choice]) -> Fix:
        """The edits that make these changes, after their trial."""

    def tried(self, fix: Fix) -> Fix:
        """A fix of the report, after the trial that it awaits."""

    def cell_changes(self, fix: Fix) -> list[CellChange]:
        """What the fix changes in the user's own cells."""

    def write_files(self, fix: Fix, undo: bool) -> list[str]:
        """Make the fix's edits to files, or take them back; and give the names of those."""

    def stopped_cell(self) -> tuple[str, str | None]:
        """The name and the id of the cell that the report is about."""
