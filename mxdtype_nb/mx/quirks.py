"""Where the releases of MXNet differ, each with a way to see it. `fatal` has their crashes."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from mxdtype_nb.mx.loading import mxnet, release


def _is_2() -> bool:
    return release() >= (2, 0)


def amp_package() -> str:
    """``from mxnet.contrib import amp`` fails on 2.0, and ``from mxnet import amp`` before it."""
    return "mxnet.amp" if _is_2() else "mxnet.contrib.amp"


def amp_module(load: bool = True) -> Any:
    """None if it is not loaded, nor to be."""
    name = f"{amp_package()}.amp"
    return importlib.import_module(name) if load else sys.modules.get(name)


def symbol_from_json(text: str) -> Any:
    """2.0 renamed ``mx.sym.load_json``."""
    return (mxnet().sym.fromjson if _is_2() else mxnet().sym.load_json)(text)


def invoke_flags() -> list[bool]:
    """``_imperative_invoke`` ends in ``is_np_op``; from 1.7 also in ``output_is_list``."""
    return [False] * (2 if release() >= (1, 7) else 1)


def is_tracing() -> bool:
    """2.0 hybridizes by running ``forward`` on arrays, and any call made then enters the graph."""
    return _is_2() and bool(mxnet()._deferred_compute.is_deferred_compute())


def operators_for(array: Any) -> Any:
    """On 2.0, ``mx.nd.amp_cast(mx.np.ones(1), dtype="float16")`` raises a TypeError."""
    is_numpy = _is_2() and isinstance(array, mxnet().np.ndarray)
    return mxnet().nd.numpy._internal if is_numpy else mxnet().nd


def gluon_takes_numpy() -> bool:
    """On 2.0, or after ``npx.set_np()``, ``nn.Dense(1)(nd.ones((1, 1)))`` raises a TypeError."""
    return _is_2() or bool(mxnet().util.is_np_array())


def has_native_executor() -> bool:
    """On 2.0, ``Executor.forward`` calls a CachedOp, and ``backward`` calls autograd."""
    return not _is_2()


def cast_stops_hybridization() -> bool:
    """On 2.0, ``net.hybridize(); net.cast("float16")`` leaves ``net._active`` False."""
    return _is_2()


def counts_blocks_for_names() -> bool:
    """Before 2.0, a second ``nn.Dense(1)`` has ``dense1_weight``; on 2.0 each has ``weight``."""
    return not _is_2()


def device_keyword() -> str:
    """On 2.0, ``mx.np.ones(1, ctx=...)`` is deprecated for ``device=``, and so is ``x.context``."""
    return "device" if _is_2() else "ctx"


def device_of(array: str) -> str:
    """The code for the device of an array; see `device_keyword`."""
    return f"{array}.device" if _is_2() else f"{array}.context"


def has_cuda() -> bool:
    """Unlike ``num_gpus``, this does not start the driver, which would make a fork unsafe."""
    return bool(importlib.import_module("mxnet.runtime").Features().is_enabled("CUDA"))
