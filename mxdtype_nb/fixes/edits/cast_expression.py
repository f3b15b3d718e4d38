"""Cast an array where it is written: ``net(batch.astype("float16"))``."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import AbstractSet, NamedTuple, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.core.graph import Value
from mxdtype_nb.fixes.edits.edit import Spelling, brief, named
from mxdtype_nb.fixes.edits.set_argument import SetArgument
from mxdtype_nb.source import editing
from mxdtype_nb.source.documents import Spot


class Expression(NamedTuple):
    """One that is cast where it stands."""

    spot: Spot
    is_sequence: bool = False  # of arrays, each of which is cast
    instead: SetArgument | None = None  # for a call that names a dtype, and so needs no cast

    @property
    def target(self) -> Spot | None:
        """The variable or attribute that it is assigned to."""
        targets = getattr(self.spot.parent.node, "targets", [])
        is_named = len(targets) == 1 and isinstance(targets[0], (ast.Name, ast.Attribute))
        return self.spot.at(targets[0]) if is_named else None

    @property
    def name(self) -> str:
        return f"the variable {self.target.text}" if self.target else brief(self.spot)

    def changes(self, dtype: str) -> list[editing.Change]:
        if self.instead:
            return self.instead.changes
        if isinstance(self.spot.node, ast.ListComp):
            return editing.call_method(self.spot.at(self.spot.node.elt), f"astype({dtype})")
        if self.is_sequence:
            return editing.surround(self.spot, f"[part.astype({dtype}) for part in ", "]")
        return editing.call_method(self.spot, f"astype({dtype})")


class Variable(NamedTuple):
    """A variable or an attribute that is cast by a statement of its own."""

    code: str
    beside: Spot
    is_after: bool = False

    @property
    def name(self) -> str:
        return f"the variable {self.code}" if self.code.isidentifier() else self.code

    def changes(self, dtype: str) -> list[editing.Change]:
        insert = editing.insert_after if self.is_after else editing.insert_before
        return insert(self.beside, f"{self.code} = {self.code}.astype({dtype})")


@dataclass(frozen=True)
class CastExpression:
    places: Sequence[Expression | Variable]
    source: str
    dtype: Spelling
    holds: AbstractSet[Value] = frozenset()  # the recorded arrays that were seen at those places

    @property
    def title(self) -> str:
        return f"Cast {named([place.name for place in self.places])} to {self.dtype.name}"

    @property
    def cost(self) -> str:
        return dtypes.loss(self.source, self.dtype.name) or ""

    @property
    def changes(self) -> list[editing.Change]:
        return [change for place in self.places for change in place.changes(self.dtype.text)]
