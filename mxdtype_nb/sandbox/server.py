"""Call a function in another Python process. The function and all that it gives must pickle."""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from typing import Any, Callable, Generator, Mapping

from mxdtype_nb.sandbox import libc

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_TIME_TO_END = 5.0


class Died(Exception):
    """The process ended before its answer did. The text is its exit status."""


class Server:
    """Its process starts with the first call, and again after it has died or been closed."""

    def __init__(self, environment: Mapping[str, str] = {}) -> None:
        self._environment = environment
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def stream(
        self,
        function: Callable[..., Generator[Any, None, None]],
        *args: Any,
        seconds: float | None = None,
    ) -> Generator[Any, None, None]:
        """What the function yields there. Raises what it raises, or Died."""
        process: Any = self._process if self.is_running else self._start()
        watchdog = threading.Timer(seconds or 0, process.terminate)
        try:
            if seconds:
                watchdog.start()
            pickle.dump((function, args), process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            while (message := pickle.load(process.stdout))[0] == "item":
                yield message[1]
        except (EOFError, OSError, pickle.UnpicklingError):
            self.close()
            raise Died(process.returncode) from None
        except BaseException:  # the rest of this answer would be taken for the next one
            self.close()
            raise
        finally:
            watchdog.cancel()
        if message[1]:
            raise message[1]

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(OSError), process:  # closes the pipes, and waits
                process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_TIME_TO_END)
                process.kill()

    def _start(self) -> subprocess.Popen[bytes]:
        self.close()
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            close_fds=False,  # so that it is spawned: a fork would stop MXNet's engine here
            env={**os.environ, **self._environment},
        )
        return self._process


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what an interrupt ends
    if sys.platform == "linux":
        libc.end_with_parent(signal.SIGTERM)
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever MXNet prints must not get among the answers

    def send(kind: str, content: object) -> None:
        pickle.dump((kind, content), answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()

    def answer(function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        try:
            with contextlib.closing(function(*args)) as items:
                for item in items:
                    send("item", item)
        except Exception as error:
            send("end", error)
        else:
            send("end", None)

    try:
        while True:
            answer(*pickle.load(calls))
    finally:
        os._exit(0)
