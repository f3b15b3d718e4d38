"""A Graph as the Diagram that a report stores, and a Diagram as a Graph again."""

from __future__ import annotations

from dataclasses import replace
from typing import AbstractSet, Iterable, Iterator, Mapping, NamedTuple

from mxdtype_nb import dtypes
from mxdtype_nb.core import ops
from mxdtype_nb.core.describe import refusal
from mxdtype_nb.core.graph import Call, Graph, Layout, Step, Value
from mxdtype_nb.core.propagate import Effect, Flow
from mxdtype_nb.core.rules import Rules, ports
from mxdtype_nb.records.diagram import (
    Block,
    BlockPath,
    Diagram,
    Extent,
    Node,
    Outcome,
    Port,
    Role,
    Tensor,
)
from mxdtype_nb.records.place import Place

# Attributes of a Node that its operator does not have.
_FOLLOWS = "__dtype_follows__"  # it takes its dtype from another array, as x.astype(y.dtype) does
_SUBGRAPHS = "__has_subgraphs__"  # they are too large to store


class Drawing:
    """Knows what became of each Step and Value. A subclass says where they are in the model."""

    def __init__(
        self, steps: Iterable[Step], rules: Rules, followers: AbstractSet[Value] = frozenset()
    ) -> None:
        self.node_ids: dict[Step, str] = {}
        self.block_types: dict[BlockPath, str] = {}
        self._rules, self._followers = rules, followers
        self._tensors: dict[Value, Tensor] = {}
        nodes = tuple(map(self._node, steps))
        blocks = tuple(map(self.described_block, self.block_types))
        self.diagram = Diagram(nodes, tuple(self._with_gradients_linked()), blocks)

    def block_of(self, step: Step) -> BlockPath:
        """The step's block, which it enters in `block_types` with those around it."""
        return ()

    def described_block(self, path: BlockPath) -> Block:
        return Block(path, self.block_types[path])

    def key_of(self, parameter: Value) -> str:
        return ""

    def place_of(self, step: Step) -> Place | None:
        return None

    def name_of(self, value: Value, step: Step) -> str | None:
        """What the user calls a value that `step` makes or reads."""
        return None

    def extents_of(self, value: Value) -> tuple[Extent | None, Extent | None]:
        """The extents of its values and of its gradient, if they were checked."""
        return None, None

    def tensor_ids(self, values: Iterable[Value]) -> tuple[str, ...]:
        tensors = (self._tensors.get(value.inner) for value in values)
        return tuple(dict.fromkeys(tensor.id for tensor in tensors if tensor))

    def outcome(self, effect: Effect, flow: Flow) -> Outcome:
        ids = {value: tensor.id for value, tensor in self._tensors.items()}
        return outcome(self.node_ids, ids, effect, flow)

    def _with_gradients_linked(self) -> Iterator[Tensor]:
        weights = {v.parameter: t for v, t in self._tensors.items() if not v.is_gradient}
        for value, tensor in self._tensors.items():
            own = weights.get(value.parameter) if value.is_gradient else None
            yield replace(tensor, block=own.block, gradient_of=own.id) if own else tensor

    def _node(self, step: Step) -> Node:
        block, name = self.block_of(step), step.node or step.call.op
        operands = zip(ports(self._rules, step), step.inputs, step.layouts)
        inputs = tuple(self._port(step, block, *operand) for operand in operands)
        for slot, value in enumerate(step.outputs):
            output = f"{name}_output{slot if step.outputs[1:] else ''}"  # as MXNet names it
            called = output if step.node else self.name_of(value, step) or ops.spoken(name)
            self._add(value, called, "activation", value.layout, block)
        attrs = dict(step.call.attrs)
        if not self._followers.isdisjoint(step.outputs):
            attrs[_FOLLOWS] = "another array"
        if step.call.subgraphs:
            attrs[_SUBGRAPHS] = "True"
        self.node_ids[step] = node_id = f"n{len(self.node_ids)}"
        outputs = self.tensor_ids(step.outputs)
        op, place = step.call.op, self.place_of(step)
        spoken = "" if ops.spoken(op) == op else ops.spoken(op)
        return Node(node_id, op, name, inputs, outputs, block, attrs, place, spoken)

    def _port(self, reader: Step, block: BlockPath, port: str, value: Value, at: Layout) -> Port:
        value = value.inner
        if value not in self._tensors and value.is_weight:
            # On 2.0 a parameter's name has no prefix.
            is_bare = (
                value.parameter and value.parameter.name.replace("running_", "") in ops.WEIGHT_NAMES
            )
            name = ".".join((*block, value.name)) if is_bare else value.name
            self._add(value, name, "parameter", value.layout, block)
        elif value not in self._tensors:
            self._add(value, value.variable or self.name_of(value, reader) or port, "input", at, ())
        tensor = self._tensors[value]
        return Port(port, tensor.id, None if at.shape == tensor.shape else at.shape)

    def _add(self, value: Value, name: str, role: Role, at: Layout, block: BlockPath) -> None:
        about = value.dtype, at.shape, at.device or None, block, *self.extents_of(value)
        key = self.key_of(value) if role == "parameter" else ""
        is_inferred = value.inferred and role == "parameter"
        tensor = Tensor(f"t{len(self._tensors)}", name, role, *about, key, is_inferred=is_inferred)
        self._tensors.setdefault(value, tensor)


def outcome(
    node_ids: Mapping[Step, str], tensor_ids: Mapping[Value, str], effect: Effect, flow: Flow
) -> Outcome:
    changed = {name: flow.dtype(v) for v, name in tensor_ids.items() if flow.dtype(v) != v.dtype}
    casts: dict[str, dict[str, str]] = {}
    for (step, value), dtype in effect.reads.items():
        if step in node_ids and value.inner in tensor_ids:
            casts.setdefault(node_ids[step], {})[tensor_ids[value.inner]] = dtype
    drawn = [fault for fault in flow.faults if fault.step in node_ids]
    return Outcome(
        changed, casts, {node_ids[f.step]: refusal(f.step.call.op, f.dtypes) for f in drawn}
    )


class Redrawn(NamedTuple):
    """`graph_of` makes this from a stored Diagram, for `what_if` to read."""

    graph: Graph
    steps: dict[str, Step]  # by id
    values: dict[str, Value]
    followers: set[Value]


def graph_of(diagram: Diagram) -> Redrawn:
    values = {
        tensor.id: Value(
            tensor.dtype or dtypes.UNKNOWN,
            Layout(tensor.shape, tensor.device or Layout().device),
            variable="weight" if tensor.role == "parameter" else "",
            inferred=tensor.is_inferred,
        )
        for tensor in diagram.tensors
    }
    steps: dict[str, Step] = {}
    followers: set[Value] = set()
    for node in diagram.nodes:
        attrs = tuple(pair for pair in node.attrs.items() if pair[0] != _FOLLOWS)
        writes = sum(port.name == "out" for port in node.inputs)
        call = Call(ops.CUSTOM if _SUBGRAPHS in node.attrs else node.op, attrs, writes)
        inputs = tuple(values[port.tensor] for port in node.inputs)
        layouts = tuple(
            value.layout._replace(shape=port.shape or value.layout.shape)
            for port, value in zip(node.inputs, inputs)
        )
        outputs = tuple(values[tensor] for tensor in node.outputs)
        steps[node.id] = Step(call, inputs, layouts, outputs=outputs, node=node.name)
        followers.update(outputs if _FOLLOWS in node.attrs else ())
    return Redrawn(Graph(list(steps.values())), steps, values, followers)
