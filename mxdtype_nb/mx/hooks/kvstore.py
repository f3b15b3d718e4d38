"""The kvstore, which reads pushed values as the dtype of the stored one without checking."""

from __future__ import annotations

import functools
import os
import weakref
from typing import Any

from mxdtype_nb import dtypes
from mxdtype_nb.core import ops
from mxdtype_nb.core.graph import Call, Step, Value
from mxdtype_nb.mx import forking, quirks, threads
from mxdtype_nb.mx.arrays import dtype_of, flatten, is_array, layout_of, tag_of
from mxdtype_nb.mx.hooks.training import looking_first, note
from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.mx.patching import Function, Patches
from mxdtype_nb.mx.recorder import Recorder, muted

_NO_ANSWER = 255
_pushed_to: weakref.WeakKeyDictionary[Any, dict[Any, Value]] = weakref.WeakKeyDictionary()


def install(patches: Patches, recorder: Recorder) -> None:
    looks: dict[str, Function] = {
        "init": _init,
        "broadcast": _init,
        "push": _push,
        "pushpull": _push,
        "set_gradient_compression": _compress,
    }
    for name, look in looks.items():
        patches.wrap(mxnet().kv.KVStore, name, functools.partial(looking_first, recorder, look))
    patches.wrap(mxnet().optimizer.Updater, "__call__", _update)


def _update(original: Function) -> Function:
    """C++ hands a store's optimizer the pushed array under a new handle, which has no tag."""

    def update(updater: Any, index: Any, grad: Any, weight: Any) -> Any:
        if is_array(grad) and tag_of(grad) is None:
            key = index.decode() if isinstance(index, bytes) else index
            pushed = _pushed_to.get(updater, {}).get(key)
            if pushed and pushed.dtype == dtype_of(grad):
                grad.handle.mxdtype = pushed
        return original(updater, index, grad, weight)

    return update


def _entries(key: Any, value: Any) -> list[tuple[Any, list[Any]]]:
    if isinstance(key, (list, tuple)) and isinstance(value, (list, tuple)):
        return [(one, flatten(arrays)) for one, arrays in zip(key, value)]
    return [(key, flatten(value))] if isinstance(key, (int, str)) else []


def _stored(store: Any) -> dict[Any, Value | None]:
    stored: dict[Any, Value | None] = vars(store.handle).setdefault("mxdtype_stored", {})
    return stored


def _init(recorder: Recorder, store: Any, key: Any, value: Any, *_: Any, **__: Any) -> list[Step]:
    _stored(store).update({one: recorder.value_of(a[0]) for one, a in _entries(key, value) if a})
    return []


def _compress(_: Recorder, store: Any, compression_params: Any) -> list[Step]:
    is_usual = isinstance(compression_params, dict) and compression_params.get("type") != "none"
    store.handle.mxdtype_compression = str(compression_params.get("type")) if is_usual else None
    return []


def _push(recorder: Recorder, store: Any, key: Any, value: Any, *_: Any, **__: Any) -> list[Step]:
    compression, steps = getattr(store.handle, "mxdtype_compression", None), []
    call = Call(ops.PUSH, ((ops.COMPRESSION, compression),) if compression else ())
    has_optimizer = isinstance(store._updater, mxnet().optimizer.Updater)
    for one, arrays in _entries(key, value):
        if has_optimizer and len(arrays) == 1:
            _pushed_to.setdefault(store._updater, {})[one] = recorder.value_of(arrays[0])
        is_sparse = bool(arrays) and arrays[0].stype != "default"
        if is_sparse and len(arrays) > 1 and one not in _stored(store):
            _stored(store)[one] = _found_out(store, one, arrays[0])
        if len(arrays) > 1 or is_sparse or (arrays and compression):  # one is just copied
            step = note(recorder, call, (arrays[0], *arrays))
            step.inputs = (_stored(store).get(one) or step.inputs[1], *step.inputs[1:])
            steps.append(step)
    return steps


def _found_out(store: Any, key: Any, pushed: Any) -> Value | None:
    """Summing sparse values of another dtype kills the process, and a store shows its own only to
    an updater. So for a key that was initialized unwatched, a copy of the process is given one."""
    if quirks.has_cuda() or not hasattr(os, "fork") or store.type not in ("local", "device"):
        return None
    if threads.is_engine_shared():
        return None
    mxnet().nd.waitall()  # the cell's own error must stop it here, and not at its end
    pid = forking.fork()
    if pid == 0:
        try:
            store._set_updater(lambda _, __, own: os._exit(dtypes.BY_NAME[dtype_of(own)].code))
            with muted():
                store.push(key, pushed)
        finally:
            os._exit(_NO_ANSWER)
    status = os.waitpid(pid, 0)[1]
    found = dtypes.BY_CODE.get(os.WEXITSTATUS(status)) if os.WIFEXITED(status) else None
    return Value(found.name, layout_of(pushed)) if found else None
