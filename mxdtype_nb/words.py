"""Numbers, names and lists as a person reads them."""

from __future__ import annotations

import math
import re
import unicodedata
from typing import Sequence

_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """`text` on one line, with escapes for what a terminal would obey or XML would refuse."""
    return _CONTROL.sub(lambda match: ascii(match.group())[1:-1], text)


def columns(text: str) -> int:
    """The width of `text` in a terminal."""
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(names: Sequence[str], most: int = 6) -> str:
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most - 1])} and {len(names) - most + 1:,} more"


def size(nbytes: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if nbytes < 999.5 or unit == "GB":
            break
        nbytes /= 1000
    return f"{nbytes:.3g} {unit}" if nbytes < 999.5 else f"{nbytes:,.0f} {unit}"


def number(value: float) -> str:
    """A value of an array: in full if it is a moderate whole number, or else in three digits."""
    if math.isnan(value):
        return "NaN"
    is_whole = math.isfinite(value) and (value == round(value) or abs(value) >= 1000)
    return f"{value:,.0f}" if is_whole and abs(value) < 1e13 else f"{value:.3g}"


def share(part: float) -> str:
    """A part of a whole, which reads 0% or 100% only if it is."""
    tenths = min(max(round(1000 * part), part > 0), 1000 - (part < 1))
    return f"{tenths / 10:g}%" if not 10 <= tenths < 995 else f"{part:.0%}"


def percent(share: float) -> str:
    """An error, with more digits the smaller it is."""
    if share > 1 or 0 < share < 0.0001:
        return "over 100%" if share > 1 else "under 0.01%"
    return f"{share:.0%}" if share >= 0.1 or not share else f"{share:.2%}"


def shape(dimensions: tuple[int, ...] | None) -> str:
    if dimensions is None:
        return ""
    return "\N{MULTIPLICATION SIGN}".join(map(str, dimensions)) or "scalar"


def block_name(path: Sequence[str]) -> str:
    """A block as code would reach it: ``net.features[1]``."""
    steps = (f"[{name}]" if name.isdigit() else f".{name}" for name in path[1:])
    return "".join((*path[:1], *steps))
