"""Run a job in a confined fork. It sees the whole live session, and can change none of it."""

from __future__ import annotations

import contextlib
import glob
import os
import signal
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, Callable, Generator, NoReturn

from mxdtype_nb.mx import forking, stacks
from mxdtype_nb.sandbox import folders
from mxdtype_nb.sandbox.launcher import Copy, CutShort, Job, JobFailed

_STALLED_AFTER = 2.0  # seconds in which the process has used no processor time


def is_safe(uses_gpu: bool) -> bool:
    """CUDA does not survive a fork. Nor do OpenMP's threads, and NaiveEngine computes on the
    thread that forks. MXNet stops its engine around one, which would strand another thread."""
    is_naive = os.environ.get("MXNET_ENGINE_TYPE") == "NaiveEngine"
    others = [f for ident, f in sys._current_frames().items() if ident != threading.get_ident()]
    files = {entry[0].f_code.co_filename for frame in others for entry in stacks.callers(frame)}
    busy = any(stacks.OWNERS[name] is stacks.Owner.USER or "/mxnet/" in name for name in files)
    return sys.platform == "linux" and not (uses_gpu or has_gpu_open() or is_naive or busy)


def has_gpu_open() -> bool:
    descriptors = glob.glob("/proc/self/fd/*")
    return any(os.path.realpath(link).startswith("/dev/nvidia") for link in descriptors)


def launch(
    job: Job, seconds: float, on_gpu: bool = False, meanwhile: Callable[[], object] | None = None
) -> Generator[Any, None, None]:
    """`meanwhile` is work for this process while the job starts."""
    from mxdtype_nb.sandbox import confine  # it needs modules that only Unix has

    forking.keep_unread_error()  # before Python 3.10, the search for libseccomp forks too
    confine.prepare()
    reader, writer = Pipe(duplex=False)
    with folders.temporary() as folder, reader, writer:
        pid = forking.fork()
        if pid == 0:
            _serve(job, writer, folder, on_gpu)
        try:
            writer.close()
            deadline = time.monotonic() + seconds
            if meanwhile:
                meanwhile()
            yield from _messages(reader, pid, deadline)
        finally:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def _serve(job: Job, writer: Connection, folder: str, on_gpu: bool) -> NoReturn:
    def send(message: Any) -> None:
        writer.send(("message", message))

    try:
        from mxdtype_nb.sandbox import confine

        try:
            confine.detach(writer.fileno(), folder, on_gpu)
            copy = Copy(send, confine.confine(folder))
            forking.start_held_threads()
        except (confine.Unconfined, OSError) as obstacle:
            copy = Copy(send, None, str(obstacle))
        job(copy)
        writer.send(("end", None))
    except MemoryError:
        pass
    except BaseException:
        writer.send(("failure", traceback.format_exc()))
    finally:
        os._exit(0)


def _messages(reader: Connection, pid: int, deadline: float) -> Generator[Any, None, None]:
    activity = None
    while (left := deadline - time.monotonic()) > 0:
        if reader.poll(min(left, _STALLED_AFTER)):
            try:
                kind, content = reader.recv()
            except (EOFError, OSError):
                raise CutShort("crashed") from None
            if kind == "end":
                return
            if kind == "failure":
                raise JobFailed(content)
            yield content
        elif activity == (activity := _activity(pid)) and left > _STALLED_AFTER:
            raise CutShort("stalled")  # as when it waits for a thread that the fork left behind
    raise CutShort("time")


def _activity(pid: int) -> object:
    """A value that stays the same only while the process neither computes nor waits for a disk."""
    state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    return fields[10:12] if state == b"S" else object()
