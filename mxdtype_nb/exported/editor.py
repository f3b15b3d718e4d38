"""Build a changed copy of a model, one node at a time."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import TYPE_CHECKING, Callable, Sequence

from mxdtype_nb.exported.model import VARIABLE, Entry, Model, Op, Stored, ordered
from mxdtype_nb.exported.params_file import numpy_dtype

if TYPE_CHECKING:
    from mxdtype_nb.exported.model import Values


def as_number(values: Values) -> Values:
    """NumPy has no bfloat16, which is the upper half of a float32."""
    if values.dtype.names:
        bits: Values = values.view("<u2").astype("<u4") << 16
        return bits.view("<f4")
    return values


def converted(values: Values, dtype: str) -> Values:
    import numpy

    with numpy.errstate(over="ignore"):  # whoever narrows has looked for overflow
        if dtype == "bfloat16":
            bits = as_number(values).astype("<f4").view("<u4")
            rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
            return numpy.asarray(rounded.astype("<u2").view(numpy_dtype(dtype)))
        return as_number(values).astype(dtype)


class Editor:
    """Entries are those of the copy, except where a name says `old`."""

    def __init__(self, model: Model) -> None:
        self._old = model
        self._nodes: list[Op] = []
        self._params = dict(model.params)
        self._placed: list[int | Sequence[Entry]] = []  # for each old node: its copy or its outputs
        self._names = {*model.params, *(node.name for node in model.nodes)}
        self._suffixes = itertools.count(1)
        self._heirs: dict[str, str] = {}  # a new parameter: the name that it takes if that is free
        self._casts: dict[tuple[Entry, str], Entry] = {}

    def rebuild(self, change: Callable[[int, Op], Sequence[Entry] | None]) -> Model:
        """`change` gives the outputs that replace an operator's, or None to keep it."""
        for index, node in enumerate(self._old.nodes):
            outputs = None if node.is_variable else change(index, node)
            self._placed.append(outputs or self.add(node, *map(self.new, node.inputs)).node)
        heads = [self.new(head) for head in self._old.heads]
        model = ordered(replace(self._old, nodes=self._nodes, heads=heads))
        nodes, params, taken = list(model.nodes), {}, set(model.variables)
        for name, index in model.variables.items():
            if name in self._params:
                wish = self._heirs.get(name, name)
                final = name if wish in taken else wish
                taken.add(final)
                nodes[index], params[final] = nodes[index]._replace(name=final), self._params[name]
        return replace(model, nodes=nodes, params=params)

    def new(self, old: Entry) -> Entry:
        placed = self._placed[old.node]
        return Entry(placed, old.output) if isinstance(placed, int) else placed[old.output]

    def add(self, node: Op, *inputs: Entry) -> Entry:
        self._nodes.append(node._replace(inputs=inputs))
        return Entry(len(self._nodes) - 1)

    def fresh(self, name: str) -> str:
        unique = name
        while unique in self._names:
            unique = f"{name}{next(self._suffixes)}"
        self._names.add(unique)
        return unique

    def parameter(self, like: Op, stored: Stored, suffix: str) -> Entry:
        """A new parameter. It takes the name of `like` unless something else still reads that."""
        name = self.fresh(f"{like.name}_{suffix}")
        self._params[name], self._heirs[name] = stored, like.name
        return self.add(Op(VARIABLE, name, like.attrs))

    def cast(self, entry: Entry, dtype: str) -> Entry:
        """A Cast node; but a parameter is stored anew, as BatchNorm's states must be variables."""
        if (entry, dtype) not in self._casts:
            source = self._nodes[entry.node]
            stored = self._params.get(source.name) if source.is_variable else None
            if stored:
                read = stored.read
                copy = Stored(dtype, stored.shape, lambda: converted(read(), dtype))
                result = self.parameter(source, copy, dtype)
            else:
                name = self.fresh(f"{source.name}_{dtype}")
                result = self.add(Op("Cast", name, {"dtype": dtype}), entry)
            self._casts[entry, dtype] = result
        return self._casts[entry, dtype]

    def run_as(
        self, old: Op, inputs: Sequence[str | None], outputs: Sequence[str | None]
    ) -> list[Entry]:
        """The operator between casts. None leaves an input or an output as it is."""
        operands = [self._maybe_cast(self.new(e), dtype) for e, dtype in zip(old.inputs, inputs)]
        node = self.add(old, *operands).node
        return [self._maybe_cast(Entry(node, n), dtype) for n, dtype in enumerate(outputs)]

    def _maybe_cast(self, entry: Entry, dtype: str | None) -> Entry:
        return self.cast(entry, dtype) if dtype else entry


def changes(have: Sequence[str], want: Sequence[str]) -> list[str | None]:
    """The casts for `Editor.run_as` that lead from one list of dtypes to the other."""
    return [None if old == new else new for old, new in zip(have, want)]
