"""From a failed run to its Report: diagnose it, show the finding, and then try the fixes."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import secrets
import sys
from typing import TYPE_CHECKING, Iterator, Sequence

from mxdtype_nb.core.mode import Mode
from mxdtype_nb.core.values.wording import verdict_on
from mxdtype_nb.errors import in_brief
from mxdtype_nb.fixes.cell.revision import Session
from mxdtype_nb.fixes.proposal import NO_FAULT, Diagnosis, Proposal
from mxdtype_nb.mx import devices, quirks, stacks
from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.records.finding import Finding, Fix
from mxdtype_nb.report import Report
from mxdtype_nb.sandbox import folders, fork, new_process
from mxdtype_nb.sandbox.isolation import Isolated
from mxdtype_nb.sandbox.main_module import Command
from mxdtype_nb.sandbox.server import Server
from mxdtype_nb.session import cells, latest, resuming
from mxdtype_nb.session import diagnosis as diagnosing
from mxdtype_nb.session.diagnosis import Run
from mxdtype_nb.session.latest import Setting
from mxdtype_nb.session.progress import Progress
from mxdtype_nb.source.documents import Document
from mxdtype_nb.trials import offering, ranking, verify
from mxdtype_nb.trials.attempt import Attempt, Check
from mxdtype_nb.trials.runner import TrialRunner
from mxdtype_nb.trials.search import Search
from mxdtype_nb.trials.verify import FileVerifier, NotebookVerifier, OutOfTrials, ScriptVerifier
from mxdtype_nb.views.phrases import EMULATED

if TYPE_CHECKING:
    from mxdtype_nb.source.ipynb import CodeCell

DIAGNOSIS_SECONDS = 30.0
TRIALS = "MXDTYPE_TRIALS"
"""This environment variable is "off", or the seconds that all trials of one report may take."""

CUT_SHORT = "The diagnosis ran out of time or memory; this is what it had found by then."
INTERRUPTED = "The diagnosis was interrupted; this is what it had found by then."
NOT_THE_DTYPE = "The weights end up as inf or NaN, but a trial in float32 ends the same way."
_TRIAL_SECONDS = 90.0


def analyze(run: Run, progress: Progress) -> Report:
    on_gpu = _uses_gpu(run)
    work = functools.partial(diagnosing.diagnoses, run)
    isolated = Isolated(work, lambda found: progress.found(found.report), progress.prepare)
    try:
        notes = [] if isolated.run(diagnosis_seconds(), on_gpu) else [CUT_SHORT]
    except KeyboardInterrupt:
        if isolated.best is None:
            raise
        notes = [INTERRUPTED]
    if isolated.best is None:
        report = _from_numbers_alone(run) if run.error is None else diagnosing.from_text(run.error)
    elif run.is_ruined and not notes:  # a trial with its values checked may show why
        setting = Setting(isolated.best, run.cells, run.mode | Mode(values=True), on_gpu)
        report = tried(setting, progress)
    elif not isolated.best.report.findings:
        report = isolated.best.report
    elif notes:
        setting = Setting(isolated.best, run.cells, run.mode, on_gpu)
        report = _with_fixes(setting, Search(isolated.best.proposals))
    else:
        report = tried(Setting(isolated.best, run.cells, run.mode, on_gpu), progress)
    if isolated.best:
        latest.note_setting(report, Setting(isolated.best, run.cells, run.mode, on_gpu))
    if run.mode.as_gpu:
        notes.insert(0, EMULATED)
    notes = notes if report.findings or report.graph else []
    return dataclasses.replace(
        report,
        notes=(*notes, *report.notes, *(run.measured.notes if run.measured else ())),
        mxnet=mxnet().__version__,
        as_gpu=run.mode.as_gpu,
        values_checked=run.measured is not None,
    )


def untried(diagnosis: Diagnosis) -> Report:
    """The diagnosis's report, with fixes that have no cell and will get no trial."""
    return _report(diagnosis, Search(diagnosis.proposals), None)


def tried(setting: Setting, progress: Progress, wanted: Proposal | None = None) -> Report:
    """The diagnosis's report with its best fix, or the `wanted` one, as the trials leave it."""
    diagnosis, documents, mode, on_gpu = setting
    session, search = _session(diagnosis, documents, mode), Search(diagnosis.proposals, wanted)
    notes = []
    try:
        if on_gpu:
            devices.release_cached_memory()  # that of the probes; and the trials need the room
        with _verifier(session, mode, on_gpu) as verifier:
            if not diagnosis.has_replayed and not wanted:
                diagnosis = _diagnosed_again(diagnosis, verifier)
                search = Search(diagnosis.proposals)
            verifier.runner.least_passes = diagnosis.passes
            search.run(functools.partial(_announced_trial, verifier, progress))
    except OutOfTrials as reason:
        if str(reason) and diagnosis.proposals:
            notes.append(f"No fix was tried, because {reason}.")
    except KeyboardInterrupt:
        notes.append(INTERRUPTED)
    except Exception as failure:  # the finding still holds
        notes.append(f"The trials failed ({in_brief(failure)}).")
    if not diagnosis.report.findings:
        return diagnosis.report
    if not wanted and diagnosis.is_silent and ranking.fails_in_float32_too(search.attempts):
        return dataclasses.replace(diagnosis.report, findings=(), notes=(NOT_THE_DTYPE,))
    if any(attempt.check and attempt.trial.ending == "time" for attempt in search.shown):
        notes.append(f"To give the trials more time, set {TRIALS} to a number of seconds.")
    if not wanted:
        notes += offering.why_no_float16(search.attempts)
    report = _with_fixes(setting._replace(diagnosis=diagnosis), search)
    return dataclasses.replace(report, notes=(*report.notes, *notes))


def _on_request(setting: Setting, proposal: Proposal, progress: Progress) -> Fix:
    report = tried(setting, progress, proposal)
    notes = report.notes[len(setting.diagnosis.report.notes) :]
    return offering.with_notes(report.findings[0].fixes[0], notes)


def _announced_trial(
    verifier: NotebookVerifier | ScriptVerifier, progress: Progress, attempt: Attempt
) -> Check:
    progress.trying(attempt.title)
    return verify.run(verifier, attempt)


@contextlib.contextmanager
def _verifier(
    session: Session | None, mode: Mode, on_gpu: bool
) -> Iterator[NotebookVerifier | ScriptVerifier]:
    seconds = _trial_seconds()
    if sys.platform != "linux":
        raise OutOfTrials("a trial can be confined only on Linux")
    with contextlib.closing(Server()) as server:
        forking = fork.launch if fork.is_safe(on_gpu) else None
        anew = functools.partial(new_process.launch, server, on_gpu)
        runner = TrialRunner(forking, anew, diagnosing.of_trial, mode, seconds)
        if session:
            with folders.temporary() as folder:
                yield NotebookVerifier(runner, session, folder)
        elif (in_file := cells.of_the_file()) is not None:
            yield _file_verifier(runner, in_file)
        else:
            yield ScriptVerifier(runner, _script_command())


def _file_verifier(runner: TrialRunner, in_file: Sequence[CodeCell]) -> FileVerifier:
    documents, may_fail = [], set()
    for number, cell in enumerate(in_file, 1):
        raw = cell.source.rstrip("\n")  # as IPython's history has it
        if not (cells.OUR_COMMAND.fullmatch(raw) or cells.resumed_by(raw)):
            documents.append(cells.document(cells.shell(), number, raw))
            may_fail.update([documents[-1].name] if cell.may_fail else [])
    return FileVerifier(runner, documents, may_fail, cells.rewritten)


def diagnosis_seconds() -> float:
    """It gets more where the trials do."""
    with contextlib.suppress(OutOfTrials):
        return DIAGNOSIS_SECONDS * max(1, _trial_seconds() / _TRIAL_SECONDS)
    return DIAGNOSIS_SECONDS


def _trial_seconds() -> float:
    setting = os.environ.get(TRIALS, "").strip().lower()
    if setting in ("off", "0"):
        raise OutOfTrials(f"{TRIALS} is {setting}")
    if setting not in ("", "on") and not setting.replace(".", "", 1).isdecimal():
        raise OutOfTrials(f'{TRIALS} must be "off" or a number of seconds, not {setting!r}')
    return _TRIAL_SECONDS if setting in ("", "on") else float(setting)


def _script_command() -> Command:
    main = vars(sys.modules["__main__"])
    script, module = main.get("__file__"), getattr(main.get("__spec__"), "name", "")
    if not script or stacks.OWNERS[script] is not stacks.Owner.USER or not os.path.isfile(script):
        raise OutOfTrials("the code that failed belongs to no cell or script that could run again")
    return Command(script, tuple(sys.argv[1:]), module)


def _session(diagnosis: Diagnosis, documents: Sequence[Document], mode: Mode) -> Session | None:
    if diagnosis.aftermath is None or cells.of_the_file() is not None:
        return None
    return Session(documents, diagnosis.aftermath, mode, cells.rewritten)


def _diagnosed_again(first: Diagnosis, verifier: NotebookVerifier | ScriptVerifier) -> Diagnosis:
    """Diagnose again inside a trial, where the user's blocks may be run."""
    with verifier.runner.set_up(diagnose=functools.partial(diagnosing.of_trial, describes=True)):
        live = None if first.is_silent else verifier.unedited(True).diagnosis
        again = live or verifier.unedited(False).diagnosis
    if again and (first.fault == NO_FAULT or again.fault[:2] == first.fault[:2]):
        return dataclasses.replace(again, aftermath=first.aftermath)
    return first


def _with_fixes(setting: Setting, search: Search) -> Report:
    """The report, whose untried fixes get their trials when the user asks."""
    diagnosis = setting.diagnosis
    report = _report(diagnosis, search, _session(diagnosis, setting.cells, setting.mode))
    for attempt, fix in zip(search.shown, report.findings[0].fixes):
        if fix.awaits_trial:
            latest.note_trial(fix, functools.partial(_on_request, setting, attempt.first))
    return report


def _report(diagnosis: Diagnosis, search: Search, session: Session | None) -> Report:
    shown, (first, *others) = search.shown, diagnosis.report.findings
    finding = next((attempt.first.finding for attempt in shown), None) or first
    fixes = tuple(
        offering.to_fix(attempt, search.attempts, diagnosis, session, attempt is shown[0])
        for attempt in shown
    )
    finding = dataclasses.replace(finding, fixes=fixes)
    if session:
        resuming.of(cells.shell()).note_fixes(session.cells[-1], fixes)
        key = secrets.token_hex(3)
        finding = dataclasses.replace(finding, cell=session.cells[-1].name, key=key)
    return dataclasses.replace(diagnosis.report, findings=(finding, *others))


def _uses_gpu(run: Run) -> bool:
    if fork.has_gpu_open():  # an earlier cell may have used it
        return True
    if not quirks.has_cuda():
        return False
    if run.recorder is None:
        with contextlib.suppress(mxnet().MXNetError):  # the driver may refuse to start
            return bool(mxnet().context.num_gpus())
        return False
    layouts = (layout for step in list(run.recorder.steps.values()) for layout in step.layouts)
    return any(layout.device.startswith("gpu") for layout in layouts)


def _from_numbers_alone(run: Run) -> Report:
    """The report of what the checks showed, for when the diagnosis has failed."""
    if run.measured and run.measured.harmful:
        suspect = run.measured.harmful[0]
        verdict, op = verdict_on(suspect), suspect.step.call.op
        kind, dtypes = verdict.kind or "overflow", (suspect.symptom.dtype,)
        return Report((Finding(kind, verdict.headline, dtypes, op, meaning=verdict.meaning),))
    return Report()
