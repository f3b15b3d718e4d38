"""Capture call stacks, and tell the user's frames from those of libraries."""

from __future__ import annotations

import inspect
import itertools
import os
import site
import sys
import sysconfig
import weakref
from enum import Enum
from types import FrameType, ModuleType, TracebackType
from typing import Any, Callable, Dict, Iterable, Iterator, Tuple

from mxdtype_nb.core.context import Frame, Stack
from mxdtype_nb.core.graph import Value
from mxdtype_nb.mx.arrays import is_array
from mxdtype_nb.mx.loading import imported, mxnet

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_HOOKS = tuple(_PACKAGE + folder + os.sep for folder in ("mx", "sandbox", "trials"))
_LIBRARIES = (
    sysconfig.get_path("stdlib") + os.sep,
    sysconfig.get_path("scripts") + os.sep,  # such as mxdtype itself, and pytest
    str(site.USER_SITE),
)
_MOST_ITEMS = 16

LiveFrame = Tuple[FrameType, int, int]
"""A live frame, with the offset and the line of its call."""


class Owner(Enum):
    USER = "the user's cells, scripts and modules"
    LIBRARY = "Python and installed packages"
    HOOK = "this package's wrappers"
    BOUNDARY = "this package's code that calls the user's: nothing beyond it is part of the run"


class _Owners(Dict[str, Owner]):
    def __missing__(self, filename: str) -> Owner:
        owner = self[filename] = _classify(filename)
        return owner


def _classify(filename: str) -> Owner:
    if filename.startswith("<"):  # MXNet's generated operators are "<string>"
        cells = (
            "<ipython-input",
            "<timed ",
            "<profiled>",
            "<magic-timeit>",
            "<stdin",
            "<python-input",
        )
        return Owner.USER if filename.startswith(cells) else Owner.LIBRARY
    path = os.path.abspath(filename)
    if path.startswith(_PACKAGE):
        is_hook = path.startswith(_HOOKS) and not path.endswith(("replay.py", "running.py"))
        is_hook |= path.endswith(("profiling.py", "inspecting.py"))
        return Owner.HOOK if is_hook else Owner.BOUNDARY
    installed = {"site-packages", "dist-packages"} & set(path.split(os.sep))
    source_tree = [os.path.dirname(mxnet().__file__) + os.sep] if imported() else []
    is_library = installed or path.startswith((*_LIBRARIES, *source_tree))
    return Owner.LIBRARY if is_library else Owner.USER


OWNERS = _Owners()


_library_modules = {"__main__"}


def users_modules() -> dict[str, Any]:
    """Those that have been imported. Each library is looked at only once."""
    found = {}
    for name in sys.modules.keys() - _library_modules:
        module = sys.modules.get(name)
        file = str(vars(module).get("__file__")) if type(module) is ModuleType else ""
        if file.endswith(".py") and "-packages/" not in file and OWNERS[file] is Owner.USER:
            found[name] = module
        else:
            _library_modules.add(name)
    return found


def callers(frame: FrameType | None) -> Iterator[LiveFrame]:
    """Each running frame outwards to the boundary."""
    while frame and OWNERS[frame.f_code.co_filename] is not Owner.BOUNDARY:
        yield frame, frame.f_lasti, frame.f_lineno
        frame = frame.f_back


def unwound(traceback: TracebackType | None) -> list[LiveFrame]:
    """The frames that an exception has left, innermost first."""
    entries = []
    while traceback:
        if OWNERS[traceback.tb_frame.f_code.co_filename] in (Owner.USER, Owner.LIBRARY):
            entries.append((traceback.tb_frame, traceback.tb_lasti, traceback.tb_lineno))
        traceback = traceback.tb_next
    return entries[::-1]


def without_our_frames(traceback: TracebackType | None) -> TracebackType | None:
    cleaned = None
    for frame, offset, line in unwound(traceback):
        cleaned = TracebackType(cleaned, frame, offset, line)
    return cleaned


def capture(entries: Iterable[LiveFrame], value_of: Callable[[Any], Value]) -> Stack:
    stack = []
    for frame, offset, line in entries:
        owner = OWNERS[frame.f_code.co_filename]
        if owner is Owner.USER:
            names = {name: remember(thing, value_of) for name, thing in _variables(frame).items()}
            stack.append(Frame(frame.f_code, offset, line, names))
        elif owner is Owner.LIBRARY:
            stack.append(Frame(frame.f_code, offset, line))
    # A program that runs the shell is not part of the cell.
    starts = [i for i, frame in enumerate(stack) if frame.code.co_name == "run_ast_nodes"]
    return tuple(stack[: starts[-1]] if starts else stack)


def _variables(frame: FrameType) -> dict[str, Any]:
    code, module = frame.f_code, frame.f_globals
    found = {name: module[name] for name in code.co_names if name in module}
    if code.co_flags & inspect.CO_OPTIMIZED:
        found.update(read_locals(frame))
    return found


def read_locals(frame: FrameType) -> dict[str, Any]:
    """A function's variables, read without prolonging their lives."""
    if {"locals", "vars", "exec"}.intersection(frame.f_code.co_names):
        return {}  # f_locals is the very dict that the user holds, and reading it refreshes it
    snapshot = frame.f_locals
    found = dict(snapshot)
    if isinstance(snapshot, dict) and frame.f_trace is None:  # a debugger writes it back
        snapshot.clear()
    return found


def remember(thing: Any, value_of: Callable[[Any], Value], depth: int = 2) -> Any:
    """What can be kept of `thing` without keeping any array alive; None if nothing."""
    kind = type(thing)
    if is_array(thing):
        return value_of(thing)
    if kind in (int, float, bool) or (kind is str and len(thing) < 40):
        return thing
    if kind in (list, tuple) and depth:
        return tuple(remember(item, value_of, depth - 1) for item in thing[:_MOST_ITEMS])
    if kind is dict and depth:
        items = list(itertools.islice(thing.items(), _MOST_ITEMS))
        return {k: remember(v, value_of, depth - 1) for k, v in items if type(k) in (str, int)}
    return weakref.ref(thing) if kind.__weakrefoffset__ else None
