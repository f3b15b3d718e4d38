"""MXNet's own type and shape inference, one operator at a time. No kernel runs."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple, Optional, Sequence, Tuple

from mxdtype_nb.runtime import operators
from mxdtype_nb.runtime.arrays import dtype_name, numpy_dtype
from mxdtype_nb.runtime.loading import mxnet
from mxdtype_nb.runtime.recorder import muted
from mxdtype_nb.runtime.trace import Call

Shape = Optional[Tuple[int, ...]]


class Types(NamedTuple):
    inputs: tuple[str | None, ...]
    outputs: tuple[str | None, ...] = ()
    error: str | None = None


def _infer(call: Call, method: str, known: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    names = [f"input{i}" for i in range(len(known))]
    with muted():
        node = operators.symbol_of(call, [mxnet().sym.var(name) for name in names])
        given = {name: thing for name, thing in zip(names, known) if thing is not None}
        arguments, outputs, states = getattr(node, method)(**given)
    listed = node.list_arguments() + node.list_auxiliary_states()
    found = dict(zip(listed, (arguments or []) + (states or [])))
    return [found.get(name) for name in names], outputs or []


@functools.lru_cache(maxsize=4096)
def types(call: Call, known: tuple[str | None, ...]) -> Types:
    """Fill in the inputs given as None, and find the outputs."""
    if not operators.is_symbolic(call):
        return Types(known)
    try:
        inputs, outputs = _infer(call, "infer_type_partial", [k and numpy_dtype(k) for k in known])
    except Exception as error:
        return Types(known, error=describe(error))
    filled = tuple(given or dtype_name(found) for given, found in zip(known, inputs))
    return Types(filled, tuple(map(dtype_name, outputs)))


@functools.lru_cache(maxsize=4096)
def shapes(call: Call, known: tuple[Shape, ...]) -> tuple[tuple[Shape, ...], tuple[Shape, ...]]:
    """The shapes of the inputs and of the outputs; None where they cannot be told."""
    if not operators.is_symbolic(call):
        return known, ()
    try:
        inputs, outputs = _infer(call, "infer_shape_partial", known)
    except Exception:
        return known, ()
    filled = tuple(
        complete(found) if given is None else given for given, found in zip(known, inputs)
    )
    return filled, tuple(map(complete, outputs))


def complete(shape: Any) -> Shape:
    if shape is None or any(size <= 0 for size in shape):
        return None
    return tuple(shape) if shape or mxnet().util.is_np_shape() else None


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def without_cpp_stack(text: str) -> str:
    return text.split("Stack trace")[0].strip()
