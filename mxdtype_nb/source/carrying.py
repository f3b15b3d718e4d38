"""Carry the changes of an edit over to other texts that hold the same lines."""

from __future__ import annotations

import difflib
from typing import Mapping, Sequence

from mxdtype_nb.errors import InputError
from mxdtype_nb.source.documents import split_lines, without_prompt, without_timing

_MOST_CONTEXT = 6  # lines on each side


def carry(before: str, after: str, texts: Mapping[str, str]) -> dict[str, str]:
    """The `texts` with each change made at the one place that has its lines. Raises InputError."""
    old, new = split_lines(before + "\n"), split_lines(after + "\n")
    targets = {name: split_lines(text + "\n") for name, text in texts.items()}
    changes = []
    for tag, start, end, *added in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
        if tag != "equal":
            name, row, anchor = _place_of(old, start, end, targets)
            margins = _margin(old[anchor]), _margin(targets[name][row + anchor - start])
            lines = [_moved(line, *margins) for line in new[slice(*added)]]
            changes.append((row, end - start, name, lines))
    for row, count, name, lines in sorted(changes, reverse=True):
        targets[name][row : row + count] = lines
    return {name: "".join(lines).rstrip("\r\n") for name, lines in targets.items()}


def _place_of(
    old: Sequence[str], start: int, end: int, targets: Mapping[str, list[str]]
) -> tuple[str, int, int]:
    """The text and the row that stand for `start`, and a row of `old` that was matched there.

    New lines go before the line that follows them; at the end, after the one that leads them.
    """
    spans = [(start, end)] if end > start else [(start, start + 1), (start - 1, start)]
    for low, high in spans:
        if low < 0 or not any(map(_code, old[low:high])):
            continue
        anchor, places = low, _matches(old[low:high], targets)
        for side in [-1, 1] * _MOST_CONTEXT:  # neighbours tell like lines apart
            wider = (low - 1, high) if side < 0 else (low, high + 1)
            fewer = _matches(old[slice(*wider)], targets) if len(places) > 1 else []
            if fewer and wider[0] >= 0:
                places, (low, high) = fewer, wider
        if len(places) == 1:
            name, row = places[0]
            return name, row + start - low, anchor
    line = next(filter(None, map(_code, old[start:])), "")
    raise InputError(f"no single line of your own cells stands for `{line}`")


def _matches(lines: Sequence[str], targets: Mapping[str, list[str]]) -> list[tuple[str, int]]:
    wanted = list(map(_code, lines))
    codes = {name: list(map(_code, target)) for name, target in targets.items()}
    return [
        (name, row)
        for name, code in codes.items()
        for row in range(len(code))
        if code[row : row + len(wanted)] == wanted
    ]


def _code(line: str) -> str:
    return without_timing(without_prompt(line)).strip()


def _margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _moved(line: str, old: str, new: str) -> str:
    """A fix cell holds the statements of a branch without their indentation."""
    return new[: len(new) - len(old)] + line if line.strip() else line
