"""Cast blocks or parameters: ``net.head.cast("float16")``."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.fixes.edits.edit import Spelling, named
from mxdtype_nb.source import editing
from mxdtype_nb.source.documents import Spot

MOST_NAMED = 4
"""Of more layers than this, an edit names the class, if it is meant for all of that class."""


class EveryLayer(NamedTuple):
    """All the layers of one class in a model."""

    model: str  # the code that reaches it
    type: str


@dataclass(frozen=True)
class CastBlock:
    before: Spot
    targets: Sequence[str]  # the code that reaches each
    source: str
    dtype: Spelling
    every: EveryLayer | None = None  # if they are just those
    hybridizing: Sequence[str] = ()  # the lines that a cast makes necessary
    constants: Sequence[str] = ()  # the code for each whose digits the narrower dtype has cost
    parameters: Sequence[Any] = ()  # the live ones that get the dtype

    @property
    def title(self) -> str:
        if self.every:
            return f"Cast the {len(self.targets)} {self.every.type} layers to {self.dtype.name}"
        return f"Cast {named(self.targets)} to {self.dtype.name}"

    @property
    def cost(self) -> str:
        if dtypes.BY_NAME[self.dtype.name].size > dtypes.BY_NAME[self.source].size:
            return "those parameters take more memory"
        return dtypes.loss(self.source, self.dtype.name) or ""

    @property
    def changes(self) -> list[editing.Change]:
        lines = [f"{target}.cast({self.dtype.text})" for target in self.targets]
        if self.every:
            test = f"type(layer).__name__ == {editing.quoted(self.before, self.every.type)}"
            action = f"lambda layer: layer.cast({self.dtype.text}) if {test} else None"
            lines = [f"{self.every.model}.apply({action})"]
        lines += [
            f"{code}.set_data({code}.value.astype({self.dtype.text}))" for code in self.constants
        ]
        return editing.insert_before(self.before, "\n".join([*lines, *self.hybridizing]))
