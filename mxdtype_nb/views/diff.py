"""An Edit as numbered lines to read, or as a patch to apply."""

from __future__ import annotations

import difflib
import os
import re
from typing import NamedTuple, Sequence

from mxdtype_nb.records.finding import EditedText
from mxdtype_nb.words import printable


class Line(NamedTuple):
    """`hunks` makes it, for the text and the HTML of a fix."""

    sign: str  # " ", "-" or "+"
    number: int | None  # in the text as it is now, so an added line has none
    text: str

    @property
    def gutter(self) -> str:
        return f"{'' if self.number is None else self.number:>3} {self.sign} "


def hunks(edit: EditedText, context: int = 1) -> list[list[Line]]:
    """The changed lines and their neighbours, numbered as the user sees them."""
    old, new = (
        [line.rstrip("\r\n") for line in _lines(text)] for text in (edit.before, edit.after)
    )
    found = []
    for group in difflib.SequenceMatcher(None, old, new, False).get_grouped_opcodes(context):
        hunk = []
        for tag, old_start, old_stop, new_start, new_stop in group:
            sign = " " if tag == "equal" else "-"
            hunk += [Line(sign, edit.first_line + i, old[i]) for i in range(old_start, old_stop)]
            if tag != "equal":
                hunk += [Line("+", None, text) for text in new[new_start:new_stop]]
        found.append(hunk)
    return found


def to_patch(edit: EditedText, folder: str = "") -> str:
    """A patch for ``git apply``. If that is not in the working directory, a comment says where."""
    folder = folder or os.path.dirname(edit.file) * os.path.isabs(edit.file)
    comments = f"# Apply this in {printable(folder)}\n" if folder else ""
    if edit.encoding != "utf-8":
        comments += f"# This patch must be saved in {edit.encoding}, as --patch does\n"
    # No "diff --git" line: with one, git reads the paths from the top of the repository.
    path = os.path.relpath(edit.file, folder) if folder else os.path.normpath(edit.file)
    old, new = (_header(f"{side}/{path.replace(os.sep, '/')}") for side in "ab")
    return comments + "".join(
        line if line.endswith("\n") else line + "\n\\ No newline at end of file\n"
        for line in difflib.unified_diff(_lines(edit.before), _lines(edit.after), old, new)
    )


def patch_file(edits: Sequence[EditedText]) -> bytes:
    """One patch for several files, each part in the encoding of its file."""
    folders = [os.path.dirname(os.path.abspath(edit.file)) for edit in edits]
    is_elsewhere = any(os.path.isabs(edit.file) for edit in edits)
    folder = os.path.commonpath(folders) if is_elsewhere else ""
    return b"".join(to_patch(e, folder).encode(e.encoding, "backslashreplace") for e in edits)


def _lines(text: str) -> list[str]:
    """Split as git does. `str.splitlines` would also split at form feeds and the like."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _header(path: str) -> str:
    quoted = re.sub(r'["\\\x00-\x1f]', lambda match: f"\\{ord(match.group()):03o}", path)
    if quoted != path:
        return f'"{quoted}"'
    return f"{path}\t" if " " in path else path
