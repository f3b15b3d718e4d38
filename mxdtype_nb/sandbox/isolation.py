"""Run a diagnosis within a time limit: in a confined fork, or else here, on dummy inputs alone."""

from __future__ import annotations

import contextlib
import functools
import random
import sys
import threading
import time
import warnings
from typing import Any, Callable, Generic, Hashable, Iterator, NamedTuple, TypeVar

from mxdtype_nb.mx import forking, probes, threads
from mxdtype_nb.mx.supervisor import OutOfTime, Supervisor
from mxdtype_nb.sandbox import fork, worker
from mxdtype_nb.sandbox.launcher import Copy, CutShort

Result = TypeVar("Result")
Work = Callable[[Supervisor], Iterator[Result]]
"""Yields ever better results. The last one before the time is up is kept."""

_MOST_CRASHES = 6


class _Attempt(NamedTuple):
    what: Hashable


class Isolated(Generic[Result]):
    """After `run`, or an interrupt of it, `best` has the last result."""

    def __init__(
        self,
        work: Work[Result],
        on_result: Callable[[Result], None] | None = None,
        meanwhile: Callable[[], object] | None = None,
    ) -> None:
        self.best: Result | None = None
        self._work, self._on_result, self._meanwhile = work, on_result, meanwhile

    def run(self, seconds: float, uses_gpu: bool) -> bool:
        """Whether the work came to its end."""
        supervisor = Supervisor(time.monotonic() + seconds)
        if fork.is_safe(uses_gpu):
            with contextlib.suppress(OSError):  # there may be no memory for a fork
                return self._run_forked(supervisor)
        return self._run_here(supervisor)

    def _keep(self, result: Result) -> None:
        self.best = result
        if self._on_result:
            self._on_result(result)

    def _run_forked(self, supervisor: Supervisor) -> bool:
        """Whether the work came to its end. What crashes one copy is left out of the next."""
        job = functools.partial(_serve, self._work, supervisor)
        while len(supervisor.deadly) < _MOST_CRASHES:
            attempt = None
            seconds = supervisor.deadline - time.monotonic()
            messages = fork.launch(job, seconds, meanwhile=self._meanwhile)
            try:
                for message in messages:
                    if isinstance(message, _Attempt):
                        attempt = message.what
                    else:
                        self._keep(message)
                return time.monotonic() < supervisor.deadline
            except CutShort as stop:
                if stop.cause != "crashed" or attempt is None or attempt in supervisor.deadly:
                    break
                supervisor.deadly.add(attempt)
            finally:
                messages.close()
        return False

    def _run_here(self, supervisor: Supervisor) -> bool:
        import numpy

        forking.keep_unread_error()
        is_alone = not threads.is_engine_shared()  # or another thread's draws would come again
        states = random.getstate(), numpy.random.get_state()
        supervisor.call = _sparing_the_generators
        results = self._work(supervisor)
        try:
            while True:
                with _silence():
                    result = next(results, None)
                if result is None:
                    return True
                self._keep(result)
        except OutOfTime:
            return False
        finally:
            getattr(results, "close", lambda: None)()
            threads.drain_own()
            if is_alone:
                random.setstate(states[0])
                numpy.random.set_state(states[1])


def _sparing_the_generators(function: Callable[..., Any], *args: Any) -> Any:
    """MXNet's random state can be neither read nor restored, so draws are made elsewhere."""
    if function is not probes.probe or not args[0].is_random:
        return function(*args)
    with worker.reserved(), contextlib.suppress(worker.Refusal):
        return worker.ask(function, *args)
    return None


def _serve(work: Work[object], supervisor: Supervisor, copy: Copy) -> None:
    supervisor.is_confined = copy.scratch is not None
    supervisor.on_attempt = lambda what: copy.send(_Attempt(what))
    with contextlib.suppress(OutOfTime):
        for result in work(supervisor):
            copy.send(result)


class _OtherThreadsOnly:
    """A stream that drops what the thread which made it writes."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._silent = stream, threading.get_ident()

    def write(self, text: str) -> int:
        return len(text) if threading.get_ident() == self._silent else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    streams: list[Any] = [_OtherThreadsOnly(stream) for stream in (sys.stdout, sys.stderr)]
    with warnings.catch_warnings(), contextlib.redirect_stdout(streams[0]):
        warnings.simplefilter("ignore")
        with contextlib.redirect_stderr(streams[1]):
            yield
