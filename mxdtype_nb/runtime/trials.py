"""Try a corrected optimizer or load on stand-ins: fixes that a replay of steps cannot show."""

from __future__ import annotations

import copy
from typing import Any

from mxdtype_nb.runtime.arrays import drain, dtype_of, map_arrays, numpy_dtype, stand_in
from mxdtype_nb.runtime.loading import mxnet
from mxdtype_nb.runtime.trace import Layout


def _array(dtype: str) -> Any:
    array = stand_in(dtype, Layout((2, 2)))
    return array.as_np_ndarray() if mxnet().util.is_np_array() else array


def _unused_copy(optimizer: Any) -> Any:
    fresh = copy.copy(optimizer)
    vars(fresh).update(param_dict={}, idx2name={}, lr_scheduler=None)
    fresh._all_index_update_counts = {0: {}}
    fresh._index_update_count = fresh._all_index_update_counts[0]
    return fresh


def has_several_states(optimizer: Any) -> bool:
    return isinstance(_unused_copy(optimizer).create_state(0, _array("float32")), (list, tuple))


def updates(
    optimizer: Any, dtype: str, multi_precision: bool = False, cast_state: bool = False
) -> bool:
    """Whether a copy of `optimizer` with no state yet can update a weight of `dtype` twice."""
    fresh = _unused_copy(optimizer)
    fresh.multi_precision |= multi_precision
    if cast_state:
        create = fresh.create_state
        fresh.create_state = lambda index, weight: map_arrays(
            lambda part: part.astype(weight.dtype), create(index, weight)
        )
    try:
        update, weight = mxnet().optimizer.get_updater(fresh), _array(dtype)
        for _ in range(2):
            update(0, _array(dtype), weight)
    except Exception:
        drain()
        return False
    return drain() is None


def loads(own: str, saved: str, dtype_source: str) -> str | None:
    """The dtype of a parameter after a load with ``cast_dtype=True``; None if that fails."""
    parameter = mxnet().gluon.Parameter("weight", shape=(2, 2), dtype=numpy_dtype(own))
    try:
        parameter._load_init(_array(saved), None, cast_dtype=True, dtype_source=dtype_source)
    except (AssertionError, mxnet().MXNetError):
        return None
    return None if drain() else dtype_of(parameter.data())
