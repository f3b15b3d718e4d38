"""What all edits have in common."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Protocol, Sequence

from mxdtype_nb.source import editing
from mxdtype_nb.source.documents import Spot
from mxdtype_nb.source.editing import Change
from mxdtype_nb.words import listing


class Edit(Protocol):
    @property
    def title(self) -> str: ...

    @property
    def cost(self) -> str:
        """The range, precision, memory or speed that it gives up, or ""."""

    @property
    def changes(self) -> list[Change]:
        """Its text. Raises Uneditable."""


@dataclass(frozen=True)
class Recipe:
    """An edit whose text is written out by its maker."""

    title: str
    changes: list[Change]
    cost: str = ""


class Spelling(NamedTuple):
    """A dtype, and the code that names it at some place."""

    name: str
    text: str
    follows: bool = False  # it is taken from an array or a setting, so it suits every caller


def literal(spot: Spot, dtype: str) -> Spelling:
    return Spelling(dtype, editing.quoted(spot, dtype))


def joined(edits: Sequence[Edit]) -> Recipe:
    """Several edits as one. A change that two of them ask for is made once."""
    changes: list[Change] = []
    for edit in edits:
        changes += [change for change in edit.changes if change not in changes]
    costs = dict.fromkeys(edit.cost for edit in edits if edit.cost)
    return Recipe(joint_title([edit.title for edit in edits]), changes, "; ".join(costs))


def joint_title(titles: Sequence[str]) -> str:
    """One title for several edits, in which equal ones are named once."""
    first, *others = dict.fromkeys(titles)
    if len(others) > 3:
        return f"{first}, with {len(others)} more edits that the later lines need"
    *before, last = [first, *(title[0].lower() + title[1:] for title in others)]
    return ", and ".join(filter(None, [", ".join(before), last]))


def brief(spot: Spot, most: int = 32) -> str:
    """An expression, short enough for a title."""
    text = " ".join(spot.text.split())
    if len(text) <= most:
        return text
    function = spot.at(spot.node.func).text if spot.is_call else ""
    if function:
        return f"{function if len(function) <= 24 else spot.spelled_name}(...)"
    return text[:29] + "..."


def named(names: Sequence[str]) -> str:
    """Some names, short enough for a title."""
    distinct = list(dict.fromkeys(names))
    return " and ".join(distinct) if len(distinct) <= 2 else listing(distinct, 3)
