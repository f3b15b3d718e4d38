"""Which fix cells have work to do. Any other is skipped, and so may stay in a notebook.

A fix cell names the cell that failed by a digest of its text: ``%%mxdtype --resume=5f0a2c``.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Iterable

from mxdtype_nb.session import cells
from mxdtype_nb.source.documents import Document, digest

if TYPE_CHECKING:
    from mxdtype_nb.records.finding import EditedText, Fix


@dataclass
class _Stop:
    """A cell from which a fix cell may go on."""

    name: str
    cell_id: str | None
    texts: set[str]  # the digests of its text, as it is and as each fix leaves it
    resumes: str  # if it is a fix cell itself, the digest of the cell that it went on from


@dataclass
class Resumable:
    _stops: dict[str, _Stop] = field(default_factory=dict)
    _offered: dict[str, tuple[str, tuple[EditedText, ...]]] = field(default_factory=dict)
    _done: set[str] = field(default_factory=set)  # the digests of fix cells
    _passed: set[str] = field(
        default_factory=set
    )  # the names of cells that ran well at a later try

    def note_fixes(self, stopped: Document, fixes: Iterable[Fix]) -> None:
        ipython, own = cells.shell(), digest(stopped.text)
        stop = self._stops.get(own)
        is_new = stop is None or stop.name != stopped.name
        if stop is None or is_new:
            resumes = cells.resumed_by(cells.raw_text(ipython, stopped.name))
            stop = _Stop(stopped.name, cells.id_of(ipython, stopped.name), {own}, resumes)
        self._stops[own] = stop
        for fix in fixes:
            stop.texts.update(digest(e.after) for e in fix.edits if e.file == stopped.name)
            if fix.cell:
                self._offered[_body(fix.cell)] = stopped.name, fix.edits
                if is_new:
                    self._done.discard(_body(fix.cell))

    def note_success(self, raw: str, name: str, cell_id: str | None) -> None:
        """A cell has run to its end. If it is one that had failed, nothing is left to resume."""
        text, resumed = _body(raw), cells.resumed_by(raw)
        for key, stop in list(self._stops.items()):
            is_same_cell = text in stop.texts or (cell_id is not None and cell_id == stop.cell_id)
            if is_same_cell and stop.name != name and not resumed:
                self._passed.add(self._stops.pop(key).name)
        while resumed and text not in self._done:  # the fix cells before it are done too
            self._done.add(text)
            text, resumed = resumed, self._stops[resumed].resumes if resumed in self._stops else ""

    def has_passed(self, name: str) -> bool:
        return name in self._passed

    def why_skipped(self, raw: str) -> str:
        """ "" if the cell is no fix cell, or has work to do."""
        resumed = cells.resumed_by(raw)
        if resumed and resumed not in self._stops:
            return "the cell that it goes on from has not failed in this session"
        return "it has run already" if resumed and _body(raw) in self._done else ""

    def behind(self, raw: str) -> tuple[str, tuple[EditedText, ...]] | None:
        """The cell that a fix cell goes on from, and the edits of its fix."""
        return self._offered.get(_body(raw)) if cells.resumed_by(raw) else None


def of(ipython: Any) -> Resumable:
    found: Resumable = vars(ipython).setdefault("_mxdtype_resumable", Resumable())
    return found


def _body(raw: str) -> str:
    ours = cells.OUR_LINE.match(raw)
    return digest(raw[ours.end() :] if ours else raw)
