"""Everything that the user's variables hold, each thing with the code that reaches it."""

from __future__ import annotations

import contextlib
import inspect
import itertools
from typing import Any, Iterator, Mapping, NamedTuple

from mxdtype_nb.mx import blocks, stacks
from mxdtype_nb.mx.arrays import is_array

_OF_IPYTHON = ("In", "Out", "exit", "quit", "get_ipython")
_MOST_ITEMS = 256  # of one container
_MOST_HELD = 100_000
_DEEPEST = 8


class Held(NamedTuple):
    """One way to reach `thing`: a variable, or an attribute or item of its `holder`."""

    thing: Any
    access: str  # "net", ".head" or "[0]"
    holder: Held | None = None

    @property
    def path(self) -> list[Held]:
        """Its holders, from the variable to itself."""
        return [*(self.holder.path if self.holder else ()), self]

    @property
    def code(self) -> str:
        return "".join(part.access for part in self.path)

    @property
    def variable(self) -> str:
        return self.path[0].access


def walk(variables: Mapping[str, Any]) -> list[Held]:
    """The nearest first. Nothing of the user's is run, and no holder is opened twice."""
    found = [
        Held(thing, name)
        for name, thing in list(variables.items())
        if name[0] != "_" and name not in _OF_IPYTHON
    ]
    opened = set()
    for held in found:
        if len(found) < _MOST_HELD and id(held.thing) not in opened and len(held.path) < _DEEPEST:
            opened.add(id(held.thing))
            contents = itertools.islice(contents_of(held.thing), _MOST_ITEMS)
            found += [
                Held(thing, access, held) for access, thing in contents if not is_plain(thing)
            ]
    return found


def contents_of(thing: Any) -> Iterator[tuple[str, Any]]:
    """Its items or attributes, each with the code that follows the holder's to reach it."""
    kind = type(thing)
    if issubclass(kind, (list, tuple)):
        items = list.__iter__(thing) if issubclass(kind, list) else tuple.__iter__(thing)
        yield from ((f"[{index}]", item) for index, item in enumerate(items))
    elif issubclass(kind, dict):
        yield from ((f"[{k!r}]", v) for k, v in list(dict.items(thing)) if type(k) in (str, int))
    elif blocks.is_block(thing):
        for name, child in blocks.children(thing).items():
            yield blocks.access_to_child(thing, name), child
        others = _attributes(thing, besides=("_children", "_reg_params", "_params", "_scope"))
        yield from (pair for pair in others if not blocks.is_block(pair[1]))
    elif _may_hold_data(thing):
        yield from _attributes(thing)


def is_plain(thing: Any) -> bool:
    return thing is None or type(thing) in (bool, int, float, str, bytes)


def _attributes(thing: Any, besides: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    with contextlib.suppress(AttributeError):  # not getattr, which may run a proxy's code
        for name, value in list(object.__getattribute__(thing, "__dict__").items()):
            if name.isidentifier() and not name.startswith("__") and name not in besides:
                yield f".{name}", value


def _may_hold_data(thing: Any) -> bool:
    kind = type(thing)
    if inspect.ismodule(thing):
        return vars(thing).get("__name__") in stacks.users_modules()
    is_opaque = is_array(thing) or blocks.is_parameter(thing) or issubclass(kind, type)
    package = str(kind.__module__).partition(".")[0]
    return not is_opaque and package not in ("IPython", "matplotlib", "mxdtype_nb", "pandas")
