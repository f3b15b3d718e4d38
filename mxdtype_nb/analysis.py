"""From a recorded run to its Report: the stages in order, isolated and within a budget."""

from __future__ import annotations

import contextlib
import dataclasses
import traceback
from typing import Iterator, Sequence

from mxdtype_nb.decode import decode, explain
from mxdtype_nb.diagnose import culprit, findings, odd_one
from mxdtype_nb.diagnose.drawing import Drawing
from mxdtype_nb.diagnose.evidence import Evidence
from mxdtype_nb.diagnose.scene import Scene
from mxdtype_nb.fixes import offering, planning
from mxdtype_nb.report import Finding, Report
from mxdtype_nb.runtime import gpu, inference, isolation, stacks
from mxdtype_nb.runtime.loading import mxnet
from mxdtype_nb.runtime.probes import Prober
from mxdtype_nb.runtime.recorder import Recorder
from mxdtype_nb.runtime.trace import Step
from mxdtype_nb.source.documents import Document
from mxdtype_nb.source.notebook import Notebook

BUDGET = isolation.Budget()
STOOD_IN = "--as-gpu: float16 kernels that only GPU builds have were stood in for, in float32."
CUT_SHORT = "The diagnosis ran out of time or memory; this is what it had found by then."


@dataclasses.dataclass
class Run:
    """What there is to go on."""

    error: BaseException
    cells: Sequence[Document]
    recorder: Recorder | None = None  # None if the run was not watched
    failed: Step | None = None  # the step whose own call raised `error`
    as_gpu: bool = False


def analyze(run: Run, onlooker: isolation.Onlooker) -> Report:
    if run.recorder:
        layouts = (layout for step in list(run.recorder.steps.values()) for layout in step.layouts)
        uses_gpu = any(layout.device.startswith("gpu") for layout in layouts)
    else:
        uses_gpu = mxnet().context.num_gpus() > 0
    report, finished = isolation.run(
        lambda supervisor: _reports(run, supervisor), BUDGET, uses_gpu=uses_gpu, onlooker=onlooker
    )
    report = report or _from_text_alone(run.error)
    notes = (*[STOOD_IN] * run.as_gpu, *[CUT_SHORT] * (not finished)) if report.findings else ()
    return dataclasses.replace(report, notes=notes, mxnet=mxnet().__version__, as_gpu=run.as_gpu)


@contextlib.contextmanager
def new_scene(
    cells: Sequence[Document],
    entries: Sequence[stacks.Entry],
    as_gpu: bool,
    supervisor: isolation.Supervisor,
) -> Iterator[Scene]:
    namespaces = {frame.f_code.co_filename: frame.f_globals for frame, _, _ in entries}
    notebook = Notebook(cells, namespaces)
    for filename in namespaces:
        if stacks.OWNERS[filename] is stacks.Owner.USER:
            notebook.document(filename)
    with gpu.standing_in() if as_gpu else contextlib.nullcontext():
        yield Scene(notebook, Prober(supervisor), as_gpu=as_gpu)


def _reports(run: Run, supervisor: isolation.Supervisor) -> Iterator[Report]:
    entries, text = stacks.unwound(run.error.__traceback__), inference.describe(run.error)
    with new_scene(run.cells, entries, run.as_gpu, supervisor) as scene:
        evidence = Evidence(scene, run.recorder or Recorder())
        failed = run.failed if run.recorder else evidence.repeat_failing_call(entries)
        fault = culprit.find(evidence, text, failed)
        if fault is None:
            return
        raised = scene.innermost(stacks.capture(entries, evidence.recorder.value_of))

        def report(finding: Finding, drawing: Drawing) -> Report:
            place = raised.place() if raised else None
            return Report((findings.raised_at(finding, place),), drawing.graph)

        drawing = Drawing(scene, [fault.step])
        caught = evidence.caught_before(fault.step)
        # Reading on runs the user's code, which may be slow or crash: report what is known first.
        yield report(
            next(with_fixes(planning.Planner(scene, fault, caught), drawing, text)), drawing
        )
        evidence.read_on(entries)
        planner = planning.Planner(scene, fault, caught)
        drawing = Drawing(scene, [alike.step for alike in planner.alike])
        for finding in with_fixes(planner, drawing, text):
            yield report(finding, drawing)


def with_fixes(planner: planning.Planner, drawing: Drawing, text: str) -> Iterator[Finding]:
    """The finding with its fixes as proposed, and then as replayed."""
    scene, fault = planner.scene, planner.fault

    def finding(plans: Sequence[planning.Plan]) -> Finding:
        repairs = [plan.repair for plan in plans[:1]] + odd_one.repairs(scene, fault)[:1]
        repair = next(filter(None, repairs), None)
        described = findings.describe(scene, fault, repair, planner.alike, drawing, text)
        fixes = tuple(offering.to_fix(plan, drawing) for plan in plans)
        return dataclasses.replace(described, fixes=fixes)

    plans = planner.untried()
    yield finding(offering.best(plans))
    yield finding(offering.best(map(planner.tried, plans)))


def _from_text_alone(error: BaseException) -> Report:
    """For an error that no recorded call explains, such as one from a worker process."""
    clue = decode(inference.describe(error))
    entries = stacks.unwound(error.__traceback__)
    is_users_own = entries and stacks.OWNERS[entries[0][0].f_code.co_filename] is stacks.Owner.USER
    if not clue or not clue.certain or (is_users_own and not clue.tvm):
        return Report()
    cleaned = stacks.without_our_frames(error.__traceback__)
    log = "".join(traceback.format_exception(type(error), error, cleaned, chain=False))
    return Report(explain(log).findings[:1])
