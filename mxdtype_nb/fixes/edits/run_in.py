"""Run one call or some layers in another dtype, while the code around them keeps its own."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import AbstractSet, NamedTuple, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.core.context import Scope
from mxdtype_nb.fixes.edits.cast_block import EveryLayer
from mxdtype_nb.fixes.edits.cast_expression import Expression
from mxdtype_nb.fixes.edits.edit import Edit, Spelling, named
from mxdtype_nb.fixes.edits.methods import Casts, cast_method, forward_method
from mxdtype_nb.source import editing, names
from mxdtype_nb.source.documents import Spot

_FOR_EVERY = """\
def {name}(layer):
    if type(layer).__name__ == {type}:
        {lines}
"""


@dataclass(frozen=True)
class RunCallIn:
    result: Expression
    operator: str
    source: str
    inside: str
    operands: Edit | None  # it gives them the dtype inside
    asked: Spot | None = None  # the call's own dtype argument, if that must change as well
    outside: Spelling | None = None  # to which the result is cast back

    @property
    def title(self) -> str:
        return f"Run {self.operator} in {self.inside}"

    @property
    def cost(self) -> str:
        if self.outside:
            return f"that call works on {self.inside} copies"
        return (self.operands and self.operands.cost) or f"its result is {self.inside}"

    @property
    def changes(self) -> list[editing.Change]:
        inner = list(self.operands.changes) if self.operands else []
        if self.asked:
            inner += editing.replace(self.asked, editing.quoted(self.asked, self.inside))
        if not self.outside:
            return inner
        opening, closing = self.result.changes(self.outside.text)
        return [opening, *inner, closing]


class Layer(NamedTuple):
    """A block that is to get a subclass of its class."""

    code: str  # that reaches it
    type: str
    base: str  # the code for that class at the top of the cell or file; "" if there is none
    casts: Sequence[bool]  # for each argument, whether it is cast on the way in
    casts_back: bool
    scopes: Sequence[Scope] = ()  # in which it was seen to run
    lists: AbstractSet[int] = frozenset()  # the arguments that hold several arrays


@dataclass(frozen=True)
class RunLayersIn:
    """The live layers get their new class, and so keep their weights and the names of those."""

    before: Spot
    layers: Sequence[Layer]
    inside: str
    outside: Spelling
    only_results: bool = False  # they compute as before, and only return the dtype inside
    lender: str = ""  # their own weight, if that has the dtype inside and only the arrays need it
    has_weights: bool = False
    every: EveryLayer | None = None  # if they are just those
    hybridizing: Sequence[str] = ()  # a graph that is already cached knows nothing of the casts
    loads: Sequence[Spot] = ()  # of checkpoints, which may be from before the edit

    @property
    def title(self) -> str:
        first, last, count = self.layers[0], self.layers[-1], len(self.layers)
        if self.only_results:
            return f"Let {named([layer.code for layer in self.layers])} return {self.inside}"
        if self.lender:
            result = f" and its result to {self.outside.name}" if first.casts_back else ""
            return f"Let {first.code} cast its inputs to {self.inside}{result}"
        if any(layer.type != first.type for layer in self.layers):
            return f"Run the layers from {first.code} to {last.code} in {self.inside}"
        what = f"{count} {first.type} layers" if count > 1 else f"{first.type} layer"
        return f"Run the {what} in {self.inside}"

    @property
    def cost(self) -> str:
        if self.only_results:
            return f"what follows them is computed in {self.inside}"
        if self.lender:
            return dtypes.loss(self.outside.name, self.inside) or ""
        casts = "adds a cast before and after each such layer"
        if not self.has_weights:
            return casts
        return (
            f"{casts}, whose parameters become {self.inside}: load checkpoints with cast_dtype=True"
        )

    @property
    def changes(self) -> list[editing.Change]:
        top = [self.before, *self.before.ancestors()][-1]
        classes: dict[tuple[str, str], str] = {}
        changes, lines = [], []
        for layer in self.layers[:1] if self.every else self.layers:
            body = self._body(layer)
            if (layer.type, body) not in classes:
                header = f"({layer.base or f'type({layer.code})'}):\n{body}"
                name, is_new = self._class_name(layer, header, list(classes.values()))
                classes[layer.type, body] = name
                if is_new:  # only a class at the top can be pickled
                    at = top if layer.base else self.before
                    changes += editing.insert_before(at, f"class {name}{header}")
            code = "layer" if self.every else layer.code
            lines.append(f"{code}.__class__ = {classes[layer.type, body]}")
            if not (self.only_results or self.lender):
                lines.append(f"{code}.cast({self.outside.text})")
        if self.every:
            name = names.unused(self.before, f"keep_{self.every.type.lower()}_in_{self.inside}")
            kind, inner = editing.quoted(top, self.every.type), "\n        ".join(lines)
            lines = [_FOR_EVERY.format(name=name, type=kind, lines=inner)]
            lines.append(f"{self.every.model}.apply({name})")
        changes += editing.insert_before(self.before, "\n".join([*lines, *self.hybridizing]))
        for load in self.loads:
            changes += editing.set_keyword(load, "cast_dtype", "True")
        return changes

    def _body(self, layer: Layer) -> str:
        inside = self.lender or editing.quoted(self.before, self.inside)
        if self.only_results:
            return forward_method((), "", True, inside)
        takes: list[Casts] = [[True] if i in layer.lists else c for i, c in enumerate(layer.casts)]
        if self.lender:
            return forward_method(takes, inside, layer.casts_back, self.outside.text)
        remember = ["self.result_dtype = dtype"] if layer.casts_back else []
        cast = cast_method(*remember, f"super().cast({inside})")
        return cast + "\n" + forward_method(takes, inside, layer.casts_back, "self.result_dtype")

    def _class_name(self, layer: Layer, header: str, taken: Sequence[str]) -> tuple[str, bool]:
        """A name for the class, and whether it has yet to be defined."""
        dtype = self.inside.capitalize()
        name = f"{layer.type}To{dtype}" if self.only_results else f"{dtype}{layer.type}"
        name = f"{layer.type}WithCasts" if self.lender else name
        for other in map(self.before.at, self.before.document.tree.body):
            is_above = isinstance(other.node, ast.ClassDef) and other.end <= self.before.start
            if is_above and other.text.split() == f"class {other.node.name}{header}".split():
                return other.node.name, False
        return names.unused(self.before, name, taken), True
