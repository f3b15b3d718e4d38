"""Write a copy of an exported model that MXNet and the target both accept."""

from __future__ import annotations

import json
import os
from dataclasses import replace
from pathlib import Path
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
from mxdtype_nb.exported.model import Model, open_model, refusals_as_bad_input, session
from mxdtype_nb.exported.onnx import repairing as onnx_repairing
from mxdtype_nb.exported.onnx.exporting import sample_for
from mxdtype_nb.records.finding import Finding
from mxdtype_nb.report import Report
from mxdtype_nb.sandbox.worker import Refusal
from mxdtype_nb.words import listing

_REWRITES = {
    "mxnet": (rewriting.conform,),
    "relay": (
        rewriting.keep_amp_casts,
        rewriting.substitute,
        fold,
        rewriting.conform,
        rewriting.store_readably,
    ),
    "onnx": (rewriting.keep_amp_casts, fold, rewriting.conform),
}
_NOT_WRITTEN = "Nothing was written, because these faults would remain."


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
    """Write a repaired copy under the prefix `out`; for ONNX, ``out.onnx``.

    The other options are those of `check`.

    The report's graph is the copy's, and its notes say what changed. Its findings are what could
    not be repaired; if there are any, nothing is written. Existing files are replaced only with
    `force`, and the originals never.
    """
    chosen = options.parse(target, dtype, shape, device)
    with session():
        source = paths.locate(prefix, epoch)
        if chosen.for_onnx:
            with refusals_as_bad_input():
                return _to_onnx(source, paths.onnx_destination(out, force), chosen, force)
        files = paths.destination(out, source, force)
        original, format = open_model(source, chosen)
        if original.shape_error and chosen.shapes:
            why = original.shape_error
            raise InputError(f"the model does not take the shape that was given: {why}")
        repaired, done = _repaired(original)
        notes = [*source.notes, *assumptions(original), *(done or ["The model needed no change."])]
        described = Findings(repaired, repaired.in_target, files.prefix)
        findings, achieved = _remaining(repaired, described), ""
        if not findings:
            shapes, guessed = comparing.input_shapes(original)
            with paths.staged(files.symbol) as folder:
                draft = paths.named(os.path.join(folder, "new"), files.epoch)
                _write(repaired, draft, format)
                # What is compared is what a user will load: the files, read back.
                named = {name: value.dtype for name, value in repaired.inputs.items()}
                sizes = {n: s for n, s in chosen.shapes.items() if n in repaired.graph.variables}
                as_written = chosen._replace(every=None, named=named, shapes=sizes)
                written, _ = open_model(draft, as_written)
                findings, remarks = _compared(original, written, shapes, guessed)
                notes += remarks
                if not findings:
                    paths.publish({draft.symbol: files.symbol, draft.params: files.params}, force)
                    achieved = f"Wrote {files.symbol} and {files.params}."
                    notes += _how_to_import(repaired, files, shapes)
        if findings:
            notes.insert(0, _NOT_WRITTEN)
        notes += limits(repaired)
        unknown = not_known(repaired)
        if achieved and unknown:
            achieved += f" Relay's verdict on {listing(unknown)} is not known."
        diagram, version = described.drawing.diagram, original.target_rules.version
        return Report(
            findings, diagram, tuple(notes), version, achieved=achieved, not_known=unknown
        )


def _to_onnx(source: paths.Files, target: Path, chosen: options.Options, force: bool) -> Report:
    original, _ = open_model(source, chosen)
    sample = sample_for(original)
    model, done = _repaired(original)
    findings, achieved = tuple(map(Findings(model, model.in_mxnet).of, model.in_mxnet.faults)), ""
    if not findings:
        with paths.staged(target) as folder:
            draft = Path(folder, "new.onnx")
            model, findings, remarks = onnx_repairing.write(original, model, sample, str(draft))
            done += remarks
            if not findings:
                paths.publish({draft: target}, force)
                achieved = f"Wrote {target}."
    notes = (*([] if achieved else [_NOT_WRITTEN]), *source.notes, *assumptions(original), *done)
    diagram = Findings(model, model.in_mxnet, source.prefix).drawing.diagram
    return Report(findings, diagram, notes, original.target_rules.version, achieved=achieved)


def _repaired(original: Model) -> tuple[Model, list[str]]:
    notes = [f"Corrected __dtype__: {listing(list(original.stale))}."] if original.stale else []
    if original.unused:
        notes.append(f"Left out arrays that the graph does not use: {listing(original.unused)}.")
    model = replace(original, options=original.options._replace(every=None))
    for rewrite in _REWRITES[original.options.target]:
        graph, done = rewrite(model)
        model = model.with_graph(graph)
        notes += done
    return model, notes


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
    notes = comparing.notes_on(difference, "the two models", f"random input ({sample})")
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
