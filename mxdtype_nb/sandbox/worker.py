"""Put questions to MXNet in a process of its own.

A bad attribute or an odd dtype can make MXNet abort or divide by zero. In a second process that
costs one answer and not the user's kernel; nor do the user's hooks, AMP, pending errors and random
state affect our probes. The process is shared by all calls, and ends after a minute of rest.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from typing import Any, Callable, Iterator

from mxdtype_nb import logs
from mxdtype_nb.errors import InputError
from mxdtype_nb.mx import whole_graphs

IDLE_SECONDS = 60
_OUR_SLIPS = ("AttributeError", "NameError")
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Refusal(Exception):
    """MXNet raised an error, or died. The text is the class name, ": " and the message."""


class _Worker:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._process: subprocess.Popen[bytes] | None = None
        self._timer: threading.Timer | None = None

    @contextlib.contextmanager
    def reserved(self) -> Iterator[None]:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            try:
                yield
            finally:
                self._timer = threading.Timer(IDLE_SECONDS, self._rest)
                self._timer.daemon = True
                self._timer.start()

    def ask(self, question: Callable[..., Any], *args: Any) -> Any:
        if self._process is None or self._process.poll() is not None:
            self._start()
        return self._exchange(question, args)

    def _start(self) -> None:
        self.stop()
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            close_fds=False,  # so that it is spawned: see `mx.forking`
            env={**os.environ, "MXNET_ENGINE_TYPE": "NaiveEngine"},  # errors come at the call
        )
        try:
            self._exchange(whole_graphs.version, ())
        except Refusal as error:
            self.stop()
            raise InputError(f"MXNet could not be started: {error}") from None

    def _exchange(self, question: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        process: Any = self._process  # running, and with both pipes
        try:
            pickle.dump((question, args), process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            answered, answer = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.stop()
            raise Refusal(f"MXNet crashed (exit status {process.returncode})") from None
        except BaseException:  # after an interrupt, this answer would be taken for the next one
            self.stop()
            raise
        if answered:
            return answer
        # A slip in our own code must not pass for MXNet's verdict.
        raise (RuntimeError if answer.startswith(_OUR_SLIPS) else Refusal)(answer)

    def _rest(self) -> None:
        with self._lock:
            self.stop()

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(OSError), process:  # closes the pipes, and waits
                process.kill()


_workers: dict[int, _Worker] = {}


def _worker() -> _Worker:
    """A forked child must not share its parent's pipes."""
    return _workers.setdefault(os.getpid(), _Worker())


@contextlib.contextmanager
def reserved() -> Iterator[None]:
    """Hold the process for a series of questions."""
    with _worker().reserved():
        yield


def ask(question: Callable[..., Any], *args: Any) -> Any:
    """What the function returns there. Raises Refusal."""
    return _worker().ask(question, *args)


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what an interrupt ends
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever MXNet prints must not get among the answers
    while True:
        try:
            question, args = pickle.load(sys.stdin.buffer)
        except EOFError:
            os._exit(0)
        try:
            answer = True, question(*args)
        except Exception as error:
            answer = False, logs.text_of(error)
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
        del args, answer  # they may hold a whole model


atexit.register(lambda: _worker().stop())
