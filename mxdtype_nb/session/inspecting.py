"""``inspect``: the inspector for a model, whether it works or not."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import sys
import weakref
from typing import TYPE_CHECKING, Any, Iterator, Sequence

from mxdtype_nb.core.describe import refusal
from mxdtype_nb.core.mode import Mode
from mxdtype_nb.core.propagate import likeness, propagate
from mxdtype_nb.core.values.measurements import Measurements
from mxdtype_nb.diagnose import aftermath
from mxdtype_nb.diagnose.evidence import Evidence
from mxdtype_nb.diagnose.trace import Trace
from mxdtype_nb.errors import InputError
from mxdtype_nb.fixes.proposal import Diagnosis
from mxdtype_nb.fixes.propose import Proposer
from mxdtype_nb.fixes.what_if.locating import LocatedDrawing
from mxdtype_nb.logs import without_cpp_stack
from mxdtype_nb.mx import blocks, forking, hooks, inspected, stacks
from mxdtype_nb.mx.hooks.values import checking
from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.mx.recorder import Recorder, muted
from mxdtype_nb.mx.supervisor import Supervisor
from mxdtype_nb.mx.values.checker import Checker
from mxdtype_nb.records.diagram import Diagram
from mxdtype_nb.records.finding import Finding
from mxdtype_nb.report import Report
from mxdtype_nb.sandbox.inside import is_trial
from mxdtype_nb.sandbox.isolation import Isolated
from mxdtype_nb.session import cells, diagnosis, latest, pipeline, progress
from mxdtype_nb.session.explorer import Sample, explorer_for
from mxdtype_nb.session.watching import mention_kept_error, paused
from mxdtype_nb.views.phrases import EMULATED

if TYPE_CHECKING:
    from mxdtype_nb.views.inspector import Inspector

_MOST_FINDINGS = 8
_UNTRACED = "the model could not be traced within the time and memory allowed"


def inspect(model: Any, *inputs: Any, as_gpu: bool = False, values: bool = False) -> Inspector:
    """Draw the dtypes of a Gluon Block, a Symbol, a Module or an exported prefix.

    `inputs` are MXNet or NumPy arrays. A Block needs them; a Symbol takes them for its data
    variables, in order. The model is left as it was. The widget's Report is its ``.report``.
    With `values`, a Block or a Module is run on the inputs, and the values are checked too.
    """
    if values:
        inspected.validate_for_values(model, inputs)
    if isinstance(model, (str, os.PathLike)):
        with paused():
            report = Report() if is_trial() else _of_files(model, inputs, as_gpu)
    elif is_trial():
        report = _in_trial(model, inputs, values)
    else:
        with paused():
            forking.keep_unread_error()
            mention_kept_error()
            inspected.validate(model, inputs)
            callers = list(stacks.callers(sys._getframe(1)))
            report = _of_object(model, inputs, Mode(as_gpu, values), callers)
    report = dataclasses.replace(report, as_gpu=as_gpu, mxnet=mxnet().__version__)
    if report.findings:
        latest.keep(report)
    from mxdtype_nb.views.inspector import Inspector  # slow to import

    is_ready = blocks.is_block(model) and inspected.has_weights(model)
    sample = Sample(weakref.ref(model), inputs) if is_ready else None
    return Inspector(report, explorer_for(report, sample))


def _of_files(prefix: Any, inputs: Sequence[Any], as_gpu: bool) -> Report:
    from mxdtype_nb.exported import check

    graph = check(prefix).graph or Diagram()
    arrays = inspected.named([t.name for t in graph.tensors if t.role == "input"], inputs)
    report = check(
        prefix,
        dtype={name: inspected.dtype_of_input(array) for name, array in arrays.items()} or None,
        shape={name: array.shape for name, array in arrays.items()},
        device="gpu" if as_gpu else "cpu",
    )
    return dataclasses.replace(report, findings=_gathered(report.findings))


def _gathered(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """`check` lists every node at fault; here, as for a live model, alike ones are one finding."""
    alike: dict[object, Finding] = {}
    for finding in findings:
        key = likeness(finding.op, [operand.dtype for operand in finding.operands], finding.kind)
        first = alike.setdefault(key, finding)
        if first is not finding:
            same_at = *first.same_at, (finding.layer or "").rpartition(" (")[0]
            alike[key] = dataclasses.replace(
                first, same_at=same_at, nodes=first.nodes + finding.nodes
            )
    return tuple(alike.values())


def _of_object(
    model: Any, inputs: Sequence[Any], mode: Mode, callers: list[stacks.LiveFrame]
) -> Report:
    documents, on_gpu = cells.so_far(), inspected.uses_gpu(model, inputs)

    def work(supervisor: Supervisor) -> Iterator[Diagnosis | InputError]:
        with diagnosis.new_trace(documents, callers, mode.as_gpu, supervisor) as trace:
            evidence = _recorded(trace, model, inputs, callers)
            left = aftermath.of_inspection(evidence, stacks.capture(callers, Recorder().value_of))
            notes = (EMULATED,) if mode.as_gpu else ()
            known = Diagnosis(Report(notes=notes), aftermath=left, has_replayed=True)
            fed = [] if blocks.is_block(model) else inspected.data_names(model)
            yield from _diagnoses(evidence, LocatedDrawing(trace, fed=fed), known)
            if not mode.values or evidence.stopped_by or propagate(trace.graph, trace.rules).faults:
                return
            recorder, measured = _measure(model, inputs)
        run = diagnosis.Run(None, documents, recorder, mode=mode, measured=measured)
        for found in diagnosis.diagnoses(run, supervisor):
            all_notes = (*notes, *measured.notes)
            report = dataclasses.replace(found.report, notes=all_notes, values_checked=True)
            yield dataclasses.replace(found, report=report, aftermath=left)

    with progress.shown() as shown:
        isolated = Isolated(work, meanwhile=shown.prepare)
        finished, found = isolated.run(pipeline.diagnosis_seconds(), on_gpu), isolated.best
        if not isinstance(found, Diagnosis):
            raise found or InputError(_UNTRACED)
        setting = latest.Setting(found, documents, mode, on_gpu)
        latest.note_setting(found.report, setting)
        if not finished:
            return dataclasses.replace(found.report, notes=(pipeline.CUT_SHORT,))
        if not found.report.findings:
            return found.report
        shown.found(found.report)
        return pipeline.tried(setting, shown)


def _recorded(
    trace: Trace, model: Any, inputs: Sequence[Any], callers: list[stacks.LiveFrame]
) -> Evidence:
    evidence = Evidence(trace, Recorder())
    if blocks.is_block(model):
        evidence.call_again(model, inspected.arrays(model, inputs), {}, callers)
    else:
        base = stacks.capture(callers, evidence.recorder.value_of)
        inspected.add_graph(evidence.recorder, model, inputs, base)
    evidence.open_graphs()
    return evidence


def _measure(model: Any, inputs: Sequence[Any]) -> tuple[Recorder, Measurements]:
    recorder, checker = Recorder(), Checker()
    unhybridized = blocks.imperative(model) if blocks.is_block(model) else contextlib.nullcontext()
    with unhybridized, hooks.recording(recorder), checking(recorder, checker):
        inspected.forward(model, inputs)
    return recorder, checker.conclude()


def _diagnoses(
    evidence: Evidence, drawing: LocatedDrawing, known: Diagnosis
) -> Iterator[Diagnosis | InputError]:
    """Each diagnosis, with one more finding. Only the first finding's fixes get trials."""
    trace, notes = evidence.trace, known.report.notes
    faults = propagate(trace.graph, trace.rules).faults
    stopped = "" if faults else without_cpp_stack(evidence.stopped_by or "")
    if stopped and not drawing.diagram.nodes:
        yield InputError(f"the model does not run on these inputs: {stopped}")
        return
    if stopped:
        notes += (f"The forward pass stopped here, for another cause than dtypes: {stopped}",)
    yield dataclasses.replace(
        known, report=Report((), drawing.diagram, notes, has_stopped=bool(stopped))
    )
    found: list[Diagnosis] = []
    distinct = {fault.likeness: fault for fault in reversed(faults)}
    for fault in sorted(distinct.values(), key=faults.index)[:_MOST_FINDINGS]:
        proposer = Proposer(trace, fault, ())
        found.append(diagnosis.described(known, proposer, drawing, fault.verdict.error or ""))
        findings = tuple(pipeline.untried(one).findings[0] for one in found)
        yield dataclasses.replace(found[0], report=Report(findings, drawing.diagram, notes))


def _in_trial(model: Any, inputs: Sequence[Any], values: bool) -> Report:
    """A fix for what `inspect` found holds if the model now runs, or a graph's types agree."""
    if values or blocks.is_block(model):
        inspected.forward(model, inputs)
        return Report()
    with muted(), diagnosis.new_trace((), (), False, Supervisor(float("inf"))) as trace:
        _recorded(trace, model, inputs, [])
        if faults := propagate(trace.graph, trace.rules).faults:
            raise mxnet().MXNetError(refusal(faults[0].step.call.op, faults[0].dtypes))
    return Report()
