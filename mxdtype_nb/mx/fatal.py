"""Dtype mistakes that kill the process, by release. benchmarks/sweep.py finds them.

While watching, such a call raises an ordinary MXNetError before MXNet sees it, and a probe
answers with the same text without making the call.
"""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterable, Optional, Sequence

from mxdtype_nb import dtypes as dtype_table
from mxdtype_nb.core import ops
from mxdtype_nb.core.graph import Call, Layout, Step, Value
from mxdtype_nb.mx.arrays import dtype_of, layout_of
from mxdtype_nb.mx.loading import mxnet, release

STOPPED = "mxdtype_nb stopped this call, which would have killed the process: "

Danger = Callable[[Call, Sequence[str], Layout], Optional[str]]
"""Given a call, its dtypes and the layout of its data: what is wrong with it."""


def _must_agree(*positions: int) -> Danger:
    def rule(call: Call, dtypes: Sequence[str], _: Layout) -> str | None:
        clashing = " and ".join(sorted({dtypes[i] for i in positions if i < len(dtypes)}))
        return f"{ops.spoken(call.op)} cannot mix {clashing}" if " " in clashing else None

    return rule


def _divides_by_zero(call: Call, dtypes: Sequence[str], _: Layout) -> str | None:
    """The scalar takes the array's dtype: 0.5 becomes 0, and in eight bits so does 256."""
    scalar = float(call.attr("scalar") or 1)
    wraps = "int8" in dtypes[0] and abs(scalar) % 256 < 1
    if "int" in dtypes[0] and (abs(scalar) < 1 or wraps):
        return f"dividing {dtypes[0]} by {scalar:g} divides by the integer 0"
    return None


def _needs_float32_unless_images(call: Call, dtypes: Sequence[str], data: Layout) -> str | None:
    is_deadly = dtypes[0] != dtype_table.DEFAULT and data.rank not in (4, None)
    return f"{ops.spoken(call.op)} has no {dtypes[0]} kernel" if is_deadly else None


def _needs_float32_on_a_gpu(call: Call, dtypes: Sequence[str], data: Layout) -> str | None:
    is_deadly = dtypes[0] != dtype_table.DEFAULT and data.device.startswith("gpu")
    return f"{ops.spoken(call.op)} has no {dtypes[0]} kernel" if is_deadly else None


def _batch_of_bools(call: Call, dtypes: Sequence[str], data: Layout) -> str | None:
    is_deadly = dtypes[0] == "bool" and data.rank == 4
    return f"{ops.spoken(call.op)} has no bool kernel" if is_deadly else None


def _pushes_badly(call: Call, dtypes: Sequence[str], data: Layout) -> str | None:
    """Compression writes float32 past the end of a narrower buffer, and crashes now and then."""
    if call.attr(ops.COMPRESSION) and dtypes[-1] != dtype_table.DEFAULT:
        return f"gradient compression takes only float32, and the gradients are {dtypes[-1]}"
    is_deadly = data.storage != "default" and len(dtypes) > 2 and len(set(dtypes)) > 1
    return f"a kvstore cannot sum sparse {' and '.join(sorted(set(dtypes)))}" if is_deadly else None


def _any_bfloat16(call: Call, dtypes: Sequence[str], _: Layout) -> str | None:
    return f"{ops.spoken(call.op)} has no bfloat16 kernel" if "bfloat16" in dtypes else None


# SIGABRT: these kernels check dtypes where a C++ exception cannot get out.
_UP_TO_1_6: dict[str, Danger] = {
    "_histogram": _must_agree(0, 1),
    "_contrib_allclose": _must_agree(0, 1),
    "_contrib_index_copy": _must_agree(0, 2),
    "_contrib_SyncBatchNorm": _needs_float32_unless_images,
    "BatchNorm_v1": _needs_float32_unless_images,
    "SoftmaxActivation": _needs_float32_on_a_gpu,
    ops.HEAD_GRADIENT: _must_agree(0, 1),
    ops.GRADIENT_BUFFER: _must_agree(0, 1),
}
_BEFORE_2_0: dict[str, Danger] = {"_div_scalar": _divides_by_zero}  # SIGFPE
_ALWAYS: dict[str, Danger] = {"_image_to_tensor": _batch_of_bools, ops.PUSH: _pushes_badly}

# SIGABRT on 2.0: the message of the failed check cannot spell bfloat16.
_NO_BFLOAT16 = (
    "CTCLoss",
    "InstanceNorm",
    "SoftmaxActivation",
    "_contrib_SyncBatchNorm",
    "_contrib_allclose",
    "_contrib_index_copy",
    "_histogram",
    "_npi_interp",
    "masked_log_softmax",
)
_NO_BFLOAT16_BACKWARD = ("IdentityAttachKLSparseReg", "gather_nd")

# SIGABRT up to 1.6: the forward pass promotes mixed dtypes, the backward pass does not.
_MIXED_BACKWARD = ("_npi_true_divide", "_npi_add", "_npi_subtract", "_npi_multiply")


@functools.lru_cache(maxsize=None)
def rules() -> dict[str, Danger]:
    """The dangers of the installed release, by operator."""
    if release() >= (2, 0):
        return {**_ALWAYS, **dict.fromkeys(_NO_BFLOAT16, _any_bfloat16)}
    return {**_ALWAYS, **_BEFORE_2_0, **(_UP_TO_1_6 if release() < (1, 7) else {})}


def reason(
    call: Call, dtypes: Sequence[str], data: Layout | None = None, backward: bool = False
) -> str | None:
    """Why this call, on such data, must not reach MXNet; None if it may."""
    rule = rules().get(call.op)
    if backward and call.op in _MIXED_BACKWARD and release() < (1, 7):
        rule = _must_agree(0, 1)
    elif backward and call.op in _NO_BFLOAT16_BACKWARD and release() >= (2, 0):
        rule = _any_bfloat16
    return rule(call, dtypes, data or Layout()) if rule else None


def refuse(call: Call, arrays: Sequence[Any]) -> None:
    _raise_if(reason(call, list(map(dtype_of, arrays)), layout_of(arrays[0])) if arrays else None)


def refuse_step(step: Step) -> None:
    """The start of a backward pass, or a push."""
    _raise_if(reason(step.call, step.dtypes, step.layouts[0]))
    if step.call.op == ops.HEAD_GRADIENT and mxnet().util.is_np_shape():
        for earlier in _differentiated_ancestors(step.inputs[:1]):
            _raise_if(reason(earlier.call, earlier.dtypes, backward=True))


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
        raise mxnet().MXNetError(STOPPED + text)
