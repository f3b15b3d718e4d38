"""See whether NumPy goes on to pick the largest of some numbers that a cast has truncated."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Callable

import numpy

from mxdtype_nb.core.values.symptoms import FAR

if TYPE_CHECKING:
    from mxdtype_nb.core.stored import Array

_CHOICES = ("argmax", "argmin", "argsort")
_MOST_EVENTS = 5000  # a few of the user's lines


class ChoiceWatcher:
    """NumPy's methods cannot be wrapped, but Python tells a profiler of each call of one."""

    def __init__(self, numbers: Array, meant: Array, on_harm: Callable[[], None]) -> None:
        self._numbers, self._meant, self._on_harm = numbers, meant, on_harm
        self._events = 0

    def __call__(self, _frame: Any, event: str, function: Any) -> None:
        self._events += 1
        is_choice = event == "c_call" and function.__name__ in _CHOICES
        array = getattr(function, "__self__", None) if is_choice else None
        if isinstance(array, numpy.ndarray) and numpy.may_share_memory(array, self._numbers):
            stop()
            if self._changes_the_largest():
                self._on_harm()
        elif self._events >= _MOST_EVENTS:
            stop()

    def _changes_the_largest(self) -> bool:
        """Along every axis, since the call does not show its own."""
        axes = [axis for axis, size in enumerate(self._numbers.shape) if size > 1]
        changed = [self._numbers.argmax(axis) != self._meant.argmax(axis) for axis in axes]
        return bool(changed) and all(numpy.mean(picks) >= FAR for picks in changed)


def watch(numbers: Array, meant: Array, on_harm: Callable[[], None]) -> None:
    """A profiler of the user's is left alone."""
    stop()
    if sys.getprofile() is None:
        sys.setprofile(ChoiceWatcher(numbers, meant, on_harm))


def stop() -> None:
    if isinstance(sys.getprofile(), ChoiceWatcher):
        sys.setprofile(None)
