"""Pickle MXNet's objects so that they can go on training in another process.

Their own pickles lose the link from an array to its gradient, and cannot hold a cached graph, a
kvstore or a pool of workers. Nothing here changes the object that it reads.
"""

from __future__ import annotations

import contextlib
import io
import pickle
import weakref
from typing import Any, Callable

from mxdtype_nb.mx import blocks, models
from mxdtype_nb.mx.arrays import context, dtype_of, has_gradient, is_array, is_numpy, layout_of
from mxdtype_nb.mx.loading import mxnet


def reduced(thing: Any) -> Any:
    """What ``__reduce__`` should give; NotImplemented for what is no concern of MXNet's."""
    mx, kind = mxnet(), type(thing)
    if issubclass(kind, io.IOBase):  # cloudpickle would read an open file to its end
        raise pickle.PicklingError("it holds an open file")
    if is_array(thing) and thing.stype == "default" and dtype_of(thing) != "bfloat16":
        gradient = _numbers(thing.grad) if has_gradient(thing) else None
        return _array, (_numbers(thing), layout_of(thing).device, is_numpy(thing), gradient)
    if kind is type(mx.cpu()):
        return context, (str(thing),)
    if kind is weakref.ref and thing() is not None:
        return weakref.ref, (thing(),)
    if blocks.is_parameter(thing):
        return with_state(thing, {"_grad": None}, _set_parameter)
    if issubclass(kind, mx.gluon.HybridBlock):
        is_only_a_graph = issubclass(kind, mx.gluon.SymbolBlock)
        graph = thing._cached_graph if is_only_a_graph else ()
        return with_state(thing, {"_cached_op": None, "_cached_graph": graph})
    if models.is_trainer(thing) and thing._kvstore:
        anew = {"_kvstore": None, "_kv_initialized": False, "_params_to_init": list(thing._params)}
        return with_state(thing, anew)
    if issubclass(kind, mx.optimizer.Optimizer):  # its own pickle leaves the parameters out
        return with_state(thing, {})
    if issubclass(kind, mx.gluon.data.DataLoader):
        return with_state(thing, {"_worker_pool": None})
    return NotImplemented


def _numbers(array: Any) -> Any:
    import numpy

    with contextlib.suppress(mxnet().MXNetError):
        return array.asnumpy()
    return numpy.zeros(array.shape, dtype_of(array))  # the failure has left it unfilled


def _array(numbers: Any, device: str, is_of_numpy: bool, gradient: Any) -> Any:
    with mxnet().util.np_shape(is_of_numpy or mxnet().util.is_np_shape()):
        array = mxnet().nd.empty(numbers.shape, context(device), numbers.dtype)
        if numbers.size:
            array._sync_copyfrom(numbers)
        array = array.as_np_ndarray() if is_of_numpy else array
        if gradient is not None:
            array.attach_grad()
            array.grad._sync_copyfrom(gradient)
    return array


def _set_state(thing: Any, state: dict[str, Any]) -> None:
    vars(thing).update(state)


def with_state(
    thing: Any, changes: dict[str, Any], set_state: Callable[..., None] = _set_state
) -> Any:
    return object.__new__, (type(thing),), {**vars(thing), **changes}, None, None, set_state


def _set_parameter(parameter: Any, state: dict[str, Any]) -> None:
    """Its devices may now be CPUs, and its arrays have brought their gradients with them."""
    _set_state(parameter, state)
    arrays = parameter._data
    if arrays:
        gradients = [array.grad if has_gradient(array) else None for array in arrays]
        parameter._init_impl(arrays[0], parameter._ctx_list)
        for own, gradient in zip(parameter._grad or (), gradients):
            if gradient is not None and own.stype == "default":
                gradient.copyto(own)
