"""What an expression holds, as far as that can be told without running any of the user's code."""

from __future__ import annotations

import ast
import builtins
import contextlib
import inspect
import weakref
from collections import ChainMap
from typing import Any, Mapping, Sequence

import pure_eval

from mxdtype_nb.core.graph import Value
from mxdtype_nb.mx import blocks
from mxdtype_nb.mx.arrays import dtype_name, dtype_of, is_array, tag_of
from mxdtype_nb.mx.hooks.gluon import history_of
from mxdtype_nb.source import names
from mxdtype_nb.source.documents import Spot
from mxdtype_nb.source.notebook import Notebook

_MOST_ITEMS = 16


def held(spot: Spot, variables: Mapping[str, Any] | None = None) -> Any:
    """The object behind a chain of names, attributes and subscripts; None if unknown.

    `variables` are those that the recorder remembers of the spot's frame.
    """
    if isinstance(spot.node, (ast.Constant, ast.Name, ast.Attribute, ast.Subscript)):
        with contextlib.suppress(pure_eval.CannotEval):
            return _Evaluator(spot, variables or {})[spot.node]
    return None


class _Evaluator(pure_eval.Evaluator):
    """It also knows what the recorder remembers, and the few safe properties of MXNet's objects."""

    def __init__(self, spot: Spot, variables: Mapping[str, Any]) -> None:
        layers: Any = variables, spot.document.namespace, vars(builtins)
        super().__init__(ChainMap(*layers))
        self._spot, self._variables = spot, variables

    def __getitem__(self, node: Any) -> Any:
        is_global = isinstance(node, ast.Name) and node.id not in self._variables
        if is_global and names.is_local(self._spot.at(node)):
            raise pure_eval.CannotEval
        owner = self[node.value] if isinstance(node, (ast.Attribute, ast.Subscript)) else None
        if type(owner) is Value:
            raise pure_eval.CannotEval
        if isinstance(node, ast.Subscript) and blocks.is_block(owner):
            layers = list(blocks.children(owner).values())
            index = self[self._spot.at(node).index.node]
            return (
                layers[index]
                if type(index) is int and index in range(-len(layers), len(layers))
                else None
            )
        if isinstance(node, ast.Attribute):
            if node.attr == "dtype" and (blocks.is_parameter(owner) or dtypes_in(owner, depth=0)):
                return getattr(owner, node.attr)
            static = inspect.getattr_static(owner, node.attr, None)
            if type(static) in (staticmethod, classmethod):
                return getattr(static, "__func__", None)
        return alive(super().__getitem__(node))


def alive(thing: Any) -> Any:
    return thing() if type(thing) is weakref.ref else thing


def _contents(thing: Any, depth: int) -> list[Any]:
    items = list(thing.values()) if type(thing) is dict else thing
    if type(items) in (list, tuple) and depth:
        return [leaf for item in items[:_MOST_ITEMS] for leaf in _contents(item, depth - 1)]
    return [alive(thing)]


def values_in(thing: Any) -> set[Value]:
    found: set[Value | None] = set()
    for leaf in _contents(thing, 3):
        if blocks.is_parameter(leaf):
            found |= set(history_of(leaf).values.values())
        else:
            found.add(tag_of(leaf) if is_array(leaf) else leaf if type(leaf) is Value else None)
    return {value for value in found if value}


def dtypes_in(thing: Any, depth: int = 3) -> set[str]:
    """The dtypes of the MXNet and NumPy arrays in `thing`."""
    import numpy

    return {
        dtype_of(leaf) if is_array(leaf) else leaf.dtype.name
        for leaf in _contents(thing, depth)
        if is_array(leaf) or issubclass(type(leaf), numpy.ndarray)
    }


def spelling(notebook: Notebook, spot: Spot, callers: Sequence[Spot] = (), most: int = 8) -> Spot:
    """Follow a dtype held in variables back to where it is written out."""
    for left in reversed(range(most)):
        if isinstance(spot.node, ast.BoolOp):  # as in dtype or "float32"
            given = spelling(notebook, spot.at(spot.node.values[0]), callers, left)
            is_unset = getattr(given.node, "value", 0) is None or given.parent == spot
            spot = spot.at(spot.node.values[-1]) if is_unset else given
        is_literal = isinstance(spot.node, ast.Attribute) and dtype_name(spot.node.attr)
        found = [] if is_literal else names.assignments(notebook, spot, callers)
        if not found or not found[0].whole:
            break
        spot = found[0].value
    return spot


def dtype_meant(notebook: Notebook, spot: Spot, callers: Sequence[Spot] = ()) -> str | None:
    """The dtype that an expression such as ``"float16"``, ``np.int32`` or ``precision`` names."""
    written = spelling(notebook, spot, callers)
    return (
        dtype_name(held(written))
        or dtype_name(getattr(written.node, "attr", None))
        or dtype_name(held(spot))
    )


def defaulted(dtype: Spot) -> str:
    """The parameter for which a dtype is written, for the callers that give none; or ""."""
    holder, function = dtype.parent.node, dtype.function
    if function and isinstance(holder, ast.arguments):
        return next(name for name, node in names.defaults(function).items() if node is dtype.node)
    first = getattr(holder.values[0], "id", "") if isinstance(holder, ast.BoolOp) else ""
    is_fallback = function and first in names.parameters(function) and not is_borrowed(dtype)
    return first if is_fallback else ""


def is_module(spot: Spot) -> bool:
    return inspect.ismodule(held(spot))


def is_literal(dtype: Spot) -> bool:
    """Whether a dtype is written out, as ``"float16"`` and ``np.float16`` are."""
    return isinstance(dtype.node, ast.Constant) or bool(
        dtype_name(getattr(dtype.node, "attr", None))
    )


def is_borrowed(dtype: Spot) -> bool:
    """Whether a dtype is written as ``something.dtype``."""
    return isinstance(dtype.node, ast.Attribute) and dtype.node.attr == "dtype"


def module_of(thing: Any) -> str:
    """The module that defines a function or a class, or that of an instance's class."""
    if inspect.ismodule(thing):
        return thing.__name__
    thing = thing.__func__ if inspect.ismethod(thing) else thing
    is_named = inspect.isfunction(thing) or inspect.isclass(thing) or inspect.isbuiltin(thing)
    owner = thing if is_named else type(thing)
    module = str(owner.__module__)  # MXNet's generated operators leave out their package
    return f"mxnet.{module}" if module.partition(".")[0] in ("ndarray", "symbol") else module
