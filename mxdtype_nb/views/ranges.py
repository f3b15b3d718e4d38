"""The plot of ``--values``: each layer's outputs and gradients, against its dtype's limits."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from typing import Iterable, NamedTuple

from mxdtype_nb import dtypes, words
from mxdtype_nb.records.diagram import Extent, Node, Tensor
from mxdtype_nb.records.finding import Results
from mxdtype_nb.views.index import IndexedDiagram

MOST_ROWS = 300
_LOWEST, _HIGHEST = -12, 10  # the powers of ten at the ends of the axis


class Bar(NamedTuple):
    """Its ends are percentages of the axis."""

    start: float
    stop: float
    text: str = ""


class Layer(NamedTuple):
    """One row of the plot. `plot` makes them, for the macro of that name in parts.html."""

    key: str  # of its node at fault, or else its last, in the drawing
    name: str
    dtype: str
    limits: Bar
    outputs: Bar | None
    gradients: Bar | None
    distance: str
    is_at_fault: bool


class Plot(NamedTuple):
    layers: list[Layer]
    left_out: int
    ticks: list[tuple[float, str]]


def plot(report: Results) -> Plot | None:
    """The plot, or None if nothing was measured. Of many layers, it has the first and the
    faulty."""
    flow = IndexedDiagram(report)
    members: dict[object, list[int]] = {}
    for position, node in enumerate(flow.nodes):
        members.setdefault(node.block or position, []).append(position)
    layers = list(filter(None, (_layer(flow, positions) for positions in members.values())))
    kept = [layer for i, layer in enumerate(layers) if i < MOST_ROWS or layer.is_at_fault]
    ticks = [(_at(10.0**power), f"1e{power}" if power else "1") for power in range(-8, 9, 4)]
    return Plot(kept, len(layers) - len(kept), ticks) if layers else None


def _layer(flow: IndexedDiagram, positions: list[int]) -> Layer | None:
    """Of a layer at fault it shows the operator at fault, and never a cast of a layer's input."""
    at_fault = [position for position in positions if position in flow.faults][:1]
    nodes = [flow.nodes[position] for position in at_fault or positions]
    nodes = list(itertools.dropwhile(_is_cast, nodes)) or nodes
    made = [flow.tensors[key] for node in nodes for key in node.outputs]
    read = [flow.tensors[port.tensor] for node in nodes for port in node.inputs]
    checked = [tensor for tensor in made if tensor.values and tensor.dtype in dtypes.BY_NAME]
    if not checked:
        return None
    dtype = min((t.dtype or "" for t in checked), key=lambda name: dtypes.limits(name)[1])
    own = [t for t in (*made, *(t for t in read if t.role == "parameter")) if t.dtype == dtype]
    outputs, gradients = _joined(own, "values"), _joined(own, "gradient")
    both = outputs | gradients if outputs else Extent()
    last, least = nodes[-1], dtypes.FLOAT16_TINY if dtype == "float16" else float("int" in dtype)
    line = f", line {last.place.line}" if last.place else ""
    computed = [flow.tensors[key].dtype for n in nodes if not _is_cast(n) for key in n.outputs]
    return Layer(
        f"n{(at_fault or positions)[-1]}",
        words.block_name(last.block)
        or (last.title if last.name in ("", last.op) else last.name) + line,
        dtype if dtype in computed or not computed else computed[-1] or dtype,
        Bar(_at(least), _at(dtypes.limits(dtype)[1])),
        _bar(outputs),
        _bar(gradients),
        "inf or NaN" if both.non_finite or both.is_lost else words.percent(both.distance),
        bool(at_fault),
    )


def _is_cast(node: Node) -> bool:
    return node.op == "Cast"


def _joined(tensors: Iterable[Tensor], field: str) -> Extent | None:
    extents: list[Extent] = list(filter(None, (getattr(tensor, field) for tensor in tensors)))
    return functools.reduce(operator.or_, extents) if extents else None


def _bar(extent: Extent | None) -> Bar | None:
    if extent is None or not extent.peak:
        return None
    text = f"{words.number(extent.least)} to {words.number(extent.peak)}"
    return Bar(_at(extent.least), _at(extent.peak), text)


def _at(magnitude: float) -> float:
    power = math.log10(magnitude) if magnitude > 0 else _LOWEST
    return 100 * min(1.0, max(0.0, (power - _LOWEST) / (_HIGHEST - _LOWEST)))
