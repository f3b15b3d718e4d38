"""Every call into MXNet. These functions run only in the process that `worker` starts."""

from __future__ import annotations

import ctypes
import os
import pickle
import signal
import sys
from typing import TYPE_CHECKING, Any, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.exported.model import Shape
from mxdtype_nb.exported.params_file import numpy_dtype
from mxdtype_nb.runtime.loading import mxnet

if TYPE_CHECKING:
    from mxdtype_nb.exported.model import Values


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what an interrupt ends
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever MXNet prints must not get among the answers
    while True:
        try:
            question, args = pickle.load(sys.stdin.buffer)
        except EOFError:
            os._exit(0)
        try:
            answer = True, globals()[question](*args)
        except Exception as error:
            answer = False, f"{type(error).__name__}: {error}"
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
        del args, answer  # they may hold a whole model


def _call(function: str, *args: Any) -> None:
    base = mxnet().base
    base.check_call(getattr(base._LIB, function)(*args))


def _load(graph: str) -> Any:
    np_shape = '"is_np_shape"' in graph.rpartition('"attrs"')[2]
    _call("MXSetIsNumpyShape", int(np_shape), ctypes.byref(ctypes.c_int()))
    handle = ctypes.c_void_p()
    _call("MXSymbolCreateFromJSON", graph.encode(), ctypes.byref(handle))
    return mxnet().sym.Symbol(handle)


def version() -> str:
    return str(mxnet().__version__)


def has_gpu() -> bool:
    count = ctypes.c_int()
    mxnet().base._LIB.MXGetGPUCount(ctypes.byref(count))
    return count.value > 0


def _handle(op: str) -> ctypes.c_void_p:
    handle = ctypes.c_void_p()
    mxnet().base._LIB.NNGetOpHandle(op.encode(), ctypes.byref(handle))
    return handle


def registered_name(op: str) -> str | None:
    """The name behind an alias; None if this build has no such operator."""
    handle = _handle(op)
    if not handle.value:
        return None
    name, text, count = ctypes.c_char_p(), ctypes.c_char_p(), ctypes.c_uint()
    texts = ctypes.POINTER(ctypes.c_char_p)()
    unused = map(ctypes.byref, (text, count, texts, texts, texts, text, text))
    _call("MXSymbolGetAtomicSymbolInfo", handle, ctypes.byref(name), *unused)
    return (name.value or b"").decode()


def signature(op: str, attrs: dict[str, str]) -> tuple[list[str], list[str], int]:
    """The names of the inputs, those that are auxiliary states, and the number of outputs."""
    mx, handle = mxnet(), ctypes.c_void_p()
    keys, values = (mx.base.c_str_array(list(texts)) for texts in (attrs, attrs.values()))
    _call("MXSymbolCreateAtomicSymbol", _handle(op), len(attrs), keys, values, ctypes.byref(handle))
    symbol = mx.sym.Symbol(handle)
    try:
        symbol._compose(name="n")
    except mx.MXNetError:  # some operators list more names than they take inputs
        return [], [], len(symbol)
    ports, states = (
        [name[len("n_") :] for name in names]
        for names in (symbol.list_inputs(), symbol.list_auxiliary_states())
    )
    return ports, states, len(symbol)


def infer_types(graph: str) -> dict[str | int, str | None]:
    """The dtype of each variable, by name, and of each output, by position."""
    symbol = _load(graph)
    # The C function, because Python's wrapper cannot return every dtype in every release.
    lists = [(ctypes.c_uint(), ctypes.POINTER(ctypes.c_int)()) for _ in range(3)]
    results = [ctypes.byref(value) for pair in lists for value in pair]
    complete = ctypes.byref(ctypes.c_int())
    _call("MXSymbolInferType", symbol.handle, 0, None, None, *results, complete)
    codes = [code for count, values in lists for code in values[: count.value]]
    return {
        key: dtypes.BY_CODE[code].name if code in dtypes.BY_CODE else None
        for key, code in zip(_keys(symbol), codes)
    }


def _keys(symbol: Any) -> list[str | int]:
    return [*symbol.list_arguments(), *range(len(symbol)), *symbol.list_auxiliary_states()]


def infer_shapes(graph: str) -> dict[str | int, Shape]:
    """As `infer_types`, leaving out the shapes that are not wholly known."""
    return _shapes(_load(graph))


def _shapes(symbol: Any) -> dict[str | int, Shape]:
    shapes = [shape for group in symbol.infer_shape_partial() for shape in group]
    np_shape = mxnet().is_np_shape()
    return {
        key: tuple(shape)
        for key, shape in zip(_keys(symbol), shapes)
        if shape is not None and (min(shape, default=0) >= (0 if np_shape else 1))
    }


def run(graph: str, arrays: dict[str, Values], gpu: bool = False) -> list[Values]:
    """The outputs in inference mode. Variables that are not in `arrays` are filled with ones."""
    import numpy

    mx, symbol = mxnet(), _load(graph)
    device = mx.gpu() if gpu else mx.cpu()
    names: Sequence[str] = symbol.list_inputs()
    if any(name not in arrays for name in names):
        shapes, attrs = _shapes(symbol), symbol.attr_dict()
        for name in set(names) - set(arrays):
            if name not in shapes:
                raise ValueError(f"the shape of {name} is not known")
            dtype = dtypes.BY_CODE[int(attrs[name]["__dtype__"])].name
            arrays[name] = numpy.ones(shapes[name], numpy_dtype(dtype))
    inputs = [mx.nd.array(arrays[name], device, arrays.pop(name).dtype) for name in names]
    mx.random.seed(0)
    outputs = mx.nd.CachedOp(symbol)(*inputs)
    return [array.asnumpy() for array in (outputs if isinstance(outputs, list) else [outputs])]
