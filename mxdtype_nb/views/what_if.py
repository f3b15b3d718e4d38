"""What can be given another dtype, and what comes of it."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from markupsafe import Markup

from mxdtype_nb import dtypes, words
from mxdtype_nb.records.diagram import BlockPath, Choice, Outcome, Tensor
from mxdtype_nb.records.plan import NOT_FINITE, Measured
from mxdtype_nb.views import markup, phrases
from mxdtype_nb.views.index import IndexedDiagram, State

DTYPES = ("float16", "float32", "float64", "bfloat16", "uint8", "int8", "int32", "int64")
ISLAND = "float32 between casts"  # offered for a block, beside the dtypes
LISTED = 200  # of inputs, and of blocks; selecting any other in the graph adds it to the list
_SILENT = ("overflow", "underflow", "truncation")


class Target(NamedTuple):
    """One entry of the what-if form."""

    label: str
    changes: tuple[Choice, ...]  # their dtype is still to be chosen


class Targets:
    """The choices of the what-if form, by key. An input's key is its id in the drawing."""

    def __init__(self, flow: IndexedDiagram) -> None:
        inputs = flow.graph.inputs()
        floats = [
            Choice("", tensor.id, spares_indices=True)
            for tensor in flow.graph.inputs(only_of_models=True)
            if dtypes.is_float(tensor.dtype or dtypes.DEFAULT)
        ]
        paths = {n.block[:i]: None for n in flow.nodes for i in range(1, len(n.block) + 1)}
        self._block_keys = {path: f"k{i}" for i, path in enumerate(paths)}
        self.whole = {
            "model": Target("all parameters and float inputs", (Choice(""), *floats)),
            "parameters": Target("all parameters", (Choice(""),)),
        }
        self.inputs = {
            f"t{flow.tensor_position[t.id]}": Target(_label(flow, t), (Choice("", t.id),))
            for t in inputs
        }
        self.blocks = {
            key: Target(flow.block_label(path), (Choice("", block=path),))
            for path, key in self._block_keys.items()
        }
        self.by_key = {**self.whole, **self.inputs, **self.blocks}
        self._made_by = {
            flow.producer[t.id]: key for t, key in zip(inputs, self.inputs) if t.id in flow.producer
        }

    def of_block(self, path: BlockPath) -> str | None:
        return self._block_keys.get(path)

    def of_node(self, position: int) -> str | None:
        return self._made_by.get(position)

    def listed(self) -> dict[str, list[tuple[str, str]]]:
        """The keys and labels to offer, under their headings."""
        outermost = {self._block_keys[path] for path in sorted(self._block_keys, key=len)[:LISTED]}
        keys = {
            "Model": list(self.whole),
            "Inputs": list(self.inputs)[:LISTED],
            "Blocks": [key for key in self.blocks if key in outermost],
        }
        return {name: [(key, self.by_key[key].label) for key in keys[name]] for name in keys}

    def labelled(self, choices: tuple[tuple[str, str], ...]) -> list[tuple[str, str]]:
        return [(self.by_key[key].label, dtype) for key, dtype in choices]

    def changes(self, choices: tuple[tuple[str, str], ...]) -> list[Choice]:
        """The changes that these (key, dtype) pairs stand for."""
        return [
            replace(change, dtype=dtypes.DEFAULT, is_island=True)
            if dtype == ISLAND
            else replace(change, dtype=dtype)
            for key, dtype in choices
            for change in self.by_key[key].changes
        ]


def _label(flow: IndexedDiagram, tensor: Tensor) -> str:
    place = flow.nodes[flow.producer[tensor.id]].place if tensor.id in flow.producer else None
    return f"{tensor.name} ({place})" if place else tensor.name or "input"


def with_silent_faults(flow: IndexedDiagram, outcome: Outcome) -> Outcome:
    """A fault in the values stays, unless the choices give its operator a wider dtype."""
    state, silent = State(flow, outcome), {}
    for position, finding in flow.faults.items():
        node = flow.nodes[position]
        before = [flow.tensors[key].dtype or "" for key in node.outputs]
        pairs = zip(before, map(state.dtype, node.outputs))
        is_widened = any(old != new and not dtypes.loss(old, new) for old, new in pairs)
        if finding.kind in _SILENT and not is_widened:
            silent[node.id] = finding.headline
    return replace(outcome, failing={**silent, **outcome.failing})


def warning(state: State, measured: Measured | str) -> phrases.Heading | None:
    """The heading for a what-if that fails, above which no all-clear may stand."""
    if state.flow.report.findings:
        return None
    if state.failing():
        harm = f"{words.count(len(state.failing()), 'operator')} would fail"
    elif isinstance(measured, Measured) and measured.failure == NOT_FINITE:
        harm = "the outputs are inf or NaN"
    else:
        return None
    return phrases.Heading(f"With the changes under What if, {harm}", "fault")


def result(
    state: State, choices: list[tuple[str, str]], measured: Measured | str, live: bool = True
) -> Markup:
    """The nodes that would fail, the outputs and the change in memory.

    `choices` have labels. In place of a measurement, `measured` says why there is none.
    """
    flow = state.flow
    parameters = [tensor for tensor in flow.graph.tensors if tensor.role == "parameter"]
    failing: dict[str, list[tuple[str, str]]] = {}  # by reason: the id and name of each node
    for position, why in sorted(state.failing().items()):
        node = flow.nodes[position]
        name = words.block_name(node.block) if node.name in ("", node.op) else node.name
        failing.setdefault(why, []).append((f"n{position}", name or node.title))
    on_gpu = flow.report.as_gpu or any("gpu" in (t.device or "") for t in flow.graph.tensors)
    shapeless = {key for key, tensor in flow.tensors.items() if tensor.shape is None}
    return markup.render(
        "what_if.html",
        choices=choices,
        failing=failing,
        shapeless=sum(any(port.tensor in shapeless for port in n.inputs) for n in flow.nodes),
        half_on_cpu=not on_gpu and any(dtype == "float16" for _, dtype in choices),
        before=sum(State(flow).memory(parameters).values()),
        after=state.memory(parameters),
        unsized=sum(tensor.shape is None for tensor in parameters),
        island=ISLAND,
        measured=measured,
        live=live,
    )
