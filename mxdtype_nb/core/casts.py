"""Copy a symbol graph one node at a time, and put casts around the nodes that need them."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import Callable, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.core import ops
from mxdtype_nb.core.graph import Call, Graph, Step, Value
from mxdtype_nb.core.stored import Stored


class Editor:
    """Steps and Values are the copy's, except where a name says `old`.

    The copy keeps the shapes, but its steps' outputs have no dtypes until `settle` finds them.
    """

    def __init__(self, old: Graph) -> None:
        self._old = old
        self._new = {variable: replace(variable) for variable in old.sources}
        self._names = {*old.variables, *(step.node for step in old.steps)}
        self._suffixes = itertools.count(1)
        self._heirs: dict[Value, str] = {}  # the name that each new parameter takes, if it is free
        self._casts: dict[tuple[Value, str], Value] = {}

    def rebuild(self, change: Callable[[Step], Sequence[Value] | None] = lambda _: None) -> Graph:
        """`change` gives the outputs that replace those of an old step, or None to keep it."""
        for old in self._old.steps:
            outputs = change(old) or self.copy(old, *map(self.new, old.inputs))
            self._new.update(zip(old.outputs, outputs))
        ends = [self.new(head) for head in self._old.heads]
        taken = set(Graph(ends).variables)
        for heir, name in self._heirs.items():
            if heir.variable in taken and name not in taken:
                heir.variable = name
                taken.add(name)
        return replace(self._old, ends=ends)

    def new(self, old: Value) -> Value:
        return self._new[old]

    def copy(self, old: Step, *inputs: Value) -> tuple[Value, ...]:
        step = replace(old, inputs=inputs, layouts=tuple(value.layout for value in inputs))
        step.outputs = tuple(Value(dtypes.UNKNOWN, value.layout, step) for value in old.outputs)
        return step.outputs

    def add(self, call: Call, name: str, *inputs: Value) -> Value:
        """A new node, whose one output has the shape of its first input."""
        like = Step(call, (), (), outputs=inputs[:1], node=self._fresh(name))
        return self.copy(like, *inputs)[0]

    def parameter(self, like: Value, stored: Stored, suffix: str) -> Value:
        """A new parameter. It takes the name of `like` unless something else still reads that."""
        name, layout = self._fresh(f"{like.variable}_{suffix}"), like.layout
        layout = layout._replace(shape=stored.shape)
        value = Value(stored.dtype, layout, variable=name, notes=like.notes, stored=stored)
        self._heirs[value] = like.variable
        return value

    def cast(self, value: Value, dtype: str) -> Value:
        """A Cast node; but a parameter is stored anew, as BatchNorm's states must be variables."""
        if (value, dtype) not in self._casts:
            self._casts[value, dtype] = (
                self.parameter(value, value.stored.astype(dtype), dtype)
                if value.stored
                else self.cast_node(value, dtype)
            )
        return self._casts[value, dtype]

    def between_casts(
        self, old: Step, inputs: Sequence[str | None], outputs: Sequence[str | None]
    ) -> list[Value]:
        """The step's outputs, with casts put around it. None leaves a slot as it is."""

        def cast_all(values: Sequence[Value], to: Sequence[str | None]) -> list[Value]:
            return [self.cast(value, dtype) if dtype else value for value, dtype in zip(values, to)]

        operands = cast_all([self.new(value) for value in old.inputs], inputs)
        return cast_all(self.copy(old, *operands), outputs)

    def as_plain_casts(self, old: Step) -> list[Value]:
        """One of AMP's casts as Cast nodes, which every build can run and saving does not drop."""
        wanted = changes(old.dtypes, [value.dtype for value in old.outputs])
        pairs = zip(map(self.new, old.inputs), wanted)
        return [self.cast_node(value, dtype) if dtype else value for value, dtype in pairs]

    def cast_node(self, value: Value, dtype: str) -> Value:
        name = f"{value.step.node if value.step else value.variable}_{dtype}"
        return self.add(Call(ops.CAST, (("dtype", dtype),)), name, value)

    def _fresh(self, name: str) -> str:
        unique = name
        while unique in self._names:
            unique = f"{name}{next(self._suffixes)}"
        self._names.add(unique)
        return unique


def changes(have: Sequence[str | None], want: Sequence[str]) -> list[str | None]:
    """The casts for `Editor.between_casts` that lead from one list of dtypes to the other."""
    return [None if old == new else new for old, new in zip(have, want)]
