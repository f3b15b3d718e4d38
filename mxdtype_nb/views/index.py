"""A report's graph, indexed for the questions that the views ask of it."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterable, NamedTuple

from mxdtype_nb import words
from mxdtype_nb.records.diagram import BlockPath, Diagram, Node, Outcome, Tensor
from mxdtype_nb.records.finding import Finding, Results

UNKNOWN = "unknown"


class IndexedDiagram:
    """Nodes are known by their position in `nodes`, which is also the order they ran in."""

    def __init__(self, report: Results) -> None:
        self.report = report
        self.graph = graph = report.graph or Diagram()
        graph.check_links()
        self.nodes = _connected(graph, report)
        self.tensors = {tensor.id: tensor for tensor in graph.tensors}
        self.tensor_position = {tensor.id: i for i, tensor in enumerate(graph.tensors)}
        self.position = {node.id: i for i, node in enumerate(self.nodes)}
        self.types = {block.path: block.type for block in graph.blocks}
        self._own_names = {block.path: block.name for block in graph.blocks}
        self.producer: dict[str, int] = {}
        self.readers: dict[str, list[int]] = {}
        for i, node in enumerate(self.nodes):
            for port in node.inputs:
                self.readers.setdefault(port.tensor, []).append(i)
            for tensor in node.outputs:
                self.producer.setdefault(tensor, i)
        self.faults: dict[int, Finding] = {}
        for finding in report.findings:
            for i in self.positions(finding.nodes):
                self.faults.setdefault(i, finding)

    def positions(self, nodes: Iterable[str]) -> list[int]:
        return [self.position[node] for node in nodes if node in self.position]

    def home(self, tensor: str) -> int | None:
        """The node that makes this tensor, or else the first that reads it."""
        return self.producer.get(tensor, self.readers.get(tensor, [None])[0])

    def sender(self, tensor: str) -> int | None:
        """Where its arrow starts: at its producer, or for a gradient at the parameter's layer."""
        layer = self.home(self.tensors[tensor].gradient_of)
        is_earlier = layer is not None and layer < self.readers.get(tensor, [0])[0]
        return layer if is_earlier else self.producer.get(tensor)

    def is_source(self, tensor: str) -> bool:
        """Whether it enters the drawing from outside. Parameters are drawn inside their nodes."""
        return tensor not in self.producer and self.tensors[tensor].role != "parameter"

    def parameters(self, start: int, stop: int) -> list[Tensor]:
        read = {port.tensor: None for node in self.nodes[start:stop] for port in node.inputs}
        return [self.tensors[key] for key in read if self.tensors[key].role == "parameter"]

    def block_label(self, path: BlockPath) -> str:
        name = words.block_name(path)
        return f"{name} ({self.types[path]})" if path in self.types else name

    def block_names(self, path: BlockPath) -> str:
        """All that a search may know it by, one to a line."""
        return "\n".join((self.block_label(path), self._own_names.get(path, ""), ".".join(path)))


def _connected(graph: Diagram, report: Results) -> tuple[Node, ...]:
    """The nodes, but for those that read nothing and feed nothing, which are only clutter."""
    read = {port.tensor for node in graph.nodes for port in node.inputs}
    at_fault = {node for finding in report.findings for node in finding.nodes}
    kept = (n for n in graph.nodes if n.inputs or n.id in at_fault or read.intersection(n.outputs))
    return tuple(kept) or graph.nodes


class State(NamedTuple):
    """The flow as it ran, or as the outcome of a fix or a what-if would leave it."""

    flow: IndexedDiagram
    outcome: Outcome | None = None

    def dtype(self, tensor: str) -> str:
        changed = self.outcome.dtypes.get(tensor) if self.outcome else None
        return changed or self.flow.tensors[tensor].dtype or UNKNOWN

    def cast(self, node: int, tensor: str) -> str | None:
        """The dtype in which `node` reads `tensor`, if a cast comes between them."""
        casts = self.outcome.casts.get(self.flow.nodes[node].id, {}) if self.outcome else {}
        return casts.get(tensor) if casts.get(tensor) != self.dtype(tensor) else None

    def failing(self) -> dict[int, str]:
        """Why each node fails, by position."""
        if self.outcome is None:
            return {i: finding.headline for i, finding in self.flow.faults.items()}
        position = self.flow.position
        return {position[key]: why for key, why in self.outcome.failing.items() if key in position}

    def tensor(self, tensor: str) -> Tensor:
        return replace(self.flow.tensors[tensor], dtype=self.dtype(tensor))

    def memory(self, tensors: Iterable[Tensor]) -> dict[str, int]:
        """Bytes by dtype, of the tensors whose size is known."""
        total: dict[str, int] = {}
        for tensor in tensors:
            nbytes, dtype = self.tensor(tensor.id).nbytes, self.dtype(tensor.id)
            if nbytes is not None:
                total[dtype] = total.get(dtype, 0) + nbytes
        return total
