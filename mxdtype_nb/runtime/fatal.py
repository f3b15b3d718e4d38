"""Dtype mistakes that kill the process, by release. benchmarks/sweep.py finds them.

While watching, such a call raises an ordinary MXNetError before MXNet sees it, and a probe
answers with the same text without making the call.
"""

from __future__ import annotations

from typing import Any, Iterable, Sequence

from mxdtype_nb import dtypes as dtype_table
from mxdtype_nb.runtime import trace
from mxdtype_nb.runtime.arrays import dtype_of
from mxdtype_nb.runtime.loading import mxnet, release
from mxdtype_nb.runtime.trace import Call, Step, Value

STOPPED = "mxdtype_nb stopped this call, which would have killed the process: "

# SIGFPE on 1.x: the scalar takes the array's dtype, so 0.5 becomes 0.
_SCALAR_DIVISIONS = ("_div_scalar",)

# SIGABRT up to 1.6, where a failed dtype check in these kernels cannot be caught.
# Each entry lists the operands that must agree.
_UNCHECKED = {
    "_histogram": (0, 1),
    "_contrib_index_copy": (0, 2),
    trace.HEAD_GRADIENT: (0, 1),
    trace.GRADIENT_BUFFER: (0, 1),
}

# SIGABRT up to 1.6: the forward pass promotes mixed dtypes, the backward pass does not.
_UNCHECKED_BACKWARD = ("_npi_true_divide", "_npi_add", "_npi_subtract", "_npi_multiply")


def _aborts() -> bool:
    return release() < (1, 7)


def guarded_operators() -> tuple[str, ...]:
    return (*_SCALAR_DIVISIONS, *(_UNCHECKED if _aborts() else ()))


def reason(call: Call, dtypes: Sequence[str], backward: bool = False) -> str | None:
    """Why this call must not reach MXNet; None if it may."""
    if call.op in _SCALAR_DIVISIONS and release() < (2, 0):
        scalar = float(call.attr("scalar") or 1)
        if not dtype_table.is_float(dtypes[0]) and abs(scalar) < 1:
            return f"{STOPPED}dividing {dtypes[0]} by {scalar} divides by the integer 0"
    if not _aborts():
        return None
    positions = _UNCHECKED.get(call.op, ())
    if backward and call.op in _UNCHECKED_BACKWARD:
        positions = (0, 1)
    clashing = sorted({dtypes[i] for i in positions if i < len(dtypes)})
    if len(clashing) > 1:
        return f"{STOPPED}{call.op} cannot mix {' and '.join(clashing)}"
    return None


def refuse(call: Call, arrays: Sequence[Any]) -> None:
    _raise_if(reason(call, [dtype_of(array) for array in arrays]))


def refuse_backward(steps: Sequence[Step]) -> None:
    if not _aborts():
        return
    for step in steps:
        _raise_if(reason(step.call, step.dtypes))
    if mxnet().util.is_np_shape():
        heads = [step.inputs[0] for step in steps if step.call.op == trace.HEAD_GRADIENT]
        for step in _differentiated_ancestors(heads):
            _raise_if(reason(step.call, step.dtypes, backward=True))


def _differentiated_ancestors(values: Iterable[Value]) -> list[Step]:
    found: dict[Step, None] = {}
    pending = list(values)
    while pending:
        step = pending.pop().step
        if step and step.differentiated and step not in found:
            found[step] = None
            pending += step.inputs
    return list(found)


def _raise_if(text: str | None) -> None:
    if text:
        raise mxnet().MXNetError(text)
