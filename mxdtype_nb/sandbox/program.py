"""What a trial is given to run, and what it answers. These records pass between processes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, Mapping, NamedTuple

from mxdtype_nb.core.mode import Mode
from mxdtype_nb.records.finding import Edit
from mxdtype_nb.sandbox.main_module import Command
from mxdtype_nb.sandbox.values import Values
from mxdtype_nb.source.documents import Document, Position


class Piece(NamedTuple):
    """A top-level statement of a document, or all of a script."""

    document: Document
    start: Position | None = None
    may_fail: bool = False  # it only rebuilds the session, and the rest may not need it
    is_update: bool = False  # it is a definition that corrects the live one in place


@dataclass(frozen=True)
class Program:
    """The verifiers of `fixes` make it, and `trial` runs it."""

    pieces: tuple[Piece, ...]
    cells: tuple[Document, ...] = ()  # the notebook as the fix leaves it
    edits: tuple[Edit, ...] = ()  # the trial sees those of files as if they had been saved
    is_live: bool = False  # it goes on from the session; otherwise it starts with no variables
    updated_modules: tuple[str, ...] = ()  # whose live functions get the code of `edits`
    command: Command | None = None  # of a script
    mode: Mode = field(default_factory=Mode)
    on_cpu: bool = False  # what asks for a GPU gets the CPU
    patience: float = 0.25  # see `Monitor`
    least_passes: int = 0  # before which no loop is cut
    rebuild: tuple[Piece, ...] = ()  # for a new process: what brings it to the session's state


RUINED = "the weights end up as inf or NaN"
"""The reason of a trial in which they do, though no dtype is seen to be the cause."""

Ending = Literal["finished", "error", "unconfined", "time", "stalled", "crashed"]


@dataclass(frozen=True)
class Trial:
    """What happened."""

    ending: Ending
    piece: int = -1  # the one that was running at the end; -1 before the first
    reason: str = ""  # the error, or the obstacle to confinement
    place: str = ""  # the user's innermost line, at an error
    failures: tuple[int, ...] = ()  # the pieces that were allowed to fail, and did
    is_live: bool = False  # it went on from the session, and did not start from the top
    is_faithful: bool = True  # it went on from the very session, and cut or skipped nothing
    is_checked: bool = False  # as under --values
    lacked_gpu: bool = False  # some statement failed for want of one, or of room on it
    on_cpu: bool = False
    has_nan_anyway: bool = False  # the checks saw a call make NaN in float32 as well
    cut: Mapping[str, int] = field(default_factory=dict)  # loops, with the passes that they made
    passes: int = 0  # of the longest loop that was running at the end
    overwritten: tuple[str, ...] = ()  # files, by any statement
    never_ran: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()  # calls that would have reached outside
    values: Values = field(default_factory=Values)
    diagnosis: Any = None  # of the error, from the trial's own trace
    advice: Any = ()  # of one that finished: the Proposals that would give it master copies

    @property
    def saw_all(self) -> bool:
        """Whether it ran every line of the code, and every pass of its loops."""
        return self.ending == "finished" and not (self.cut or self.never_ran or self.skipped)
