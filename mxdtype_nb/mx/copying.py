"""Copies of a model to experiment on, with blocks, weights and state of their own."""

from __future__ import annotations

import collections
import inspect
import io
import pickle
import types
import weakref
from typing import Any, Callable

import cloudpickle

from mxdtype_nb.errors import InputError
from mxdtype_nb.mx import blocks, pickling
from mxdtype_nb.mx.arrays import is_array
from mxdtype_nb.mx.recorder import muted

_HOOKS = ("_forward_hooks", "_forward_pre_hooks")
_ONLY_FOR_TRAINING = {"_grad": None, "_grad_req": "null", "_trainer": None}


def copy_of(model: Any) -> Any:
    """A copy without gradients or hooks. Unlike in a deep copy, its lambdas use its own layers."""
    file = io.BytesIO()
    pickler = _Pickler(file, model)
    try:
        pickler.dump(model)
    except Exception as error:
        raise InputError(f"the model cannot be copied: {error}") from None
    file.seek(0)
    with muted():
        return _Unpickler(file, pickler.makers).load()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Arrays are copied on their own devices. Classes, locks and the like stay the same objects."""

    def __init__(self, file: io.BytesIO, model: Any) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.makers: list[Callable[[], Any]] = []
        self._hooks = {id(vars(part)[name]) for _, part in blocks.walk(model) for name in _HOOKS}

    def persistent_id(self, thing: Any) -> int | None:
        if is_array(thing):
            self.makers.append(thing.copy)
        elif id(thing) in self._hooks:
            self.makers.append(collections.OrderedDict)
        elif inspect.isclass(thing) or inspect.ismodule(thing) or _is_unpicklable(thing):
            self.makers.append(lambda: thing)
        else:
            return None
        return len(self.makers) - 1

    def reducer_override(self, thing: Any) -> Any:
        if blocks.is_parameter(thing):
            return pickling.with_state(thing, _ONLY_FOR_TRAINING)
        found = pickling.reduced(thing)
        return super().reducer_override(thing) if found is NotImplemented else found


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, makers: list[Callable[[], Any]]) -> None:
        super().__init__(file)
        self._makers = makers

    def persistent_load(self, number: int) -> Any:
        return self._makers[number]()


def _is_unpicklable(thing: Any) -> bool:
    if inspect.isroutine(thing) or type(thing) in (weakref.ref, types.CodeType, types.CellType):
        return False  # they have reducers
    try:
        thing.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    except Exception:
        return True
    return False
