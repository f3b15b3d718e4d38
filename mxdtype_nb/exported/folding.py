"""Fold BatchNorm into the Convolution or FullyConnected before it, where that is exact."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Iterator, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.core import ops
from mxdtype_nb.core.casts import Editor
from mxdtype_nb.core.graph import Call, Graph, Step, Value
from mxdtype_nb.core.stored import Stored, as_number, converted
from mxdtype_nb.exported.model import Model
from mxdtype_nb.exported.targets.relay_converters import BATCH_NORMS
from mxdtype_nb.words import listing

if TYPE_CHECKING:
    from mxdtype_nb.core.stored import Array

_DEFAULT_EPS = 1e-3
_ROUNDING = 2**-9  # four times float16's; more than this is underflow


class _Unfoldable(Exception):
    """The text completes "not folded, because"."""


def fold(model: Model) -> tuple[Graph, list[str]]:
    """Fold each BatchNorm whose parameters differ from its data in dtype, or that MXNet refuses.

    Also gives notes on what was done.
    """
    graph = model.in_mxnet.graph
    editor, counterpart = Editor(graph), dict(zip(model.in_relay.graph.steps, graph.steps))
    refused = {fault.step for fault in model.in_mxnet.faults}
    refused |= {counterpart[fault.step] for fault in model.in_relay.faults}
    folded: list[str] = []
    left: dict[str, list[str]] = {}

    def change(norm: Step) -> Sequence[Value] | None:
        if norm not in refused or norm.call.op not in BATCH_NORMS:
            return None
        try:
            layer = _layer_before(graph, norm)
            outputs = _folded(editor, layer, norm)
        except _Unfoldable as reason:
            left.setdefault(str(reason), []).append(norm.node)
            return None
        folded.append(f"{norm.node} into {layer.node}")
        return outputs

    return editor.rebuild(change), list(_notes(folded, left))


def _notes(folded: list[str], left: dict[str, list[str]]) -> Iterator[str]:
    if folded:
        yield (
            f"Folded {len(folded):,} BatchNorm in float64: {listing(folded)}. The new model is "
            "for inference only, as those layers no longer follow a batch's statistics."
        )
    for reason, names in left.items():
        yield f"Not folded, because {reason}: {listing(names)}."


def _layer_before(graph: Graph, norm: Step) -> Step:
    data, layer = norm.inputs[0], norm.inputs[0].step
    if layer is None or layer.call.op not in ("Convolution", "FullyConnected"):
        raise _Unfoldable("no Convolution or FullyConnected comes directly before")
    if len(graph.readers(data)) > 1 or data in graph.heads:
        raise _Unfoldable("something else reads the output of the layer before")
    if norm.call.flag("output_mean_var"):
        raise _Unfoldable("the mean and variance are outputs too")
    if int(norm.call.attr("axis") or 1) not in _channel_axes(layer):
        raise _Unfoldable("the axis is not known to be that of the layer's output channels")
    return layer


def _channel_axes(layer: Step) -> tuple[int, ...]:
    if layer.call.op == "FullyConnected":
        rank = 2 if layer.call.flag("flatten", True) else layer.outputs[0].layout.rank
        return (-1, rank - 1) if rank else (-1,)
    layout = layer.call.attr("layout") or ""
    axis = layout.index("C") if "C" in layout else 1
    return axis, axis - len(_parameter(layer.inputs[1])[1].shape)


def _parameter(value: Value) -> tuple[Value, Stored]:
    """The stored array behind an input, looking through one cast between floats, as AMP adds."""
    if value.step and value.step.call.op == ops.CAST and dtypes.is_float(value.dtype):
        value = value.step.inputs[0]
    if value.stored is None or not dtypes.is_float(value.dtype):
        raise _Unfoldable("a weight or a statistic is not a stored float array")
    return value, value.stored


def _folded(editor: Editor, layer: Step, norm: Step) -> Sequence[Value]:
    variables, arrays = zip(*map(_parameter, (*norm.inputs[1:], *layer.inputs[1:])))
    dtype = layer.dtypes[1]
    weight, bias = _arithmetic(norm.call, arrays, dtype)
    new_bias = Value(dtype, variables[4].layout, variable=re.sub("_fwd$", "", layer.node) + "_bias")
    return editor.copy(
        replace(layer, call=layer.call.with_attrs(no_bias="False")),
        editor.new(layer.inputs[0]),
        editor.parameter(variables[4], Stored(dtype, weight.shape, lambda: weight), "folded"),
        editor.parameter(
            (*variables, new_bias)[5], Stored(dtype, bias.shape, lambda: bias), "folded"
        ),
    )


def _arithmetic(norm: Call, arrays: Sequence[Stored], dtype: str) -> tuple[Array, Array]:
    """The new weight and bias. In every layout, grouped or not, a weight's axis 0 is the output."""
    import numpy

    gamma, beta, mean, var, weight, *bias = (as_number(a.read()).astype("f8") for a in arrays)
    if any(vector.shape != weight.shape[:1] for vector in (gamma, beta, mean, var, *bias)):
        raise _Unfoldable("the parameters' shapes do not fit the layer's")
    if norm.flag("fix_gamma", True):
        gamma = numpy.ones_like(gamma)
    with numpy.errstate(all="ignore"):
        scale = gamma / numpy.sqrt(var + float(norm.attr("eps") or _DEFAULT_EPS))
        rows = weight.reshape(len(scale), -1) * scale[:, None]
        shift = beta + ((bias[0] if bias else 0) - mean) * scale
        if not (numpy.isfinite(rows).all() and numpy.isfinite(shift).all()):
            raise _Unfoldable("a value is not finite, or a variance is negative")
        new_rows, new_shift = converted(rows, dtype), converted(shift, dtype)
        if not all(numpy.isfinite(as_number(new)).all() for new in (new_rows, new_shift)):
            raise _Unfoldable(f"the folded values would overflow {dtype}")
        # A channel's output is of the size of its gamma, so a dead channel may lose every digit.
        error = numpy.linalg.norm(as_number(new_rows) - rows, axis=1)
        relative = numpy.nan_to_num(error / numpy.linalg.norm(rows, axis=1))
        if dtype == "float16" and (relative * abs(gamma) > _ROUNDING * abs(gamma).max()).any():
            raise _Unfoldable("the folded weights would underflow float16")
    return new_rows.reshape(weight.shape), new_shift
