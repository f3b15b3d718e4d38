"""Which layers of a model stay float32, and what was measured to find that out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Optional, Tuple

NOT_FINITE = "inf or NaN"


@dataclass(frozen=True)
class Measured:
    """One pass of a changed model over the batches."""

    share: float  # of its weights that are float16
    nbytes: int  # of its weights
    distance: Optional[float] = None  # from the reference outputs, as a share of their size
    score: Optional[float] = None
    error: Optional[float] = None  # the share by which the score moved; or else the distance
    failure: str = ""  # why there are no numbers

    def is_within(self, tolerance: float) -> bool:
        return self.error is not None and self.error <= tolerance


@dataclass(frozen=True)
class KeptLayer:
    """A layer that stays float32. Of one with layers inside, only its own arithmetic does."""

    name: str
    type: str
    reason: str
    nbytes: int  # that it takes beyond float16
    without: Optional[Measured] = None  # the same plan, but with this layer in float16


@dataclass(frozen=True)
class Plan:
    tolerance: float
    float32: Measured
    float16: Optional[Measured] = None  # None if the search was interrupted before it
    planned: Optional[Measured] = None  # None if no plan holds
    layers: Tuple[KeptLayer, ...] = ()
    code: str = ""
    tried: Tuple[Measured, ...] = ()  # every pass after float32's, in order
