"""``%mxdtype fix``: give the user the cell of a fix."""

from __future__ import annotations

import dataclasses
import sys
from typing import TYPE_CHECKING, Any, Sequence

from IPython.core.error import UsageError

from mxdtype_nb.errors import InputError
from mxdtype_nb.session import cells, latest, resuming

if TYPE_CHECKING:
    from mxdtype_nb.records.finding import Finding, Fix

_USAGE = "use %mxdtype fix [N] [In[K]] [--write | --undo]"


def take(ipython: Any, words: Sequence[str]) -> None:
    flags = [word for word in words if word.startswith("-")]
    numbers = [word for word in words if word not in flags]
    cell = numbers.pop() if numbers and numbers[-1].startswith("In[") else None
    if len(numbers) > 1 or flags not in ([], ["--write"], ["--undo"]):
        raise UsageError(f"cannot understand {' '.join(words)!r}: {_USAGE}")
    try:
        finding = _finding_to_fix(cell)
    except InputError as reason:  # an error would stop each later run of the whole notebook
        print(f"mxdtype: there is no fix to take: {reason}.", file=sys.stderr)
        return None
    number, fix = _chosen(finding, numbers[0] if numbers else "1")
    if flags == ["--undo"]:
        return _write(fix, undo=True)
    if fix.awaits_trial:
        fix = _tried(number, fix)
    if fix.cell:
        require_current(ipython, finding, fix)
    if not cell and finding.cell and finding.cell != cells.so_far()[-1].name:
        print(f"# This fix is for {finding.cell}, the last cell with a dtype error.")
    if flags:
        _write(fix, undo=False)
    _print_edits(fix, is_written=bool(flags))
    if fix.cell:
        is_alone = cells.OUR_COMMAND.fullmatch(ipython.history_manager.input_hist_raw[-1])
        ipython.set_next_input(fix.cell, replace=bool(is_alone))
    return None


def require_current(ipython: Any, finding: Finding, fix: Fix) -> None:
    from mxdtype_nb.session.taking import objection

    reason = objection(ipython, finding, fix)
    if reason:
        raise UsageError(
            f"the cell of this fix no longer suits the session: {reason}. "
            f"Make the edit by hand, or run {finding.cell} again for a new report"
        )


def _finding_to_fix(name: str | None) -> Finding:
    """`name` is that of a cell, which the key of one report on it may follow."""
    cell, _, key = (name or "").partition(":")
    failure = latest.last_failure()
    finding = latest.finding_in(cell) if cell else failure.findings[0] if failure else None
    if key and (finding is None or finding.key != key):
        raise InputError(
            "this command is from a report of another session. "
            "If the cell still fails, run it again for a new one"
        )
    if finding is None:
        why = f"this session has no report on {cell}" if cell else "there has been no report"
        raise InputError(why)
    if finding.cell and resuming.of(cells.shell()).has_passed(finding.cell):
        raise InputError(f"the code of {finding.cell} has run to its end since")
    return finding


def _chosen(finding: Finding, number: str) -> tuple[int, Fix]:
    fixes = [fix for fix in finding.fixes if fix.edits]
    if not fixes:
        raise UsageError("there is no fix to take: the report offers no edit")
    if not number.isdecimal() or not 1 <= int(number) <= len(fixes):
        choices = f"a number from 1 to {len(fixes)}" if len(fixes) > 1 else "1"
        raise UsageError(f"there is no fix {number}: give {choices}")
    return int(number), fixes[int(number) - 1]


def _tried(number: int, untried: Fix) -> Fix:
    """It is printed, since the report does not say how it went, or which edits it needed."""
    from mxdtype_nb.session import progress
    from mxdtype_nb.views.text import fix_lines

    with progress.shown() as shown:
        fix = latest.tried(untried, shown)
    brief = dataclasses.replace(fix, no_cell="", edits=fix.edits if fix.cell else ())
    print(*fix_lines(number, brief), sep="\n")
    return fix


def _write(fix: Fix, undo: bool) -> None:
    from mxdtype_nb.session.applying import write_files

    try:
        names = write_files(fix, undo)
    except InputError as error:
        raise UsageError(str(error)) from None
    if not names:
        raise UsageError("this fix edits no file")
    print(f"# {'Restored' if undo else 'Wrote'} {' and '.join(names)}.")


def _print_edits(fix: Fix, is_written: bool) -> None:
    from mxdtype_nb.views.diff import to_patch

    if fix.no_cell:
        print(f"# There is no cell for this fix: {fix.no_cell}.")
    for edit in fix.edits:
        if not edit.is_cell and not is_written:
            print(f"# {edit.file} was not changed. Add --write, or take this patch with git apply.")
        if (not edit.is_cell and not is_written) or (edit.is_cell and not fix.cell):
            print(to_patch(edit))
