"""Answer the inspector's questions about a stored Diagram."""

from __future__ import annotations

from dataclasses import replace
from typing import AbstractSet, Iterator, NamedTuple, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.core import ops
from mxdtype_nb.core.drawing import Redrawn, graph_of, outcome
from mxdtype_nb.core.graph import DTypes
from mxdtype_nb.core.lineage import index_values
from mxdtype_nb.core.propagate import Effect, Flow, propagate, rounded_indices
from mxdtype_nb.core.rules import Rules, accepts, repairs
from mxdtype_nb.errors import InputError
from mxdtype_nb.records.diagram import BlockPath, Choice, Diagram, Node, Outcome, Tensor


def accepted_by(diagram: Diagram, node: str, rules: Rules) -> DTypes:
    step = graph_of(diagram).steps.get(node)
    if step is None:
        raise InputError(f"the graph has no node {node!r}")
    is_refused = rules.check(step, step.dtypes).refused
    working = next(iter(repairs(rules, step, step.dtypes)), ()) if is_refused else step.dtypes
    floats = [i for i, dtype in enumerate(working) if dtypes.is_float(dtype)]
    data = floats[-1:] if step.call.op == "Embedding" else floats[:1] or [0]
    return accepts(rules, step, working, data) if working else ()


class Island(NamedTuple):
    """A block that runs in a dtype of its own, between casts."""

    block: BlockPath
    inside: str
    casts: frozenset[str]  # the ids of the tensors that are cast on their way in
    outside: str | None  # to which its result is cast back


class Forecast(NamedTuple):
    """What the inspector shows of some choices, and what their code is written from."""

    outcome: Outcome
    chosen: frozenset[str]  # the ids of the tensors that the choices themselves change
    islands: tuple[Island, ...]
    harms: tuple[str, ...]  # the failures of the outcome that would raise nothing

    def dtype(self, tensor: Tensor) -> str:
        return self.outcome.dtypes.get(tensor.id) or tensor.dtype or dtypes.DEFAULT


def forecast(diagram: Diagram, choices: Sequence[Choice], rules: Rules) -> Forecast:
    """Islands come last, since they hold whatever else is cast."""
    redrawn = graph, steps, values, followers = graph_of(diagram)
    ids = {value: name for name, value in values.items()}
    indices = {ids[value] for value in index_values(list(steps.values()))}
    effect, islands = Effect(), []
    for choice in sorted(choices, key=lambda choice: choice.is_island):
        if choice.is_island:
            before = propagate(graph, rules, effect, followers)
            island, casts = _island(diagram, redrawn, choice, before, indices)
            islands.append(island)
            effect += casts
        is_spared = choice.spares_indices and choice.tensor in indices
        if not is_spared or not dtypes.loss(values[choice.tensor or ""].dtype, choice.dtype):
            effect += Effect({values[key]: d for key, d in _retyped(diagram, choice).items()})
    flow = propagate(graph, rules, effect, followers)
    found = outcome({step: name for name, step in steps.items()}, ids, effect, flow)
    harms = dict(_rounded_indices(diagram, found))
    chosen = frozenset(ids[value] for value, new in effect.values.items() if new != value.dtype)
    found = replace(found, failing={**harms, **found.failing})
    return Forecast(found, chosen, tuple(islands), tuple(harms.values()))


def _retyped(diagram: Diagram, choice: Choice) -> dict[str, str]:
    if choice.dtype not in dtypes.BY_NAME:
        raise InputError(f"{choice.dtype!r} is not a dtype that MXNet knows")
    if choice.tensor is not None:
        if all(tensor.id != choice.tensor for tensor in diagram.tensors):
            raise InputError(f"the graph has no tensor {choice.tensor!r}")
        return {choice.tensor: choice.dtype}
    plain = {block.path for block in diagram.blocks if block.casts_batch_norm}
    norms = [n for n in diagram.nodes if ops.is_batch_norm(n.op) and n.block not in plain]
    wide = {port.tensor for node in norms for port in node.inputs if choice.dtype == "float16"}
    return {
        tensor.id: dtypes.DEFAULT if tensor.id in wide else choice.dtype  # as Block.cast has it
        for tensor in diagram.tensors
        if tensor.role == "parameter" and _is_within(tensor.block, choice.block)
    }


def _is_within(path: BlockPath, block: BlockPath) -> bool:
    return path[: len(block)] == tuple(block)


def _island(
    diagram: Diagram, redrawn: Redrawn, choice: Choice, before: Flow, indices: AbstractSet[str]
) -> tuple[Island, Effect]:
    _, steps, values, _ = redrawn
    inside = [node for node in diagram.nodes if _is_within(node.block, choice.block)]
    made = {tensor for node in inside for tensor in node.outputs}
    not_data = made | indices | {t.id for t in diagram.tensors if t.role == "parameter"}

    def is_other_float(tensor: str) -> bool:
        dtype = before.dtype(values[tensor])
        return dtypes.is_float(dtype) and dtype != choice.dtype

    entering = [(n, p.tensor) for n in inside for p in n.inputs if p.tensor not in not_data]
    entering = [(node, tensor) for node, tensor in entering if is_other_float(tensor)]
    reads = {(steps[node.id], values[tensor]): choice.dtype for node, tensor in entering}
    results = filter(is_other_float, inside[-1].outputs[:1] if inside else ())
    outside = next((before.dtype(values[tensor]) for tensor in results), None)
    for node in diagram.nodes:
        leaving = made.intersection(port.tensor for port in node.inputs)
        if outside and not _is_within(node.block, choice.block):
            reads.update({(steps[node.id], values[tensor]): outside for tensor in leaving})
    casts = frozenset(tensor for _, tensor in entering)
    return Island(choice.block, choice.dtype, casts, outside), Effect(reads=reads)


def _lookups(diagram: Diagram) -> Iterator[tuple[Node, str]]:
    """Each node that reads indices, with the tensor that holds them."""
    for node in diagram.nodes:
        position = ops.index_port(node.op)
        if position is not None and position < len(node.inputs):
            yield node, node.inputs[position].tensor


def _rounded_indices(diagram: Diagram, after: Outcome) -> Iterator[tuple[str, str]]:
    steps = graph_of(diagram).steps
    for node, key in _lookups(diagram):
        step = steps[node.id]
        new = tuple(after.dtypes.get(p.tensor, old) for p, old in zip(node.inputs, step.dtypes))
        highest = rounded_indices(step, new)
        if highest is not None:
            yield (
                node.id,
                f"{node.title} would get wrong indices: they go up to {highest:,}, "
                f"and {after.dtypes[key]} cannot hold them all",
            )
