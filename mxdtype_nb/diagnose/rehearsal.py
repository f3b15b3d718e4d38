"""Read on from where the cell stopped, to learn which dtypes its later lines would have met.

A fix must suit those lines too: the loss after the model, the validation after the training.
This small interpreter evaluates only what `harmless` allows, in its own copy of the variables.
Each loop runs once, and whatever it cannot evaluate is unknown.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import inspect
import operator
from collections import ChainMap
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, Callable, MutableMapping, Sequence

from mxdtype_nb.diagnose import harmless
from mxdtype_nb.diagnose.scene import Scene
from mxdtype_nb.runtime import stacks
from mxdtype_nb.runtime.arrays import is_array
from mxdtype_nb.runtime.replay import Replay
from mxdtype_nb.runtime.trace import Frame, Stack
from mxdtype_nb.source.documents import Spot

UNKNOWN: Any = object()
_MOST_EXPRESSIONS = 3000
_MOST_NESTED_CALLS = 4
_OPERATORS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Mod: "mod",
    ast.FloorDiv: "floordiv", ast.Pow: "pow", ast.MatMult: "matmul", ast.USub: "neg",
    ast.Not: "not_", ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt",
    ast.GtE: "ge", ast.Is: "is_", ast.IsNot: "is_not",
}  # fmt: skip


class _Return(Exception):
    """Carries the value."""


class _Stop(BaseException):
    """What follows can no longer be foreseen."""


@dataclass
class _Level:
    """One function call, or the module."""

    variables: MutableMapping[str, Any]
    code: CodeType
    outer: Stack
    known: dict[Spot, Any] = field(default_factory=dict)
    depth: int = 0


@dataclass
class _Definition:
    """A function that the unreached part of the cell would have defined."""

    spot: Spot
    level: _Level


def _key(node: ast.expr) -> str:
    """Under which an assignment to a name or an attribute is kept."""
    if isinstance(node, ast.Attribute):
        return f"{_key(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ast.dump(node)


class Rehearsal:
    def __init__(self, scene: Scene, replay: Replay) -> None:
        self.scene, self.replay = scene, replay
        self._left = _MOST_EXPRESSIONS
        # Under its own frame, an expression that has run before adds no second step.
        frames = (frame for step in replay.recorder.steps.values() for frame in step.stack)
        self._frames = {scene.spot_of(frame): frame for frame in frames if frame.is_user}

    def resume(self, entries: Sequence[stacks.Entry], result: Any = UNKNOWN) -> None:
        """Finish each frame, innermost first. `result` is that of the call which failed."""
        finished_one = False  # the innermost call is evaluated again; those around it are not
        with contextlib.suppress(_Stop):
            for index, (frame, offset, line) in enumerate(entries):
                is_user = stacks.OWNERS[frame.f_code.co_filename] is stacks.Owner.USER
                spot = self.scene.notebook.spot(frame.f_code, offset, line) if is_user else None
                if spot is None:
                    result = UNKNOWN
                    continue
                variables = ChainMap({}, dict(frame.f_locals), frame.f_globals, vars(builtins))
                outer = stacks.capture(entries[index + 1 :], self.replay.recorder.value_of)
                level = _Level(variables, frame.f_code, outer)
                if result is not UNKNOWN or finished_one:
                    level.known[spot] = result
                result, finished_one = self._finish(spot, level), True

    def _finish(self, spot: Spot, level: _Level) -> Any:
        if level.code.co_name.startswith("<") and level.code.co_name != "<module>":
            holder = spot.enclosing(ast.ListComp, ast.GeneratorExp, ast.Lambda)
            if holder is None:
                return UNKNOWN
            if isinstance(holder.node, ast.Lambda):
                return self.value(holder.at(holder.node.body), level)
            return [self.value(holder.at(holder.node.elt), level)]
        statement = spot.statement
        try:
            if not hasattr(statement.node, "body"):
                self._execute(statement, level)
            for current in (statement, *statement.ancestors()):
                if isinstance(current.node, (ast.FunctionDef, ast.ClassDef)):
                    break
                for part in ("body", "orelse"):
                    siblings = getattr(current.parent.node, part, [])
                    if current.node in siblings:
                        self._run(current, siblings[siblings.index(current.node) + 1 :], level)
        except _Return as returned:
            return returned.args[0]
        return UNKNOWN

    def _run(self, near: Spot, statements: Sequence[ast.stmt], level: _Level) -> None:
        for statement in statements:
            self._execute(near.at(statement), level)

    def _execute(self, spot: Spot, level: _Level) -> None:
        node = spot.node
        if isinstance(node, ast.Assign):
            value = self.value(spot.at(node.value), level)
            for target in node.targets:
                self._bind(target, value, level)
        elif isinstance(node, ast.AugAssign):
            sides = [self.value(spot.at(side), level) for side in (node.target, node.value)]
            name = "i" * is_array(sides[0]) + _OPERATORS.get(type(node.op), "")
            function = getattr(operator, name, UNKNOWN)
            result = self._apply(spot, function, sides, {}, level)
            if not is_array(sides[0]):  # an array is changed in place
                self._bind(node.target, result, level)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Yield) and node.value.value:
            raise _Return([self.value(spot.at(node.value.value), level)])
        elif isinstance(node, ast.Expr):
            self.value(spot.at(node.value), level)
        elif isinstance(node, ast.Return):
            raise _Return(node.value and self.value(spot.at(node.value), level))
        elif isinstance(node, ast.With):
            self._run(spot, node.body, level)
        elif isinstance(node, ast.For):
            self._bind(node.target, self._first(spot.at(node.iter), level), level)
            self._run(spot, node.body, level)
        elif isinstance(node, ast.If) and type(self.value(spot.at(node.test), level)) is bool:
            taken = self.value(spot.at(node.test), level) is True
            self._run(spot, node.body if taken else node.orelse, level)
        elif isinstance(node, ast.FunctionDef) and not node.decorator_list:
            level.variables[node.name] = _Definition(spot, level)
        else:
            self._skip(spot, level)

    def _skip(self, spot: Spot, level: _Level) -> None:
        for inner in ast.walk(spot.node):
            if spot.at(inner).callee in harmless.CHANGE_DTYPES:
                raise _Stop
            if isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store):
                level.variables[inner.id] = UNKNOWN

    def _bind(self, target: ast.expr, value: Any, level: _Level) -> None:
        if isinstance(target, ast.Name):
            level.variables[target.id] = value
        elif isinstance(target, (ast.Tuple, ast.List)):
            fits = type(value) in (list, tuple) and len(value) == len(target.elts)
            for index, element in enumerate(target.elts):
                self._bind(element, value[index] if fits else UNKNOWN, level)
        elif isinstance(target, ast.Starred):
            self._bind(target.value, UNKNOWN, level)
        elif isinstance(target, ast.Attribute):  # the real object is not changed
            level.variables[_key(target)] = value
        elif isinstance(target, ast.Subscript):
            is_filled = is_array(level.variables.get(_key(target.value)))
            if not is_filled:
                self._bind(target.value, UNKNOWN, level)

    def _first(self, iterable: Spot, level: _Level) -> Any:
        items = self._apply(
            iterable, harmless.first_items, [self.value(iterable, level)], {}, level
        )
        return items[0] if items is not UNKNOWN and items else UNKNOWN

    def value(self, spot: Spot, level: _Level) -> Any:
        self._left -= 1
        if self._left < 0:
            raise _Stop
        node = spot.node

        def parts(*nodes: Any) -> list[Any]:
            return [None if n is None else self.value(spot.at(n), level) for n in nodes]

        def apply(function: Any, *nodes: Any) -> Any:
            return self._apply(spot, function, parts(*nodes), {}, level)

        def operation(op: ast.AST) -> Any:
            return getattr(operator, _OPERATORS.get(type(op), ""), UNKNOWN)

        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Name):
            return level.variables.get(node.id, UNKNOWN)
        if isinstance(node, (ast.Tuple, ast.List)):
            return (tuple if isinstance(node, ast.Tuple) else list)(parts(*node.elts))
        if level.known and spot in level.known:
            return level.known[spot]
        if isinstance(node, ast.Attribute) and _key(node) in level.variables:
            return level.variables[_key(node)]
        if isinstance(node, ast.Attribute):
            return apply(operator.attrgetter(node.attr), node.value)
        if isinstance(node, ast.Subscript):
            return apply(operator.getitem, node.value, node.slice)
        if isinstance(node, ast.Slice):
            return slice(*parts(node.lower, node.upper, node.step))
        if type(node).__name__ in ("Index", "ExtSlice"):  # Python 3.8
            return tuple(parts(*node.dims)) if hasattr(node, "dims") else parts(node.value)[0]
        if isinstance(node, ast.BinOp):
            return apply(operation(node.op), node.left, node.right)
        if isinstance(node, ast.UnaryOp):
            return apply(operation(node.op), node.operand)
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            return apply(operation(node.ops[0]), node.left, *node.comparators)
        if isinstance(node, ast.IfExp):
            taken = apply(bool, node.test)
            return taken if taken is UNKNOWN else parts(node.body if taken else node.orelse)[0]
        if isinstance(node, ast.Dict) and None not in node.keys:
            items = list(zip(parts(*node.keys), parts(*node.values)))
            return self._apply(spot, dict, [items], {}, level)
        if isinstance(node, (ast.ListComp, ast.GeneratorExp, ast.DictComp)):
            return self._comprehend(spot, level)
        if isinstance(node, (ast.JoinedStr, ast.FormattedValue, ast.BoolOp)):
            parts(
                *(n for n in ast.iter_child_nodes(node) if isinstance(n, ast.expr))
            )  # for the operators inside
        return self._call(spot, level) if isinstance(node, ast.Call) else UNKNOWN

    def _comprehend(self, spot: Spot, level: _Level) -> Any:
        node, inner = spot.node, _Level(ChainMap({}, level.variables), level.code, level.outer)
        for loop in node.generators:
            self._bind(loop.target, self._first(spot.at(loop.iter), inner), inner)
        if not isinstance(node, ast.DictComp):
            return [self.value(spot.at(node.elt), inner)]
        item = self.value(spot.at(node.key), inner), self.value(spot.at(node.value), inner)
        return self._apply(spot, dict, [[item]], {}, level)

    def _call(self, call: Spot, level: _Level) -> Any:
        function = self.value(call.at(call.node.func), level)
        args: list[Any] = []
        for node in call.node.args:
            spread = isinstance(node, ast.Starred)
            value = self.value(call.at(node.value if spread else node), level)
            args += value if spread and type(value) in (list, tuple) else [value]
        kwargs = {k.arg or "": self.value(call.at(k.value), level) for k in call.node.keywords}
        owner = getattr(function, "__self__", None)
        if type(owner) is list and call.callee == "append":
            self._bind(call.node.func.value, [*owner, *args], level)
        elif function is not UNKNOWN and harmless.may_call(function, args, kwargs):
            return self._apply(call, harmless.substitute(function), args, kwargs, level)
        elif call.callee in harmless.CHANGE_DTYPES and not call.argument("dtype"):
            raise _Stop
        return self._enter(call, function, args, kwargs, level)

    def _enter(
        self, call: Spot, function: Any, args: list[Any], kwargs: dict[str, Any], level: _Level
    ) -> Any:
        """Step into a function of the user's."""
        if inspect.ismethod(function):
            function, args = function.__func__, [function.__self__, *args]
        spot: Spot | None
        if isinstance(function, _Definition):
            spot, code, outer = function.spot, function.level.code, function.level.variables
        elif inspect.isfunction(function) and not function.__closure__:
            code, outer = function.__code__, ChainMap(function.__globals__, vars(builtins))
            is_user = stacks.OWNERS[code.co_filename] is stacks.Owner.USER
            spot = self.scene.notebook.definition(code) if is_user else None
        else:
            return UNKNOWN
        if spot is None or level.depth >= _MOST_NESTED_CALLS:
            return UNKNOWN
        inner = _Level(ChainMap({}, outer), code, self._stack(call, level), depth=level.depth + 1)
        signature = spot.node.args
        names = [arg.arg for arg in (*signature.posonlyargs, *signature.args)]
        defaults = [self.value(spot.at(default), inner) for default in signature.defaults]
        inner.variables.update({a.arg: UNKNOWN for a in ast.walk(signature) if type(a) is ast.arg})
        inner.variables.update(zip(reversed(names), reversed(defaults)))
        inner.variables.update(zip(names, args), **kwargs)
        try:
            self._run(spot, spot.node.body, inner)
        except _Return as returned:
            return returned.args[0]
        return UNKNOWN

    def _stack(self, spot: Spot, level: _Level) -> Stack:
        used = {node.id for node in ast.walk(spot.node) if isinstance(node, ast.Name)}
        value_of = self.replay.recorder.value_of
        names = {name: stacks.remember(level.variables.get(name), value_of) for name in used}
        frame = self._frames.get(spot) or Frame(level.code, -id(spot.node), spot.start[0])
        return (frame._replace(names=names, node=spot), *level.outer)

    def _apply(
        self,
        spot: Spot,
        function: Callable[..., Any],
        args: list[Any],
        kwargs: dict[str, Any],
        level: _Level,
    ) -> Any:
        if any(thing is UNKNOWN for thing in (function, *args, *kwargs.values())):
            return UNKNOWN
        managers = [
            spot.at(item.context_expr).callee
            for outer in spot.ancestors()
            for item in getattr(outer.node, "items", ())
        ]
        self.replay.training = "record" in managers
        try:
            return self.replay.call(function, args, kwargs, self._stack(spot, level))
        except Exception:
            return UNKNOWN
