"""Fold BatchNorm into the Convolution or FullyConnected before it, where that is exact."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.exported import relay
from mxdtype_nb.exported.editor import Editor, as_number, converted
from mxdtype_nb.exported.model import VARIABLE, Entry, Model, Op, Stored, listing
from mxdtype_nb.exported.subject import Subject

if TYPE_CHECKING:
    from mxdtype_nb.exported.model import Values

_DEFAULT_EPS = 1e-3
_ROUNDING = 2**-9  # four times float16's; more than this is underflow


class _Unfoldable(Exception):
    """The text completes "not folded, because"."""


def fold(subject: Subject) -> tuple[Model, list[str]]:
    """Fold each BatchNorm that MXNet or Relay refuses. Also gives notes on what was done."""
    editor = Editor(subject.model)
    refused = {c.node for c in (*subject.in_mxnet.conflicts, *subject.in_relay.conflicts)}
    heads = set(subject.model.heads)
    folded: list[str] = []
    left: dict[str, list[str]] = {}

    def change(index: int, norm: Op) -> Sequence[Entry] | None:
        if index not in refused or norm.op not in relay.BATCH_NORMS:
            return None
        try:
            layer = _layer_before(subject, norm, heads)
            result = _folded(subject, editor, layer, norm)
        except _Unfoldable as reason:
            left.setdefault(str(reason), []).append(norm.name)
            return None
        folded.append(f"{norm.name} into {layer.name}")
        return [result]

    model = editor.rebuild(change)
    return model, list(_notes(folded, left))


def _notes(folded: list[str], left: dict[str, list[str]]) -> Iterator[str]:
    if folded:
        yield (
            f"Folded {len(folded):,} BatchNorm in float64: {listing(folded)}. The new model is "
            "for inference only, as those layers no longer follow a batch's statistics."
        )
    for reason, names in left.items():
        yield f"Not folded, because {reason}: {listing(names)}."


def _layer_before(subject: Subject, norm: Op, heads: set[Entry]) -> Op:
    model, data = subject.model, norm.inputs[0]
    layer = model.nodes[data.node]
    if layer.op not in ("Convolution", "FullyConnected"):
        raise _Unfoldable("no Convolution or FullyConnected comes directly before")
    if len(model.readers[data]) > 1 or data in heads:
        raise _Unfoldable("something else reads the output of the layer before")
    if norm.flag("output_mean_var"):
        raise _Unfoldable("the mean and variance are outputs too")
    if int(norm.attrs.get("axis", 1)) not in _channel_axes(subject, layer, data):
        raise _Unfoldable("the axis is not known to be that of the layer's output channels")
    return layer


def _channel_axes(subject: Subject, layer: Op, output: Entry) -> tuple[int, ...]:
    if layer.op == "FullyConnected":
        shape = (0, 0) if layer.flag("flatten", True) else subject.shapes[0].get(output)
        return (-1, len(shape) - 1) if shape else (-1,)
    rank = len(_parameter(subject, layer.inputs[1])[1].shape)
    layout = layer.attrs.get("layout", "None")
    axis = layout.index("C") if "C" in layout else 1
    return axis, axis - rank


def _parameter(subject: Subject, entry: Entry) -> tuple[Op, Stored]:
    """The stored array behind an input, looking through one cast between floats, as AMP adds."""
    model = subject.model
    node = model.nodes[entry.node]
    if node.op == "Cast" and dtypes.is_float(node.attrs["dtype"]):
        entry = node.inputs[0]
    stored = model.stored(entry)
    if stored is None or not dtypes.is_float(stored.dtype):
        raise _Unfoldable("a weight or a statistic is not a stored float array")
    return model.nodes[entry.node], stored


def _folded(subject: Subject, editor: Editor, layer: Op, norm: Op) -> Entry:
    variables, arrays = zip(
        *(_parameter(subject, e) for e in (*norm.inputs[1:], *layer.inputs[1:]))
    )
    dtype = subject.in_mxnet.dtypes[layer.inputs[1]]
    weight, bias = _arithmetic(norm, arrays, dtype)
    bias_like = variables[5] if len(variables) > 5 else Op(VARIABLE, _bias_name(layer), {})
    return editor.add(
        layer._replace(attrs={**layer.attrs, "no_bias": "False"}),
        editor.new(layer.inputs[0]),
        editor.parameter(variables[4], Stored(dtype, weight.shape, lambda: weight), "folded"),
        editor.parameter(bias_like, Stored(dtype, bias.shape, lambda: bias), "folded"),
    )


def _bias_name(layer: Op) -> str:
    return (layer.name[: -len("_fwd")] if layer.name.endswith("_fwd") else layer.name) + "_bias"


def _arithmetic(norm: Op, arrays: Sequence[Stored], dtype: str) -> tuple[Values, Values]:
    """The new weight and bias. In every layout, grouped or not, a weight's axis 0 is the output."""
    import numpy

    gamma, beta, mean, var, weight, *bias = (as_number(a.read()).astype("f8") for a in arrays)
    if any(vector.shape != weight.shape[:1] for vector in (gamma, beta, mean, var, *bias)):
        raise _Unfoldable("the parameters' shapes do not fit the layer's")
    if norm.flag("fix_gamma", True):
        gamma = numpy.ones_like(gamma)
    with numpy.errstate(all="ignore"):
        scale = gamma / numpy.sqrt(var + float(norm.attrs.get("eps", _DEFAULT_EPS)))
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
