"""``mxdtype run``: run a script or a module as ``python`` would, watched."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib.util
import os
import sys
import threading
from pathlib import Path
from typing import Callable, Iterator, Sequence

from mxdtype_nb.core.mode import Mode
from mxdtype_nb.errors import InputError
from mxdtype_nb.mx import loading
from mxdtype_nb.mx.hidden import HiddenErrors
from mxdtype_nb.report import Report
from mxdtype_nb.sandbox.main_module import Command, join_threads
from mxdtype_nb.session import latest
from mxdtype_nb.session.progress import Progress
from mxdtype_nb.session.watching import Watch

_INTERRUPTED = 130
_RANKS = ("HOROVOD_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID", "RANK")


def script(path: str, args: Sequence[str]) -> Command:
    if not Path(path).is_file():
        raise InputError(f"there is no script {path}")
    sys.path[0] = os.path.dirname(os.path.realpath(path))
    return Command(path, tuple(args))


def module(name: str, args: Sequence[str]) -> Command:
    """The command for a module. As ``python -m`` does, this imports the packages above it."""
    sys.path[0] = os.getcwd()
    loading.patch_numpy()
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError) as error:
        raise InputError(f"cannot find the module {name}: {error}") from None
    if spec and spec.submodule_search_locations is not None:
        return module(f"{name}.__main__", args)
    if not spec or not spec.origin or not spec.origin.endswith(".py"):
        raise InputError(f"there is no module {name} with Python source")
    return Command(spec.origin, tuple(args), name)


def run(command: Command, mode: Mode, show: Callable[[Report], None]) -> int:
    """The script's exit status. `show` gets the Report, even one without findings."""
    variables, folder = command.become_main(), os.getcwd()
    path, threads = variables["__file__"], set(threading.enumerate())
    watch, hidden = Watch(mode, show, shows_healthy_values=False), HiddenErrors()
    watch.start()
    failure = None
    with hidden.noted():
        try:
            exec(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True), variables)
            join_threads(besides=threads)
        except BaseException as error:
            failure = None if isinstance(error, SystemExit) and not error.code else error
    with _working_in(folder):  # paths in the report, and its page, are relative to it
        sys.argv[:] = [command.path, *command.args]  # the trials start as the script did
        cause = hidden.behind(failure)
        if cause is not None and cause is not failure:
            watch.report(cause)
        failure = watch.finish(failure)
        report = latest.last_report() or Report()
        if not report.findings:
            show(report)
    if isinstance(failure, SystemExit):
        raise failure
    if failure is None:
        return 0
    sys.excepthook(type(failure), failure, failure.__traceback__)
    return _INTERRUPTED if isinstance(failure, KeyboardInterrupt) else 1


def with_fix_tried(report: Report, number: int) -> Report:
    """The report, after the trial that its fix of this number may await."""
    if not report.findings or len(report.findings[0].fixes) < number:
        return report
    first, *others = report.findings
    fixes = list(first.fixes)
    fixes[number - 1] = latest.tried(fixes[number - 1], Progress())
    first = dataclasses.replace(first, fixes=tuple(fixes))
    return dataclasses.replace(report, findings=(first, *others))


@contextlib.contextmanager
def _working_in(folder: str) -> Iterator[None]:
    with contextlib.ExitStack() as restore:
        with contextlib.suppress(OSError):  # the script may have removed either folder
            restore.callback(os.chdir, os.getcwd())
            os.chdir(folder)
        yield


def page_of_this_process(page: Path) -> Path:
    """A name that no other process of the same launch writes, whichever launcher it is."""
    rank = next((os.environ[name] for name in _RANKS if os.environ.get(name, "").isdecimal()), None)
    stem = page.stem if rank is None else f"{page.stem}.rank{rank}"
    number = 1
    while True:
        name = f"{stem}.{number}" if number > 1 else stem
        candidate = page.with_name(name + page.suffix)
        try:
            candidate.touch(exist_ok=False)
        except FileExistsError:
            number += 1
        else:
            return candidate
