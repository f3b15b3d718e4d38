"""The plot of ``--values``: each layer's outputs and gradients, against its dtype's limits."""

from __future__ import annotations

import functools
import math
import operator
from typing import Iterable, NamedTuple

from mxdtype_nb import dtypes, words
from mxdtype_nb.records.diagram import Extent, Tensor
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

    key: str  # of its last node in the drawing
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
    nodes = [flow.nodes[position] for position in positions]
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
    return Layer(
        f"n{positions[-1]}",
        words.block_name(last.block)
        or (last.title if last.name in ("", last.op) else last.name) + line,
        dtype,
        Bar(_at(least), _at(dtypes.limits(dtype)[1])),
        _bar(outputs),
        _bar(gradients),
        "inf or NaN" if both.non_finite else _percent(both.distance),
        any(position in flow.faults for position in positions),
    )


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


def _percent(share: float) -> str:
    return "over 100%" if share > 1 else f"{share:.0%}" if share >= 0.1 else f"{share:.2%}"
