"""A function of MXNet's that refuses a dtype in Python, before any operator sees it."""

from __future__ import annotations

import functools
import inspect
from types import FrameType
from typing import Any, Sequence

from mxdtype_nb import logs
from mxdtype_nb.core import ops
from mxdtype_nb.core.graph import Call, DTypes, Step
from mxdtype_nb.core.rules import Signature, Verdict
from mxdtype_nb.mx import stacks
from mxdtype_nb.mx.arrays import cast, drain, dtype_of, flatten, map_arrays
from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.mx.recorder import muted
from mxdtype_nb.mx.rules import Ask, DeviceRules


class PythonCall:
    """That call, which is made again on copies to see what other dtypes it takes."""

    def __init__(self, frame: FrameType) -> None:
        names, rest, _, values = inspect.getargvalues(frame)
        self._args = [values.get(name) for name in names] + list(values[rest] if rest else ())
        self.arrays = flatten(self._args)
        self._ports = [name for name in names for _ in flatten(values.get(name))]
        name, owner = frame.f_code.co_name, type(values.get("self"))
        is_method = names[:1] == ["self"]
        self.function: Any = getattr(owner, name, None) if is_method else frame.f_globals.get(name)
        self.call = Call(owner.__name__ if is_method else name, ((ops.IN_PYTHON, "1"),))
        is_named = len(set(self._ports)) == len(self.arrays)
        self.signature = Signature(tuple(self._ports) if is_named else ())
        self.check = functools.lru_cache(maxsize=None)(self._run)

    def _run(self, dtypes: DTypes) -> Verdict:
        wanted = iter(dtypes)
        try:
            with muted(), mxnet().autograd.pause():
                args = map_arrays(lambda array: cast(array.copy(), next(wanted)), self._args)
                outputs = flatten(self.function(*args))
            mxnet().nd.waitall()
        except Exception as error:
            drain()
            return Verdict(logs.text_of(error), refused=True)
        return Verdict(outputs=tuple(map(dtype_of, outputs)), ran=True)


class SessionRules(DeviceRules):
    """The rules of MXNet's operators, and of the Python functions that were seen to refuse."""

    def __init__(self, ask: Ask, as_gpu: bool) -> None:
        super().__init__(ask, as_gpu)
        self.python_calls: dict[Call, PythonCall] = {}

    def signature(self, call: Call) -> Signature:
        known = self.python_calls.get(call)
        return known.signature if known else super().signature(call)

    def check(
        self, step: Step, dtypes: Sequence[str], backward: bool = False, call: Call | None = None
    ) -> Verdict:
        known = self.python_calls.get(step.call)
        return known.check(tuple(dtypes)) if known else super().check(step, dtypes, backward, call)


def refusing(entries: Sequence[stacks.LiveFrame]) -> PythonCall | None:
    """The innermost function that was given arrays, if it is MXNet's own."""
    for frame, _, _ in entries:
        if not frame.f_globals.get("__name__", "").startswith("mxnet.") or _is_native(frame):
            break
        found = PythonCall(frame)
        if found.arrays and callable(found.function):
            return found
    return None


def _is_native(frame: FrameType) -> bool:
    return frame.f_code.co_name == "check_call"
