"""``--as-gpu``: emulate on the CPU the float16 kernels that only GPU builds have.

Such a call, when all its inputs are float16, is computed in float32 and cast back. Every other
rule stays MXNet's own. Graphs are rewritten in a copy, so nothing stays in a model or its files.
"""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Iterator, Mapping, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.core import emulation, ops, symbol_json
from mxdtype_nb.core.graph import Call
from mxdtype_nb.mx import inference, operators, quirks, symbols
from mxdtype_nb.mx.arrays import (
    dtype_name,
    dtype_of,
    flatten,
    is_array,
    is_numpy,
    layout_of,
    map_arrays,
)
from mxdtype_nb.mx.hooks import graphs
from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.mx.patching import Function, Patches
from mxdtype_nb.mx.recorder import muted
from mxdtype_nb.mx.rules import TypeRules


@contextlib.contextmanager
def emulating() -> Iterator[None]:
    mx = mxnet()
    with Patches() as patches:
        patches.wrap(mx.nd.register, "_imperative_invoke", _invoke)
        if operators.packed_functions():
            patches.wrap(mx._ffi.function._FunctionBase, "__call__", _packed)
        patches.wrap(mx.nd.CachedOp, "__call__", _run_cached)
        patches.wrap(mx.sym.Symbol, "bind", _bind)
        patches.wrap(mx.sym.Symbol, "simple_bind", _bind)
        patches.wrap(quirks.amp_module(), "_cast_symbol_NDArray", _amp_cast)
        yield


def _on_cpu(arrays: Sequence[Any]) -> bool:
    """False too while a block is traced: its graph must not hold our casts."""
    return (
        bool(arrays) and not quirks.is_tracing() and layout_of(arrays[0]).device.startswith("cpu")
    )


def _stand_in(op: str, arrays: Sequence[Any]) -> str | None:
    if not ops.has_gpu_only_float16(op) or not _on_cpu(arrays):
        return None
    return emulation.stand_in(op, list(map(dtype_of, arrays)))


def _widened(wide: str, compute: Callable[[Any], Any], inputs: Any, out: Any) -> Any:
    def widen(array: Any) -> Any:
        return array.astype(wide) if dtypes.is_float(dtype_of(array)) else array

    narrow = dtype_of(flatten(inputs)[0])
    with muted():
        made = compute(map_arrays(widen, inputs))
        made = made if is_array(made) else list(made)
        # The result of an mx.np operator may have no axes.
        with mxnet().util.np_shape(mxnet().util.is_np_shape() or not flatten(made)[0].shape):
            result = map_arrays(lambda array: array.astype(narrow), made)
        if isinstance(result, list) and mxnet().autograd.is_recording():
            result[0] = functools.reduce(_tied_to, result)
        for source, target in zip(flatten(result), flatten(out)):
            source.copyto(target)
    return result if out is None else out


def _tied_to(output: Any, other: Any) -> Any:
    """The same numbers, whose backward pass also frees the cast of the other output.

    A real operator frees all its outputs at once, so an RNN's state may go on to the next batch.
    """
    lhs, rhs = (array.as_nd_ndarray().expand_dims(0) for array in (output, other))
    tied = mxnet().nd.reshape_like(lhs, rhs, lhs_end=1, rhs_end=1).squeeze(axis=0)
    return tied.as_np_ndarray() if is_numpy(output) else tied


def _invoke(original: Function) -> Function:
    def invoke(handle: int, inputs: Any, keys: Any, vals: Any, out: Any, *flags: Any) -> Any:
        op = operators.name_of(handle)
        if op in ops.AMP_CASTS and out is None and _on_cpu(inputs):
            call = Call(op, tuple(zip(keys, map(str, vals))))
            targets = inference.types(call, tuple(map(dtype_of, inputs))).outputs
            with muted():
                cast = [
                    a.astype(dtypes.to_numpy(t or dtype_of(a))) for a, t in zip(inputs, targets)
                ]
            return cast if len(cast) > 1 else cast[0]
        if dtype := _stand_in(op, [*flatten(out), *inputs]):
            return _widened(
                dtype,
                lambda wide: original(handle, wide, keys, vals, None, *flags),
                list(inputs),
                out,
            )
        return original(handle, inputs, keys, vals, out, *flags)

    return invoke


def _packed(original: Function) -> Function:
    handles = {f: operators.handle_of(name) for name, f in operators.packed_functions().items()}
    names = {id(f): operators.name_of(handle) for f, handle in handles.items() if handle}

    def call(function: Any, *args: Any) -> Any:
        name = names.get(id(function))
        if name and (dtype := _stand_in(name, flatten(args))):
            return _widened(dtype, lambda wide: original(function, *wide), args, None)
        return original(function, *args)

    return call


def _amp_cast(original: Function) -> Function:
    """AMP casts to and from float16 only arrays that are on a GPU."""

    def cast(thing: Any, dtype: Any, *args: Any, **kwargs: Any) -> Any:
        if is_array(thing) and {dtype_of(thing), dtype_name(dtype)} == {"float16", "float32"}:
            return quirks.operators_for(thing).amp_cast(thing, dtype=dtype)
        return original(thing, dtype, *args, **kwargs)

    return cast


def _rewritten(symbol: Any, given: Mapping[str, str | None]) -> Any:
    """The symbol with casts; None if it needs none, or if MXNet itself refuses its dtypes."""
    graph = symbols.graph_of(symbol)
    for variable in graph.sources:
        variable.dtype = given.get(variable.name) or variable.dtype
        variable.inferred &= not given.get(variable.name)
    copy = emulation.emulated(graph, TypeRules())
    if copy is None:
        return None
    with muted():
        loaded = quirks.symbol_from_json(symbol_json.dumps(copy))
    return loaded.as_np_ndarray() if isinstance(symbol, mxnet().sym.numpy._Symbol) else loaded


def _run_cached(original: Function) -> Function:
    substitutes: dict[tuple[Any, ...], tuple[Any, Any]] = {}

    def call(cached: Any, *args: Any, **kwargs: Any) -> Any:
        symbol = graphs.symbol_behind(cached)
        if symbol is None or not _on_cpu(flatten(args)):
            return original(cached, *args, **kwargs)
        dtypes = tuple(map(dtype_of, args))
        key = (id(symbol), *dtypes)
        if key not in substitutes:
            graph = _rewritten(symbol, dict(zip(symbol.list_inputs(), dtypes)))
            # Holding the symbol keeps its id from being reused.
            substitutes[key] = symbol, cached if graph is None else mxnet().nd.CachedOp(graph)
        return original(substitutes[key][1], *args, **kwargs)

    return call


def _bind(original: Function) -> Function:
    def bind(symbol: Any, *args: Any, **kwargs: Any) -> Any:
        passed = graphs.named_arguments(original, symbol, *args, **kwargs)
        arrays = graphs.bound_arrays(symbol, passed)
        dtypes = {
            name: dtype_name(dtype) for name, dtype in (passed.get("type_dict") or {}).items()
        }
        dtypes.update({name: dtype_of(array) for name, array in arrays.items() if is_array(array)})
        graph = _rewritten(symbol, dtypes) if str(passed.get("ctx")).startswith("cpu") else None
        if graph is None:
            return original(symbol, *args, **kwargs)
        executor = original(graph, *args, **kwargs)
        executor._symbol = symbol
        return executor

    return bind
