"""The Diagram of a run: the data flow around some steps, under the user's own names."""

from __future__ import annotations

import functools
from typing import Any, Sequence

from mxdtype_nb.core import ops
from mxdtype_nb.core.context import Scope
from mxdtype_nb.core.drawing import Drawing
from mxdtype_nb.core.graph import Graph, Step, Value
from mxdtype_nb.diagnose.trace import Trace
from mxdtype_nb.mx import blocks
from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.records.diagram import Block, BlockPath, Extent
from mxdtype_nb.records.place import Place

_UPKEEP = ("mxnet/initializer.py", "gluon/parameter.py")


class TraceDrawing(Drawing):
    def __init__(self, trace: Trace, around: Sequence[Step] | None = None) -> None:
        self._trace = trace
        self._paths: dict[Scope | None, BlockPath] = {None: ()}
        wanted = _of_this_cell(trace) if around is None else _connected(trace, around)
        steps = [
            step for step in trace.steps if step in wanted and ops.is_computation(step.call.op)
        ]
        drawn = [step for step in steps if _is_drawn(step) or step in (around or ())]
        super().__init__(drawn, trace.rules, trace.source.followers)

    def block_of(self, step: Step) -> BlockPath:
        return self._path(step.scope)

    def described_block(self, path: BlockPath) -> Block:
        block, nn = self._blocks.get(path), mxnet().gluon.nn
        if block is None:
            return super().described_block(path)
        is_plain = not isinstance(block, (nn.BatchNorm, nn.SymbolBlock))
        casts_batch_norm = is_plain and path in self._with_batch_norm
        return Block(
            path, self.block_types[path], str(vars(block).get("_name", "")), casts_batch_norm
        )

    def key_of(self, parameter: Value) -> str:
        return self._keys.get(parameter.owner, "")

    @functools.cached_property
    def _blocks(self) -> dict[BlockPath, Any]:
        return {path: scope.block() for scope, path in self._paths.items() if scope}

    @functools.cached_property
    def _with_batch_norm(self) -> set[BlockPath]:
        return {self.block_of(step) for step in self.node_ids if ops.is_batch_norm(step.call.op)}

    @functools.cached_property
    def _keys(self) -> dict[Any, str]:
        roots = {
            id(s.scope.root.block()): s.scope.root.block() for s in self._trace.steps if s.scope
        }
        return {
            parameter: ".".join((*path, attribute))
            for root in roots.values()
            if root is not None
            for path, block in blocks.walk(root)
            for attribute, parameter in vars(block).items()
            if blocks.is_parameter(parameter)
        }

    def place_of(self, step: Step) -> Place | None:
        spot = self._trace.source.issuer(step)
        return spot.place() if spot else None

    def name_of(self, value: Value, step: Step) -> str | None:
        readers = (
            [step] if value in step.inputs else [] if step.scope else self._trace.readers(value)
        )
        frames = (f.names for reader in readers for f in reversed(reader.stack) if f.names)
        return next((name for names in frames for name in names if names[name] is value), None)

    def extents_of(self, value: Value) -> tuple[Extent | None, Extent | None]:
        return self._trace.extents.get(value), self._trace.gradient_extents.get(value)

    def _path(self, scope: Scope | None) -> BlockPath:
        if scope and scope not in self._paths:
            root = self._path(scope.parent)[:1] or (self._trace.source.label(scope),)
            path = self._paths[scope] = root + scope.path
            for length in range(1, len(path)):  # containers that are indexed, never called
                self.block_types.setdefault(path[:length], "Block")
            self.block_types[path] = scope.type
        return self._paths[scope]


def _of_this_cell(trace: Trace) -> set[Step]:
    """An array that an earlier watched cell made is an input here, in the dtype that it has now."""
    earlier = set(trace.notebook.cells[:-1])

    def is_earlier(step: Step) -> bool:
        outermost = trace.source.innermost(step.stack[::-1])
        return bool(outermost and not outermost.function and outermost.document in earlier)

    return {step for step in trace.steps if not is_earlier(step)}


def _is_drawn(step: Step) -> bool:
    is_upkeep = step.optimizer or any(map(step.passes_through, _UPKEEP))
    is_upkeep = is_upkeep or any(value.parameter for value in step.outputs)  # a parameter's cast
    return not is_upkeep and step.call.op != ops.HEAD_GRADIENT


def _connected(trace: Trace, around: Sequence[Step]) -> set[Step]:
    """What the steps feed, the rest of their model, and all that feeds any of those."""
    roots = {step.scope.root for step in around if step.scope}
    found = set(around) | {s for s in trace.steps if s.scope and s.scope.root in roots}
    if any(step.node for step in around):
        found |= {step for step in trace.steps if step.node and step.stack is around[0].stack}
    histories = {value.parameter for value in Graph(around).sources if value.is_gradient}
    if all(value.parameter or value.variable for step in around for value in step.inputs[:1]):
        histories |= {value.parameter for step in around for value in step.inputs} - {None}
    found |= {s for s in trace.steps if histories & {value.parameter for value in s.inputs}}
    for step in trace.steps:
        if any(value.step in found for value in step.inputs):
            found.add(step)
    for step in reversed(trace.steps):
        if step in found:
            found.update(value.step for value in step.inputs if value.step)
    return found
