"""How a run is watched."""

from __future__ import annotations

from typing import NamedTuple


class Mode(NamedTuple):
    """The user's options. A front door makes it, and the diagnosis and every trial keep to it."""

    as_gpu: bool = False
    values: bool = False

    def __or__(self, other: Mode) -> Mode:
        return Mode(self.as_gpu or other.as_gpu, self.values or other.values)

    @property
    def flags(self) -> list[str]:
        options = {"--as-gpu": self.as_gpu, "--values": self.values}
        return [flag for flag, is_set in options.items() if is_set]
