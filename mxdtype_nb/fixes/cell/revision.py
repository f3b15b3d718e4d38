"""A session as a fix leaves it: which of its statements are new, edited, or have run."""

from __future__ import annotations

import ast
import difflib
from dataclasses import dataclass
from typing import Any, Callable, Iterator, Mapping, Sequence

from mxdtype_nb.core.mode import Mode
from mxdtype_nb.diagnose.aftermath import Aftermath
from mxdtype_nb.records.finding import EditedText
from mxdtype_nb.source.documents import Document, Position
from mxdtype_nb.source.editing import row_before
from mxdtype_nb.source.history import History
from mxdtype_nb.source.statements import Statement, completed, statements_of


@dataclass(frozen=True)
class Session:
    """The user's notebook at its failure. The pipeline makes it, and the trials start from it."""

    cells: Sequence[Document]  # in the order they ran; the last is the one that failed
    aftermath: Aftermath
    mode: Mode
    rewrite: Callable[[Document, str], Document]  # the same cell with another text

    @property
    def variables(self) -> Mapping[str, Any]:
        return self.cells[-1].namespace


class Revision:
    """All of its statements but the `deleted` ones are those of the edited text."""

    def __init__(self, session: Session, edits: Sequence[EditedText]) -> None:
        self.session, self.edits = session, tuple(edits)
        self.files = tuple(edit for edit in edits if not edit.is_cell)
        texts = {edit.file: edit.after for edit in edits}
        self.cells = tuple(
            session.rewrite(cell, texts[cell.name]) if cell.name in texts else cell
            for cell in session.cells
        )
        self.original: dict[Statement, Statement] = {}  # of each that is not new
        self.edited: set[Statement] = set()
        self.added: set[Statement] = set()
        self.deleted: list[Statement] = []  # of those that have run
        self.earlier: list[Statement] = []  # those of earlier cells that ran, and the added ones
        for old, new in zip(session.cells[:-1], self.cells):
            ran = set(completed(old))
            statements = self._compare(statements_of(old), statements_of(new), ran)
            self.earlier += [s for s in statements if s in self.added or self.original[s] in ran]
        self.earlier = [statement for statement in self.earlier if not statement.is_our_magic]
        self.failed_cell = self._compare_failed_cell()
        self.history = History([*self.earlier, *self.failed_cell])
        reached = [i for i, s in enumerate(self.failed_cell) if self._was_reached(s)]
        count = reached[-1] + 1 if reached else 0
        self.reached = [*self.earlier, *self.failed_cell[:count]]
        self.never_ran = self.failed_cell[count:]

    def at(self, *positions: Position | None) -> list[Statement]:
        """Those of the failed cell that covered these positions before the edits."""
        old = ((s, self.original[s]) for s in self.failed_cell if s in self.original)
        return [statement for statement, before in old if any(map(before.covers, positions))]

    def _was_reached(self, statement: Statement) -> bool:
        stop = self.session.aftermath.stopped_at
        return stop is None or (
            statement in self.original and self.original[statement].start <= stop
        )

    def _compare_failed_cell(self) -> list[Statement]:
        aftermath, old, new = self.session.aftermath, self.session.cells[-1], self.cells[-1]
        stop = aftermath.stopped_at
        before = statements_of(old, aftermath.fault_at)
        after = statements_of(new, _same_place(old, aftermath.fault_at, new))
        if _depth(before) != _depth(after):
            before, after = statements_of(old), statements_of(new)
        ran = {statement for statement in before if stop is None or statement.end <= stop}
        return self._compare(before, after, ran)

    def _compare(
        self, before: list[Statement], after: list[Statement], ran: set[Statement]
    ) -> list[Statement]:
        if before == after:
            self.original.update(zip(after, before))
            return after
        pairs = dict(filter(_are_related, _paired(before, after)))
        self.original.update(pairs)
        self.deleted += [s for s in before if s in ran and s not in pairs.values()]
        self.added.update(statement for statement in after if statement not in pairs)
        self.edited.update(new for new, old in pairs.items() if _code(new) != _code(old))
        return after


def _same_place(old: Document, position: Position, new: Document) -> Position | None:
    """The start of the last statement of `new` that does not come after `position` of `old`."""
    if new is old:
        return position
    edit, row = EditedText(old.name, old.text, new.text), old.row(position[0]) or 0
    starts = [spot.start for spot in new.spots if isinstance(spot.node, ast.stmt)]
    return max((at for at in starts if row_before(edit, new.row(at[0]) or 0) <= row), default=None)


def _depth(statements: Sequence[Statement]) -> int:
    """The number of ``if`` statements that were opened to list them."""
    return max((len(list(statement.ancestors())) for statement in statements), default=0)


def _code(statement: Statement) -> str:
    return ast.dump(statement.node)


def _are_related(pair: tuple[Statement, Statement]) -> bool:
    """An edit leaves some name of a statement; otherwise one was deleted and another put there."""
    new, old = (s.usage.reads | s.usage.binds for s in pair)
    return not old or bool(new & old)


def _paired(
    before: list[Statement], after: list[Statement]
) -> Iterator[tuple[Statement, Statement]]:
    """Each statement of `after` that is one of `before`, edited or not, with that one."""
    # From the end, so that of two statements which have changed places, the earlier has moved.
    before, after = before[::-1], after[::-1]
    old_codes, new_codes = list(map(_code, before)), list(map(_code, after))
    matcher = difflib.SequenceMatcher(None, old_codes, new_codes, autojunk=False)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        olds, news = before[old_start:old_end], after[new_start:new_end]
        if tag == "equal" or len(olds) == len(news):
            yield from zip(news, olds)
            continue
        for old in olds:
            if news:
                likeness = [difflib.SequenceMatcher(None, old.text, n.text).ratio() for n in news]
                position = likeness.index(max(likeness))
                yield news[position], old
                news = news[position + 1 :]
