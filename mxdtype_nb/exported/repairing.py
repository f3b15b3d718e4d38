"""Write a copy of an exported model that MXNet and the target both accept."""

from __future__ import annotations

import json
import os
from typing import Any, Iterator, Mapping, Sequence

from mxdtype_nb.errors import InputError
from mxdtype_nb.exported import comparing, options, params_file, paths, rewriting, symbol_file
from mxdtype_nb.exported.checking import assumptions, findings_of, limits
from mxdtype_nb.exported.drawing import to_graph
from mxdtype_nb.exported.findings import Findings
from mxdtype_nb.exported.folding import fold
from mxdtype_nb.exported.model import Shape, listing
from mxdtype_nb.exported.oracle import gist
from mxdtype_nb.exported.subject import Subject, open_model, session
from mxdtype_nb.exported.worker import Refusal
from mxdtype_nb.report import Finding, Report


def repair(
    prefix: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    target: str = "relay",
    dtype: Any = None,
    shape: Mapping[str, Sequence[int]] | None = None,
    device: str | None = None,
    epoch: int | None = None,
    force: bool = False,
) -> Report:
    """Write a repaired copy under the prefix `out`. The other options are those of `check`.

    The report's graph is the copy's, and its notes say what changed. Its findings are what could
    not be repaired; if there are any, nothing is written. Existing files are replaced only with
    `force`, and the originals never.
    """
    chosen = options.parse(target, dtype, shape, device)
    with session():
        source = paths.locate(prefix, epoch)
        files = paths.destination(out, source, force)
        original, format = open_model(source, chosen)
        _require_fitting_shapes(original)
        repaired, done = _mended(original)
        notes = [*source.notes, *assumptions(original), *done]
        findings, achieved = _remaining(repaired), ""
        if not findings:
            shapes, guessed = comparing.input_shapes(original)
            with paths.staged(files) as draft:
                _write(repaired, draft, format)
                # What is compared is what a user will load: the files, read back.
                written, _ = open_model(draft, repaired.options)
                findings, remarks = _compared(original, written, shapes, guessed)
                notes += remarks
                if not findings:
                    paths.publish(draft, files, force)
                    achieved = f"Wrote {files.symbol} and {files.params}."
                    notes += _how_to_import(repaired, files, shapes)
        if findings:
            notes.insert(0, "Nothing was written, because these faults would remain.")
        flow = repaired.in_relay if chosen.for_relay else repaired.in_mxnet
        graph = to_graph(repaired, flow, files.prefix)
        notes += limits(repaired)
        return Report(findings, graph, tuple(notes), original.oracle.version, achieved=achieved)


def _require_fitting_shapes(subject: Subject) -> None:
    complaint = subject.shapes[1]
    if complaint and subject.options.shapes:
        raise InputError(f"the model does not take the shape that was given: {complaint}")


def _mended(original: Subject) -> tuple[Subject, list[str]]:
    notes = [
        f"Corrected __dtype__: {listing([operand.name for operand in stale.operands])}."
        for stale in Findings(original, original.in_mxnet, ()).stale_declarations()
    ]
    unused = [name for name in original.model.params if name not in original.model.variables]
    if unused:
        notes.append(f"Left out arrays that the graph does not use: {listing(unused)}.")
    subject = original
    for_relay = (rewriting.substitute, fold) if original.options.for_relay else ()
    for step in (*for_relay, rewriting.conform):
        model, done = step(subject)
        subject = subject.with_model(model)
        notes += done
    subject = subject.with_model(rewriting.declare_dtypes(subject))
    return subject, notes or ["The model needed no change."]


def _remaining(subject: Subject) -> tuple[Finding, ...]:
    findings = tuple(findings_of(subject))
    if subject.options.for_relay:
        findings += tuple(Findings(subject, subject.in_mxnet, ()).conflicts("MXNet"))
    return findings


def _write(subject: Subject, files: paths.Files, format: params_file.Format) -> None:
    arrays = {
        f"{'aux' if any(state for _, state in subject.ports_of(name)) else 'arg'}:{name}": stored
        for name, stored in subject.model.params.items()
    }
    with files.params.open("wb") as params, files.symbol.open("wb") as symbol:
        params_file.write(params, arrays, format)
        symbol.write(symbol_file.dumps(subject.model).encode())
        for file in (params, symbol):
            file.flush()
            os.fsync(file.fileno())


def _compared(
    original: Subject, repaired: Subject, shapes: dict[str, Shape], guessed: bool
) -> tuple[tuple[Finding, ...], list[str]]:
    unknown = [name for name in original.data_inputs if name not in shapes]
    if unknown:
        hint = f"give the shape of {listing(unknown)}, as in --shape {unknown[0]}=1,3,224,224"
        return (), [f"The two models were not compared. To compare them, {hint}."]
    try:
        difference = comparing.compare(original, repaired, shapes)
    except Refusal as refusal:
        return (), [f"The two models could not be compared: {gist(refusal)}"]
    if difference.spoilt:
        finding = Finding(
            kind="unsupported",
            headline="The repaired model overflows where the original does not",
            meaning=f"{difference.spoilt:,} of its output values on the sample are not finite",
        )
        return (finding,), []
    sample = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
    notes = [
        f"The largest difference between the two models is {difference.largest:.3g}, in outputs "
        f"as large as {difference.scale:.3g}. Both ran on the CPU on random input ({sample}), "
        "each operator computing in float32 or wider and rounding to its own dtype."
    ]
    if difference.not_finite:
        notes.append(
            f"{difference.not_finite:,} output values were left out of that comparison: they are "
            "not finite in the original either."
        )
    if not difference.scale:
        notes.append(
            "That comparison shows little: the original's outputs are all 0 or not finite."
        )
    if guessed:
        notes.append("That shape is a guess that fits the parameters. Give yours with --shape.")
    return (), notes


def _how_to_import(subject: Subject, files: paths.Files, shapes: dict[str, Shape]) -> Iterator[str]:
    if not subject.options.for_relay:
        return
    inputs = {name: subject.input_dtypes[name] for name in subject.data_inputs}
    shape = ", ".join(f"{_literal(name)}: {shapes.get(name, 'SHAPE')}" for name in inputs)
    checkpoint = f"{_literal(files.prefix)}, {files.epoch}"
    yield f"Load it: sym, args, aux = mx.model.load_checkpoint({checkpoint})"
    yield (
        f"Import it: mod, params = relay.frontend.from_mxnet(sym, shape={{{shape}}}, "
        f"dtype={_literal(inputs)}, arg_params=args, aux_params=aux)"
    )
    if len({*inputs.values(), *(stored.dtype for stored in subject.model.params.values())}) > 1:
        flags = " ".join(f"--dtype {name}={dtype}" for name, dtype in inputs.items())
        yield (
            f"dtype must be a dict there ({flags} for mxdtype check): from_mxnet refuses a string, "
            "because the model holds more than one dtype."
        )


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
