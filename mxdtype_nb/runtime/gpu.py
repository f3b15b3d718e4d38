"""``--as-gpu``: stand in on the CPU for the float16 kernels that only GPU builds have.

Such a call, when all its inputs are float16, is computed in float32 and cast back. Every other
rule stays MXNet's own. Graphs are rewritten in a copy, so nothing stays in a model or its files.
"""

from __future__ import annotations

import contextlib
import importlib
import json
from typing import Any, Callable, Iterator, Mapping, Sequence

from mxdtype_nb.runtime import operators, symbols
from mxdtype_nb.runtime.arrays import (
    dtype_name,
    dtype_of,
    flatten,
    is_array,
    layout_of,
    map_arrays,
    numpy_dtype,
)
from mxdtype_nb.runtime.gpu_graph import (
    AMP_CASTS,
    amp_target,
    computed_in,
    has_gpu_only_float16,
    rewrite,
)
from mxdtype_nb.runtime.hooks import graphs
from mxdtype_nb.runtime.loading import mxnet, release
from mxdtype_nb.runtime.patching import Function, Patches
from mxdtype_nb.runtime.recorder import muted


@contextlib.contextmanager
def standing_in() -> Iterator[None]:
    mx = mxnet()
    amp = importlib.import_module(
        "mxnet.amp.amp" if release() >= (2, 0) else "mxnet.contrib.amp.amp"
    )
    with Patches() as patches:
        patches.wrap(mx.nd.register, "_imperative_invoke", _invoke)
        if operators.packed_functions():
            patches.wrap(mx._ffi.function._FunctionBase, "__call__", _packed)
        patches.wrap(mx.nd.CachedOp, "__call__", _run_cached)
        patches.wrap(mx.sym.Symbol, "bind", _bind)
        patches.wrap(mx.sym.Symbol, "simple_bind", _bind)
        patches.wrap(amp, "_cast_symbol_NDArray", _amp_cast)
        yield


def _on_cpu(arrays: Sequence[Any]) -> bool:
    """False too while 2.0 traces a block: its graph must not hold our casts."""
    tracing = release() >= (2, 0) and mxnet()._deferred_compute.is_deferred_compute()
    return bool(arrays) and not tracing and layout_of(arrays[0]).device.startswith("cpu")


def _needs_stand_in(op: str, arrays: Sequence[Any]) -> bool:
    if not has_gpu_only_float16(op):
        return False
    return all(dtype_of(array) == "float16" for array in arrays) and _on_cpu(arrays)


def _widened(op: str, compute: Callable[[Any], Any], inputs: Any, out: Any) -> Any:
    with muted():
        wide = compute(map_arrays(lambda array: array.astype(computed_in(op)), inputs))
        result = map_arrays(lambda a: a.astype("float16"), wide if is_array(wide) else list(wide))
        for source, target in zip(flatten(result), flatten(out)):
            source.copyto(target)
    return result if out is None else out


def _invoke(original: Function) -> Function:
    def invoke(handle: int, inputs: Any, keys: Any, vals: Any, out: Any, *flags: Any) -> Any:
        op = operators.name_of(handle)
        if op in AMP_CASTS and out is None and _on_cpu(inputs):
            target = amp_target(dict(zip(keys, map(str, vals))), list(map(dtype_of, inputs)))
            with muted():
                cast = [a.astype(numpy_dtype(target(dtype_of(a)))) for a in inputs]
            return cast if len(cast) > 1 else cast[0]
        if _needs_stand_in(op, [*inputs, *flatten(out)]):
            return _widened(
                op, lambda wide: original(handle, wide, keys, vals, None, *flags), list(inputs), out
            )
        return original(handle, inputs, keys, vals, out, *flags)

    return invoke


def _packed(original: Function) -> Function:
    handles = {f: operators.handle_of(name) for name, f in operators.packed_functions().items()}
    names = {id(f): operators.name_of(handle) for f, handle in handles.items() if handle}

    def call(function: Any, *args: Any) -> Any:
        name = names.get(id(function))
        if name and _needs_stand_in(name, flatten(args)):
            return _widened(name, lambda wide: original(function, *wide), args, None)
        return original(function, *args)

    return call


def _amp_cast(original: Function) -> Function:
    """AMP casts to and from float16 only arrays that are on a GPU."""

    def cast(thing: Any, dtype: Any, *args: Any, **kwargs: Any) -> Any:
        if is_array(thing) and {dtype_of(thing), dtype_name(dtype)} == {"float16", "float32"}:
            is_numpy = isinstance(thing, mxnet().np.ndarray) and release() >= (2, 0)
            module = mxnet().nd.numpy._internal if is_numpy else mxnet().nd
            return module.amp_cast(thing, dtype=dtype)
        return original(thing, dtype, *args, **kwargs)

    return cast


def _rewritten(symbol: Any, dtypes: Mapping[str, Any]) -> Any:
    """The graph with stand-ins; None if it needs none, or if MXNet itself refuses its dtypes."""
    mx = mxnet()
    with muted():
        graph = rewrite(symbols.graph_of(symbol), dtypes)
        if graph is None:
            return None
        load = mx.sym.fromjson if release() >= (2, 0) else mx.sym.load_json
        loaded = load(json.dumps(graph))
    return loaded.as_np_ndarray() if isinstance(symbol, mx.sym.numpy._Symbol) else loaded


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
