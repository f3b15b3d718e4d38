"""``%mxdtype``: explain an exception from a cell that was not watched."""

from __future__ import annotations

import dataclasses
import sys

from mxdtype_nb.core.mode import Mode
from mxdtype_nb.diagnose.aftermath import Ending
from mxdtype_nb.mx import forking, hooks, stacks
from mxdtype_nb.report import Report
from mxdtype_nb.session import cells, diagnosis, display, latest, pipeline, progress, resuming
from mxdtype_nb.session.watching import guarded, mention_kept_error
from mxdtype_nb.source.notebook import Notebook

_READS = ("asnumpy", "wait_to_read", "wait_to_write", "waitall", "save", "_sync_copyfrom")
_NEEDS_WATCHING = (
    "MXNet raised this error late, at a read, and the call that caused it is gone. "
    "To find that call, put %%mxdtype at the top of the cell and run it again."
)


def explain_error(error: BaseException, mode: Mode) -> None:
    known = latest.last_failure()
    cell = known.findings[0].cell if known and latest.is_reported(error) else None
    if cell and resuming.of(cells.shell()).has_passed(cell):
        print(f"mxdtype: the code of {cell} has run to its end since it failed.", file=sys.stderr)
        return
    if known and latest.is_reported(error) and (known.as_gpu or not mode.as_gpu):
        latest.keep(known)
        display.show(known)
        return
    hooks.require_ctypes()
    entries = stacks.unwound(error.__traceback__)
    notebook = Notebook(cells.so_far())
    in_cells = [notebook.document_of(frame.f_code) for frame, _, _ in entries]
    failed = next((cell for cell in reversed(in_cells) if cell in notebook.cells), None)
    until_then = notebook.cells[: notebook.cells.index(failed) + 1 if failed else None]
    with guarded(), progress.shown() as shown:
        forking.keep_unread_error()
        mention_kept_error()
        report = pipeline.analyze(
            diagnosis.Run(error, until_then, mode=mode, ending=Ending(error)), shown
        )
        is_late = any(frame.f_code.co_name in _READS for frame, _, _ in entries[:3])
        if report.findings and is_late and report.graph is None:
            report = dataclasses.replace(report, notes=(_NEEDS_WATCHING, *report.notes))
        elif not report.findings:
            note = f"The last exception ({type(error).__name__}) is not known to be a dtype error."
            report = Report(notes=(note, _NEEDS_WATCHING) if is_late else (note,))
        latest.keep(report)
        display.show(report)
