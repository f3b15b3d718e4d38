"""The seams that only ``--values`` needs: views, imports from NumPy, reads and backward passes."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Iterator

import numpy

from mxdtype_nb.core import ops
from mxdtype_nb.core.graph import Call, Step
from mxdtype_nb.mx import quirks
from mxdtype_nb.mx.arrays import dtype_of, flatten, is_array, tag_of
from mxdtype_nb.mx.hooks.graphs import named_arguments
from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.mx.patching import Function, Patches
from mxdtype_nb.mx.recorder import Recorder
from mxdtype_nb.mx.values.checker import Checker

_VIEWS = ("__getitem__", "reshape", "as_np_ndarray", "as_nd_ndarray", "as_in_context", "copy")


@contextlib.contextmanager
def checking(recorder: Recorder, checker: Checker) -> Iterator[None]:
    """Inside `hooks.recording`."""
    mx = mxnet()
    with Patches() as patches:

        def wrap(owner: Any, name: str, hook: Function) -> None:
            patches.wrap(owner, name, functools.partial(hook, recorder, checker))

        for array_class in (mx.nd.NDArray, mx.np.ndarray):
            for name in (*_VIEWS, "as_in_ctx", "to_device", "detach"):
                wrap(array_class, name, _view)
            wrap(array_class, "__setitem__", _assign)
        wrap(mx.nd.utils, "_array", _create)
        wrap(mx.np, "array", _create)
        wrap(mx.nd.NDArray, "_sync_copyfrom", _fill)
        wrap(mx.nd.NDArray, "asnumpy", _read)
        wrap(mx.gluon.Parameter, "cast", _cast_parameter)
        wrap(mx.nd.NDArray, "backward", _backward)
        wrap(mx.autograd, "backward", _backward)
        wrap(mx.autograd, "grad", _backward)
        if quirks.has_native_executor():
            wrap(mx.executor.Executor, "backward", _executor_backward)
        recorder.check = checker.run
        patches.callback(setattr, recorder, "check", None)
        yield


def _as_one_call(checker: Checker, original: Function, *args: Any, **kwargs: Any) -> Any:
    checker.is_paused = True
    try:
        return original(*args, **kwargs)
    finally:
        checker.is_paused = False


def _view(_: Recorder, checker: Checker, original: Function) -> Function:
    def view(array: Any, *args: Any, **kwargs: Any) -> Any:
        if not checker.is_listening or quirks.is_tracing():
            return original(array, *args, **kwargs)
        result = _as_one_call(checker, original, array, *args, **kwargs)
        if is_array(result) and result is not array:
            if len(args) == 1 and is_array(args[0]):  # it is indexed by another array
                checker.saw_view(original, [array, args[0]], result)
            else:
                checker.saw_view(lambda other: original(other, *args, **kwargs), [array], result)
        return result

    return view


def _create(recorder: Recorder, checker: Checker, original: Function) -> Function:
    def create(*args: Any, **kwargs: Any) -> Any:
        if not checker.is_listening or not args or is_array(args[0]):
            return original(*args, **kwargs)
        array = _as_one_call(checker, original, *args, **kwargs)
        maker = getattr(tag_of(array), "step", None)
        if maker and (isinstance(args[0], (list, tuple)) or hasattr(args[0], "dtype")):
            checker.saw_import(maker, args[0], array)
        return array

    return create


def _fill(recorder: Recorder, checker: Checker, original: Function) -> Function:
    def fill(array: Any, source: Any) -> None:
        original(array, source)
        if checker.is_listening:
            checker.saw_import(_step(recorder, Call("_copyto", writes=1), [array]), source, array)

    return fill


def _assign(recorder: Recorder, checker: Checker, original: Function) -> Function:
    """MXNet converts Python's numbers with NumPy, before any operator could show the loss."""

    def assign(array: Any, key: Any, value: Any) -> None:
        is_plain = isinstance(value, (list, tuple, numpy.ndarray)) and not flatten([key, value])
        meant = (
            checker.as_assigned(array, key, value) if is_plain and checker.is_listening else None
        )
        if meant is None:
            original(array, key, value)
        else:
            _as_one_call(checker, original, array, key, value)
            checker.saw_import(_step(recorder, Call("_copyto", writes=1), [array]), meant, array)

    return assign


def _cast_parameter(recorder: Recorder, checker: Checker, original: Function) -> Function:
    def cast(parameter: Any, dtype: Any) -> None:
        before = parameter._data
        original(parameter, dtype)
        if before and checker.is_listening and dtype_of(before[0]) != dtype_of(parameter._data[0]):
            after = parameter.list_data()[0]
            step = _step(recorder, Call(ops.CAST, (("dtype", dtype_of(after)),)), before[:1])
            step.outputs = step.outputs or (recorder.value_of(after),)
            checker.run(step, step.call, before[:1], lambda _: after)

    return cast


def _read(_: Recorder, checker: Checker, original: Function) -> Function:
    def asnumpy(array: Any) -> Any:
        values = original(array)
        if checker.is_listening:
            checker.saw_read(array, values)
        return values

    return asnumpy


def _backward(recorder: Recorder, checker: Checker, original: Function) -> Function:
    def backward(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        if checker.is_listening:
            given = named_arguments(original, *args, **kwargs)
            outputs = flatten(given.get("self", given.get("heads")))
            heads = _paired(outputs, given.get("out_grad", given.get("head_grads")))
            keeps = bool(given.get("retain_graph") or given.get("create_graph"))
            step = _step(recorder, Call(ops.HEAD_GRADIENT), outputs[:1] * 2)
            checker.saw_backward(step, heads, keeps, lambda array: array.grad)
        return result

    return backward


def _executor_backward(recorder: Recorder, checker: Checker, original: Function) -> Function:
    def backward(executor: Any, out_grads: Any = None, *args: Any, **kwargs: Any) -> None:
        original(executor, out_grads, *args, **kwargs)
        if checker.is_listening and not isinstance(out_grads, dict):
            gradients = dict(zip(map(id, executor.arg_arrays), executor.grad_arrays or ()))
            step = _step(recorder, Call(ops.HEAD_GRADIENT), executor.outputs[:1] * 2)
            heads = _paired(executor.outputs, out_grads or None)
            checker.saw_backward(step, heads, False, lambda array: gradients.get(id(array)))

    return backward


def _paired(outputs: list[Any], gradients: Any) -> list[tuple[Any, Any]]:
    is_list = isinstance(gradients, (list, tuple))
    return list(zip(outputs, gradients if is_list else [gradients] * len(outputs)))


def _step(recorder: Recorder, call: Call, arrays: list[Any]) -> Step:
    key = recorder.key(call.op, arrays)
    return recorder.steps.get(key) or recorder.add(key, call, arrays)
