"""What the extension hooks in IPython: cell events for ``%mxdtype on``, and tracebacks."""

from __future__ import annotations

import ast
import contextlib
import sys
import traceback
from types import TracebackType
from typing import TYPE_CHECKING, Any, NamedTuple

from IPython.core.error import UsageError

from mxdtype_nb import logs
from mxdtype_nb.core.mode import Mode
from mxdtype_nb.errors import InputError
from mxdtype_nb.ipython import profiling
from mxdtype_nb.mx.patching import Patches
from mxdtype_nb.session import cells, latest, resuming

if TYPE_CHECKING:
    from mxdtype_nb.session.watching import Watch


_FLAGS = Mode(as_gpu=True, values=True).flags


def parse(line: str) -> tuple[Mode, list[str]]:
    """The options, and the other words."""
    words = line.partition("#")[0].split()
    for word in words:
        if word.startswith("-") and word not in _FLAGS:
            raise UsageError(f"unknown option {word}: there are only {' and '.join(_FLAGS)}")
    return Mode(*(flag in words for flag in _FLAGS)), [word for word in words if word not in _FLAGS]


class _Unloaded(NamedTuple):
    in_cell: int
    every_cell: Mode | None


class ShellHooks:
    def __init__(self, ipython: Any) -> None:
        self.ipython = ipython
        self.in_magic: list[Watch] = []
        self._every_cell: Mode | None = None  # while it is on
        self._watch: Watch | None = None
        self._depth = 0
        self._escaping: tuple[BaseException, TracebackType | None] | None = None
        self._unloaded: _Unloaded | None = None
        self._patches = Patches()
        self._show_traceback = ipython.showtraceback
        self._events = {"pre_run_cell": self._before_cell, "post_run_cell": self._after_cell}

    def install(self) -> None:
        self._show_traceback = self.ipython.showtraceback
        self.ipython.showtraceback = self._on_traceback
        profiling.name_the_users_code(self._patches, self.ipython)
        self.ipython.input_transformers_cleanup.append(_unwrap_async_cell)
        for event, callback in self._events.items():
            self.ipython.events.register(event, callback)
        if self._unloaded and self._unloaded.in_cell == self.ipython.execution_count:  # a reload
            self._every_cell = self._unloaded.every_cell
            if self._every_cell is not None and self._depth and not self.in_magic:
                self._start(self._every_cell)
        else:
            self._depth = 0

    def remove(self) -> None:
        self._unloaded = _Unloaded(self.ipython.execution_count, self._every_cell)
        self.stop_watching()
        self._patches.close()
        if self.ipython.showtraceback == self._on_traceback:
            self.ipython.showtraceback = self._show_traceback
        self.ipython.input_transformers_cleanup.remove(_unwrap_async_cell)
        for event, callback in self._events.items():
            self.ipython.events.unregister(event, callback)

    def watch_every_cell(self, mode: Mode) -> None:
        """That includes the rest of the running cell."""
        self._every_cell = mode
        if self._watch and self._watch.mode != mode and not self.in_magic:
            self._watch.abandon()
            self._watch = None
        is_alone = cells.OUR_COMMAND.fullmatch(self.ipython.history_manager.input_hist_raw[-1])
        if self._depth and not (is_alone or self._watch or self.in_magic):
            self._start(mode)

    def stop_watching(self) -> None:
        self._every_cell = None
        watch, self._watch = self._watch, None
        if watch:
            watch.abandon()

    def shorten(self, error: BaseException, start: TracebackType | None) -> None:
        """When IPython shows `error`, leave out the frames above `start`: those of the magic."""
        self._escaping = error, start

    def _before_cell(self, info: Any) -> None:
        self._depth += 1
        cells.note_start(self.ipython, info)
        watching = sys.modules.get("mxdtype_nb.session.watching")  # it is slow to import
        if watching:  # a click in the inspector has no output in which to say so
            watching.mention_kept_error()
        if self._depth > 1 or cells.OUR_COMMAND.fullmatch(info.raw_cell):
            return
        options = _async_options(info.raw_cell)
        if options is not None or self._every_cell is not None:
            asked = parse(options or "")[0]
            self._start(asked | (self._every_cell or asked), shows_healthy_values=asked.values)

    def _start(self, mode: Mode, shows_healthy_values: bool = False) -> None:
        from mxdtype_nb.session.watching import Watch

        self._watch = Watch(mode, shows_healthy_values=shows_healthy_values)
        try:
            self._watch.start()
        except InputError as obstacle:
            self.stop_watching()
            print(f"mxdtype: watching is off. {obstacle}.", file=sys.stderr)

    def _after_cell(self, result: Any) -> None:
        self._depth = max(0, self._depth - 1)
        self._escaping = None
        if not self._depth and self._watch:
            watch, self._watch = self._watch, None
            self._finish(watch, result)
        if not self._depth and result:
            cells.note_ending(self.ipython, result)
            number = len(self.ipython.history_manager.input_hist_raw) - 1
            if result.success and number not in cells.skipped(self.ipython):
                cell_id = getattr(result.info, "cell_id", None)
                resuming.of(self.ipython).note_success(
                    result.info.raw_cell, f"In[{number}]", cell_id
                )

    def _finish(self, watch: Watch, result: Any) -> None:
        error = (result.error_before_exec or result.error_in_exec) if result else None
        if isinstance(error, UsageError):  # a mistyped command must not replace the last report
            watch.abandon()
            return
        unread = watch.finish(error)
        if result and unread is not error and unread is not None:
            result.error_in_exec = unread
            self._on_traceback((type(unread), unread, unread.__traceback__), tb_offset=0)

    def _on_traceback(self, exc_tuple: Any = None, *args: Any, **options: Any) -> Any:
        error = (exc_tuple or sys.exc_info())[1]
        watch = self.in_magic[-1] if self.in_magic else self._watch
        if error is None:
            return self._show_traceback(exc_tuple, *args, **options)
        if type(error) is UsageError:  # IPython would keep it in place of the last exception
            return self.ipython.show_usage_error(error)
        # %run and the display of a value show their errors themselves, and carry on.
        if watch and watch.report(error) and self.in_magic:
            raise error
        if self._escaping and self._escaping[0] is error and not args:
            BaseException.with_traceback(error, self._escaping[1])  # it may be frozen
            exc_tuple = type(error), error, error.__traceback__
            options.update(tb_offset=0, running_compiled_code=self._escaping[1] is not None)
        if not latest.is_reported(error):
            return self._show_traceback(exc_tuple, *args, **options)
        vars(error)["_render_traceback_"] = lambda: _short_traceback(error)
        try:
            return self._show_traceback(exc_tuple, *args, **options)
        finally:
            del vars(error)["_render_traceback_"]  # %tb then shows all of it


def _short_traceback(error: BaseException) -> list[str]:
    from mxdtype_nb.logs import decode
    from mxdtype_nb.mx import stacks

    lines = []
    for frame, _, line in reversed(stacks.unwound(error.__traceback__)):
        filename = frame.f_code.co_filename
        source = traceback.FrameSummary(filename, line, "").line
        if stacks.OWNERS[filename] is stacks.Owner.USER and source and "_magic(" not in source:
            lines.append(f"{cells.name_of(filename)}, line {line}:  {source}")
    clue = decode(logs.text_of(error))
    text = clue.message if clue else logs.without_cpp_stack(str(error))
    return [
        "\n".join(
            [*dict.fromkeys(lines), f"{type(error).__name__}: {text}", "(%tb shows all of it)"]
        )
    ]


def _async_options(raw: str) -> str | None:
    """The options of a ``%%mxdtype`` cell with a top-level ``await``; None for any other."""
    ours = cells.OUR_LINE.match(raw)
    options = cells.RESUME.sub("", ours["options"]) if ours else ""
    if ours and ("await" in raw or "async" in raw) and set(options.split()) <= set(_FLAGS):
        if resuming.of(cells.shell()).why_skipped(raw):
            return None
        python = cells.shell().transform_cell(raw[ours.end() :])
        with contextlib.suppress(SyntaxError, ValueError):
            code = compile(python, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
            return options if code.co_flags & _COROUTINE else None
    return None


_COROUTINE = 0x80


def _unwrap_async_cell(lines: list[str]) -> list[str]:
    """A magic cannot await. IPython runs such a cell itself, and the cell events watch it."""
    return lines if _async_options("".join(lines)) is None else ["\n", *lines[1:]]
