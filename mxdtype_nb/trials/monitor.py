"""What instrumented code calls in a trial: it cuts long loops, and notes what did not run."""

from __future__ import annotations

import contextlib
import sys
import time
from dataclasses import dataclass, field
from typing import Any, Iterable, Iterator, Tuple

from mxdtype_nb.mx.hooks.gluon import parameter_count
from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.mx.recorder import Recorder
from mxdtype_nb.sandbox.program import Program
from mxdtype_nb.sandbox.syscalls import was_refused

CodeLine = Tuple[str, int]
"""The name under which some code was compiled, and a line of it."""

_QUIET_PASSES = 3
_LONGER_FOR_A_BRANCH = 4  # a validation may come only every so many passes


@dataclass
class _Loop:
    """One run of a loop."""

    site: CodeLine
    passes: int = 0
    is_over: bool = False
    known: object = None  # what had been seen when its latest pass began
    missed_branches: int = 0
    started: float = field(default_factory=time.monotonic)


class Monitor:
    """A loop is cut once several passes have added no call, parameter or branch, and it has also
    run for a while. Short loops thus run whole, as most code after them expects."""

    def __init__(self, recorder: Recorder, program: Program) -> None:
        self.cut: dict[CodeLine, int] = {}  # with the number of passes made
        self.skipped: list[CodeLine] = []
        self._recorder, self._program = recorder, program
        self._expected: dict[CodeLine, None] = {}
        self._reached: set[CodeLine] = set()
        self._missed_branches = 0
        self._last_news: dict[CodeLine, int] = {}
        self._loops: dict[CodeLine, _Loop] = {}

    @property
    def never_ran(self) -> list[CodeLine]:
        return [site for site in self._expected if site not in self._reached]

    @property
    def passes_so_far(self) -> int:
        return max((loop.passes for loop in self._loops.values() if not loop.is_over), default=0)

    def expect(self, line: int) -> None:
        site = _site(line)
        self._expected[site] = None
        self._missed_branches += site not in self._reached

    def reach(self, line: int) -> None:
        self._reached.add(_site(line))

    def passes(self, line: int, items: Iterable[Any]) -> Iterator[Any]:
        loop = self._loops[_site(line)] = _Loop(_site(line))
        return self._passes(loop, items, iter(items))

    def _passes(self, loop: _Loop, items: object, iterator: Iterator[Any]) -> Iterator[Any]:
        for item in iterator:
            if not self._goes_on(loop):
                if isinstance(items, range):  # the last epoch often has work of its own
                    yield items[-1]
                break
            yield item
        loop.is_over = True

    def enter(self, line: int) -> None:
        site = _site(line)
        self._loops[site] = _Loop(site)

    def goes_on(self, line: int) -> bool:
        return self._goes_on(self._loops[_site(line)])

    def skip_if_refused(self, line: int) -> contextlib.AbstractContextManager[None]:
        return _Skipping(self.skipped, _site(line), self._program.is_live)

    def _goes_on(self, loop: _Loop) -> bool:
        known = len(self._recorder.steps), parameter_count(), len(self._reached)
        if known != loop.known:
            self._last_news[loop.site] = max(loop.passes, self._last_news.get(loop.site, 0))
        waits_for_branch = loop.missed_branches != self._missed_branches
        loop.known, loop.missed_branches = known, self._missed_branches
        if loop.passes >= self._last_news[loop.site] + _QUIET_PASSES:
            self._catch_up(loop)
            patience = self._program.patience * (_LONGER_FOR_A_BRANCH if waits_for_branch else 1)
            is_long = loop.site in self.cut or time.monotonic() - loop.started > patience
            if is_long and loop.passes >= self._program.least_passes:
                self.cut.setdefault(loop.site, loop.passes)
                return False
        loop.passes += 1
        return True

    def _catch_up(self, loop: _Loop) -> None:
        """Python would otherwise queue minutes of work for the engine in a moment."""
        is_due = loop.passes < 16 or loop.passes % 16 == 0
        steps = list(self._recorder.steps.values()) if is_due else []
        # SyncBatchNorm waits for the call on the next device, which this loop has yet to make.
        if steps and not any(_may_wait_for_others(step) for step in steps):
            mxnet().nd.waitall()


def _may_wait_for_others(step: Any) -> bool:
    devices = {layout.device[-3:] for layout in step.layouts}
    return bool(step.binding or "SyncBatchNorm" in step.call.op) and devices != {"(0)"}


class _Skipping:
    """A call that is made only for its effect, such as a message to a server, can be left out."""

    def __init__(self, skipped: list[CodeLine], site: CodeLine, is_live: bool) -> None:
        self._skipped, self._site, self._is_live = skipped, site, is_live

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        is_refused = was_refused(error)
        self._skipped.extend([self._site] * is_refused)
        # Code that starts from the top finds the folders that its first run made.
        return is_refused or (isinstance(error, FileExistsError) and not self._is_live)


def _site(line: int) -> CodeLine:
    return sys._getframe(2).f_code.co_filename, line
