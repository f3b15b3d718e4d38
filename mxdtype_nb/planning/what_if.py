"""Measure the choices of a what-if on a copy of the model."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from mxdtype_nb.core.what_if import Forecast, Island
from mxdtype_nb.mx import blocks
from mxdtype_nb.planning.layers import cast
from mxdtype_nb.planning.meter import Meter
from mxdtype_nb.records.diagram import Choice, Diagram
from mxdtype_nb.records.plan import Measured


def measure(
    meter: Meter, diagram: Diagram, choices: Sequence[Choice], forecast: Forecast
) -> Measured:
    """Against the model as it is. The diagram must know how each block is reached."""
    takes = {block.path[1:]: block.reach.takes for block in diagram.blocks if block.reach}
    retyped = {t.id: forecast.dtype(t) for t in diagram.tensors if t.id in forecast.chosen}

    def change(copy: Any) -> Callable[..., Any]:
        blocks.unhybridize(copy)
        for island in forecast.islands:
            _put_between_casts(blocks.at(copy, island.block[1:]), island, takes[island.block[1:]])
        for choice in choices:
            if not (choice.tensor or choice.is_island):
                blocks.at(copy, choice.block[1:]).cast(choice.dtype)
        return lambda *inputs: copy(
            *(cast(x, key in retyped, retyped.get(key, "")) for x, key in zip(inputs, takes[()]))
        )

    meter.calibrate(lambda copy: copy)
    return meter.measure(change)


def _put_between_casts(block: Any, island: Island, takes: Sequence[str]) -> None:
    forward, casts = block.forward, tuple(tensor in island.casts for tensor in takes)
    block.cast(island.inside)
    block.cast = lambda dtype: None
    block.forward = lambda *inputs: cast(
        forward(*cast(inputs, casts, island.inside)), bool(island.outside), island.outside or ""
    )
