"""Put the inspector's questions to the installed MXNet, where a crash costs only the answer."""

from __future__ import annotations

import dataclasses
from typing import Callable, Iterator, Sequence, TypeVar

from mxdtype_nb.core.rules import Rules
from mxdtype_nb.core.what_if import Forecast, accepted_by, forecast
from mxdtype_nb.errors import InputError
from mxdtype_nb.fixes.what_if import writing
from mxdtype_nb.mx.rules import DeviceRules
from mxdtype_nb.mx.supervisor import Supervisor
from mxdtype_nb.records.diagram import Choice, Diagram, Outcome
from mxdtype_nb.records.explorer import CellChange
from mxdtype_nb.records.finding import Finding, Fix
from mxdtype_nb.report import Report
from mxdtype_nb.sandbox.isolation import Isolated
from mxdtype_nb.session import applying, cells, latest, pipeline
from mxdtype_nb.session.progress import Progress
from mxdtype_nb.trials import offering

Answer = TypeVar("Answer")
_SECONDS = 20


def explorer_for(report: Report) -> DiagramExplorer | None:
    setting = latest.setting_of(report)
    return DiagramExplorer(report.graph, report.as_gpu, setting) if report.graph else None


class _Unseen(Progress):
    """No cell is running, so there is no output to write to."""

    def trying(self, title: str) -> None:
        pass


class DiagramExplorer:
    """It holds records and the text of cells, so it keeps no model alive."""

    def __init__(self, diagram: Diagram, as_gpu: bool, setting: latest.Setting | None) -> None:
        self._diagram, self._as_gpu, self._setting = diagram, as_gpu, setting
        self._latest: tuple[Sequence[Choice], Forecast] | None = None

    def accepts(self, node: str) -> tuple[str, ...]:
        return self._ask(lambda rules: accepted_by(self._diagram, node, rules))

    def what_if(self, choices: Sequence[Choice]) -> Outcome:
        return self._forecast(choices).outcome

    def code(self, choices: Sequence[Choice]) -> Fix:
        """The choices as a tried fix, with the edits that further faults call for."""
        if self._setting is None or self._setting.diagnosis.aftermath is None:
            raise InputError("this graph does not come from a model in a cell")
        diagnosis, documents = self._setting.diagnosis, self._setting.cells
        foreseen = self._forecast(choices)
        asked = dataclasses.replace(
            diagnosis,
            report=Report((Finding("mismatch", "What if"),)),
            proposals=(writing.proposal(self._diagram, documents, choices, foreseen),),
            has_replayed=True,
        )
        report = pipeline.tried(self._setting._replace(diagnosis=asked), _Unseen())
        (fix,) = report.findings[0].fixes
        has_an_excuse = report.notes and not foreseen.outcome.failing  # trials are off, or too slow
        if fix.status != "verified" and not has_an_excuse:
            raise InputError(f"no trial of it ran to the end: {fix.checked}")
        return offering.with_notes(fix, report.notes)

    def tried(self, fix: Fix) -> Fix:
        return latest.tried(fix, _Unseen())

    def cell_changes(self, fix: Fix) -> list[CellChange]:
        return applying.cell_changes(fix, self.stopped_cell()[0])

    def stopped_cell(self) -> tuple[str, str | None]:
        name = self._setting.cells[-1].name if self._setting and self._setting.cells else ""
        return name, cells.id_of(cells.shell(), name)

    def write_files(self, fix: Fix, undo: bool) -> list[str]:
        return applying.write_files(fix, undo)

    def _forecast(self, choices: Sequence[Choice]) -> Forecast:
        if self._latest is None or self._latest[0] != choices:
            found = self._ask(lambda rules: forecast(self._diagram, choices, rules))
            self._latest = list(choices), found
        return self._latest[1]

    def _ask(self, question: Callable[[Rules], Answer]) -> Answer:
        def work(supervisor: Supervisor) -> Iterator[Answer | InputError]:
            try:
                yield question(DeviceRules(supervisor.ask, self._as_gpu))
            except InputError as error:
                yield error

        on_gpu = any((tensor.device or "").startswith("gpu") for tensor in self._diagram.tensors)
        isolated = Isolated(work)
        isolated.run(_SECONDS, on_gpu)
        if isolated.best is None or isinstance(isolated.best, InputError):
            raise isolated.best or InputError(f"MXNet gave no answer within {_SECONDS} s")
        return isolated.best
