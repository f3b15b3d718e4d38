"""A plan as rows of words, and as a plot of each pass's error against its share in float16."""

from __future__ import annotations

import math
from typing import NamedTuple

from mxdtype_nb import words
from mxdtype_nb.records.plan import KeptLayer, Measured, Plan

COST = (
    "it rounds the float16 layers' weights, so save the float32 ones first; "
    "to train on, make a new Trainer with multi_precision=True"
)
MOST_LAYERS = 40
_LOWEST, _HIGHEST = -5, 0  # the powers of ten at the ends of the axis of errors
_TOP = 86  # the percentage of its height at which that axis ends; failures lie above


class Row(NamedTuple):
    label: str
    result: str
    memory: str
    is_good: bool


class Point(NamedTuple):
    """Its place is in percentages of the plot, from the lower left."""

    x: float
    y: float
    text: str
    is_good: bool
    is_planned: bool


class Plot(NamedTuple):
    points: list[Point]
    tolerance: float  # its height
    ticks: list[tuple[float, str]]


def rows(plan: Plan) -> list[Row]:
    whole = plan.float32.nbytes
    score = plan.float32.score
    found = [
        Row("float32", "the reference" if score is None else _score(score), words.size(whole), True)
    ]
    for label, seen in (("float16", plan.float16), ("planned", plan.planned)):
        if seen:
            change = "saved" if seen.nbytes <= whole else "more"
            memory = f"{words.size(seen.nbytes)}, {words.size(abs(whole - seen.nbytes))} {change}"
            found.append(Row(label, result(seen), memory, seen.is_within(plan.tolerance)))
    return found


def result(seen: Measured) -> str:
    if seen.error is None:
        return seen.failure
    off = f"off by {words.percent(seen.error)}"
    return f"outputs {off}" if seen.score is None else f"{_score(seen.score)}, {off}"


def alone(layer: KeptLayer) -> str:
    """What it costs to keep the layer, and what it would cost not to."""
    memory = f"keeping it takes {words.size(layer.nbytes)}" if layer.nbytes else ""
    without = f"with it in float16: {result(layer.without)}" if layer.without else ""
    return "; ".join(filter(None, (without, memory)))


def plot(plan: Plan) -> Plot:
    points = [
        Point(
            100 * seen.share,
            100 if seen.error is None else _height(seen.error),
            f"{words.share(seen.share)} float16: {result(seen)}",
            seen.is_within(plan.tolerance),
            seen == plan.planned,
        )
        for seen in (plan.float32, *plan.tried)
    ]
    ticks = [(_height(10.0**power), f"{10 ** (power + 2):g}%") for power in (-4, -2, 0)]
    points.sort(key=lambda point: point.is_planned)  # it is drawn on top
    return Plot(points, _height(plan.tolerance), [*ticks, (100, "fails")])


def _score(score: float) -> str:
    return f"score {score:.4g}"


def _height(error: float) -> float:
    power = math.log10(error) if error > 0 else _LOWEST
    return _TOP * min(1.0, max(0.0, (power - _LOWEST) / (_HIGHEST - _LOWEST)))
