"""Run jobs where this process cannot be forked: a new one imports MXNet, and forks for each."""

from __future__ import annotations

import signal
import sys
from typing import Any, Generator

from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.sandbox import fork
from mxdtype_nb.sandbox.launcher import CutShort, Job
from mxdtype_nb.sandbox.server import Died, Server

_TIME_TO_START = 30.0


def launch(server: Server, on_gpu: bool, job: Job, seconds: float) -> Generator[Any, None, None]:
    try:
        yield from server.stream(_in_a_fork, job, seconds, on_gpu, seconds=seconds + _TIME_TO_START)
    except Died:
        raise CutShort("crashed") from None


def _in_a_fork(job: Job, seconds: float, on_gpu: bool) -> Generator[Any, None, None]:
    mxnet()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that the fork is cleared away
    yield from fork.launch(job, seconds, on_gpu)
