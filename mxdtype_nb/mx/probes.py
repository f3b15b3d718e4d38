"""Make a call on dummy inputs, to see whether the installed MXNet has a kernel for it."""

from __future__ import annotations

import contextlib
import math
from typing import Any, Iterator, Sequence

from mxdtype_nb import dtypes as dtype_table
from mxdtype_nb import logs
from mxdtype_nb.core import ops
from mxdtype_nb.core.graph import Call, DTypes, Layout, Shape
from mxdtype_nb.core.rules import Verdict
from mxdtype_nb.mx import inference, operators, threads
from mxdtype_nb.mx.arrays import dtype_of, dummy
from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.mx.recorder import muted

LARGE = 1 << 15  # elements
_MOST_ELEMENTS = 1 << 28  # in all the operands of a call


def probe(call: Call, given: DTypes, layouts: Sequence[Layout], backward: bool) -> Verdict:
    """The verdict on dummy inputs. It is never `refused`: an error may have other causes."""
    if ops.waits_for_other_devices(call.op):
        call = call.with_attrs(ndev="1", key="mxdtype-probe")
    for smaller in _shrunk(layouts):
        verdict = _run(call, given, smaller, backward)
        if verdict.error is None or logs.decode(verdict.error):
            return verdict
    return _run(call, given, layouts, backward)


def layouts_that_fit(call: Call, real: Sequence[Layout], device: str) -> tuple[Layout, ...] | None:
    """Small ones on which the call runs in float32; or else the real ones, if they are known."""
    groups = call.attr("num_group") or call.attr("num_groups") or "1"
    channels = 4 * int(groups) if groups.isdigit() else 4
    small = [(4, 4), *((1, channels, *[16] * sides) for sides in (1, 2, 3)), (4,)]
    trials: list[tuple[Shape | None, ...]] = [
        *((shape, *[None] * len(real[1:])) for shape in small if real),
        *((shape,) * len(real) for shape in small if real[1:]),
        tuple(layout.shape for layout in real),
    ]
    fitting = None
    for trial in trials:
        shapes, outputs = inference.shapes(call, trial)
        sizes = [math.prod(shape) for shape in (*shapes, *outputs) if shape is not None]
        if outputs and None not in shapes and sum(sizes) <= _MOST_ELEMENTS:
            fitting = tuple(Layout(shape, device) for shape in shapes)
            if probe(call, (dtype_table.DEFAULT,) * len(real), fitting, False).ran:
                break
    return fitting


def _shrunk(layouts: Sequence[Layout]) -> Iterator[list[Layout]]:
    """Large operands with a batch of one: first the data alone, then all that share its length."""
    shapes = [layout.shape or (1,) for layout in layouts]
    if shapes and math.prod(shapes[0]) > LARGE and shapes[0][0] > 1:
        alike = [i for i, shape in enumerate(shapes) if shape[0] == shapes[0][0]]
        for cut in ([0], alike) if len(alike) > 1 else (alike,):
            yield [
                layout._replace(shape=(1, *shapes[i][1:])) if i in cut else layout
                for i, layout in enumerate(layouts)
            ]


def _run(call: Call, dtypes: Sequence[str], layouts: Sequence[Layout], backward: bool) -> Verdict:
    autograd = mxnet().autograd
    outputs: tuple[str, ...] = ()
    arrays: list[Any] = []
    with muted():
        try:
            arrays = _dummies(call, dtypes, layouts)
            # Without lengths, the backward kernel of SequenceLast writes out of bounds.
            is_unsafe = call.op == "SequenceLast" and len(arrays) == 1
            backward = backward and not call.writes and not is_unsafe
            for array, dtype in zip(arrays, dtypes):
                if backward and dtype_table.is_float(dtype):
                    array.attach_grad()
            with autograd.record() if backward else autograd.pause():
                results = operators.run(call, arrays)
            outputs = tuple(map(dtype_of, results))
            threads.wait_for_own([*results, *arrays])
            if backward and results:
                results[0].backward()
                threads.wait_for_own(a.grad for a in arrays if a.grad is not None)
        except Exception as error:
            threads.drain_own(arrays)
            return Verdict(logs.text_of(error), outputs)
    return Verdict(None, outputs, ran=True)


def _dummies(call: Call, dtypes: Sequence[str], layouts: Sequence[Layout]) -> list[Any]:
    arrays = []
    for port, dtype, layout in zip(
        operators.signature(call).ports(call, len(dtypes)), dtypes, layouts
    ):
        is_index = "ind" in port or port == "rois"  # 1 may be out of bounds
        array = dummy(dtype, layout, fill=0 if is_index else 1)
        shape = layout.shape or ()
        if "linalg" in call.op and len(shape) >= 2:  # a matrix of ones is singular
            with contextlib.suppress(mxnet().MXNetError):
                array[:] = mxnet().nd.eye(*shape[-2:]).asnumpy()
        arrays.append(array.as_np_ndarray() if call.attr(operators.PACKED) else array)
    return arrays
