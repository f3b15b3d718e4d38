"""Which layers lose the most in float16, if each is given the inputs that it has in float32."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any, Sequence

import numpy

from mxdtype_nb import dtypes, words
from mxdtype_nb.core.values import gaps
from mxdtype_nb.mx import blocks, copying
from mxdtype_nb.mx.arrays import drain, flatten
from mxdtype_nb.planning.layers import Layer, cast
from mxdtype_nb.planning.meter import Meter, peak_of, reason_for


@dataclass
class Loss:
    """What one layer showed, with all the layers inside it."""

    weights: float = 0  # the largest magnitudes
    inputs: float = 0
    outputs: float = 0
    distance: float = 0  # of its result in float16
    failure: str = ""


class Suspects:
    def __init__(self, meter: Meter, root: Layer, tolerance: float) -> None:
        self._root, self._tolerance = root, tolerance
        self._losses = {layer: Loss() for layer in root.walk()}
        wide, narrow = copying.copy_of(meter.model), copying.copy_of(meter.model)
        with meter.running(), numpy.errstate(all="ignore"):
            for copy, dtype in ((wide, dtypes.DEFAULT), (narrow, "float16")):
                blocks.unhybridize(copy)
                copy.cast(dtype)
            for layer, loss in self._losses.items():
                block, twin = blocks.at(wide, layer.path), blocks.at(narrow, layer.path)
                loss.weights = max(map(peak_of, blocks.own_parameters(block)), default=0)
                blocks.after_each_call(block, functools.partial(_compare, layer, loss, twin))
            wide(*cast(meter.batch(meter.worst_batch), list(root.takes), dtypes.DEFAULT))

    def in_order(self) -> list[Layer]:
        """The likeliest first. Of those that lose little, the small come before the large."""
        layers = self._root.choices
        mean = sum(layer.weights for layer in layers) / len(layers)

        def suspicion(layer: Layer) -> tuple[bool, bool, float]:
            own = self._own_distance(layer)
            holds_a_culprit = any(self._is_far(inner) for inner in layer.walk())
            return own > self._tolerance, holds_a_culprit, own / (layer.weights + mean)

        return sorted(layers, key=suspicion, reverse=True)

    def reason(self, layer: Layer) -> str:
        if beyond := self._beyond_float16(layer):
            return f"{beyond}, and float16 ends at {dtypes.FLOAT16_MAX:,.0f}"
        loss = self._losses[layer]
        for child in filter(self._is_far, layer.children):
            inner = child.access[len(layer.access) :]
            return f"its layer {inner} needs float32, as {self.reason(child)}"
        if loss.failure:
            return f"it fails in float16: {loss.failure}"
        if math.isinf(loss.distance):
            return "it makes inf or NaN inside, though its inputs and its result would fit"
        return f"in float16 its result is off by {words.percent(loss.distance)}"

    def _is_far(self, layer: Layer) -> bool:
        return self._losses[layer].distance > self._tolerance

    def _own_distance(self, layer: Layer) -> float:
        if self._beyond_float16(layer):
            return math.inf
        inner = max((self._losses[child].distance for child in layer.children), default=0)
        return 0 if inner > self._tolerance else max(0, self._losses[layer].distance - inner)

    def _beyond_float16(self, layer: Layer) -> str:
        loss, inner = self._losses[layer], [self._losses[child] for child in layer.children]
        peaks = {
            "its input reaches": loss.inputs,
            "its result reaches": loss.outputs,
            "its weights reach": loss.weights,
            "what passes between its layers reaches": max(
                (max(child.inputs, child.outputs) for child in inner), default=0
            ),
        }
        beyond = (pair for pair in peaks.items() if pair[1] > dtypes.FLOAT16_MAX)
        return next((f"{what} {words.number(peak)}" for what, peak in beyond), "")


def _compare(layer: Layer, loss: Loss, twin: Any, given: Any, result: Any) -> None:
    wanted = [array.asnumpy() for array in flatten(result)]
    loss.inputs = max(loss.inputs, _peak([array.asnumpy() for array in flatten(given)]))
    loss.outputs = max(loss.outputs, _peak(wanted))
    try:
        narrow = twin(*cast(given, list(layer.takes), "float16"))
        found = [gaps.compare(a.asnumpy(), wide) for a, wide in zip(flatten(narrow), wanted)]
    except Exception as error:
        drain()
        loss.distance, loss.failure = math.inf, reason_for(error)
    else:
        distances = (math.inf if gap.non_finite else gap.distance for gap in found)
        loss.distance = max([loss.distance, *distances])


def _peak(arrays: Sequence[Any]) -> float:
    floats = (array for array in arrays if array.dtype.kind == "f")
    return max((float(abs(a[numpy.isfinite(a)]).max(initial=0)) for a in floats), default=0)
