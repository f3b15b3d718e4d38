"""The finished statements that may run again, since they hold no data and no weights."""

from __future__ import annotations

import ast
from typing import Any, Literal

from mxdtype_nb.diagnose import calls
from mxdtype_nb.mx import holders, models
from mxdtype_nb.source.documents import Spot
from mxdtype_nb.source.history import History
from mxdtype_nb.source.statements import Statement

SET_UP = frozenset(("bind", "init_optimizer", "install_monitor", "set_learning_rate"))
"""The methods that prepare a Module or a Trainer, and leave its weights alone."""

# These make the same thing each time, from their arguments alone.
_PURE = frozenset(
    ("Counter", "DataDesc", "DataFrame", "Namespace", "OrderedDict", "SimpleNamespace",
     "begin_state", "cpu", "defaultdict", "deque", "dict", "enumerate", "float", "full", "gpu",
     "int", "len", "list", "ones", "ones_like", "range", "set", "tqdm", "tuple", "zeros",
     "zeros_like", "zip")
)  # fmt: skip


def builds_a_graph(statement: Statement) -> bool:
    """Whether all that it makes is Symbols, or something else that says what is to be computed."""
    variables = statement.document.namespace
    kinds = [_kind(variables.get(name)) for name in statement.usage.changes]
    trains = any(part.spelled_name == "fit" for part in statement.parts())
    return "description" in kinds and "data" not in kinds and not trains


def is_setting(statement: Statement) -> bool:
    """Whether it only names numbers, text and options."""
    things = [statement.document.namespace.get(name) for name in statement.usage.binds]
    is_plain = all(_kind(thing) != "data" for thing in things)
    return is_plain and _is_binding(statement) and _is_pure(statement)


def is_fresh_start(statement: Statement, history: History) -> bool:
    """Whether it binds names to something like ``0``, ``nd.zeros(3)`` or ``AverageMeter()``."""
    made = history.calls_in(statement)
    changes = history.usage_within(statement).changes.union(*map(history.changed_arguments, made))
    runs_pure_code = all(history.is_users(call) or _is_pure_call(call) for call in made)
    return _is_binding(statement) and (_is_pure(statement) or (runs_pure_code and not changes))


def _is_binding(statement: Statement) -> bool:
    usage = statement.usage
    return isinstance(statement.node, ast.Assign) and usage.changes == usage.binds


def is_cast(statement: Statement) -> bool:
    """Whether it is like ``net.cast("float16")``, which is a conversion itself."""
    call = statement.at(getattr(statement.node, "value", statement.node))
    return isinstance(statement.node, ast.Expr) and calls.name_of(call) == "cast"


def sets_up(statement: Statement) -> bool:
    call = statement.at(getattr(statement.node, "value", statement.node))
    return call.spelled_name in SET_UP and all(map(_is_pure, call.arguments))


def _is_pure(expression: Spot) -> bool:
    """Whether it calls nothing of the user's, draws no random number and reads no file."""
    return all(_is_pure_call(part) for part in expression.parts() if part.is_call)


def _is_pure_call(call: Spot) -> bool:
    callee = calls.resolve(call)
    return callee.name in _PURE or "metric" in callee.module.split(".")


def _kind(thing: Any, depth: int = 3) -> Literal["plain", "description", "data"]:
    if models.is_description(thing):
        return "description"
    if holders.is_plain(thing) or models.is_option(thing):
        return "plain"
    is_container = type(thing).__module__ in ("builtins", "argparse", "collections", "types")
    if not depth or not is_container or callable(thing) or hasattr(type(thing), "__next__"):
        return "data"
    kinds = {_kind(item, depth - 1) for _, item in holders.contents_of(thing)}
    if "data" in kinds:
        return "data"
    return "description" if "description" in kinds else "plain"
