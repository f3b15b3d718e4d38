"""What a drawing is made of, and how much room each part needs. Lengths are in pixels."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Tuple, Union

from mxdtype_nb import words

LINE = 16
PAD = 11
GAP = 6  # between spans
BUTTON = 22  # the room for a fold button


class Span(NamedTuple):
    """A piece of a line of text, in one style."""

    text: str
    style: Literal["title", "plain", "quiet", "dtype", "fault", "passes", "origin"] = "plain"


Text = Tuple[Span, ...]


def span(text: str, style: Literal["title", "plain", "quiet"] = "plain", most: int = 38) -> Span:
    """A name of the user's, shortened in the middle: both ends tend to matter."""
    text = words.printable(text)
    if len(text) > most:
        text = f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"
    return Span(text, style)


def width(text: Text) -> float:
    """An estimate for Helvetica at the sizes of drawing.css. Only the browser could measure it."""
    em = {"title": 14.0, "plain": 11.5, "quiet": 11.5}
    lengths = [em.get(part.style, 12.4) * sum(map(_ems, part.text)) for part in text if part.text]
    return sum(lengths) + GAP * max(len(lengths) - 1, 0)


def _ems(char: str) -> float:
    if char in "ijlft.,:;'![] ":
        return 0.28
    if char in "r()-I":
        return 0.34
    if char in "mwMW@%…→✕✓" or words.columns(char) == 2:
        return 0.86 if char.isascii() else 1.0
    return 0.7 if char.isupper() else 0.56


@dataclass
class Box:
    """A node, a folded group or an input."""

    id: str
    kind: Literal["node", "folded", "source"]
    lines: list[Text]
    hint: str  # its whole name
    selects: str  # the id that a click on it selects
    fails: bool = False
    lit: bool = False

    @property
    def size(self) -> tuple[float, float]:
        extra = BUTTON if self.kind == "folded" else 0
        return max(map(width, self.lines)) + 2 * PAD + extra, LINE * len(self.lines) + 12


@dataclass
class Cluster:
    """An open group."""

    id: str
    title: Text  # its name and its type
    hint: str
    is_run: bool
    parts: list[Part]

    @property
    def title_width(self) -> float:
        return width(self.title) + BUTTON + 20  # a gap, where the arrow tends to come in


Part = Union[Box, Cluster]


@dataclass
class Arrow:
    source: str
    target: str
    dtype: str
    label: Text
    lit: bool
    crowded: bool  # it needs room to bend, since several others have the same target


@dataclass
class Picture:
    """`composing` makes it, `layout` places it, and `svg` draws it."""

    parts: list[Part] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    frames: list[Cluster] = field(default_factory=list)  # outer ones first
    arrows: list[Arrow] = field(default_factory=list)

    @property
    def dtypes(self) -> list[str]:
        texts = [line for box in self.boxes for line in box.lines]
        texts += [arrow.label for arrow in self.arrows]
        return sorted({part.text for text in texts for part in text if part.style == "dtype"})
