"""The most recent reports."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from mxdtype_nb.report import Report


class Failure(NamedTuple):
    report: Report
    cell: str | None  # the name of the cell that failed


_report: Report | None = None
_failure: Failure | None = None


def last_report() -> Report | None:
    """The Report of the latest watched run, with no findings if it had none; None before any."""
    return _report


def last_failure() -> Failure | None:
    """The latest report that had a finding; cells that worked since then do not replace it."""
    return _failure


def keep(report: Report, cell: str | None = None) -> None:
    global _report, _failure
    _report = report
    if report.findings:
        _failure = Failure(report, cell)


def mark(error: BaseException, reported: bool) -> None:
    """On the exception itself: holding it here would keep its frames' arrays alive."""
    vars(error)["_mxdtype_reported"] = reported


def is_reported(error: BaseException) -> bool:
    return bool(vars(error).get("_mxdtype_reported"))
