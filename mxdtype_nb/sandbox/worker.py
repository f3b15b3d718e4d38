"""Put questions to MXNet in a process of its own.

A bad attribute or an odd dtype can make MXNet abort or divide by zero. In a second process that
costs one answer and not the user's kernel; nor do the user's hooks, AMP, pending errors and random
state affect our probes. The process is shared by all calls, and ends after a minute of rest.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import threading
from typing import Any, Callable, Generator, Iterator

from mxdtype_nb import logs
from mxdtype_nb.errors import InputError
from mxdtype_nb.mx import whole_graphs
from mxdtype_nb.sandbox.server import Died, Server

IDLE_SECONDS = 60
_ENVIRONMENT = {"MXNET_ENGINE_TYPE": "NaiveEngine"}  # errors then come at the call


class Refusal(Exception):
    """MXNet raised an error, or died. The text is the class name, ": " and the message."""


class _Worker:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self.server = Server(_ENVIRONMENT)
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
        if not self.server.is_running:
            try:
                self._exchange(whole_graphs.version)
            except Refusal as error:
                self.server.close()
                raise InputError(f"MXNet could not be started: {error}") from None
        return self._exchange(question, *args)

    def _exchange(self, question: Callable[..., Any], *args: Any) -> Any:
        try:
            (answer,) = self.server.stream(_answer, question, args)
        except Died as status:
            raise Refusal(f"MXNet crashed (exit status {status})") from None
        return answer

    def _rest(self) -> None:
        with self._lock:
            self.server.close()


_workers: dict[int, _Worker] = {}


def _worker() -> _Worker:
    """That of this process: a forked child must not share its parent's pipes."""
    return _workers.setdefault(os.getpid(), _Worker())


@contextlib.contextmanager
def reserved() -> Iterator[None]:
    """Hold the process for a series of questions."""
    with _worker().reserved():
        yield


def ask(question: Callable[..., Any], *args: Any) -> Any:
    """What the function returns there. Raises Refusal."""
    return _worker().ask(question, *args)


def _answer(question: Callable[..., Any], args: tuple[Any, ...]) -> Generator[Any, None, None]:
    try:
        yield question(*args)
    except (AttributeError, NameError) as slip:  # in our own code, and so no verdict of MXNet's
        raise RuntimeError(logs.text_of(slip)) from None
    except Exception as error:
        raise Refusal(logs.text_of(error)) from None


atexit.register(lambda: _worker().server.close())
