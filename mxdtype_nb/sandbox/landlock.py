"""Landlock (Linux 5.13): let a thread change files only below some paths. See landlock(7)."""

from __future__ import annotations

import ctypes
import os
import struct
from typing import Iterable

from mxdtype_nb.sandbox import libc

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every architecture
_ASK_VERSION = _PATH_BENEATH = 1
_SET_NO_NEW_PRIVS = 38

_WRITE_FILE = 1 << 1
_REMOVE_AND_MAKE = 0x1FF << 4
_MOVE_BETWEEN_FOLDERS = 1 << 13  # from version 2


def version() -> int:
    """0 if this kernel has no Landlock."""
    try:
        return _syscall(_CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError:
        return 0


def restrict(folder: str, writable_files: Iterable[str]) -> None:
    """Anything may happen in `folder`. What exists at or below the other paths may be written."""
    changes = _WRITE_FILE | _REMOVE_AND_MAKE
    if version() > 1:
        changes |= _MOVE_BETWEEN_FOLDERS
    ruleset = _syscall(_CREATE_RULESET, struct.pack("=Q", changes), 8, 0)
    for path, rights in {folder: changes, **dict.fromkeys(writable_files, _WRITE_FILE)}.items():
        place = os.open(path, os.O_PATH)
        _syscall(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, place), 0)
        # It stays open: a rule on a folder of /proc lapses once the kernel forgets that folder.
    libc.call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _syscall(number: int, *arguments: int | bytes | None) -> int:
    return ctypes.c_int(libc.call("syscall", number, *arguments)).value
