"""Write a copy of an exported model that MXNet and the target both accept."""

from __future__ import annotations

import json
import os
from dataclasses import replace
from typing import Any, Iterator, Mapping, Sequence

from mxdtype_nb import logs
from mxdtype_nb.core import symbol_json
from mxdtype_nb.core.graph import Shape
from mxdtype_nb.errors import InputError
from mxdtype_nb.exported import comparing, options, rewriting
from mxdtype_nb.exported.checking import assumptions, findings_of, limits, not_known
from mxdtype_nb.exported.findings import Findings
from mxdtype_nb.exported.folding import fold
from mxdtype_nb.exported.formats import params_file, paths
from mxdtype_nb.exported.model import Model, open_model, session
from mxdtype_nb.records.finding import Finding
from mxdtype_nb.report import Report
from mxdtype_nb.sandbox.worker import Refusal
from mxdtype_nb.words import listing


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
        if original.shape_error and chosen.shapes:
            why = original.shape_error
            raise InputError(f"the model does not take the shape that was given: {why}")
        repaired, done = _repaired(original)
        notes = [*source.notes, *assumptions(original), *done]
        described = Findings(repaired, repaired.in_target, files.prefix)
        findings, achieved = _remaining(repaired, described), ""
        if not findings:
            shapes, guessed = comparing.input_shapes(original)
            with paths.staged(files) as draft:
                _write(repaired, draft, format)
                # What is compared is what a user will load: the files, read back.
                named = {name: value.dtype for name, value in repaired.inputs.items()}
                sizes = {n: s for n, s in chosen.shapes.items() if n in repaired.graph.variables}
                as_written = chosen._replace(every=None, named=named, shapes=sizes)
                written, _ = open_model(draft, as_written)
                findings, remarks = _compared(original, written, shapes, guessed)
                notes += remarks
                if not findings:
                    paths.publish(draft, files, force)
                    achieved = f"Wrote {files.symbol} and {files.params}."
                    notes += _how_to_import(repaired, files, shapes)
        if findings:
            notes.insert(0, "Nothing was written, because these faults would remain.")
        notes += limits(repaired)
        unknown = not_known(repaired)
        if achieved and unknown:
            achieved += f" Relay's verdict on {listing(unknown)} is not known."
        diagram, version = described.drawing.diagram, original.target_rules.version
        return Report(
            findings, diagram, tuple(notes), version, achieved=achieved, not_known=unknown
        )


def _repaired(original: Model) -> tuple[Model, list[str]]:
    notes = [f"Corrected __dtype__: {listing(list(original.stale))}."] if original.stale else []
    if original.unused:
        notes.append(f"Left out arrays that the graph does not use: {listing(original.unused)}.")
    model = replace(original, options=original.options._replace(every=None))
    for_relay = (rewriting.substitute, fold, rewriting.conform, rewriting.store_readably)
    for rewrite in for_relay if original.options.for_relay else (rewriting.conform,):
        graph, done = rewrite(model)
        model = model.with_graph(graph)
        notes += done
    return model, notes or ["The model needed no change."]


def _remaining(model: Model, described: Findings) -> tuple[Finding, ...]:
    findings = tuple(findings_of(model, described))
    if model.options.for_relay and model.in_mxnet.faults:
        findings += tuple(map(Findings(model, model.in_mxnet).of, model.in_mxnet.faults))
    return findings


def _write(model: Model, files: paths.Files, format: params_file.Format) -> None:
    graph = model.in_mxnet.graph
    arrays = {
        ("aux:" if any(model.target_rules.ports_of(graph, value).values()) else "arg:")
        + name: value.stored
        for name, value in graph.variables.items()
        if value.stored
    }
    with files.params.open("wb") as params, files.symbol.open("wb") as symbol:
        params_file.write(params, arrays, format)
        symbol.write(symbol_json.dumps(graph).encode())
        for file in (params, symbol):
            file.flush()
            os.fsync(file.fileno())


def _compared(
    original: Model, repaired: Model, shapes: dict[str, Shape], guessed: bool
) -> tuple[tuple[Finding, ...], list[str]]:
    unknown = [name for name in original.inputs if name not in shapes]
    if unknown:
        hint = f"give the shape of {listing(unknown)}, as in --shape {unknown[0]}=1,3,224,224"
        return (), [f"The two models were not compared. To compare them, {hint}."]
    try:
        difference = comparing.compare(original, repaired, shapes)
    except Refusal as refusal:
        return (), [f"The two models could not be compared: {logs.gist(str(refusal))}"]
    if difference.damaged:
        finding = Finding(
            kind="unsupported",
            headline="The repaired model overflows where the original does not",
            meaning=f"{difference.damaged:,} of its output values on the sample are not finite",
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


def _how_to_import(model: Model, files: paths.Files, shapes: dict[str, Shape]) -> Iterator[str]:
    if not model.options.for_relay:
        return
    inputs = {name: value.dtype for name, value in model.inputs.items()}
    shape = ", ".join(f"{_literal(name)}: {shapes.get(name, 'SHAPE')}" for name in inputs)
    checkpoint = f"{_literal(files.prefix)}, {files.epoch}"
    yield f"Load it: sym, args, aux = mx.model.load_checkpoint({checkpoint})"
    yield (
        f"Import it: mod, params = relay.frontend.from_mxnet(sym, shape={{{shape}}}, "
        f"dtype={_literal(inputs)}, arg_params=args, aux_params=aux)"
    )
    if len({*inputs.values(), *(stored.dtype for stored in model.params.values())}) > 1:
        flags = " ".join(f"--dtype {name}={dtype}" for name, dtype in inputs.items())
        yield (
            f"dtype must be a dict there ({flags} for mxdtype check): from_mxnet refuses a string, "
            "because the model holds more than one dtype."
        )


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
