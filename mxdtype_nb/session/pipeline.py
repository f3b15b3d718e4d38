"""From a failed run to its Report: diagnose it, show the finding, and then try the fixes."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import secrets
import sys
from typing import Iterator, Sequence

from mxdtype_nb.core.mode import Mode
from mxdtype_nb.core.values.wording import verdict_on
from mxdtype_nb.errors import in_brief
from mxdtype_nb.fixes import offering, rank
from mxdtype_nb.fixes.bench import Bench
from mxdtype_nb.fixes.cell.revision import Session
from mxdtype_nb.fixes.proposal import Diagnosis
from mxdtype_nb.fixes.rank import Attempt
from mxdtype_nb.fixes.search import Search
from mxdtype_nb.fixes.verify import NotebookVerifier, ScriptVerifier
from mxdtype_nb.mx import devices, quirks, stacks
from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.records.finding import Finding
from mxdtype_nb.report import Report
from mxdtype_nb.sandbox import fork
from mxdtype_nb.sandbox.helper import Helper
from mxdtype_nb.sandbox.isolation import Isolated
from mxdtype_nb.sandbox.main_module import Command
from mxdtype_nb.session import cells, latest
from mxdtype_nb.session import diagnosis as diagnosing
from mxdtype_nb.session.diagnosis import Run
from mxdtype_nb.session.progress import Progress
from mxdtype_nb.source.documents import Document
from mxdtype_nb.views.words import EMULATED

DIAGNOSIS_SECONDS = 30.0
TRIALS = "MXDTYPE_TRIALS"
"""This environment variable is "off", or the seconds that all trials of one report may take."""

CUT_SHORT = "The diagnosis ran out of time or memory; this is what it had found by then."
INTERRUPTED = "The diagnosis was interrupted; this is what it had found by then."
NOT_THE_DTYPE = "The weights end up as inf or NaN, but a trial in float32 ends the same way."
_TRIAL_SECONDS = 90.0
_SECONDS_FOR_MORE = 24.0
_NOT_TRIED = "No fix was tried, because {}."


def analyze(run: Run, progress: Progress) -> Report:
    on_gpu = _uses_gpu(run)
    work = functools.partial(diagnosing.diagnoses, run)
    isolated = Isolated(work, lambda found: progress.found(found.report), progress.prepare)
    try:
        notes = [] if isolated.run(DIAGNOSIS_SECONDS, on_gpu) else [CUT_SHORT]
    except KeyboardInterrupt:
        if isolated.best is None:
            raise
        notes = [INTERRUPTED]
    if isolated.best is None:
        report = _from_numbers_alone(run) if run.error is None else diagnosing.from_text(run.error)
    elif not isolated.best.report.findings:
        report = isolated.best.report
    elif notes:
        report = untried(isolated.best, _session(isolated.best, run.cells, run.mode))
    else:
        report = tried(isolated.best, run.cells, run.mode, on_gpu, progress)
    if isolated.best:
        latest.note_setting(report, latest.Setting(isolated.best, run.cells, run.mode, on_gpu))
    notes = [*[EMULATED] * run.mode.as_gpu, *notes] if report.findings or report.graph else []
    return dataclasses.replace(
        report,
        notes=(*notes, *report.notes, *(run.measured.notes if run.measured else ())),
        mxnet=mxnet().__version__,
        as_gpu=run.mode.as_gpu,
        values_checked=run.measured is not None,
    )


def untried(diagnosis: Diagnosis, session: Session | None = None) -> Report:
    return _with_fixes(diagnosis, Search(diagnosis.proposals).attempts, session)


def tried(
    diagnosis: Diagnosis,
    documents: Sequence[Document],
    mode: Mode,
    on_gpu: bool,
    progress: Progress,
) -> Report:
    """The diagnosis's report, with its fixes as their trials rank them."""
    session, search = _session(diagnosis, documents, mode), Search(diagnosis.proposals)
    if on_gpu:
        devices.release_cached_memory()  # that of the probes; and the trials need the room
    notes = []
    try:
        with _verifier(session, mode, on_gpu) as verifier:
            verifier.bench.least_passes = diagnosis.passes
            if not diagnosis.has_replayed:
                diagnosis = _diagnosed_again(diagnosis, verifier)
                search = Search(diagnosis.proposals)
            search.run(verifier, progress.trying)
        obstacles = [a.trial.reason for a in search.attempts if a.ending == "unconfined"]
        notes += [_NOT_TRIED.format(f"no trial can be confined here: {o}") for o in obstacles[:1]]
    except _NoTrials as reason:
        notes += [_NOT_TRIED.format(reason)] * bool(diagnosis.proposals)
    except KeyboardInterrupt:
        notes.append(INTERRUPTED)
    except Exception as failure:  # the finding still holds
        notes.append(f"The trials failed ({in_brief(failure)}).")
    if diagnosis.is_silent and rank.fails_in_float32_too(search.attempts):
        return dataclasses.replace(diagnosis.report, findings=(), notes=(NOT_THE_DTYPE,))
    if any(attempt.ending == "time" and attempt.check for attempt in rank.best(search.attempts)):
        notes.append(f"To give the trials more time, set {TRIALS} to a number of seconds.")
    notes += offering.why_no_float16(search.attempts)
    report = _with_fixes(diagnosis, search.attempts, session)
    return dataclasses.replace(report, notes=(*report.notes, *notes))


class _NoTrials(Exception):
    """The text completes "because ..."."""


@contextlib.contextmanager
def _verifier(
    session: Session | None, mode: Mode, on_gpu: bool
) -> Iterator[NotebookVerifier | ScriptVerifier]:
    seconds = _trial_seconds()
    if sys.platform != "linux":
        raise _NoTrials("a trial can be confined only on Linux")
    subject = session or _script_command()
    with contextlib.closing(Helper(on_gpu, diagnosing.__name__)) as helper:
        forking = fork.launch if fork.is_safe(on_gpu) else None
        bench = Bench(forking, helper.launch, diagnosing.of_trial, mode, *seconds)
        yield (
            ScriptVerifier(bench, subject)
            if isinstance(subject, Command)
            else NotebookVerifier(bench, subject)
        )


def _trial_seconds() -> tuple[float, float]:
    setting = os.environ.get(TRIALS, "").strip().lower()
    if setting in ("off", "0"):
        raise _NoTrials(f"{TRIALS} is {setting}")
    if setting not in ("", "on") and not setting.replace(".", "", 1).isdecimal():
        raise _NoTrials(f'{TRIALS} must be "off" or a number of seconds, not {setting!r}')
    return (_TRIAL_SECONDS, _SECONDS_FOR_MORE) if setting in ("", "on") else (float(setting),) * 2


def _script_command() -> Command:
    main = vars(sys.modules["__main__"])
    script, module = main.get("__file__"), getattr(main.get("__spec__"), "name", "")
    if not script or stacks.OWNERS[script] is not stacks.Owner.USER or not os.path.isfile(script):
        raise _NoTrials("the code that failed belongs to no cell or script that could run again")
    return Command(script, tuple(sys.argv[1:]), module)


def _session(diagnosis: Diagnosis, documents: Sequence[Document], mode: Mode) -> Session | None:
    if diagnosis.aftermath is None:
        return None
    return Session(documents, diagnosis.aftermath, mode, cells.rewritten)


def _diagnosed_again(first: Diagnosis, verifier: NotebookVerifier | ScriptVerifier) -> Diagnosis:
    """Here the user's blocks could not be replayed. In a trial that fails alike, they can."""
    plain = verifier.bench.diagnose
    verifier.bench.diagnose = functools.partial(diagnosing.of_trial, describes=True)
    again: Diagnosis | None = verifier.unedited(False).diagnosis
    verifier.bench.diagnose = plain
    if again and again.fault and (not first.fault or again.fault[:2] == first.fault[:2]):
        return dataclasses.replace(again, aftermath=first.aftermath)
    return first


def _with_fixes(
    diagnosis: Diagnosis, attempts: Sequence[Attempt], session: Session | None
) -> Report:
    best, (first, *others) = rank.best(attempts), diagnosis.report.findings
    finding = next((attempt.proposals[0].finding for attempt in best), None) or first
    fixes = tuple(offering.to_fix(attempt, attempts, diagnosis, session) for attempt in best)
    finding = dataclasses.replace(finding, fixes=fixes)
    if session:
        key = secrets.token_hex(3)
        finding = dataclasses.replace(finding, cell=session.cells[-1].name, key=key)
    return dataclasses.replace(diagnosis.report, findings=(finding, *others))


def _uses_gpu(run: Run) -> bool:
    if fork.has_gpu_open():  # an earlier cell may have used it
        return True
    if not quirks.has_cuda():
        return False
    if run.recorder is None:
        return bool(mxnet().context.num_gpus())
    layouts = (layout for step in list(run.recorder.steps.values()) for layout in step.layouts)
    return any(layout.device.startswith("gpu") for layout in layouts)


def _from_numbers_alone(run: Run) -> Report:
    """If the diagnosis has failed, what the checks showed still holds."""
    for suspect in run.measured.harmful[:1] if run.measured else ():
        verdict, op = verdict_on(suspect), suspect.step.call.op
        kind, dtypes = verdict.kind or "overflow", (suspect.symptom.dtype,)
        return Report((Finding(kind, verdict.headline, dtypes, op, meaning=verdict.meaning),))
    return Report()
