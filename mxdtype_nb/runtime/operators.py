"""Name MXNet's operators and their inputs, and run a recorded Call again."""

from __future__ import annotations

import ast
import ctypes
import dis
import functools
import re
import sys
from types import CodeType
from typing import Any, Sequence

from mxdtype_nb.runtime import trace
from mxdtype_nb.runtime.arrays import dtype_name, flatten, is_array
from mxdtype_nb.runtime.loading import mxnet, release
from mxdtype_nb.runtime.trace import Call

# On 2.0, mx.np and npx call C++ functions with positional arguments. Such a Call lists them all
# as attributes, after one that names the function.
PACKED = "__function__"
ARRAY = "<array>"

_PORTS = {
    trace.HEAD_GRADIENT: ("output", "head gradient"),
    trace.GRADIENT_BUFFER: ("variable", "gradient buffer"),
    trace.LOAD: ("parameter", "saved array"),
}


@functools.lru_cache(maxsize=None)
def name_of(handle: int) -> str:
    """The registered name, whichever alias was called."""
    name, text, count = ctypes.c_char_p(), ctypes.c_char_p(), ctypes.c_uint()
    texts = ctypes.POINTER(ctypes.c_char_p)()
    unused = (text, count, texts, texts, texts, text, text)
    mxnet().base._LIB.MXSymbolGetAtomicSymbolInfo(
        ctypes.c_void_p(handle), ctypes.byref(name), *map(ctypes.byref, unused)
    )
    return (name.value or b"").decode()


def spoken(op: str) -> str:
    """The name as users write it: ``np.dot`` for ``_npi_dot``."""
    dotted = re.sub(r"^_(np|npx|linalg|random|image)i?_", r"\1.", op)
    return re.sub(r"^_(contrib_)?", "", dotted)


@functools.lru_cache(maxsize=None)
def handle_of(op: str) -> int | None:
    handle = ctypes.c_void_p()
    mxnet().base._LIB.NNGetOpHandle(op.encode(), ctypes.byref(handle))
    return handle.value


@functools.lru_cache(maxsize=None)
def packed_functions() -> dict[str, Any]:
    modules = {"_npi_": "numpy", "_npx_": "numpy_extension"}
    return {
        prefix + name: function
        for prefix, module in modules.items()
        for name, function in getattr(
            sys.modules.get(f"mxnet.ndarray.{module}._api_internal"), "__dict__", {}
        ).items()
        if hasattr(function, "is_global")
    }


def packed_call(function: str, args: Sequence[Any], caller: CodeType, offset: int) -> Call:
    names = _argument_names(caller, offset, len(args))
    texts = [ARRAY if is_array(a) else repr(dtype_name(a) or _plain(a)) for a in args]
    handle = handle_of(function)
    writes = int(names[-1:] == ["out"] and texts[-1] == ARRAY)
    return Call(
        name_of(handle) if handle else function, ((PACKED, function), *zip(names, texts)), writes
    )


def _plain(argument: Any) -> Any:
    return argument.item() if hasattr(argument, "item") else argument


def _argument_names(caller: CodeType, offset: int, count: int) -> list[str]:
    """The C++ side has no names, but MXNet's Python wrappers pass plain variables."""
    names: list[str] = []
    for instruction in dis.get_instructions(caller):
        if instruction.offset >= offset:
            break
        if instruction.opname == "LOAD_FAST":
            names.append(instruction.argval)
        elif "CALL" not in instruction.opname:
            names.clear()
    return names if len(names) == count else [f"input {i}" for i in range(count)]


def symbol_of(call: Call, inputs: Sequence[Any] = ()) -> Any:
    """A graph of one node, named ``node``."""
    base, handle = mxnet().base, ctypes.c_void_p()
    base.check_call(
        base._LIB.MXSymbolCreateAtomicSymbol(
            ctypes.c_void_p(handle_of(call.op)),
            len(call.attrs),
            base.c_str_array([key for key, _ in call.attrs]),
            base.c_str_array([value for _, value in call.attrs]),
            ctypes.byref(handle),
        )
    )
    symbol = mxnet().sym.Symbol(handle)
    symbol._compose(*inputs, name="node")
    return symbol


def is_symbolic(call: Call) -> bool:
    """Whether `symbol_of` can build it without running the user's code."""
    opaque = call.op == "Custom" or call.attr(PACKED) is not None
    return not opaque and handle_of(call.op) is not None


@functools.lru_cache(maxsize=4096)
def ports(call: Call, count: int) -> tuple[str, ...]:
    """MXNet's names for the operands."""
    if call.op == trace.PUSH:
        return ("stored value", *(f"pushed value {i}" for i in range(count - 1)))
    names: Sequence[str] = _PORTS.get(call.op, ())
    if call.attr(PACKED):
        names = [name for name, text in call.attrs if text == ARRAY]
    elif is_symbolic(call):
        try:
            names = [name[len("node_") :] for name in symbol_of(call).list_inputs()]
        except Exception:  # only a symbol needs num_args spelled out
            names = ()
    reads = count - call.writes
    if len(names) < reads:
        names = [f"input {i}" for i in range(reads)]
    return (*names[:reads], *["out"] * call.writes)


def requested_dtype(call: Call) -> str | None:
    return dtype_name((call.attr("dtype") or "").strip("'") or None)


def with_dtype(call: Call, dtype: str) -> Call:
    """The call as it would be with ``dtype=``."""
    text = repr(dtype) if call.attr(PACKED) else dtype
    return call._replace(attrs=tuple({**dict(call.attrs), "dtype": text}.items()))


def run(call: Call, arrays: Sequence[Any]) -> list[Any]:
    """Issue the call, and return its outputs."""
    mx = mxnet()
    if call.op in _PORTS or call.op == trace.PUSH:
        return _run_builtin(call.op, arrays)
    function = call.attr(PACKED)
    if function:
        remaining = iter(arrays)
        args = [next(remaining) if t == ARRAY else ast.literal_eval(t) for _, t in call.attrs[1:]]
        result = packed_functions()[function](*args)
        return flatten(result if is_array(result) else list(result))
    reads = len(arrays) - call.writes
    return flatten(
        mx.nd.register._imperative_invoke(
            handle_of(call.op),
            arrays[:reads],
            [key for key, _ in call.attrs],
            [value for _, value in call.attrs],
            arrays[reads:] or None,
            *[False] * (2 if release() >= (1, 7) else 1),  # is_np_op, output_is_list
        )
    )


def _run_builtin(op: str, arrays: Sequence[Any]) -> list[Any]:
    mx = mxnet()
    first, *others = arrays
    if op == trace.PUSH:
        store = mx.kv.create("local")
        store.init(0, first)
        store.push(0, others)
        store.pull(0, out=first)
    elif op == trace.LOAD:
        mx.gluon.Parameter("weight", dtype=first.dtype)._load_init(others[0], first.context)
    else:
        buffer = others[0] if op == trace.GRADIENT_BUFFER else first.copy()
        mx.autograd.mark_variables([first], [buffer])
        with mx.autograd.record():
            output = first * first
        output.backward(others[0] if op == trace.HEAD_GRADIENT else None)
        buffer.wait_to_read()
    first.wait_to_read()
    return []
