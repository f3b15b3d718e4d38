"""Watch a stretch of code, and report on it if it ends in a dtype error."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import sys
import traceback
from typing import Callable, ClassVar, Iterator, Sequence

from mxdtype_nb import cells, display, latest
from mxdtype_nb.report import Report
from mxdtype_nb.runtime import gpu, hooks, loading, stacks
from mxdtype_nb.runtime.arrays import drain
from mxdtype_nb.runtime.inference import describe, without_cpp_stack
from mxdtype_nb.runtime.loading import mxnet
from mxdtype_nb.runtime.recorder import Recorder
from mxdtype_nb.runtime.trace import Step
from mxdtype_nb.source.documents import Document

STRICT = "MXDTYPE_STRICT"
"""With this environment variable set, a failure of the diagnosis is raised, not just mentioned."""

_UNREAD = "Nothing read the result, so without watching the error would have come up later."
_ONLY_PRINTED = "MXNet only printed this error, from a callback, and went on without the result."


@contextlib.contextmanager
def watch(as_gpu: bool = False) -> Iterator[None]:
    """Watch a block of code. On a dtype error the report is shown, and the error is raised."""
    watcher = Watch(as_gpu)
    watcher.start()
    try:
        yield
    except BaseException as error:
        watcher.finish(error)
        raise
    unread = watcher.finish(None)
    if unread:
        raise unread


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """Take the hooks out for a while, if any are in."""
    innermost = Watch.running[-1:]
    for watcher in innermost:
        watcher.unhook()
    try:
        yield
    finally:
        for watcher in innermost:
            watcher.hook()


class Watch:
    """Between `start` and `finish`, MXNet's calls are recorded. A nested Watch takes over."""

    running: ClassVar[list[Watch]] = []

    def __init__(
        self,
        as_gpu: bool = False,
        show: Callable[[Report], None] = display.show,
        cell: Document | None = None,
    ) -> None:
        self.as_gpu: bool = as_gpu or any(outer.as_gpu for outer in self.running)
        self._show, self._cell = show, cell
        self._recorder = Recorder()
        self._hooks = contextlib.ExitStack()
        self._judged: BaseException | None = None
        self._report_before = latest.last_report()

    def start(self) -> None:
        loading.require()
        if self.running:
            self.running[-1].unhook()
        else:
            _mention(drain(), "earlier code left this error unread, and its results are not valid")
        self.running.append(self)
        try:
            self.hook()
        except BaseException:
            self.abandon()
            raise

    def hook(self) -> None:
        self.unhook()
        if not loading.imported():
            self._hooks.enter_context(loading.when_imported(self.hook))
            return
        if self.as_gpu:
            self._hooks.enter_context(gpu.standing_in())
        self._hooks.enter_context(hooks.recording(self._recorder))

    def unhook(self) -> None:
        self._hooks.close()

    def abandon(self) -> None:
        self.unhook()
        self._recorder, self._judged = Recorder(), None
        if self in self.running:
            self.running.remove(self)
            if self.running:
                self.running[-1].hook()

    def finish(self, error: BaseException | None) -> BaseException | None:
        """Show the report, if there is one. Returns the error with which the code should fail."""
        try:
            if error is None:
                error = drain()
                self._judge(error, _UNREAD)
                if error:
                    error.__traceback__ = stacks.without_our_frames(error.__traceback__)
            else:
                self.report(error)
            if latest.last_report() is self._report_before:
                latest.keep(Report(mxnet=mxnet().__version__ if loading.imported() else None))
            return error
        finally:
            self.abandon()

    def report(self, error: BaseException) -> bool:
        """Show the report on `error` once, if it is a dtype error; and say whether it is."""
        # After an interrupt, waiting for the engine could take as long as the run itself.
        if (
            isinstance(error, Exception)
            and error is not self._judged
            and not latest.is_reported(error)
        ):
            pending, self._judged = drain(), error
            self._judge(error, None)
            if not latest.is_reported(error):
                _mention(pending, "MXNet also held this error, which nothing had read")
        error.__traceback__ = stacks.without_our_frames(error.__traceback__)
        return latest.is_reported(error)

    def _judge(self, error: BaseException | None, note: str | None) -> None:
        """An error that was swallowed in a callback may be the cause of the one that came out."""
        swallowed = [pair for pair in self._recorder.swallowed if _escaped_callback(pair[1])]
        step, hidden = swallowed[0] if swallowed else (None, None)
        if error and hidden and "Custom" in str(error):
            latest.mark(error, self._present(hidden, step, None))
        elif error and self._present(error, None, note):
            latest.mark(error, True)
        elif hidden:
            self._present(hidden, step, _ONLY_PRINTED)

    def _present(self, error: BaseException, failed: Step | None, note: str | None) -> bool:
        if not loading.imported():
            return False
        with paused(), guarded():
            documents = cells.so_far(self._cell)
            report = self._diagnose(error, failed, documents)
            if report.findings:
                report = dataclasses.replace(report, notes=(*filter(None, [note]), *report.notes))
                latest.keep(report, documents[-1].name if documents else None)
                self._show(report)
                return True
        return False

    def _diagnose(
        self, error: BaseException, failed: Step | None, documents: Sequence[Document]
    ) -> Report:
        while error.__cause__ is not None and not _is_from_a_library(error):
            error = error.__cause__
        step, text = self._recorder.failure or (None, None)
        failed = failed or (step if text == str(error) else None)
        if not failed and not _is_from_a_library(error):
            return Report()
        from mxdtype_nb import analysis  # slow to import, and most cells never need it

        run = analysis.Run(error, documents, self._recorder, failed, self.as_gpu)
        with display.progress() as onlooker:
            return analysis.analyze(run, onlooker)


def _is_from_a_library(error: BaseException) -> bool:
    """Whether MXNet or TVM may have raised it."""
    from mxdtype_nb.decode import decode

    innermost = stacks.unwound(error.__traceback__)[:1]
    is_native = any(frame.f_code.co_name == "check_call" for frame, _, _ in innermost)
    return is_native or isinstance(error, mxnet().MXNetError) or decode(describe(error)) is not None


def _escaped_callback(error: Exception) -> bool:
    outermost = stacks.unwound(error.__traceback__)[-1:]
    return any(stacks.OWNERS[f.f_code.co_filename] is stacks.Owner.LIBRARY for f, _, _ in outermost)


def _mention(error: BaseException | None, what: str) -> None:
    if error is None:
        return
    from mxdtype_nb.decode import decode

    clue = decode(describe(error))
    text = f"{clue.message} ({clue.meaning})" if clue else without_cpp_stack(str(error))
    print(f"mxdtype: {what}: {text.strip()}", file=sys.stderr)


@contextlib.contextmanager
def guarded() -> Iterator[None]:
    """A failure of ours must never take the place of the user's error."""
    try:
        yield
    except KeyboardInterrupt:
        print("mxdtype: the diagnosis was interrupted.", file=sys.stderr)
    except Exception as failure:
        if os.environ.get(STRICT):
            raise
        reason = traceback.format_exception_only(type(failure), failure)[-1].strip()
        print(f"mxdtype: the diagnosis failed ({reason.splitlines()[-1]}).", file=sys.stderr)
