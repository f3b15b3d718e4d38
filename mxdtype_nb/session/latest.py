"""The most recent reports, and the settings in which those with a graph were made."""

from __future__ import annotations

import dataclasses
import time
import weakref
from typing import TYPE_CHECKING, Callable, NamedTuple, Sequence

if TYPE_CHECKING:
    from mxdtype_nb.core.mode import Mode
    from mxdtype_nb.fixes.proposal import Diagnosis
    from mxdtype_nb.records.finding import Finding, Fix
    from mxdtype_nb.report import Report
    from mxdtype_nb.session.progress import Progress
    from mxdtype_nb.source.documents import Document


class Setting(NamedTuple):
    """What trials need, whether they run at once or when the user asks."""

    diagnosis: Diagnosis
    cells: Sequence[Document]
    mode: Mode
    on_gpu: bool


_report: Report | None = None
_failure: Report | None = None
_by_cell: dict[str, Finding] = {}
_times: dict[str, float] = {}  # by the key of a finding
_settings: dict[int, Setting] = {}  # by the id of a graph, for as long as that lives
_trials: dict[int, Callable[[Progress], Fix]] = {}  # likewise, by the id of a fix that awaits one


def last_report() -> Report | None:
    """The Report of the latest watched run, with no findings if it had none; None before any."""
    return _report


def last_failure() -> Report | None:
    """The latest report that had a finding; cells that worked since then do not replace it."""
    return _failure


def finding_in(cell: str) -> Finding | None:
    return _by_cell.get(cell)


def time_of(finding: Finding) -> float:
    return _times[finding.key]


def offering(cell_text: str) -> tuple[Finding, Fix] | None:
    """The latest fix whose cell has this text."""
    pairs = ((finding, fix) for finding in reversed(_by_cell.values()) for fix in finding.fixes)
    return next((pair for pair in pairs if pair[1].cell.strip() == cell_text.strip()), None)


def keep(report: Report) -> None:
    global _report, _failure
    _report = report
    if report.findings:
        finding = report.findings[0]
        _failure, _times[finding.key] = report, time.time()
        _by_cell.update({finding.cell: finding} if finding.cell else {})


def note_setting(report: Report, setting: Setting) -> None:
    if report.graph:
        bare = dataclasses.replace(setting.diagnosis, report=type(report)(), proposals=())
        _settings[id(report.graph)] = setting._replace(diagnosis=bare)
        weakref.finalize(report.graph, _settings.pop, id(report.graph), None)


def setting_of(report: Report) -> Setting | None:
    return _settings.get(id(report.graph))


def note_trial(fix: Fix, trial: Callable[[Progress], Fix]) -> None:
    _trials[id(fix)] = trial
    weakref.finalize(fix, _trials.pop, id(fix), None)


def tried(fix: Fix, progress: Progress) -> Fix:
    """The fix after the trial that it awaits, if any. That takes its place in the kept reports."""
    global _report, _failure
    if id(fix) not in _trials:
        return fix
    new = _trials[id(fix)](progress)

    def in_finding(finding: Finding) -> Finding:
        fixes = tuple(new if other is fix else other for other in finding.fixes)
        return dataclasses.replace(finding, fixes=fixes)

    def in_report(report: Report | None) -> Report | None:
        if report is None:
            return None
        return dataclasses.replace(report, findings=tuple(map(in_finding, report.findings)))

    _by_cell.update({cell: in_finding(finding) for cell, finding in _by_cell.items()})
    _report, _failure = in_report(_report), in_report(_failure)
    return new


def mark(error: BaseException, reported: bool) -> None:
    """On the exception itself: holding it here would keep its frames' arrays alive."""
    vars(error)["_mxdtype_reported"] = reported


def is_reported(error: BaseException) -> bool:
    return bool(vars(error).get("_mxdtype_reported"))
