"""What a trial does in place of things that need other processes, or only take time."""

from __future__ import annotations

import builtins
import getpass
import inspect
import os
import random
import sys
import time
from typing import Any

import numpy

from mxdtype_nb.mx import devices, models
from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.mx.patching import Function, Patches
from mxdtype_nb.sandbox import syscalls

_LONGEST_SLEEP = 0.01


def install(patches: Patches, shell: Any) -> None:
    _seed()
    loader = mxnet().gluon.data.DataLoader
    patches.wrap(loader, "__init__", _made_without_workers)
    patches.wrap(loader, "__iter__", _read_without_workers)
    patches.wrap(time, "sleep", lambda sleep: lambda seconds: sleep(min(seconds, _LONGEST_SLEEP)))
    devices.read_as_cpu("cpu_shared")  # shared memory serves only those workers
    # These would report the refusal only as an exit status, or in words of their own.
    patches.wrap(os, "system", lambda _: _refuse)
    patches.wrap(builtins, "input", lambda _: _refuse)  # nobody would answer
    patches.wrap(getpass, "getpass", lambda _: _refuse)
    if shell:
        shell.system = shell.getoutput = _refuse
        shell.showtraceback = _raise_again  # %run would show its error, and carry on


def _seed() -> None:
    """Two trials that draw alike then get the same weights and batches, and can be compared."""
    random.seed(0)
    numpy.random.seed(0)
    mxnet().random.seed(0)


def _raise_again(exc_tuple: Any = None, *_: object, **__: object) -> None:
    error: Any = (exc_tuple or sys.exc_info())[1]
    raise error


def _refuse(*_: object, **__: object) -> None:
    raise OSError(syscalls.REFUSED, "a trial reaches nothing outside itself")


def _made_without_workers(original: Function) -> Function:
    def init(*args: Any, **kwargs: Any) -> None:
        given = inspect.signature(original).bind(*args, **kwargs)
        given.arguments["num_workers"] = 0
        original(*given.args, **given.kwargs)

    return init


def _read_without_workers(original: Function) -> Function:
    def read(loader: Any) -> Any:
        models.stop_workers(loader)
        return original(loader)

    return read
