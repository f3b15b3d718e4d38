"""Make room on the GPUs, or do without them."""

from __future__ import annotations

import contextlib
import os
from typing import Any

from mxdtype_nb.mx.loading import mxnet


def release_cached_memory() -> None:
    """MXNet keeps what arrays have freed in a pool, where no other process can have it."""
    for number in range(mxnet().context.num_gpus()):
        with contextlib.suppress(mxnet().MXNetError):  # it raises for a GPU that was never used
            mxnet().gpu(number).empty_cache()


def do_without_gpus() -> None:
    """From here on the code finds one GPU, which is the CPU, and nothing calls CUDA."""

    def count(result: Any) -> int:
        result._obj.value = 1
        return 0

    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    mxnet().base._LIB.MXGetGPUCount = count
    read_as_cpu("gpu", "cpu_pinned")


def read_as_cpu(*kinds: str) -> None:
    """From here on, for instance, ``mx.gpu(1)`` is ``cpu(1)``, even one that was made before."""
    device = type(mxnet().cpu())
    device.devstr2type.update(dict.fromkeys(kinds, device.devstr2type["cpu"]))

    def code_of(self: Any) -> Any:
        return device.devstr2type[device.devtype2str[vars(self)["device_typeid"]]]

    device.device_typeid = property(
        code_of, lambda self, code: vars(self).update(device_typeid=code)
    )
