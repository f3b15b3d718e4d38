"""``inspect``: the inspector for a model, whether it works or not."""

from __future__ import annotations

import dataclasses
import os
import sys
from typing import TYPE_CHECKING, Any, Iterator, Sequence

from mxdtype_nb import analysis, cells, display, latest
from mxdtype_nb.diagnose.drawing import Drawing
from mxdtype_nb.diagnose.evidence import Evidence
from mxdtype_nb.diagnose.simulation import simulate
from mxdtype_nb.errors import InputError
from mxdtype_nb.explorer import explorer_for
from mxdtype_nb.fixes.planning import Planner
from mxdtype_nb.report import Finding, Report
from mxdtype_nb.runtime import blocks, isolation, stacks, subjects
from mxdtype_nb.runtime.inference import without_cpp_stack
from mxdtype_nb.runtime.loading import mxnet
from mxdtype_nb.runtime.recorder import Recorder
from mxdtype_nb.watching import paused

if TYPE_CHECKING:
    from mxdtype_nb.views.inspector import Inspector

_MOST_FINDINGS = 8


def inspect(model: Any, *inputs: Any, as_gpu: bool = False) -> Inspector:
    """Draw the dtypes of a Gluon Block, a Symbol, a Module or an exported prefix.

    `inputs` are MXNet or NumPy arrays. A Block needs them; a Symbol takes them for its data
    variables, in order. The model is left as it was. The widget's Report is its ``.report``.
    """
    with paused():
        if isinstance(model, (str, os.PathLike)):
            report = _of_files(model, inputs)
        else:
            report = _of_object(model, inputs, as_gpu, list(stacks.callers(sys._getframe(1))))
    report = dataclasses.replace(report, as_gpu=as_gpu, mxnet=mxnet().__version__)
    if report.findings:
        latest.keep(report, next((cell.name for cell in reversed(cells.so_far())), None))
    from mxdtype_nb.views.inspector import Inspector  # loaded while the model was traced

    return Inspector(report, explorer_for(report))


def _of_files(prefix: Any, inputs: Sequence[Any]) -> Report:
    from mxdtype_nb.exported import check

    report = check(prefix)
    names = [t.name for t in report.graph.tensors if t.role == "input"] if report.graph else []
    arrays = subjects.named(names, inputs)
    if not arrays:
        return report
    dtype = {name: subjects.dtype_of_input(array) for name, array in arrays.items()}
    return check(prefix, dtype=dtype, shape={name: array.shape for name, array in arrays.items()})


def _of_object(
    model: Any, inputs: Sequence[Any], as_gpu: bool, callers: list[stacks.Entry]
) -> Report:
    subjects.validate(model, inputs)
    documents = cells.so_far()

    def work(supervisor: isolation.Supervisor) -> Iterator[Report | InputError]:
        with analysis.new_scene(documents, callers, as_gpu, supervisor) as scene:
            evidence = Evidence(scene, Recorder())
            if blocks.is_block(model):
                evidence.call_again(model, subjects.arrays(inputs), {}, callers)
            else:
                base = stacks.capture(callers, evidence.recorder.value_of)
                subjects.add_graph(evidence.recorder, model, inputs, base)
            evidence.open_graphs()
            yield from _reports(evidence, as_gpu)

    with display.progress() as onlooker:
        uses_gpu = subjects.uses_gpu(model, inputs)
        result, finished = isolation.run(
            work, analysis.BUDGET, uses_gpu=uses_gpu, onlooker=onlooker
        )
    if not isinstance(result, Report):
        raise result or InputError(
            "the model could not be traced within the time and memory allowed"
        )
    return result if finished else dataclasses.replace(result, notes=(analysis.CUT_SHORT,))


def _reports(evidence: Evidence, as_gpu: bool) -> Iterator[Report | InputError]:
    scene, notes = evidence.scene, [analysis.STOOD_IN] * as_gpu
    drawing = Drawing(scene)
    faults = simulate(scene.steps, scene.prober).faults
    if evidence.stopped_by and not faults:
        reason = without_cpp_stack(evidence.stopped_by)
        if not drawing.graph.nodes:
            yield InputError(f"the model does not run on these inputs: {reason}")
            return
        notes.append(f"The forward pass stopped here, for another cause than dtypes: {reason}")
    found: list[Finding] = []
    yield Report((), drawing.graph, tuple(notes))
    distinct = {fault.signature: fault for fault in reversed(faults)}
    for fault in sorted(distinct.values(), key=faults.index)[:_MOST_FINDINGS]:
        text = fault.verdict.error or ""
        for finding in analysis.with_fixes(Planner(scene, fault, ()), drawing, text):
            yield Report((*found, finding), drawing.graph, tuple(notes))
        found.append(finding)
