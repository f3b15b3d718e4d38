"""Find in the source the call that built each node of a Symbol, if that was not watched."""

from __future__ import annotations

import ast
from typing import Iterable

from mxdtype_nb.core import ops
from mxdtype_nb.core.graph import Step
from mxdtype_nb.diagnose import calls, lookup
from mxdtype_nb.mx import operators
from mxdtype_nb.source.documents import Spot
from mxdtype_nb.source.notebook import Notebook

_ARITHMETIC = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div"}


def search(notebook: Notebook, steps: Iterable[Step]) -> dict[tuple[str, str], Spot]:
    """The expression that built each node, by its operator and its name."""
    nodes: dict[str, dict[str, None]] = {}
    for step in steps:
        if step.node:
            nodes.setdefault(step.call.op, {})[step.node] = None
    by_operator: dict[str | None, list[Spot]] = {}
    for document in notebook.documents:
        for spot in sorted(document.spots, key=lambda spot: spot.end):  # as they finish
            by_operator.setdefault(_symbol_operator(spot), []).append(spot)
    return {
        (op, node): call
        for op, kin in nodes.items()
        for node, call in _pair_up(list(kin), by_operator.get(op, [])).items()
    }


def _pair_up(nodes: list[str], made: list[Spot]) -> dict[str, Spot]:
    """The nodes of one operator with its calls: by name, or else by their order."""
    arguments = {call: call.argument("name") for call in made}
    held = {call: lookup.held(name) for call, name in reversed(arguments.items()) if name}
    named = {name: call for call, name in held.items() if isinstance(name, str)}
    unnamed = [c for c, n in arguments.items() if not (n and isinstance(n.node, ast.Constant))]
    others = [node for node in nodes if node not in named]
    if len(unnamed) == 1:  # in a loop, or in a function that is called several times
        unnamed *= len(others)
    return {**dict(zip(others, unnamed) if len(unnamed) == len(others) else ()), **named}


def _symbol_operator(spot: Spot) -> str | None:
    node = spot.node
    if isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
        sides = [spot.at(node.left), spot.at(node.right)]
        return f"elemwise_{_ARITHMETIC[type(node.op)]}" if all(map(_is_symbol, sides)) else None
    name = calls.name_of(spot)
    if not name or not _is_symbol(spot):
        return None
    family = getattr(spot.receiver and spot.receiver.node, "attr", "")
    name = {"astype": ops.CAST, "var": ops.VARIABLE, "Variable": ops.VARIABLE}.get(name, name)
    registered = map(operators.registered_name, (f"_{family}_{name}", name, f"_{name}"))
    return next(filter(None, registered), name)


def _is_symbol(spot: Spot) -> bool:
    node = spot.node
    if isinstance(node, ast.BinOp):
        return _is_symbol(spot.at(node.left)) or _is_symbol(spot.at(node.right))
    if isinstance(node, ast.Call):
        return _is_symbol(spot.receiver or spot.at(node.func))
    thing = lookup.held(spot)
    if thing is None and isinstance(node, ast.Name) and spot.function:  # a local variable
        values = [
            statement.value
            for statement in ast.walk(spot.function.node)
            if isinstance(statement, ast.Assign) and spot.at(statement).end <= spot.start
            if node.id in (getattr(target, "id", None) for target in statement.targets)
        ]
        return bool(values) and _is_symbol(spot.at(values[0]))
    return lookup.module_of(thing).startswith("mxnet.symbol")
