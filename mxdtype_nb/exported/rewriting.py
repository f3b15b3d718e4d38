"""The repairs that change operators: plain equivalents, and casts around whatever is refused."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.exported import relay
from mxdtype_nb.exported.editor import Editor, as_number, changes, converted
from mxdtype_nb.exported.flow import remedies
from mxdtype_nb.exported.model import DTypes, Entry, Model, Op, Stored, listing
from mxdtype_nb.exported.oracle import Verdict, declare
from mxdtype_nb.exported.subject import Subject
from mxdtype_nb.runtime.gpu_graph import AMP_CASTS

_ONE = {"scalar": "1"}
_EQUIVALENTS: dict[str, tuple[str, list[tuple[str, dict[str, str]]]]] = {
    "square": ("x * x", [("elemwise_mul", {})]),
    "Activation:softsign": ("the softsign operator", [("softsign", {})]),
    "log1p": ("log(x + 1), which is less exact near 0", [("_plus_scalar", _ONE), ("log", {})]),
    "expm1": ("exp(x) - 1, which is less exact near 0", [("exp", {}), ("_minus_scalar", _ONE)]),
    "LeakyReLU:selu": (
        "a scaled elu",
        [
            ("LeakyReLU", {"act_type": "elu", "slope": "1.6732632423543772"}),
            ("_mul_scalar", {"scalar": "1.0507009873554805"}),
        ],
    ),
}


class _Log:
    """The names of nodes or parameters, gathered under what was done to them."""

    def __init__(self) -> None:
        self._names: dict[str, dict[str, None]] = {}

    def add(self, what: str, name: str) -> None:
        self._names.setdefault(what, {})[name] = None

    def notes(self) -> list[str]:
        return [f"{what}: {listing(list(names))}." for what, names in self._names.items()]


def substitute(subject: Subject) -> tuple[Model, list[str]]:
    """Replace the operators that Relay cannot import, and AMP's casts, which saving drops."""
    editor, flow, log = Editor(subject.model), subject.in_mxnet, _Log()

    def change(index: int, node: Op) -> Sequence[Entry] | None:
        given, inputs = flow.given(node), [editor.new(entry) for entry in node.inputs]
        if node.op in AMP_CASTS:
            log.add("Wrote AMP's casts as Cast", node.name)
            wanted = changes(given, [flow.dtypes[Entry(index, n)] for n in range(len(inputs))])
            return [
                editor.add(Op("Cast", editor.fresh(f"{node.name}_cast"), {"dtype": dtype}), entry)
                if dtype
                else entry
                for entry, dtype in zip(inputs, wanted)
            ]
        if relay.variant(node) not in _EQUIVALENTS:
            return None
        words, steps = _EQUIVALENTS[relay.variant(node)]
        log.add(f"Wrote {relay.variant(node).rpartition(':')[2]} as {words}", node.name)
        widen = len(steps) > 1 and given[0] == "float16"
        entry = editor.cast(inputs[0], "float32") if widen else inputs[0]
        for op, attrs in steps:
            step = Op(op, editor.fresh(f"{node.name}_{op.strip('_')}"), attrs)
            entry = editor.add(step, *[entry] * (2 if op == "elemwise_mul" else 1))
        return [editor.cast(entry, "float16") if widen else entry]

    return editor.rebuild(change), log.notes()


def conform(subject: Subject) -> tuple[Model, list[str]]:
    """Cast around each operator that is refused, so that the rest keeps its dtypes."""
    model, flow = subject.model, subject.in_mxnet
    editor, log = Editor(model), _Log()

    def change(index: int, node: Op) -> Sequence[Entry] | None:
        given, count = flow.given(node), subject.signatures[index].outputs
        needed = given
        if _judge_all(subject, node, given, count).fault:
            needed = next(_safe_remedies(subject, node, given, count, log), given)
        made = subject.oracle.judge(node, needed, count).outputs
        if not made:
            return None
        planned = [flow.dtypes[Entry(index, n)] for n in range(count)]
        after = changes(made, planned)
        if subject.options.for_relay:
            # Where Relay gives another dtype, as for argmax, a Cast brings its readers into line.
            theirs = relay.judge(subject.oracle, node, needed, count).outputs
            for n, dtype in enumerate(theirs):
                if dtype != planned[n] and Entry(index, n) in model.readers:
                    after[n] = planned[n]
        before = changes(given, needed)
        if not any((*before, *after)):
            return None
        _record(log, model, node, given, before, after)
        return editor.run_as(node, before, after)

    return editor.rebuild(change), log.notes()


def _judge_all(subject: Subject, node: Op, given: DTypes, count: int) -> Verdict:
    verdict = subject.oracle.judge(node, given, count)
    if not verdict.fault and subject.options.for_relay:
        theirs = relay.judge(subject.oracle, node, given, count)
        verdict = theirs if theirs.fault else verdict
    if not verdict.fault and subject.kernels:
        shapes = [subject.shapes[0].get(entry) for entry in node.inputs]
        return subject.kernels.missing(node, given, count, shapes) or verdict
    return verdict


def _safe_remedies(
    subject: Subject, node: Op, given: DTypes, count: int, log: _Log
) -> Iterator[DTypes]:
    def rule(node: Op, given: DTypes, count: int) -> Verdict:
        return _judge_all(subject, node, given, count)

    model = subject.model
    stored = [model.stored(entry) for entry in node.inputs]
    for needed in remedies(rule, node, given, count, model.prevailing):
        narrowed = [n for n, pair in enumerate(zip(given, needed)) if dtypes.loss(*pair)]
        # Between activations, float32 is the safe meeting point.
        if not any(stored) and any(needed[n] == "float16" for n in narrowed):
            continue
        unfit = [(n, _misfit(stored[n], needed[n])) for n in narrowed]
        for n, how in unfit:
            if how:
                name = model.nodes[node.inputs[n].node].name
                log.add(f"Not stored as {needed[n]}, because values would {how}", name)
        if not any(how for _, how in unfit):
            yield needed


def _misfit(stored: Stored | None, dtype: str) -> str:
    import numpy

    if stored is None:
        return ""
    exact = as_number(stored.read()).astype("f8")
    exact = exact[numpy.isfinite(exact)]
    rounded = as_number(converted(exact, dtype))
    if not numpy.isfinite(rounded).all():
        return "overflow"
    allowed = 2.0 ** (2 - dtypes.BY_NAME[dtype].exact_bits) * numpy.linalg.norm(exact)
    return "underflow" if numpy.linalg.norm(rounded - exact) > allowed else ""


def _record(
    log: _Log,
    model: Model,
    node: Op,
    given: DTypes,
    before: Sequence[str | None],
    after: Sequence[str | None],
) -> None:
    casts = []
    for entry, old, new in zip(node.inputs, given, before):
        if new and model.stored(entry):
            loss = dtypes.loss(old, new)
            name = model.nodes[entry.node].name
            log.add(f"Stored as {new}, not {old}{f' ({loss})' if loss else ''}", name)
        elif new:
            casts.append(f"to {new} before")
    casts += [f"to {dtype} after" for dtype in after if dtype]
    if casts:
        log.add(f"Put a Cast {' and '.join(dict.fromkeys(casts))} {node.op}", node.name)


def declare_dtypes(subject: Subject) -> Model:
    """Make each variable's attributes say what it is."""
    model = subject.model
    nodes = list(model.nodes)
    for name, index in model.variables.items():
        stored = model.params.get(name)
        if stored:
            nodes[index] = declare(nodes[index], stored.dtype, stored.shape)
            if "__storage_type__" in nodes[index].attrs:
                nodes[index].attrs["__storage_type__"] = "0"  # every array is written dense
        else:
            nodes[index] = declare(nodes[index], subject.in_mxnet.dtypes[Entry(index)])
    return replace(model, nodes=nodes)
