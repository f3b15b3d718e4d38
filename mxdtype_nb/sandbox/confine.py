"""Confine a forked process, so that nothing it does is seen outside. Linux only."""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import glob
import logging
import os
import resource
import signal
import sys
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mxdtype_nb.mx import stacks
from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.sandbox import inherited, landlock, libc, syscalls
from mxdtype_nb.sandbox.redirect import Redirection, Writer
from mxdtype_nb.sandbox.scratch import Scratch

_EXTRA_MEMORY = 4 << 30
_LARGEST_FILE = 2 << 30


class Unconfined(Exception):
    """The text says why this process cannot be confined."""


def prepare() -> None:
    """Do once, before a fork, what each copy would otherwise do again."""
    stacks.users_modules()
    with contextlib.suppress(ImportError, RuntimeError):  # `confine` will say so
        syscalls.library()


def detach(channel: int, folder: str, on_gpu: bool) -> None:
    """Let go of the parent's terminal, files and shared memory. `channel` stays open."""
    gc.disable()  # it would touch, and so copy, every page of the parent's objects
    os.setsid()
    libc.end_with_parent(signal.SIGKILL)
    signal.set_wakeup_fd(-1)
    for crash in (signal.SIGSEGV, signal.SIGFPE, signal.SIGBUS):  # MXNet's handlers can hang
        signal.signal(crash, signal.SIG_DFL)
    faulthandler.disable()
    inherited.replace_descriptors({channel}, folder)
    inherited.privatize_mappings()
    _silence()
    _limit(on_gpu)


def confine(folder: str) -> Scratch:
    """The scratch folder. From here on this thread changes nothing else, and reaches no process."""
    has_landlock = landlock.version() > 0
    try:
        if has_landlock:  # CUDA writes to its devices, and names its threads
            landlock.restrict(folder, [os.devnull, "/proc/self/task", *glob.glob("/dev/nvidia*")])
        syscalls.restrict(may_write=True, all_threads=True)
        writer: Writer = (lambda action: action()) if has_landlock else _unconfined_thread()
        if not has_landlock:
            syscalls.restrict(may_write=False, all_threads=False)
    except (ImportError, RuntimeError):
        raise Unconfined("libseccomp is not installed") from None
    except OSError as error:
        raise Unconfined(f"this kernel refuses a seccomp filter ({error.strerror})") from None
    # MXNet starts its workers on first use, and they inherit the rules of whoever starts them.
    mxnet().nd.zeros(1, mxnet().cpu()).wait_to_read()
    scratch = Scratch(folder)
    Redirection(scratch, writer).install()
    tempfile.tempdir = tempfile.mkdtemp(dir=folder)
    sys.dont_write_bytecode = True
    return scratch


def _unconfined_thread() -> Writer:
    """A writer for the scratch folder, which without Landlock the kernel cannot tell from any
    other. All writes by path are forbidden, but for its thread, which runs nothing of the
    user's."""
    thread = ThreadPoolExecutor(1)
    thread.submit(int).result()
    return lambda action: thread.submit(action).result()


def _silence() -> None:
    sys.stdout = sys.stderr = open(os.devnull, "w", errors="replace")  # noqa: SIM115
    warnings.simplefilter("ignore")
    logging.disable()
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    session = getattr(getattr(shell, "kernel", None), "session", None)
    if session:  # a display or a widget would wait for a socket that it cannot have
        session.send = lambda *_, **__: None


def _limit(on_gpu: bool) -> None:
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: _LARGEST_FILE}
    if not on_gpu:  # CUDA reserves far more addresses than it uses
        limits[resource.RLIMIT_AS] = in_use + _EXTRA_MEMORY
    for kind, limit in limits.items():
        with contextlib.suppress(ValueError):  # it is lower already
            resource.setrlimit(kind, (limit, limit))
    with contextlib.suppress(OSError):  # if memory runs out, this process is the one to be killed
        Path("/proc/self/oom_score_adj").write_text("1000")
