"""The text of a fix without some of its edits, though each was made on top of those before it."""

from __future__ import annotations

import dataclasses
from typing import AbstractSet, Sequence

from mxdtype_nb.fixes.proposal import Proposal
from mxdtype_nb.records.finding import EditedText


@dataclasses.dataclass
class _Character:
    text: str
    added_by: int | None = None
    removed_by: int | None = None


def edits_of(proposals: Sequence[Proposal], without: AbstractSet[int]) -> tuple[EditedText, ...]:
    first = {edit.file: edit for proposal in reversed(proposals) for edit in proposal.edits}
    texts = {file: list(map(_Character, edit.before)) for file, edit in first.items()}
    for number, proposal in enumerate(proposals):
        ordered = sorted(proposal.splices, key=lambda splice: (splice.start, splice.end))
        for file, start, end, text in reversed(ordered):
            characters = texts[file]
            present = [i for i, c in enumerate(characters) if c.removed_by is None]
            for position in present[start:end]:
                characters[position].removed_by = number
            at = present[start] if start < len(present) else len(characters)
            characters[at:at] = [_Character(new, number) for new in text]
    files = dict.fromkeys(edit.file for proposal in proposals for edit in proposal.edits)
    edits = []
    for file in files:
        kept = (c for c in texts[file] if c.added_by not in without)
        after = "".join(c.text for c in kept if c.removed_by is None or c.removed_by in without)
        edits.append(dataclasses.replace(first[file], after=after))
    return tuple(edit for edit in edits if edit.after != edit.before)
