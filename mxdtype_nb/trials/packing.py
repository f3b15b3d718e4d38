"""Hand the live objects that a fix cell reads to a new process.

Imports and definitions hold no data, so they run again there. Objects are pickled, and only those
that cannot be, such as an open iterator, are built again by the statements that made them.
"""

from __future__ import annotations

import ast
import inspect
import os
import pickle
from typing import AbstractSet, Any, BinaryIO, Mapping

import cloudpickle

from mxdtype_nb.fixes.cell.revision import Revision
from mxdtype_nb.mx import pickling
from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.mx.recorder import muted
from mxdtype_nb.sandbox.program import Carried, Program
from mxdtype_nb.source.names import globals_read
from mxdtype_nb.source.statements import Statement, statements_of
from mxdtype_nb.trials.slicing import makers_of, piece_of

MOST_BYTES = 4 << 30
"""An object that would take the total beyond this is built from the history."""

_VARIABLES = ""  # stands for the notebook's namespace, where any other name stands for its object


class Carrier:
    """It packs once for all the trials of a report, and again only if one needs more."""

    def __init__(self, unedited: Revision, folder: str) -> None:
        self._revision, self._folder = unedited, folder
        self._variables = unedited.session.variables
        self._names: set[str] = set()
        self._carried: Carried | None = None

    def for_program(self, program: Program) -> Carried:
        history = self._revision.history
        documents = dict.fromkeys(piece.document for piece in program.pieces)
        own = [statement for document in documents for statement in statements_of(document)]
        wanted = set().union(*(history.reads(s) | s.usage.reads | globals_read(s) for s in own))
        wanted = self._with_those_that_functions_read(wanted & self._variables.keys())
        if self._carried is None or not wanted <= self._names:
            self._names |= wanted
            self._carried = self._pack()
        return self._carried

    def _with_those_that_functions_read(self, names: set[str]) -> set[str]:
        """A model's methods are not named where it is called, so every definition counts."""
        read = set().union(*map(globals_read, self._revision.reached))
        return names | (read & self._variables.keys())

    def _pack(self) -> Carried:
        finished = self._revision.reached
        code = [statement for statement in finished if self._is_code(statement)]
        defined = set().union(*(statement.usage.binds for statement in code))
        by_name = {n for n in defined if _is_code(self._variables.get(n))}
        things = {name: self._variables[name] for name in sorted(self._names - by_name)}
        settings = {n: t for n, t in self._variables.items() if _is_setting(t) and n[0] != "_"}
        path = os.path.join(self._folder, "session.pickle")
        with muted(), open(path, "wb") as file:
            left = self._dump(things, by_name, file)
        rest = makers_of(self._revision, left, self._names - left)
        return Carried(
            settings,
            tuple(piece_of(s, True) for s in code),
            path,
            tuple(piece_of(s, True) for s in rest),
        )

    def _dump(
        self, things: Mapping[str, Any], by_name: AbstractSet[str], file: BinaryIO
    ) -> set[str]:
        """The names of those that it has left out. One pickle keeps what the others share."""
        # A Symbol holds no data, and only one that is built while watched knows its lines.
        left = {name for name, thing in things.items() if isinstance(thing, mxnet().sym.Symbol)}
        while True:
            file.seek(0)
            file.truncate()
            pickler = _Pickler(_Limited(file), self._variables, by_name)
            for name in sorted(things.keys() - left):
                try:
                    pickler.dump((name, things[name]))
                except Exception:
                    left.add(name)
                    break
            else:
                return left

    def _is_code(self, statement: Statement) -> bool:
        """Whether it imports, defines, or sets a library up, as ``npx.set_np()`` does."""
        if statement.is_definition or isinstance(statement.node, (ast.Import, ast.ImportFrom)):
            return True
        usage = statement.usage
        read = [self._variables.get(name) for name in usage.reads]
        is_on_a_module = any(map(inspect.ismodule, map(self._variables.get, usage.calls_on)))
        is_plain = all(inspect.ismodule(thing) or _is_setting(thing) for thing in read)
        return is_on_a_module and is_plain and not usage.binds


def unpack(path: str, variables: dict[str, Any]) -> None:
    with muted(), open(path, "rb") as file:
        unpickler = _Unpickler(file, variables)
        while file.peek(1):
            name, thing = unpickler.load()
            variables[name] = thing


def _is_code(thing: Any) -> bool:
    return inspect.ismodule(thing) or inspect.isclass(thing) or inspect.isroutine(thing)


def _is_setting(thing: Any) -> bool:
    return type(thing) in (bool, int, float, str, type(None))


class _Limited:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, data: Any) -> int:
        if self._file.tell() + memoryview(data).nbytes > MOST_BYTES:
            raise MemoryError
        return self._file.write(data)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A class or function of the notebook's goes by its name, and a lambda keeps its globals."""

    def __init__(self, file: Any, variables: Mapping[str, Any], by_name: AbstractSet[str]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._names = {id(variables[name]): name for name in by_name}
        self._names[id(self.globals_ref.setdefault(id(variables), {}))] = _VARIABLES

    def persistent_id(self, thing: Any) -> str | None:
        return self._names.get(id(thing))

    def reducer_override(self, thing: Any) -> Any:
        found = pickling.reduced(thing)
        return super().reducer_override(thing) if found is NotImplemented else found


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: BinaryIO, variables: dict[str, Any]) -> None:
        super().__init__(file)
        self._variables = variables

    def persistent_load(self, name: str) -> Any:
        return self._variables if name == _VARIABLES else self._variables[name]
