"""List every dtype conflict of an exported model. Only for ONNX is it run."""

from __future__ import annotations

import os
import shlex
from dataclasses import replace
from typing import Any, Iterator, Mapping, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.core import ops
from mxdtype_nb.exported import options
from mxdtype_nb.exported.findings import Findings
from mxdtype_nb.exported.formats import paths
from mxdtype_nb.exported.model import Model, open_model, refusals_as_bad_input, session
from mxdtype_nb.exported.onnx.checking import PlainExport
from mxdtype_nb.exported.targets import relay
from mxdtype_nb.exported.targets.relay_converters import UNTABLED
from mxdtype_nb.records.finding import Finding, Fix
from mxdtype_nb.report import Report
from mxdtype_nb.words import listing

_REPAIRS = {
    "mxnet": "Write a copy that MXNet accepts",
    "relay": "Write a copy that both MXNet and Relay accept",
    "onnx": "Write an ONNX file that gives MXNet's numbers",
}


def check(
    prefix: str | os.PathLike[str],
    *,
    target: str = "mxnet",
    dtype: Any = None,
    shape: Mapping[str, Sequence[int]] | None = None,
    device: str | None = None,
    epoch: int | None = None,
) -> Report:
    """Find what `target`, "mxnet", "relay" or "onnx", would refuse in an exported model.

    `prefix` is what was given to ``export``, or either file's name. `dtype` is that of every
    input, or a dict by input name; for Relay these are from_mxnet's two forms. `shape` gives
    inputs' shapes, which ONNX needs. With `device`, "cpu" or "gpu", missing kernels are findings
    too. `epoch` defaults to the last. Raises InputError for an unusable file or option.
    """
    with session():
        files = paths.locate(prefix, epoch)
        model, _ = open_model(files, options.parse(target, dtype, shape, device))
        described = Findings(model, model.in_target, files.prefix)
        command = _repair_command(files, model.options)
        if model.options.for_onnx:
            with refusals_as_bad_input():
                plain = PlainExport(model, described, files.symbol.read_text("utf-8-sig"))
            found, told, unknown = plain.findings, plain.notes, tuple(plain.not_known)
        else:
            found, told = [*findings_of(model, described)], [*limits(model)]
            unknown = not_known(model)
        findings = tuple(replace(f, fixes=(*f.fixes, command)) for f in found)
        notes = (*files.notes, *assumptions(model), *_asides(model, described, files), *told)
        diagram, version = described.drawing.diagram, model.target_rules.version
        is_right = model.options.for_onnx and not (findings or unknown)
        achieved = "A plain export gives MXNet's numbers in onnxruntime" if is_right else ""
        return Report(findings, diagram, notes, version, achieved=achieved, not_known=unknown)


def findings_of(model: Model, described: Findings) -> Iterator[Finding]:
    """`described` is for the model in its target."""
    if model.options.for_relay:
        yield from described.unreadable(relay.UNREADABLE)
    if model.options.for_relay and model.options.every:
        yield from described.string_dtype(model.options.every)
    yield from map(described.of, model.in_target.faults)
    if not model.options.for_relay:
        yield from described.stale_declarations()
    elif model.options.device:
        types = model.target_rules.types
        lacking = [f for f in model.on_device.faults if not types.check(f.step, f.dtypes).refused]
        yield from map(Findings(model, model.on_device).of, lacking)


def assumptions(model: Model) -> Iterator[str]:
    taken = list(map("=".join, model.guessed.items()))
    if taken:
        yield f"The inputs were taken to be {listing(taken)}. If they are not, give --dtype."


def not_known(model: Model) -> tuple[str, ...]:
    """The operators on which the target's verdict is not known."""
    if not model.options.for_relay:
        return ()
    casts = {step.call.op for step in relay.droppable_casts(model.graph)}
    return (*_unconverted(model), *_untabled(model), *sorted(casts))


def _unconverted(model: Model) -> list[str]:
    return sorted(set(relay.unconverted(model.in_relay.graph, model.target_rules.relay)))


def _untabled(model: Model) -> list[str]:
    return sorted({step.call.op for step in model.graph.steps} & UNTABLED)


def limits(model: Model) -> Iterator[str]:
    """What could not be checked."""
    custom = [step.node for step in model.graph.steps if step.call.op == ops.CUSTOM]
    if custom:
        yield (
            f"Custom operators were not checked, and are taken to keep their first input's dtype: "
            f"{listing(custom)}."
        )
    if model.options.for_relay:
        yield from _limits_in_relay(model)
    if model.target_rules.emulates_gpu:
        yield (
            "There is no GPU here. Kernels were tried on the CPU, and the float16 kernels that "
            "only GPU builds have were taken from a table."
        )
    untried = list(dict.fromkeys(_untried(model))) if model.options.device else []
    if untried:
        yield f"The kernels of {listing(untried, 12)} could not be tried. --shape may help."


def _limits_in_relay(model: Model) -> Iterator[str]:
    if unconverted := _unconverted(model):
        yield (
            f"Relay's importer is not known to convert {listing(unconverted, 12)}. Unless you have "
            "added a converter, from_mxnet refuses the model for that, whatever its dtypes."
        )
    if untabled := _untabled(model):
        yield f"Relay's dtypes for {listing(untabled)} are not known, and were taken to be MXNet's."
    if casts := [step.node for step in relay.droppable_casts(model.graph)]:
        yield (
            f"AMP's casts were taken to be kept, as with MXNet 1.6: {listing(casts)}. With MXNet "
            "1.9 or 2, from_mxnet drops them and may get other dtypes. repair writes them as Cast."
        )
    differing: dict[str, list[str]] = {}
    for label, in_relay, in_mxnet in _differing_results(model):
        differing.setdefault(f"{in_relay} where MXNet gives {in_mxnet}", []).append(label)
    for difference, labels in differing.items():
        yield f"Relay gives {difference}: {listing(labels)}."


def _differing_results(model: Model) -> Iterator[tuple[str, str, str]]:
    """Those that no Cast brings into line at once."""
    graph, rules, _ = model.in_mxnet
    for step in graph.steps:
        theirs = model.target_rules.relay.check(step, step.dtypes).outputs
        ours = rules.check(step, step.dtypes).outputs
        for value, in_relay, in_mxnet in zip(step.outputs, theirs, ours):
            is_read = any(reader.call.op != ops.CAST for reader in graph.readers(value))
            if in_relay and in_mxnet and in_relay != in_mxnet and (is_read or value in graph.heads):
                yield step.label, in_relay, in_mxnet


def _untried(model: Model) -> Iterator[str]:
    graph, rules, _ = model.on_device
    for step in graph.steps:
        verdict, is_usual = rules.check(step, step.dtypes), set(step.dtypes) <= {dtypes.DEFAULT}
        if not (
            verdict.ran or verdict.refused or is_usual or step.call.op in (ops.CAST, ops.CUSTOM)
        ):
            yield step.call.op


def _asides(model: Model, described: Findings, files: paths.Files) -> Iterator[str]:
    """What is worth knowing, but is no obstacle to the target."""
    if model.options.for_relay:
        refused = [fault.step.label for fault in model.in_mxnet.faults]
        if refused:
            yield f"MXNet itself refuses this model at {listing(refused)}: see --target mxnet."
        for stale in described.stale_declarations():
            names = listing([operand.name for operand in stale.operands])
            yield f"{stale.headline}: {names}. Relay ignores __dtype__."
        if model.options.named is None and not model.options.every:
            yield "This is the verdict for from_mxnet's dict form: dtype={INPUT: DTYPE}."
    if model.unused:
        unused = listing(model.unused)
        yield f"{files.params.name} holds arrays that the graph does not use: {unused}."
    if not files.params.exists():
        yield f"There is no {files.params.name}, so every variable was taken to be an input."
    if model.shape_error:
        yield f"MXNet could not infer the shapes: {model.shape_error}"


def _repair_command(files: paths.Files, chosen: options.Options) -> Fix:
    source = files.params if files.params.exists() and files.epoch else files.prefix
    if not str(files.symbol).endswith(paths.SYMBOL):
        source = files.symbol
    source = os.path.join(".", source) if str(source).startswith("-") else str(source)
    out = os.path.join(os.path.dirname(source), os.path.basename(files.prefix) + "-repaired")
    words = ["mxdtype", "repair", source, "--out", out, "--target", chosen.target]
    given = [chosen.every] if chosen.every else map("=".join, (chosen.named or {}).items())
    for text in given:
        words += ["--dtype", text]
    for name, sizes in chosen.shapes.items():
        words += ["--shape", f"{name}={','.join(map(str, sizes))}"]
    if chosen.device:
        words += ["--device", chosen.device]
    return Fix(
        _REPAIRS[chosen.target],
        checked="the command checks the copy, and compares it with the original",
        example=shlex.join(words),
    )
