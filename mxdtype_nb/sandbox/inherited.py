"""Cut a forked process off from what it shares with its parent: descriptors and mappings.

No rule on paths covers these. A file that was opened before stays writable, and reading it moves
the parent's offset too.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import mmap
import os
import shutil
import stat
import tempfile
from pathlib import Path
from typing import Collection

from mxdtype_nb.sandbox import libc
from mxdtype_nb.sandbox.scratch import LARGEST_COPY

_MAP_FIXED = 0x10
_MAP_NORESERVE = 0x4000
_MREMAP_TO_ADDRESS = 3


def replace_descriptors(kept: Collection[int], folder: str) -> None:
    """Each file gets a descriptor of its own, at the same offset. Others lead to /dev/null."""
    for number in map(int, os.listdir("/proc/self/fd")):
        if number not in kept and os.path.lexists(f"/proc/self/fd/{number}"):
            try:
                substitute = _substitute(number, folder)
            except OSError:
                substitute = os.open(os.devnull, os.O_RDWR)
            os.dup2(substitute, number)
            os.close(substitute)


def _substitute(number: int, folder: str) -> int:
    path, status = f"/proc/self/fd/{number}", os.fstat(number)
    if stat.S_ISDIR(status.st_mode):
        return os.open(path, os.O_RDONLY)
    if number <= 2 or not stat.S_ISREG(status.st_mode):
        return os.open(os.devnull, os.O_RDWR)
    flags = fcntl.fcntl(number, fcntl.F_GETFL)
    mode = flags & os.O_ACCMODE
    if mode == os.O_RDONLY or (mode == os.O_RDWR and status.st_size > LARGEST_COPY):
        substitute = os.open(path, os.O_RDONLY)
    else:
        substitute, copy = tempfile.mkstemp(dir=folder)
        if mode == os.O_RDWR:
            shutil.copyfile(path, copy)
        fcntl.fcntl(substitute, fcntl.F_SETFL, flags & os.O_APPEND)
    os.lseek(substitute, os.lseek(number, 0, os.SEEK_CUR), os.SEEK_SET)
    return substitute


def privatize_mappings() -> None:
    """Each writable shared mapping becomes a private one, with its address and its contents."""
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        extent, rights, offset, _, inode, *path = line.split(maxsplit=5)
        if rights[1:2] == b"w" and rights.endswith(b"s"):
            start, end = (int(address, 16) for address in extent.split(b"-"))
            with contextlib.suppress(OSError, IndexError), open(path[0], "rb") as file:
                if os.fstat(file.fileno()).st_ino == int(inode):
                    _map(start, end - start, file.fileno(), int(offset, 16))
                    continue
            copy = _map(0, end - start)  # no file is left to map again
            ctypes.memmove(copy, start, end - start)
            libc.call("mremap", copy, end - start, end - start, _MREMAP_TO_ADDRESS, start)


def _map(address: int, size: int, descriptor: int = -1, offset: int = 0) -> int:
    """At address 0, the kernel chooses one."""
    flags = mmap.MAP_PRIVATE | _MAP_NORESERVE | (_MAP_FIXED if address else 0)
    if descriptor < 0:
        flags |= mmap.MAP_ANONYMOUS
    rights = mmap.PROT_READ | mmap.PROT_WRITE
    return libc.call("mmap", address, size, rights, flags, descriptor, offset)
