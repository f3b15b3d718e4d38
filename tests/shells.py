"""A real IPython shell to run cells in, and a way to run a test in a process of its own."""

import contextlib
import functools
import importlib
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import traceback
from typing import NamedTuple

import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

import mxdtype_nb
from mxdtype_nb.mx import symbols
from mxdtype_nb.mx.loading import mxnet, release
from mxdtype_nb.session import latest
from mxdtype_nb.session.progress import Progress

mx = mxnet()
IS_V2 = release() >= (2, 0)
only_v1 = pytest.mark.skipif(IS_V2, reason="MXNet 2.0 has no such interface")

# The Gluon of 2.0 takes only mx.np arrays.
PRELUDE = f"""\
import numpy as np
import mxnet as mx
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn
xp = {"mx.np" if IS_V2 else "nd"}
"""


class Outcome(NamedTuple):
    error: object
    value: object
    output: str
    report: object

    @property
    def finding(self):
        assert self.report is not None, self.output
        assert self.report.findings, self.output
        return self.report.findings[0]


class Shell:
    def __init__(self, prelude=PRELUDE):
        config = Config()
        config.HistoryManager.hist_file = ":memory:"
        config.InteractiveShell.colors = "nocolor"
        self._main = sys.modules["__main__"]
        self.ipython = InteractiveShell.instance(config=config)
        self.variables = self.ipython.user_ns
        latest._report = latest._failure = None
        latest._by_cell.clear()
        symbols.births.clear()  # or a node would have the line of its namesake in another test
        self.ok("%load_ext mxdtype_nb")
        self.ok(prelude)

    def run(self, cell):
        with capture_output(display=False) as captured:
            result = self.ipython.run_cell(cell, store_history=True)
        error = result.error_before_exec or result.error_in_exec
        text = captured.stdout + captured.stderr
        return Outcome(error, result.result, text, mxdtype_nb.last_report())

    def ok(self, cell):
        outcome = self.run(cell)
        assert outcome.error is None, outcome.output
        return outcome

    def watch(self, cell, options=""):
        return self.run(f"%%mxdtype {options}\n{cell}")

    def take_fix(self, number=1):
        """The cell that ``%mxdtype fix`` offers."""
        self.ipython.rl_next_input = None
        self.ok(f"%mxdtype fix {number}")
        return self.ipython.rl_next_input

    def tried_fixes(self):
        """Those of the latest report, each after the trial that it would get on request."""
        fixes = latest.last_failure().findings[0].fixes
        return [latest.tried(fix, Progress()) for fix in fixes]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.run("%unload_ext mxdtype_nb")
        self.ipython.cleanup()
        InteractiveShell.clear_instance()
        sys.modules["__main__"] = self._main
        vars(sys).pop("last_value", None)


_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["shells", "mxdtype_nb.session.pipeline"])


def in_own_process(function, *args, **kwargs):
    """Call a module's function where ``amp.init()``, a crash or a deadlock harms no other test."""
    reader, writer = _processes.Pipe(duplex=False)
    name = function.__module__, function.__name__
    process = _processes.Process(target=_serve, args=(name, args, kwargs, writer))
    process.start()
    writer.close()
    try:
        assert reader.poll(240), "the process hangs"
        failure, value = reader.recv()
    except EOFError:
        process.join()
        pytest.fail(f"the process died with status {process.exitcode}")
    finally:
        process.kill()
    assert failure is None, failure
    return value


def _serve(name, args, kwargs, writer):
    function = getattr(importlib.import_module(name[0]), name[1])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            answer = None, getattr(function, "__wrapped__", function)(*args, **kwargs)
        except BaseException:
            answer = traceback.format_exc(), None
    with contextlib.suppress(OSError):
        writer.send(answer)


def in_a_fork(function, *args):
    """Call a function on a copy of this process and its folder, so that both stay as they are."""

    def on_a_copy():
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(shutil.copytree(".", os.path.join(folder, "copy")))
            function(*args)

    reader, writer = _processes.Pipe(duplex=False)
    pid = os.fork()
    if pid == 0:
        try:
            on_a_copy()
            writer.send(None)
        except BaseException:
            writer.send(traceback.format_exc())
        finally:
            os._exit(0)
    writer.close()
    try:
        assert reader.poll(120), "the fork hangs"
        failure = reader.recv()
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    assert failure is None, failure


def isolated(test):
    """Run the test through `in_own_process`. It can take parameters, but no fixtures.

    A large model needs that too: its memory stays with the process, and slows every later fork.
    """

    @functools.wraps(test)
    def run(**parameters):
        in_own_process(test, **parameters)

    return run
