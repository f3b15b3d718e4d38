"""A model's data flow as a report stores it. `core.drawing` writes it; the views draw it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Dict, Literal, Optional, Tuple

from mxdtype_nb import dtypes
from mxdtype_nb.errors import InputError
from mxdtype_nb.records.place import Place

Role = Literal["input", "parameter", "activation"]
BlockPath = Tuple[str, ...]
"""The outermost block's name, then child names: ``("net", "features", "1")``. () is no block."""


@dataclass(frozen=True)
class Extent:
    """What ``--values`` saw of an array in all its checks, as computed in the wider dtype."""

    least: float = 0.0  # the smallest magnitude but zero
    peak: float = 0.0
    distance: float = 0.0  # of the array itself from that, as a share of the root mean square
    non_finite: float = 0.0  # the share of its elements that are finite only in the wider dtype
    is_lost: bool = False  # it holds NaN or nothing finite, as it would in the wider dtype

    def __or__(self, other: Optional[Extent]) -> Extent:
        other = other or self
        return Extent(
            min(filter(None, (self.least, other.least)), default=0.0),
            max(self.peak, other.peak),
            max(self.distance, other.distance),
            max(self.non_finite, other.non_finite),
            self.is_lost or other.is_lost,
        )


@dataclass(frozen=True)
class Passage:
    """A statement or an expression in a cell, between two (line, column) positions."""

    cell: str
    start: Tuple[int, int]
    end: Tuple[int, int]


@dataclass(frozen=True)
class BlockAccess:
    """How a what-if's code gets at a block."""

    code: str  # such as net.features[1]
    before: Passage  # the statement above which that can be written
    takes: Tuple[str, ...] = ()  # a tensor id for each argument of its call, or ""
    hybridize: str = ""  # if it is hybridized, the call that does so afresh
    base: str = ""  # the code for its class, if the top of that cell can name it


@dataclass(frozen=True)
class Tensor:
    """An array. Unless it is an activation, no node produces it."""

    id: str
    name: str
    role: Role
    dtype: Optional[str]
    shape: Optional[Tuple[int, ...]] = None
    device: Optional[str] = None
    block: BlockPath = ()
    values: Optional[Extent] = None
    gradient: Optional[Extent] = None
    key: str = ""  # of a parameter: its name in a file of save_parameters
    gradient_of: str = ""  # the id of the parameter, if this is its gradient
    is_inferred: bool = False  # a variable of a Symbol that takes the dtype which its reader needs
    passed_at: Tuple[Passage, ...] = ()  # of an input: the expressions that hand it to its readers

    @property
    def nbytes(self) -> int | None:
        if self.shape is None or self.dtype not in dtypes.BY_NAME:
            return None
        return math.prod(self.shape) * dtypes.BY_NAME[self.dtype].size


@dataclass(frozen=True)
class Port:
    """A tensor as one node receives it."""

    name: str  # the operator's word for it: "data", "weight", "out"
    tensor: str
    shape: Optional[Tuple[int, ...]] = None  # if it is a view, with another shape than the tensor


@dataclass(frozen=True)
class Node:
    """One operator call."""

    id: str
    op: str
    name: str
    inputs: Tuple[Port, ...]
    outputs: Tuple[str, ...]
    block: BlockPath = ()
    attrs: Dict[str, str] = field(default_factory=dict)
    place: Optional[Place] = None
    spoken: str = ""  # the operator as users write it, if that differs: "ones" for "_ones"

    @property
    def title(self) -> str:
        return self.spoken or self.op


@dataclass(frozen=True)
class Block:
    """A Gluon block, or a scope of names in a file."""

    path: BlockPath
    type: str  # the class name
    name: str = ""  # Gluon's own, such as "dense0"
    casts_batch_norm: bool = False  # it calls that operator itself, so cast makes no exception
    reach: Optional[BlockAccess] = None


@dataclass(frozen=True)
class Diagram:
    """Nodes come in the order they ran, so a tensor's producer precedes its readers."""

    nodes: Tuple[Node, ...] = ()
    tensors: Tuple[Tensor, ...] = ()
    blocks: Tuple[Block, ...] = ()
    inspected: Optional[Passage] = None  # the Symbol or Module, in the call of inspect

    def inputs(self, only_of_models: bool = False) -> list[Tensor]:
        """The graph's inputs, and the batches that a watched cell made for a model to read."""
        given = {tensor.id for tensor in self.tensors if tensor.role == "input"}
        raw, fed = set(given), set()
        for node in self.nodes:  # a model begins at a block, a parameter or a named node
            read = {port.tensor for port in node.inputs}
            if node.block or not read <= raw or node.name not in ("", node.op):
                fed |= read & raw
            else:
                raw.update(node.outputs)
        chosen = fed if fed and only_of_models else fed | given
        if not chosen:  # no model, only arithmetic
            made = {tensor for node in self.nodes if not node.inputs for tensor in node.outputs}
            chosen = made & {port.tensor for node in self.nodes for port in node.inputs}
        return [tensor for tensor in self.tensors if tensor.id in chosen]

    def check_links(self) -> None:
        """Raise InputError if a node names a tensor that the graph lacks."""
        known = {tensor.id for tensor in self.tensors}
        for node in self.nodes:
            for tensor in (*(port.tensor for port in node.inputs), *node.outputs):
                if tensor not in known:
                    raise InputError(f"node {node.id!r} uses the unknown tensor {tensor!r}")


@dataclass(frozen=True)
class Outcome:
    """How a graph would differ after a fix or a what-if."""

    dtypes: Dict[str, str] = field(default_factory=dict)  # tensor id: its new dtype
    casts: Dict[str, Dict[str, str]] = field(default_factory=dict)  # node id: {tensor id: read as}
    failing: Dict[str, str] = field(default_factory=dict)  # node id: why it would fail
    code: str = ""  # always empty, but a field of schema 1


@dataclass(frozen=True)
class Choice:
    """One choice of a what-if: another dtype for an input tensor, or else for a block."""

    dtype: str
    tensor: Optional[str] = None
    block: BlockPath = ()  # () with no tensor means every parameter of the graph
    is_island: bool = False  # casts go around the block, so that the rest stays as it is
    spares_indices: bool = False  # the tensor is left alone if it holds ids or labels
