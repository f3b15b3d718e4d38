"""The Graph record of a run: the data flow around some steps."""

from __future__ import annotations

from typing import Iterable, Sequence

from mxdtype_nb import graph
from mxdtype_nb.diagnose.scene import Scene, is_computation, ports_of
from mxdtype_nb.diagnose.simulation import Effect, Simulation
from mxdtype_nb.runtime import operators, symbols, trace
from mxdtype_nb.runtime.trace import Scope, Step, Value

FOLLOWS = "__dtype_follows__"
"""An attribute of a node that takes its dtype from another array, as ``x.astype(y.dtype)`` does."""

_UPKEEP = ("mxnet/initializer.py", "gluon/parameter.py")


class Drawing:
    def __init__(self, scene: Scene, around: Sequence[Step] | None = None) -> None:
        self.scene = scene
        self.node_ids: dict[Step, str] = {}
        self._tensors: dict[Value, graph.Tensor] = {}
        self._blocks: dict[graph.BlockPath, graph.Block] = {}
        self._paths: dict[Scope, graph.BlockPath] = {}
        wanted = set(scene.steps) if around is None else _connected(scene, around)
        steps = [step for step in scene.steps if step in wanted and is_computation(step)]
        nodes = [self._node(step) for step in steps if _is_drawn(step) or step in (around or ())]
        tensors = tuple(self._tensors.values())
        self.graph = graph.Graph(tuple(nodes), tensors, tuple(self._blocks.values()))

    def tensor_ids(self, values: Iterable[Value]) -> tuple[str, ...]:
        tensors = (self._tensors.get(_inner(value)) for value in values)
        return tuple(dict.fromkeys(tensor.id for tensor in tensors if tensor))

    def outcome(self, effect: Effect, run: Simulation) -> graph.Outcome:
        dtypes = {
            tensor.id: run.dtype(value)
            for value, tensor in self._tensors.items()
            if run.dtype(value) != value.dtype
        }
        casts: dict[str, dict[str, str]] = {}
        for (step, value), dtype in effect.reads.items():
            for tensor in self.tensor_ids([value]) if step in self.node_ids else ():
                casts.setdefault(self.node_ids[step], {})[tensor] = dtype
        failing = {
            self.node_ids[fault.step]: refusal(fault.step.call.op, fault.dtypes)
            for fault in run.faults
            if fault.step in self.node_ids
        }
        return graph.Outcome(dtypes, casts, failing)

    def _node(self, step: Step) -> graph.Node:
        block = self._path(step.scope)
        inputs = tuple(
            self._port(step, port, _inner(value), layout)
            for port, value, layout in zip(ports_of(step), step.inputs, step.layouts)
        )
        name = step.node or step.call.op
        self.node_ids[step] = f"n{len(self.node_ids)}"
        for value in step.outputs:
            held = (_variable_holding(value, reader) for reader in self.scene.readers(value))
            variable = None if step.scope or step.node else next(filter(None, held), None)
            self._add(value, variable or name, "activation", value.layout, block)
        attrs = dict(step.call.attrs)
        if self.scene.followers.intersection(step.outputs):
            attrs[FOLLOWS] = "another array"
        spot = self.scene.issuer(step)
        outputs, place = self.tensor_ids(step.outputs), spot.place() if spot else None
        return graph.Node(
            self.node_ids[step], step.call.op, name, inputs, outputs, block, attrs, place
        )

    def _port(self, reader: Step, port: str, value: Value, layout: trace.Layout) -> graph.Port:
        if value not in self._tensors:
            if symbols.is_weight(value):
                name = parameter_name(value, self._path(reader.scope))
                self._add(value, name, "parameter", value.layout, self._path(reader.scope))
            else:
                name = value.variable or _variable_holding(value, reader) or port
                self._add(value, name, "input", layout, ())
        tensor = self._tensors[value]
        return graph.Port(port, tensor.id, None if layout.shape == tensor.shape else layout.shape)

    def _add(
        self, value: Value, name: str, role: graph.Role, at: trace.Layout, block: graph.BlockPath
    ) -> None:
        tensor = graph.Tensor(f"t{len(self._tensors)}", name, role, value.dtype, *at[:2], block)
        self._tensors.setdefault(value, tensor)

    def _path(self, scope: Scope | None) -> graph.BlockPath:
        if scope is None:
            return ()
        if scope not in self._paths:
            path = (*(self._path(scope.root)[:1] if scope.parent else [self.scene.label(scope)]),)
            self._path(scope.parent)
            path = self._paths[scope] = path + scope.path
            for length in range(1, len(path)):  # containers that are indexed, never called
                self._blocks.setdefault(path[:length], graph.Block(path[:length], "Block"))
            self._blocks[path] = graph.Block(path, scope.type)
        return self._paths[scope]


def parameter_name(value: Value, block: graph.BlockPath = ()) -> str:
    name = value.parameter.name if value.parameter else value.variable
    if block and name in ("weight", "bias", "gamma", "beta", "running_mean", "running_var"):
        name = ".".join((*block, name))  # on 2.0 a parameter has no prefix
    return name + " (gradient)" * value.is_gradient


def refusal(op: str, dtypes: Sequence[str]) -> str:
    op, distinct = operators.spoken(op), list(dict.fromkeys(dtypes))
    if len(distinct) == 1:
        return f"{op} has no {distinct[0]} kernel here"
    return f"{op} does not take {' with '.join(distinct)}"


def _inner(value: Value) -> Value:
    while value.step and value.step.call.op == trace.PASS_ON:
        value = value.step.inputs[0]
    return value


def _variable_holding(value: Value, reader: Step) -> str | None:
    frames = [frame.names for frame in reversed(reader.stack) if frame.names]
    return next((name for names in frames for name, held in names.items() if held is value), None)


def _is_drawn(step: Step) -> bool:
    is_upkeep = step.subject or any(map(step.passes_through, _UPKEEP))
    return not is_upkeep and step.call.op != trace.HEAD_GRADIENT


def _connected(scene: Scene, around: Sequence[Step]) -> set[Step]:
    """What the steps feed, the rest of their model, and all that feeds any of those."""
    roots = {step.scope.root for step in around if step.scope}
    found = set(around) | {s for s in scene.steps if s.scope and s.scope.root in roots}
    if any(step.node for step in around):
        found |= {step for step in scene.steps if step.node and step.stack is around[0].stack}
    if all(value.parameter or value.variable for step in around for value in step.inputs[:1]):
        histories = {value.parameter for step in around for value in step.inputs} - {None}
        found |= {s for s in scene.steps if histories & {value.parameter for value in s.inputs}}
    for step in scene.steps:
        if any(value.step in found for value in step.inputs):
            found.add(step)
    for step in reversed(scene.steps):
        if step in found:
            found.update(value.step for value in step.inputs if value.step)
    return found
