"""What was found, and how to fix it."""

from __future__ import annotations

import io
import tokenize
from dataclasses import dataclass
from typing import Literal, Optional, Tuple

from mxdtype_nb.records.diagram import Diagram, Outcome
from mxdtype_nb.records.place import Place
from mxdtype_nb.records.plan import Plan

Kind = Literal["mismatch", "unsupported", "load", "overflow", "underflow", "truncation"]


@dataclass(frozen=True)
class EditedText:
    """The whole text of one cell (without its ``%%mxdtype`` line) or file, before and after."""

    file: str  # "In[3]", or a path
    before: str
    after: str
    first_line: int = 1  # the number that the user sees beside the first line of `before`

    @property
    def is_cell(self) -> bool:
        return self.file.startswith("In[")

    @property
    def encoding(self) -> str:
        """That which a file declares in its first lines."""
        start = b"" if self.is_cell else self.before[:1000].encode("ascii", "replace")
        return tokenize.detect_encoding(io.BytesIO(start).readline)[0]


@dataclass(frozen=True)
class Observation:
    """One thing that a trial showed of a fix, in a few words."""

    text: str
    is_good: Optional[bool] = True  # None if it speaks neither for the fix nor against it


@dataclass(frozen=True)
class Fix:
    """`trials.offering` makes those that have edits; logs and exported models give only advice."""

    title: str
    status: Literal["verified", "unverified"] = "unverified"
    checked: str = ""  # how far its trial ran and with what result, or why there was none
    cost: str = ""  # the range, precision, memory or speed that it gives up
    edits: Tuple[EditedText, ...] = ()
    example: str = ""  # code or a command to adapt, where there is no source to edit
    preview: Optional[Outcome] = None
    cell: str = ""  # corrects the live session, and goes on from the statement at fault
    no_cell: str = ""  # why there is no such cell, and what to do instead
    awaits_trial: bool = False  # it gets one when the user asks for it
    observations: Tuple[Observation, ...] = ()  # `checked` in parts: the main ones
    gaps: Tuple[str, ...] = ()  # and what the trial left out


@dataclass(frozen=True)
class Operand:
    """An input, parameter or output of the call at fault."""

    name: str
    dtype: str
    odd: bool = False
    shape: Optional[Tuple[int, ...]] = None
    parameter: Optional[str] = None  # the Parameter's full name


@dataclass(frozen=True)
class Finding:
    """One dtype fault. What is unknown is None or empty, never guessed."""

    kind: Kind
    headline: str
    dtypes: Tuple[str, ...] = ()
    op: Optional[str] = None
    block: Optional[str] = None  # child names from the outermost running block; "" for itself
    layer: Optional[str] = None  # the same for people: "model[1] (SyncBatchNorm)"
    device: Optional[str] = None
    operands: Tuple[Operand, ...] = ()
    accepts: Tuple[str, ...] = ()  # the dtypes in which the operator runs here
    same_at: Tuple[str, ...] = ()  # other layers or lines with the same fault
    fault: Optional[Place] = None  # the user's line that issued the call
    library: Optional[Place] = None  # the line of an installed library that issued it for them
    origin: Optional[Place] = None  # where the odd dtype came in
    trail: Tuple[Place, ...] = ()  # the lines that carried it from the origin to the fault
    raised: Optional[Place] = None  # where MXNet reported it, if that is not the fault
    is_late: bool = True  # the call at fault had returned when it was raised there
    message: str = ""  # the telling part of MXNet's own text
    meaning: str = ""  # the same in plain words
    notes: Tuple[str, ...] = ()
    fixes: Tuple[Fix, ...] = ()  # best first
    nodes: Tuple[str, ...] = ()  # in the graph: the node at fault, then those of `same_at`
    path: Tuple[str, ...] = ()  # in the graph: the tensors from the origin to the fault
    cell: Optional[str] = None  # the one that failed, such as "In[3]"
    key: str = ""  # tells this finding from that of another session's cell of the same number


@dataclass(frozen=True, repr=False)
class Results:
    """The fields of a Report, which are all that a view reads."""

    findings: Tuple[Finding, ...] = ()
    graph: Optional[Diagram] = None
    notes: Tuple[str, ...] = ()
    mxnet: Optional[str] = None  # the release that was asked
    as_gpu: bool = False
    achieved: str = ""  # what a repair wrote
    values_checked: bool = False
    not_known: Tuple[str, ...] = ()  # the operators on which a target's verdict is not known
    has_stopped: bool = False  # an inspected model failed, for another cause than dtypes
    plan: Optional[Plan] = None
