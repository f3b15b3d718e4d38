"""The options of `check` and `repair`, validated."""

from __future__ import annotations

import numbers
from typing import Any, Mapping, NamedTuple

from mxdtype_nb import dtypes
from mxdtype_nb.core.graph import Shape
from mxdtype_nb.errors import InputError

_MAX_SIZE = 2**31 - 1


class Options(NamedTuple):
    """The arguments of `check` or `repair`, as `parse` has validated them."""

    target: str
    every: str | None  # the dtype of every input: from_mxnet's string form
    named: dict[str, str] | None  # the dtypes of some inputs: its dict form
    shapes: dict[str, Shape]
    device: str | None

    @property
    def for_relay(self) -> bool:
        return self.target == "relay"

    @property
    def for_onnx(self) -> bool:
        return self.target == "onnx"


def parse(target: Any, dtype: Any, shape: Any, device: Any) -> Options:
    if target not in ("mxnet", "relay", "onnx"):
        raise InputError(f"the target must be mxnet, relay or onnx, not {target!r}")
    if device not in (None, "cpu", "gpu"):
        raise InputError(f"the device must be cpu or gpu, not {device!r}")
    if shape is not None and not isinstance(shape, Mapping):
        raise InputError(f"shape must name its input, as in {{'data': (1, 8)}}, not {shape!r}")
    shapes = {name: _shape(name, sizes) for name, sizes in (shape or {}).items()}
    if isinstance(dtype, Mapping):
        named = {name: _dtype(value) for name, value in dtype.items()}
        return Options(target, None, named, shapes, device)
    return Options(target, None if dtype is None else _dtype(dtype), None, shapes, device)


def _dtype(value: Any) -> str:
    name = value if isinstance(value, str) else getattr(value, "__name__", None) or str(value)
    name = name.rstrip("_")  # numpy.bool_
    if name not in dtypes.BY_NAME:
        raise InputError(f"{value!r} is not a dtype; MXNet has {', '.join(dtypes.BY_NAME)}")
    return name


def _shape(name: str, sizes: Any) -> Shape:
    if not isinstance(sizes, (tuple, list)) or not all(
        isinstance(size, numbers.Integral) and 0 < int(size) <= _MAX_SIZE for size in sizes
    ):
        raise InputError(f"the shape of {name} must be positive whole numbers, not {sizes!r}")
    return tuple(map(int, sizes))
