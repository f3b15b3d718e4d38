"""List every dtype conflict of an exported model, without running it."""

from __future__ import annotations

import os
import shlex
from typing import Any, Iterator, Mapping, Sequence

from mxdtype_nb.exported import options, paths, relay
from mxdtype_nb.exported.drawing import to_graph
from mxdtype_nb.exported.findings import Findings
from mxdtype_nb.exported.model import listing
from mxdtype_nb.exported.oracle import OPAQUE
from mxdtype_nb.exported.subject import Subject, open_model, session
from mxdtype_nb.report import Finding, Fix, Report


def check(
    prefix: str | os.PathLike[str],
    *,
    target: str = "mxnet",
    dtype: Any = None,
    shape: Mapping[str, Sequence[int]] | None = None,
    device: str | None = None,
    epoch: int | None = None,
) -> Report:
    """Find what `target`, "mxnet" or "relay", would refuse in an exported model.

    `prefix` is what was given to ``export``, or either file's name. `dtype` is that of every
    input, or a dict by input name; for Relay these are from_mxnet's two forms. `shape` gives
    inputs' shapes, for the table. With `device`, "cpu" or "gpu", missing kernels are findings too.
    `epoch` defaults to the last. Raises InputError for a file or option that cannot be used.
    """
    chosen = options.parse(target, dtype, shape, device)
    with session():
        files = paths.locate(prefix, epoch)
        subject, _ = open_model(files, chosen)
        fixes = (_repair_command(files, chosen),)
        findings = tuple(findings_of(subject, fixes))
        notes = (*files.notes, *assumptions(subject), *_asides(subject, files), *limits(subject))
        flow = subject.in_relay if chosen.for_relay else subject.in_mxnet
        return Report(
            findings, to_graph(subject, flow, files.prefix), notes, subject.oracle.version
        )


def findings_of(subject: Subject, fixes: tuple[Fix, ...] = ()) -> Iterator[Finding]:
    """In the order in which the target would meet them."""
    chosen = subject.options
    in_mxnet = Findings(subject, subject.in_mxnet, fixes)
    if chosen.for_relay:
        in_relay = Findings(subject, subject.in_relay, fixes)
        if chosen.every:
            yield from in_relay.string_dtype(chosen.every)
        yield from in_relay.conflicts("Relay")
    else:
        yield from in_mxnet.conflicts("MXNet")
        yield from in_mxnet.stale_declarations()
    yield from in_mxnet.missing_kernels()


def assumptions(subject: Subject) -> Iterator[str]:
    taken = [f"{n}={t}" for n, t in subject.input_dtypes.items() if n not in subject.told_dtypes]
    if taken:
        yield f"The inputs were taken to be {listing(taken)}. Say otherwise with --dtype."


def limits(subject: Subject) -> Iterator[str]:
    """What could not be checked."""
    nodes = [node for _, node in subject.model.operators()]
    custom = [node.name for node in nodes if node.op == OPAQUE]
    if custom:
        yield (
            f"Custom operators were not checked, and are taken to keep their first input's dtype: "
            f"{listing(custom)}."
        )
    foreign = sorted({node.op for node in nodes} - relay.CONVERTED)
    if foreign and subject.options.for_relay:
        yield (
            f"Relay's importer is not known to convert {listing(foreign, 12)}. from_mxnet may "
            "refuse the model for that, whatever its dtypes."
        )
    if subject.kernels and subject.kernels.stood_in:
        yield (
            "There is no GPU here. Kernels were tried on the CPU, and the float16 kernels that "
            "only GPU builds have were taken from a table."
        )
    if subject.kernels and subject.kernels.untried:
        untried = listing(list(subject.kernels.untried), 12)
        yield f"The kernels of {untried} could not be tried. --shape may help."


def _asides(subject: Subject, files: paths.Files) -> Iterator[str]:
    """What is worth knowing, but is no obstacle to the target."""
    model = subject.model
    if subject.options.for_relay:
        refused = [model.nodes[conflict.node].label for conflict in subject.in_mxnet.conflicts]
        if refused:
            yield f"MXNet itself refuses this model at {listing(refused)}: see --target mxnet."
        for stale in Findings(subject, subject.in_mxnet, ()).stale_declarations():
            names = listing([operand.name for operand in stale.operands])
            yield f"{stale.headline}: {names}. Relay ignores __dtype__."
        if subject.options.named is None and not subject.options.every:
            yield "This is the verdict for from_mxnet's dict form: dtype={INPUT: DTYPE}."
    unused = [name for name in model.params if name not in model.variables]
    if unused:
        yield f"{files.params.name} holds arrays that the graph does not use: {listing(unused)}."
    if not files.params.exists():
        yield f"There is no {files.params.name}, so every variable was taken to be an input."
    complaint = subject.shapes[1]
    if complaint:
        yield f"MXNet could not infer the shapes: {complaint}"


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
    both = "both MXNet and Relay accept" if chosen.for_relay else "MXNet accepts"
    return Fix(
        f"Write a copy that {both}",
        checked="the command checks the copy, and compares it with the original",
        example=shlex.join(words),
    )
