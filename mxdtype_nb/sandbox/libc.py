"""The few functions of the C library that Python does not offer."""

from __future__ import annotations

import ctypes
import os


def call(name: str, *arguments: int | bytes | None) -> int:
    """Numbers are passed as machine words, and a result of -1 is raised as an OSError."""
    function = getattr(ctypes.CDLL(None, use_errno=True), name)
    function.restype = ctypes.c_long
    result: int = function(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result in (-1, 0xFFFFFFFF):  # as a long, or as an int
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def end_with_parent(signal: int) -> None:
    set_parent_death_signal = 1
    call("prctl", set_parent_death_signal, signal)
