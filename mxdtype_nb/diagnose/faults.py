"""The faults that are no operator's refusal. Each has what its finding and its fixes need."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from mxdtype_nb.core.propagate import Fault
from mxdtype_nb.core.values.measurements import Suspect
from mxdtype_nb.mx.foreign_data import ForeignData
from mxdtype_nb.source.documents import Spot


@dataclass(frozen=True)
class WrongValues(Fault):
    """The step ran, but its dtypes did harm to the values."""

    suspect: Suspect


@dataclass(frozen=True)
class WithoutOperand(Fault):
    """No cast of an operand would mend it."""

    trail: Sequence[Spot]  # from where it came in to the call that failed


@dataclass(frozen=True)
class RefusedData(WithoutOperand):
    """MXNet cannot make an array of the user's data."""

    data: ForeignData
    loader: Spot | None  # the call that made the DataLoader, if one was reading


@dataclass(frozen=True)
class UntypedVariable(WithoutOperand):
    """MXNet can infer no dtype for a variable of a graph."""

    variable: str
    dtype: str  # that it most likely should have
    call: Spot | None  # the ``var`` that made it; None if its operator did
