"""Backward passes, which read two arrays as one dtype without checking."""

from __future__ import annotations

import functools
from typing import Any, Sequence

from mxdtype_nb.core import ops
from mxdtype_nb.core.graph import Call, Step
from mxdtype_nb.mx import fatal, quirks
from mxdtype_nb.mx.arrays import dtype_of, flatten, is_array
from mxdtype_nb.mx.hooks.graphs import named_arguments
from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.mx.patching import Function, Patches
from mxdtype_nb.mx.recorder import Recorder, thread

_HEAD_GRADIENT = Call(ops.HEAD_GRADIENT)


def install(patches: Patches, recorder: Recorder) -> None:
    mx = mxnet()

    def before(owner: Any, name: str, look: Function) -> None:
        patches.wrap(owner, name, functools.partial(looking_first, recorder, look))

    before(mx.nd.NDArray, "backward", _array_backward)
    before(mx.autograd, "backward", _backward)
    before(mx.autograd, "grad", _grad)
    before(mx.autograd, "mark_variables", _mark_variables)
    if quirks.has_native_executor():
        before(mx.executor.Executor, "backward", _executor_backward)


def looking_first(recorder: Recorder, look: Function, original: Function) -> Function:
    required = look.__code__.co_argcount - 1 - len(look.__defaults__ or ())
    guarded = fatal.rules()

    def call(*args: Any, **kwargs: Any) -> Any:
        steps: Sequence[Step] = ()
        fits = len(args) == required and not kwargs  # the usual case, told quickly
        if recorder.listening and not thread.muted and (fits or _binds(look, args, kwargs)):
            steps = look(recorder, *args, **kwargs)
        try:
            for step in steps:
                if step.call.op in guarded:
                    fatal.refuse_step(step)
            return original(*args, **kwargs)
        except Exception as error:
            if mixed := [step for step in steps if len(set(step.dtypes)) > 1]:
                recorder.note_failure(mixed[0], error)
            raise

    return call


def _binds(look: Function, args: Any, kwargs: Any) -> bool:
    """Whether the arguments fit. If not, MXNet's own TypeError should come out."""
    return bool(named_arguments(look, None, *args, **kwargs))


def note(recorder: Recorder, call: Call, arrays: Sequence[Any]) -> Step:
    key = recorder.key(call, arrays)
    step = recorder.steps.get(key) or recorder.add(key, call, arrays)
    step.epoch = recorder.epoch
    return step


def _backward(
    recorder: Recorder, heads: Any, head_grads: Any = None, *_: Any, **__: Any
) -> list[Step]:
    outputs = flatten(heads)
    given = head_grads if isinstance(head_grads, (list, tuple)) else [head_grads] * len(outputs)
    return [
        note(recorder, _HEAD_GRADIENT, (output, *(flatten(gradient) or [output])))
        for output, gradient in zip(outputs, given)
    ]


def _array_backward(
    recorder: Recorder, array: Any, out_grad: Any = None, *_: Any, **__: Any
) -> list[Step]:
    return [note(recorder, _HEAD_GRADIENT, (array, out_grad if is_array(out_grad) else array))]


def _grad(
    recorder: Recorder, heads: Any, variables: Any, head_grads: Any = None, *_: Any, **__: Any
) -> list[Step]:
    return _backward(recorder, heads, head_grads)


def _mark_variables(
    recorder: Recorder, variables: Any, gradients: Any, *_: Any, **__: Any
) -> list[Step]:
    return [
        note(recorder, Call(ops.GRADIENT_BUFFER), pair)
        for pair in zip(flatten(variables), flatten(gradients))
        if dtype_of(pair[0]) != dtype_of(pair[1])
    ]


def _executor_backward(recorder: Recorder, executor: Any, *_: Any, **__: Any) -> list[Step]:
    requests, names = executor._grad_req, executor._symbol.list_arguments()
    pairs = [
        (array, gradient)  # not from arg_dict, which raises if two variables share a name
        for name, array, gradient in zip(names, executor.arg_arrays, executor.grad_arrays or ())
        if gradient is not None and _request(requests, name) != "null"
    ]
    return _mark_variables(recorder, [pair[0] for pair in pairs], [pair[1] for pair in pairs])


def _request(requests: Any, name: str) -> Any:
    return requests.get(name, "null") if isinstance(requests, dict) else requests
