"""Put a fault into words: the Finding record, without its fixes."""

from __future__ import annotations

import linecache
from dataclasses import replace
from typing import Iterable, Iterator, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.decode import decode
from mxdtype_nb.diagnose import origins
from mxdtype_nb.diagnose.drawing import Drawing, parameter_name
from mxdtype_nb.diagnose.lineage import Link, lineage
from mxdtype_nb.diagnose.odd_one import Repair
from mxdtype_nb.diagnose.scene import Scene, ports_of
from mxdtype_nb.diagnose.simulation import Fault
from mxdtype_nb.graph import Place
from mxdtype_nb.report import Finding, Kind, Operand
from mxdtype_nb.runtime import fatal, operators, symbols, trace
from mxdtype_nb.runtime.gpu_graph import has_gpu_only_float16
from mxdtype_nb.runtime.inference import without_cpp_stack
from mxdtype_nb.runtime.trace import Step
from mxdtype_nb.source.documents import Spot
from mxdtype_nb.source.names import DEFINITIONS

_MOST_OPERANDS = 12
_WEIGHTS = ("weight", "bias", "gamma", "beta", "moving_mean", "moving_var")


def kind_of(scene: Scene, fault: Fault) -> Kind:
    if fault.step.call.op == trace.LOAD:
        return "load"
    clue = decode(fault.verdict.error or "")
    if len(set(fault.dtypes)) == 1:
        return "mismatch" if clue and clue.kind == "mismatch" and not clue.either else "unsupported"
    if clue and clue.certain and not clue.either:
        return clue.kind
    step = fault.step  # the text cannot tell, so see whether the odd dtype can be used at all
    repairs = scene.prober.repairs(step, fault.dtypes, fault.backward)
    return "mismatch" if any(repair[0] == fault.dtypes[0] for repair in repairs) else "unsupported"


def describe(
    scene: Scene,
    fault: Fault,
    repair: Repair | None,
    alike: Sequence[Fault],
    drawing: Drawing,
    error_text: str,
) -> Finding:
    step, kind = fault.step, kind_of(scene, fault)
    links = _odd_lineage(scene, fault, repair)
    odd = {link.value for link in links[:1]}
    if repair and not step.subject:
        odd = {move.value for move in repair.moves}
    changed = [i for i, d in enumerate(fault.dtypes) if repair and repair.dtypes[i] != d]
    accepts = scene.prober.accepts(step, repair.dtypes, changed) if repair else ()
    clue = decode(error_text) or decode(fault.verdict.error or "")
    place = _fault_place(scene, fault)
    trail = _trail(scene, step, links)
    op = _operator(scene, step)
    return Finding(
        kind=kind,
        headline=_headline(fault, kind, repair, accepts, op or step.call.op),
        dtypes=tuple(sorted({*fault.dtypes, *(clue.dtypes if clue else ())})),
        op=op,
        block=".".join(step.scope.path) if step.scope else None,
        layer=scene.layer(step.scope) if step.scope else step.node or None,
        device=step.layouts[0].device if step.layouts else None,
        operands=_operands(fault, odd),
        accepts=accepts,
        same_at=_distinct(_where(scene, f.step) for f in alike if _differs(scene, f.step, step)),
        fault=place,
        library=_library_place(step),
        origin=trail[0] if trail else None,
        trail=tuple(p for p in trail[1:] if not _is_same_line(p, place)),
        message=clue.message if clue else _first_line(error_text),
        meaning=clue.meaning if clue else "",
        notes=tuple(_notes(scene, fault)),
        nodes=_distinct(drawing.node_ids.get(f.step) for f in (fault, *alike)),
        path=drawing.tensor_ids(link.value for link in reversed(links)),
    )


def raised_at(finding: Finding, place: Place | None) -> Finding:
    """Add where the traceback points, if that is not the fault."""
    return finding if _is_same_line(place, finding.fault) else replace(finding, raised=place)


def _is_same_line(one: Place | None, other: Place | None) -> bool:
    return bool(one and other and (one.file, one.line) == (other.file, other.line))


def _notes(scene: Scene, fault: Fault) -> Iterator[str]:
    step = fault.step
    on_cpu = not scene.as_gpu and all(layout.device.startswith("cpu") for layout in step.layouts)
    if on_cpu and set(fault.dtypes) == {"float16"} and has_gpu_only_float16(step.call.op):
        yield (
            f"Only GPU builds have a float16 {step.call.op}. If this code is meant for a GPU, "
            "use --as-gpu to see its other dtype errors here."
        )
    if step.call.op == "multi_all_finite":
        yield "AMP's loss scaler checks all gradients in one call, as the dtype of the first."
    if step.passes_through("mxnet/initializer.py") and step.scope:
        yield (
            "The initializer failed, at the first call. Call the model once in float32, or give "
            "its layers their input sizes, and cast it after that."
        )
    for name in scene.notebook.changed:
        yield f"{name} has changed since it was imported. Reload it, and run this again."
    if fatal.STOPPED in (fault.verdict.error or ""):
        yield "On this release of MXNet the call kills the process, so it was stopped beforehand."


def _distinct(texts: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, texts)))


def _first_line(text: str) -> str:
    line = without_cpp_stack(text).rpartition("\n")[2]
    return "" if fatal.STOPPED in line else line[-300:]


def _operator(scene: Scene, step: Step) -> str | None:
    if step.call.op == trace.GRADIENT_BUFFER:  # the one whose backward pass writes to it
        readers = [other for other in scene.readers(step.inputs[0]) if other.differentiated]
        return next((other.call.op for other in readers if other.call.op != step.call.op), None)
    if step.call.op == trace.HEAD_GRADIENT:  # the backward pass starts at the head's operator
        maker = step.inputs[0].step
        while maker and maker.call.op == trace.PASS_ON:
            maker = maker.inputs[0].step
        return maker.call.op if maker else None
    is_registered = step.call.op not in (trace.LOAD, trace.PUSH)
    return step.call.op if is_registered else None


def _headline(
    fault: Fault, kind: Kind, repair: Repair | None, accepts: Sequence[str], op: str
) -> str:
    step, given = fault.step, fault.dtypes
    op = operators.spoken(op)
    if fatal.STOPPED in (fault.verdict.error or "") and len(set(given)) == 1:
        return (fault.verdict.error or "").replace(fatal.STOPPED, "")
    if step.call.op == trace.LOAD:
        return f"{parameter_name(step.inputs[0])} is {given[0]}, but the file holds {given[1]}"
    if step.call.op == trace.HEAD_GRADIENT:
        return f"a {given[1]} head gradient was given for a {given[0]} output"
    if step.call.op == trace.GRADIENT_BUFFER:
        return f"a {given[1]} gradient buffer was given for a {given[0]} array"
    if not repair and operators.requested_dtype(step.call):
        return f"{op} cannot make {operators.requested_dtype(step.call)}"
    if step.subject and len(set(given)) > 1:
        optimizer = type(step.subject()).__name__ if step.subject() else "the optimizer"
        mixed = " and ".join(dict.fromkeys(given))
        return f"{optimizer} mixes {mixed}: its state and the weights differ"
    op = f"the backward pass of {op}" if fault.backward else op
    if not repair:
        return f"{op} does not take {' with '.join(dict.fromkeys(given))}"
    move = repair.moves[0]
    port = ports_of(step)[step.inputs.index(move.value)]
    if kind == "unsupported":
        subject = "computes" if move.value is step.inputs[0] else f"takes its {port}"
        is_short = 0 < len(accepts) <= 2
        only = f"{subject} only in {' or '.join(accepts)}" if is_short else "has no kernel for it"
        return f"{move.source} reached {op}, which {only}"
    if symbols.is_weight(move.value) and not move.value.is_gradient and port in _WEIGHTS:
        return f"the {port} of {op} is {move.source}, but must be {move.target} for this data"
    others = zip(ports_of(step), step.inputs, given)
    weights = [p for p, v, dtype in others if symbols.is_weight(v) and dtype == move.target]
    if weights and weights[0] in _WEIGHTS:
        return f"{move.source} reached {op}, whose {weights[0]} is {move.target}"
    return f"{move.source} meets {move.target} in {op}"


def _odd_lineage(scene: Scene, fault: Fault, repair: Repair | None) -> Sequence[Link]:
    step = fault.step
    chains = [lineage(scene, step, value) for value in dict.fromkeys(step.inputs[:_MOST_OPERANDS])]
    if step.subject or step.call.op in (trace.LOAD, "multi_all_finite"):
        # State and files have their dtype by default; what was chosen is that of the weights.
        weights = [chain for chain in chains if symbols.is_weight(chain[-1].value)]
        weights.sort(key=lambda chain: chain[0].value.dtype == dtypes.DEFAULT)
        if weights:
            return weights[0]
    return repair.moves[0].links if repair else next(iter(chains), [])


def _trail(scene: Scene, step: Step, links: Sequence[Link]) -> list[Place]:
    others = [lineage(scene, step, value) for value in step.inputs[:_MOST_OPERANDS]]
    for chain in filter(None, (links, *others)):  # if one side's origin is unknown, the other's
        spots: list[Spot | None] = list(origins.origin_of(scene, chain).trail)
        if spots:
            spots += [scene.issuer(link.reader) for link in reversed(chain[1:])]
            places = [s.place() for s in spots if s and not isinstance(s.node, DEFINITIONS)]
            by_line: dict[tuple[str, int], Place] = {}
            for place in filter(None, places):
                by_line.setdefault((place.file, place.line), place)
            return list(by_line.values())
    call = scene.issuer(step) if operators.requested_dtype(step.call) else None
    return list(filter(None, [call.place() if call else None]))


def _fault_place(scene: Scene, fault: Fault) -> Place | None:
    step = fault.step
    if fault.backward:
        step = next((s for s in reversed(scene.steps) if s.call.op == trace.HEAD_GRADIENT), step)
    spot = scene.issuer(step)
    return spot.place() if spot else None


def _library_place(step: Step) -> Place | None:
    """The innermost frame of an installed package other than MXNet, inside the user's call."""
    for frame in step.built or step.stack:
        if frame.is_user:
            break
        path = frame.code.co_filename.replace("\\", "/")
        if "-packages/" in path and not frame.is_in("-packages/mxnet/"):
            source = linecache.getline(frame.code.co_filename, frame.line).strip()
            return Place(path.rpartition("-packages/")[2], frame.line, source)
    return None


def _operands(fault: Fault, odd: set[trace.Value]) -> tuple[Operand, ...]:
    step = fault.step
    rows = [
        Operand(
            port, dtype, v in odd, layout.shape, parameter_name(v) if symbols.is_weight(v) else None
        )
        for port, v, dtype, layout in zip(ports_of(step), step.inputs, fault.dtypes, step.layouts)
    ]
    return tuple(row for i, row in enumerate(rows) if i < _MOST_OPERANDS or row.odd)[
        : 2 * _MOST_OPERANDS
    ]


def _where(scene: Scene, step: Step) -> str | None:
    if step.scope and not scene.is_direct(step):
        return scene.layer(step.scope).rpartition(" (")[0]
    spot = scene.issuer(step)
    place = spot.place() if spot else None
    return step.node or (str(place) if place else None)


def _differs(scene: Scene, one: Step, other: Step) -> bool:
    return _where(scene, one) != _where(scene, other)
