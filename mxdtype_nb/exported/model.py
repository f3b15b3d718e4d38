"""An exported model in memory, as plain data."""

from __future__ import annotations

import functools
import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Callable, Iterator, NamedTuple, Sequence, Tuple

from mxdtype_nb import dtypes
from mxdtype_nb.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Values = NDArray[Any]

Shape = Tuple[int, ...]
DTypes = Tuple[str, ...]
VARIABLE = "null"


class Entry(NamedTuple):
    """One output of one node."""

    node: int
    output: int = 0


class Op(NamedTuple):
    """A node of a symbol file: an operator or a variable."""

    op: str
    name: str
    attrs: dict[str, str]
    inputs: tuple[Entry, ...] = ()
    subgraphs: str = ""  # as JSON; only control flow and fused operators have any

    @property
    def is_variable(self) -> bool:
        return self.op == VARIABLE

    @property
    def label(self) -> str:
        return f"{self.name} ({self.op})"

    @property
    def options(self) -> dict[str, str]:
        """The attributes that the operator reads, without notes such as ``__lr_mult__``."""
        return {key: value for key, value in self.attrs.items() if not key.startswith("__")}

    def flag(self, key: str, default: bool = False) -> bool:
        return self.attrs[key].strip().lower() in ("true", "1") if key in self.attrs else default


class Stored(NamedTuple):
    """A parameter. Its values are read only when they are needed."""

    dtype: str
    shape: Shape
    read: Callable[[], Values]


@dataclass(frozen=True)
class Model:
    """Every node comes after its inputs, and every variable has a name of its own."""

    nodes: Sequence[Op]
    heads: Sequence[Entry]
    params: dict[str, Stored]
    version: int  # of the MXNet that wrote it: 10901 is 1.9.1
    np_shape: bool = False  # whether 0 is a size, as in NumPy, and not "unknown"

    def stored(self, entry: Entry) -> Stored | None:
        node = self.nodes[entry.node]
        return self.params.get(node.name) if node.is_variable else None

    def operators(self) -> Iterator[tuple[int, Op]]:
        return ((index, node) for index, node in enumerate(self.nodes) if not node.is_variable)

    @functools.cached_property
    def variables(self) -> dict[str, int]:
        return {node.name: index for index, node in enumerate(self.nodes) if node.is_variable}

    @functools.cached_property
    def readers(self) -> dict[Entry, list[tuple[int, int]]]:
        """For each entry that is read, the nodes that read it and at which of their inputs."""
        readers: dict[Entry, list[tuple[int, int]]] = {}
        for index, node in self.operators():
            for position, entry in enumerate(node.inputs):
                readers.setdefault(entry, []).append((index, position))
        return readers

    @functools.cached_property
    def outputs_used(self) -> dict[int, int]:
        """For each node, one more than its highest output that anything uses."""
        used: dict[int, int] = {}
        for node, output in (*self.readers, *self.heads):
            used[node] = max(used.get(node, 0), output + 1)
        return used

    @functools.cached_property
    def prevailing(self) -> str | None:
        """The float dtype in which most of the stored values are."""
        sizes: Counter[str] = Counter()
        for stored in self.params.values():
            # Vectors count for little: in a small model, BatchNorm's could outvote the weights.
            weight = 1000 if len(stored.shape) > 1 else 1
            if dtypes.is_float(stored.dtype):
                sizes[stored.dtype] += math.prod(stored.shape) * weight
        return max(sizes, key=sizes.__getitem__, default=None)


def ordered(model: Model) -> Model:
    """The nodes that the outputs need, in MXNet's order, with namesake variables merged."""
    nodes: list[Op] = []
    placed: dict[int, int] = {}
    variables: dict[str, int] = {}
    entered: set[int] = set()
    stack = [(head.node, False) for head in reversed(model.heads)]
    while stack:
        index, inputs_placed = stack.pop()
        node = model.nodes[index]
        if index in placed:
            continue
        if node.is_variable:
            placed[index] = variables.setdefault(node.name, len(nodes))
            if placed[index] == len(nodes):
                nodes.append(node)
        elif inputs_placed:
            placed[index] = len(nodes)
            inputs = tuple(Entry(placed[source], output) for source, output in node.inputs)
            nodes.append(node._replace(inputs=inputs))
        elif index in entered:
            raise InputError(f"the graph has a cycle: {node.label} depends on its own output")
        else:
            entered.add(index)
            stack.append((index, True))
            stack.extend((entry.node, False) for entry in reversed(node.inputs))
    heads = [Entry(placed[source], output) for source, output in model.heads]
    return replace(model, nodes=nodes, heads=heads)


def listing(names: Sequence[str], most: int = 5) -> str:
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most - 1])} and {len(names) - most + 1:,} more"
