"""Wait for MXNet's engine without taking an error that belongs to another thread.

``waitall`` takes the errors of all threads, and MXNet raises each only once. The thread that had
caused one would then go on with an array of uninitialised memory.
"""

from __future__ import annotations

import gc
import sys
import threading
from types import FrameType, ModuleType
from typing import Any, Iterable, Iterator

from mxdtype_nb.core.graph import Step
from mxdtype_nb.mx import stacks
from mxdtype_nb.mx.arrays import drain
from mxdtype_nb.mx.loading import imported, mxnet


def drain_own(arrays: Iterable[Any] = ()) -> Exception | None:
    """The pending error. While another thread may be using MXNet, it waits only for `arrays`."""
    if not imported() or not is_engine_shared():
        return drain()
    errors = []
    for array in arrays:
        try:
            array.wait_to_read()
        except Exception as error:
            errors.append(error)
    return next(iter(errors), None)


def wait_for_own(arrays: Iterable[Any]) -> None:
    error = drain_own(arrays)
    if error is not None:
        raise error


def results_of(steps: Iterable[Step]) -> Iterator[Any]:
    """The living arrays that these steps made or wrote to on the main thread, if this is it."""
    values = {
        value
        for step in list(steps)
        if not step.passes_through(threading.__file__.replace("\\", "/"))
        for value in (*step.outputs, *step.inputs[len(step.inputs) - step.call.writes :])
    }
    if values and threading.current_thread() is threading.main_thread():
        array_class = mxnet().nd.NDArray
        arrays = [thing for thing in gc.get_objects() if issubclass(type(thing), array_class)]
        for array in arrays:  # another thread may not have finished making one
            if getattr(getattr(array, "handle", None), "mxdtype", None) in values:
                yield array


def is_engine_shared() -> bool:
    """Whether another thread may be using MXNet."""
    frames = sys._current_frames()
    others = [t.ident for t in threading.enumerate() if t is not threading.current_thread()]
    running = (frames[ident] for ident in others if ident in frames)
    return any(_may_use_mxnet(frame) for top in running for frame, _, _ in stacks.callers(top))


def _may_use_mxnet(frame: FrameType) -> bool:
    """The user's code, MXNet's, or that of a library which imports it."""
    modules = [thing for thing in list(frame.f_globals.values()) if type(thing) is ModuleType]
    names = [frame.f_globals.get("__name__"), *(vars(m).get("__name__") for m in modules)]
    is_users = stacks.OWNERS[frame.f_code.co_filename] is stacks.Owner.USER
    return is_users or any(str(name).partition(".")[0] == "mxnet" for name in names)
