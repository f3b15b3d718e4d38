"""Find the error that matters behind the one that came out of a watched run."""

from __future__ import annotations

from mxdtype_nb import logs
from mxdtype_nb.core.graph import Step
from mxdtype_nb.mx import foreign_data, stacks
from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.mx.recorder import CALLBACKS, Recorder


def lost_error(recorder: Recorder) -> tuple[Exception | None, Step | None]:
    """The first that left a callback from C++, where MXNet only prints it; and its step."""
    lost = ((error, step) for step, error in recorder.swallowed if is_lost(error))
    return next(lost, (None, None))


def cause_of(error: BaseException, recorder: Recorder) -> tuple[BaseException, Step | None]:
    """That error, and the step whose own call raised it, if one did."""
    lost, step = lost_error(recorder)
    if lost and (error is lost or "Custom" in str(error)):
        return lost, step
    while error.__cause__ is not None and not is_from_a_library(error):
        error = error.__cause__
    step, text = recorder.failure or (None, None)
    return error, step if text == str(error) else None


def is_from_a_library(error: BaseException) -> bool:
    """Whether MXNet or TVM may have raised it."""
    innermost = stacks.unwound(error.__traceback__)[:1]
    is_native = any(frame.f_code.co_name == "check_call" for frame, _, _ in innermost)
    return (
        is_native
        or isinstance(error, mxnet().MXNetError)
        or logs.decode(logs.text_of(error)) is not None
        or foreign_data.behind(error) is not None
    )


def is_from_a_worker(error: BaseException) -> bool:
    """Whether a pool's other process raised it, as under a DataLoader with workers."""
    return type(error.__cause__).__name__ == "RemoteTraceback"


def is_lost(error: BaseException | None) -> bool:
    """Whether it left a callback from C++."""
    outermost = stacks.unwound(error.__traceback__ if error else None)[-1:]
    return any(frame.f_code.co_name in CALLBACKS for frame, _, _ in outermost)
