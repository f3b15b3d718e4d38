"""When to check, and when not to: a check costs several times the call itself."""

from __future__ import annotations

from collections import deque
from typing import Hashable

from mxdtype_nb.core.values.measurements import CallStats

_ALLOWANCE = 4000.0  # small calls, which take a second or two
_ELEMENTS_PER_CALL = 20_000
_EARLY_VISITS = (1, 2, 16, 64)
_INTERVAL = 256
_MOST_CLOSER_LOOKS = 3
_DIVERGED = 100  # times the first loss


class Schedule:
    """Every call is checked until an allowance of work is spent, and after that only a few."""

    def __init__(self) -> None:
        self.has_skipped = False
        self._allowance = _ALLOWANCE
        self._closer_looks = 0

    def is_due(self, site: CallStats) -> bool:
        visits = site.visits
        is_due = self._allowance > 0 or site.is_growing or visits in _EARLY_VISITS
        is_due = is_due or not visits % _INTERVAL
        self.has_skipped |= not is_due
        return is_due

    def spend(self, elements: int, calls: int = 1) -> None:
        self._allowance -= calls + elements / _ELEMENTS_PER_CALL

    def look_closer(self) -> bool:
        """An inf or NaN has come up between two checks. Whether there is still time to ask why."""
        self._closer_looks += 1
        if self._closer_looks <= _MOST_CLOSER_LOOKS:
            self._allowance = max(self._allowance, _ALLOWANCE / 4)
        return self._closer_looks <= _MOST_CLOSER_LOOKS or not self._closer_looks % _INTERVAL


class Trend:
    """A loss that keeps growing overflows float16 first, but float32 would follow."""

    def __init__(self) -> None:
        self.is_diverging = False
        self._losses: dict[Hashable, tuple[float, deque[float]]] = {}

    def note(self, source: Hashable, loss: float) -> None:
        first, latest = self._losses.setdefault(source, (loss, deque(maxlen=4)))
        latest.append(loss)
        is_rising = all(earlier < later for earlier, later in zip(latest, list(latest)[1:]))
        self.is_diverging = loss > _DIVERGED * first > 0 and (is_rising or self.is_diverging)
