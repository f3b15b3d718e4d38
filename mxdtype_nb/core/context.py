"""Where a step ran. The recorder makes these records, and the diagnosis reads them."""

from __future__ import annotations

import weakref
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, Mapping, NamedTuple, Tuple


class Frame(NamedTuple):
    """One level of a call stack."""

    code: CodeType
    offset: int  # of the running instruction
    line: int
    names: Mapping[str, Any] | None = None  # what its variables held; None in a library

    @property
    def is_user(self) -> bool:
        return self.names is not None

    def is_in(self, part_of_path: str) -> bool:
        return part_of_path in self.code.co_filename.replace("\\", "/")


Stack = Tuple[Frame, ...]
"""Innermost first."""


@dataclass(eq=False)
class Scope:
    """A Gluon block, as one caller runs it."""

    block: weakref.ref[Any]
    type: str
    parent: Scope | None
    path: tuple[str, ...]  # child names from the outermost running block
    called: Stack = ()  # of the outermost block: the call that runs it
    children: dict[Any, Scope] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)  # of its block's children, by their ids
    takes: tuple[Any, ...] | None = None  # a Value for each argument that is an array, else None
    lists: dict[int, tuple[Any, ...]] = field(default_factory=dict)  # of arrays, by position
    gives: Any = None  # the Value of its result, if that is one array
    is_registered: bool = True  # with its parent, whose `cast` and `collect_params` then reach it

    @property
    def root(self) -> Scope:
        return self.parent.root if self.parent else self

    @property
    def given(self) -> list[tuple[Any, ...]]:
        """The Values in each of its arguments."""
        takes = enumerate(self.takes or ())
        return [(value,) if value else self.lists.get(i, ()) for i, value in takes]
