"""Temporary folders that outlive no session for long, not even one that was killed."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import Iterator

_PREFIX = "mxdtype-trial-"
_TIME_TO_LOCK = 1.0  # seconds


@contextlib.contextmanager
def temporary() -> Iterator[str]:
    """Its owner holds a lock on it, which the kernel drops when that process ends."""
    for other in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            status = other.lstat()
            if status.st_uid == os.getuid() and status.st_mtime < time.time() - _TIME_TO_LOCK:
                with _locked(other, waits=False):
                    shutil.rmtree(other)
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder, _locked(Path(folder), waits=True):
        yield os.path.realpath(folder)


@contextlib.contextmanager
def _locked(folder: Path, waits: bool) -> Iterator[None]:
    """Unless it `waits`, it raises an OSError if the lock is taken or the disk has none."""
    import fcntl  # only Unix has it

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError) if waits else contextlib.nullcontext():
            fcntl.flock(descriptor, fcntl.LOCK_EX if waits else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
