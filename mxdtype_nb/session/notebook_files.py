"""``mxdtype run NOTEBOOK.ipynb``: run its code cells in an IPython shell, watched."""

from __future__ import annotations

import io
import os
import sys
from typing import Any, Callable, Sequence

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from mxdtype_nb.core.mode import Mode
from mxdtype_nb.errors import InputError
from mxdtype_nb.mx import loading
from mxdtype_nb.records.finding import EditedText
from mxdtype_nb.report import Report
from mxdtype_nb.session import cells, latest
from mxdtype_nb.source.ipynb import NotebookFile

_INTERRUPTED = 130


class _Shell(InteractiveShell):
    def enable_gui(self, gui: object = None) -> None:
        """``%matplotlib`` asks for this, and there is no window."""

    def _showtraceback(self, etype: Any, evalue: Any, stb: Any) -> None:
        print(self.InteractiveTB.stb2text(stb), file=sys.stderr)


class NotebookRun:
    """Making one raises InputError."""

    def __init__(self, path: str, args: Sequence[str]) -> None:
        if args:
            raise InputError(f"a notebook takes no arguments, and options go before it: {args[0]}")
        self._file, self._path, self._home = NotebookFile(path), os.path.abspath(path), os.getcwd()
        self._folder = self._home  # in which the report was made

    def run(self, mode: Mode, show: Callable[[Report], None]) -> int:
        """1 if a cell failed. `show` gets the first Report with a finding, or else the last."""
        loading.require()
        shell, found, error = self._start(), Report(), None
        cells.note_file(shell, self._file.cells)
        for number, cell in enumerate(self._file.cells, 1):
            shell.run_line_magic("mxdtype", " ".join(["on", *mode.flags]))
            result = shell.run_cell(cell.source, store_history=True)
            error = None if cell.may_fail else result.error_before_exec or result.error_in_exec
            report = None if cell.may_fail else latest.last_report()
            if report and (not found.findings or (error and report.findings)):
                found, self._folder = report, os.getcwd()
            if error:
                print(f"mxdtype: In[{number}] has failed.", file=sys.stderr)
                break
        os.chdir(self._folder)
        show(found)
        if isinstance(error, SystemExit):
            return int(bool(error.code))
        return _INTERRUPTED if isinstance(error, KeyboardInterrupt) else int(error is not None)

    def in_files(self, edits: Sequence[EditedText]) -> list[EditedText]:
        """The edits of cells as one of the notebook's file; and all with paths from the start."""
        sources, found = {}, []
        for edit in edits:
            if edit.is_cell:
                cell = self._file.cells[int(edit.file[3:-1]) - 1]
                start, _, end = cell.source.rpartition(edit.before)
                sources[cell.position] = start + edit.after + end
            else:
                found.append(EditedText(self._from_home(edit.file), edit.before, edit.after))
        if sources:
            after = self._file.with_sources(sources)
            found.insert(0, EditedText(self._from_home(self._path), self._file.text, after))
        return found

    def _from_home(self, name: str) -> str:
        path = os.path.join(self._folder, name)
        return os.path.relpath(path, self._home) if path.startswith(self._home + os.sep) else path

    def _start(self) -> Any:
        os.chdir(os.path.dirname(self._path))
        os.environ.setdefault("MPLBACKEND", "agg")
        sys.path[0], sys.argv[:] = "", [self._path]
        if isinstance(sys.stdout, io.TextIOWrapper):  # in Jupyter a cell can print any text
            sys.stdout.reconfigure(errors="backslashreplace")
        options = {"HistoryManager": {"enabled": False}, "InteractiveShell": {"colors": "nocolor"}}
        shell = _Shell.instance(config=Config(options))
        shell.run_line_magic("load_ext", "mxdtype_nb")
        return shell
