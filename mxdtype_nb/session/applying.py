"""What Apply changes: the user's own cells, which the browser edits, and their files."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Sequence

from mxdtype_nb.errors import InputError
from mxdtype_nb.records.explorer import CellChange
from mxdtype_nb.records.finding import EditedText, Fix
from mxdtype_nb.session import cells, resuming
from mxdtype_nb.source.carrying import carry


def cell_changes(fix: Fix, stopped: str) -> list[CellChange]:
    """Those of the fix, and of the fixes whose cells led up to the one that `stopped`.

    A fix cell is skipped in the next session, so an edit to one goes to the cells that it copies.
    """
    ipython, edited = cells.shell(), _Edited(cells.shell())
    for cell in cells.so_far():
        taken = resuming.of(ipython).behind(cells.raw_text(ipython, cell.name))
        if taken:
            edited.add_fix_cell(cell.name, *taken)
    needed = edited.add(fix.edits)
    return [
        edited.change_of(name, is_needed=name in needed)
        for name, versions in edited.versions.items()
        if len(versions) > 1 and (name in needed or name in edited.copied.get(stopped, ()))
    ]


class _Edited:
    """The user's cells, each with the texts that one fix after another has given it."""

    def __init__(self, ipython: Any) -> None:
        self._ipython = ipython
        self.versions: dict[str, list[str]] = {}
        self.copied: dict[str, list[str]] = {}  # for each fix cell, the cells that it draws on

    def add_fix_cell(self, name: str, stopped: str, edits: Sequence[EditedText]) -> None:
        try:
            changed = self.add(edits)
        except InputError:  # then no later edit of its lines can be placed either
            changed = []
        self.copied[name] = list(dict.fromkeys([*self.copied.get(stopped, [stopped]), *changed]))

    def add(self, edits: Sequence[EditedText]) -> list[str]:
        """The names of the cells that they change."""
        texts: dict[str, str] = {}
        for edit in (edit for edit in edits if edit.is_cell):
            names = self.copied.get(edit.file, [edit.file])
            now = {name: texts.get(name, self._versions_of(name)[-1]) for name in names}
            is_as_it_ran = now == {edit.file: edit.before.rstrip("\r\n")}
            new = {edit.file: edit.after} if is_as_it_ran else carry(edit.before, edit.after, now)
            texts.update((n, text.rstrip("\r\n")) for n, text in new.items() if text != now[n])
        for name, text in texts.items():
            self.versions[name].append(text)
        return list(texts)

    def change_of(self, name: str, is_needed: bool) -> CellChange:
        *befores, after = (self._header(name) + text for text in self.versions[name])
        return CellChange(name, cells.id_of(self._ipython, name), befores, after, is_needed)

    def _versions_of(self, name: str) -> list[str]:
        text = cells.raw_text(self._ipython, name)[len(self._header(name)) :]
        return self.versions.setdefault(name, [text.rstrip("\r\n")])

    def _header(self, name: str) -> str:
        ours = cells.OUR_LINE.match(cells.raw_text(self._ipython, name))
        return ours.group() if ours else ""


def write_files(fix: Fix, undo: bool) -> list[str]:
    """The names of the files that it has written: all or none. Raises InputError."""
    contents = {}
    for edit in (edit for edit in fix.edits if not edit.is_cell):
        old, new = (text.encode(edit.encoding) for text in (edit.before, edit.after))
        old, new = (new, old) if undo else (old, new)
        path = Path(edit.file)
        if not path.is_file() or not os.access(path, os.W_OK):
            raise InputError(f"nothing was changed: {edit.file} is gone, or cannot be written")
        if path.read_bytes() not in (old, new):
            since = "the fix was applied" if undo else "the report was made"
            raise InputError(f"nothing was changed: {edit.file} has been edited since {since}")
        contents[path] = path.read_bytes(), new
    written = []
    try:
        for path, (_, new) in contents.items():
            written.append(path)
            path.write_bytes(new)
    except OSError as error:
        for path in written:
            path.write_bytes(contents[path][0])
        raise InputError(f"nothing was changed: {error}") from None
    return list(map(str, contents))
