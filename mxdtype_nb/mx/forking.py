"""The one place where this process is forked.

MXNet waits for its engine before a fork. An error that the engine still holds is then thrown where
nothing can catch it, and the process aborts. So that error is taken first, and kept for the user.
Other programs are started with ``posix_spawn``, which MXNet does not notice.
"""

from __future__ import annotations

import contextlib
import os
import random
import threading
import warnings
from typing import Iterator

from mxdtype_nb.mx import threads
from mxdtype_nb.mx.patching import Function, Patches

_kept: list[Exception] = []
_held: list[threading.Thread] = []


def fork() -> int:
    """The child's process id, or 0 in the child. No other thread may be using MXNet."""
    keep_unread_error()
    seed = random.getstate()
    with warnings.catch_warnings(), _holding_threads():
        warnings.simplefilter("ignore")  # Python 3.12 warns of every fork beside a thread
        pid = os.fork()
    if pid == 0:
        random.setstate(seed)  # a fork seeds it anew, and trials are compared
        _kept.clear()
    return pid


@contextlib.contextmanager
def _holding_threads() -> Iterator[None]:
    """A library may start its thread anew in the child, where it would escape confinement."""
    parent = os.getpid()

    def holding(start: Function) -> Function:
        return lambda thread: start(thread) if os.getpid() == parent else _held.append(thread)

    with Patches() as patches:
        patches.wrap(threading.Thread, "start", holding)
        yield


def start_held_threads() -> None:
    """In the child, once it is confined."""
    while _held:
        _held.pop(0).start()


def keep_unread_error() -> None:
    """Take the error that the engine holds, if any, so that our own calls do not meet it."""
    error = threads.drain_own()
    if error is not None:
        _kept.append(error)


def take_kept_error() -> Exception | None:
    """The first error that was kept since this was last asked. As MXNet does, it drops the rest."""
    first = _kept[0] if _kept else None
    _kept.clear()
    return first
