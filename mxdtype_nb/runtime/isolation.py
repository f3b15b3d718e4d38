"""Run a diagnosis where it can do no harm: in a forked copy of the process, within a budget.

The copy shares the model's memory without duplicating it, and whatever a probe or a replay
changes, or crashes, is lost with it. Where forking is unsafe the work runs in this process.
"""

from __future__ import annotations

import contextlib
import gc
import io
import os
import random
import signal
import sys
import threading
import time
import traceback
import warnings
from multiprocessing.connection import Connection, Pipe
from typing import Any, Callable, Hashable, Iterator, NamedTuple, NoReturn, TypeVar

from mxdtype_nb.runtime import stacks
from mxdtype_nb.runtime.arrays import drain

Result = TypeVar("Result")
_MOST_CRASHES = 6


class Budget(NamedTuple):
    seconds: float = 30.0
    extra_bytes: int = 4 << 30
    slow_after: float = 2.0


class Onlooker(NamedTuple):
    """What this process does while it waits."""

    on_slow: Callable[[], None] = lambda: None
    meanwhile: Callable[[], object] = lambda: None


_NOBODY = Onlooker()


class OutOfTime(BaseException):
    """Not an Exception, so that it passes through the replayed code of the user."""


class WorkFailed(Exception):
    """The work raised; the text is its traceback."""


class Supervisor:
    """What the work may ask of whoever runs it."""

    def __init__(self, deadline: float) -> None:
        self.deadline = deadline
        self.deadly: set[Hashable] = set()
        self.on_attempt: Callable[[Hashable], None] = lambda _: None

    def may_attempt(self, what: Hashable) -> bool:
        """False if `what` has crashed an earlier copy of the process."""
        self.check_time()
        self.on_attempt(what)
        return what not in self.deadly

    def check_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTime


Work = Callable[[Supervisor], Iterator[Result]]
"""Yields ever better results. The last one before the budget ends is kept."""


def run(
    work: Work[Result],
    budget: Budget,
    *,
    uses_gpu: bool = False,
    onlooker: Onlooker = _NOBODY,
) -> tuple[Result | None, bool]:
    """The best result, and whether the work came to its end."""
    supervisor = Supervisor(time.monotonic() + budget.seconds)
    results: list[Result] = []
    slow = threading.Timer(budget.slow_after, onlooker.on_slow)
    slow.daemon = True
    finished: bool | None = None
    try:
        slow.start()
        if can_fork() and not uses_gpu:  # CUDA does not survive a fork
            while finished is None and len(supervisor.deadly) < _MOST_CRASHES:
                finished = _run_forked(work, supervisor, budget, results, onlooker)
        else:
            finished = _run_here(work, supervisor, results)
    finally:
        slow.cancel()
    return (results[-1] if results else None), bool(finished)


def can_fork() -> bool:
    """MXNet stops its engine around a fork, which would strand another thread that is using it."""
    others = [f for ident, f in sys._current_frames().items() if ident != threading.get_ident()]
    files = {entry[0].f_code.co_filename for frame in others for entry in stacks.callers(frame)}
    busy = any(stacks.OWNERS[name] is stacks.Owner.USER or "/mxnet/" in name for name in files)
    return sys.platform == "linux" and not busy


def _run_here(work: Work[Result], supervisor: Supervisor, results: list[Result]) -> bool:
    import numpy

    states = random.getstate(), numpy.random.get_state()
    try:
        with _silence():
            for result in work(supervisor):
                results.append(result)
    except OutOfTime:
        return False
    finally:
        drain()
        random.setstate(states[0])
        numpy.random.set_state(states[1])
    return True


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    sink = io.StringIO()
    with warnings.catch_warnings(), contextlib.redirect_stdout(sink):
        warnings.simplefilter("ignore")
        with contextlib.redirect_stderr(sink):
            yield


def _run_forked(
    work: Work[Result],
    supervisor: Supervisor,
    budget: Budget,
    results: list[Result],
    onlooker: Onlooker,
) -> bool | None:
    """None if the copy crashed in an attempt, which the next copy will leave out."""
    reader, writer = Pipe(duplex=False)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python 3.12 warns of every fork beside a thread
            pid = os.fork()
    except OSError:
        return _run_here(work, supervisor, results)
    if pid == 0:
        _serve(work, supervisor, budget, writer)
    attempt = None
    try:
        writer.close()
        onlooker.meanwhile()
        while reader.poll(max(0.0, supervisor.deadline - time.monotonic())):
            kind, content = reader.recv()
            if kind == "attempt":
                attempt = content
            elif kind == "result":
                results.append(content)
            elif kind == "error":
                raise WorkFailed(content)
            else:
                return bool(content)
        return False
    except EOFError:
        if attempt is None or attempt in supervisor.deadly:
            return False
        supervisor.deadly.add(attempt)
        return None
    finally:
        reader.close()
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def _serve(work: Work[Any], supervisor: Supervisor, budget: Budget, writer: Connection) -> NoReturn:
    try:
        _confine(budget)
        supervisor.on_attempt = lambda what: writer.send(("attempt", what))
        with _silence():
            for result in work(supervisor):
                writer.send(("result", result))
        writer.send(("end", True))
    except (OutOfTime, MemoryError, KeyboardInterrupt):
        writer.send(("end", False))
    except BaseException:
        writer.send(("error", traceback.format_exc()))
    finally:
        os._exit(0)


def _confine(budget: Budget) -> None:
    import faulthandler
    import logging
    import resource

    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    gc.disable()  # it would touch, and so copy, every page of the parent's objects
    logging.disable()
    faulthandler.disable()
    for crash in (signal.SIGSEGV, signal.SIGFPE, signal.SIGBUS):  # MXNet's handlers can hang
        signal.signal(crash, signal.SIG_DFL)
    signal.alarm(int(budget.seconds) + 5)  # in case the parent is killed meanwhile
    with contextlib.suppress(OSError, ValueError), open("/proc/self/statm") as memory:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        limit = int(memory.read().split()[0]) * resource.getpagesize() + budget.extra_bytes
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
