"""The top-level statements of cells, each with the global names that it reads and changes."""

from __future__ import annotations

import ast
import builtins
import functools
import re
from dataclasses import dataclass, field
from typing import Any, Iterable, Iterator

from mxdtype_nb.source.documents import Document, Position, Spot
from mxdtype_nb.source.names import COMPREHENSIONS, DEFINITIONS

_ADDING_METHODS = {"add", "append", "extend", "insert", "update"}
_TAKING_METHODS = {"pop", "popitem", "popleft"}
_WRITING_METHODS = {"write", "writelines", "writerow", "writerows"}
_CHANGING_METHODS = {"clear", "fill", "remove", "reverse", "sort", *_WRITING_METHODS}


@dataclass
class Usage:
    """What some code does with the names of its scope, as far as its text shows."""

    reads: set[str] = field(default_factory=set)  # before it binds them itself
    binds: set[str] = field(default_factory=set)
    always_binds: set[str] = field(default_factory=set)  # outside any loop or branch
    updates: set[str] = field(default_factory=set)  # as in x /= 2, x[0] = 1 or x.pop()
    tallies: set[str] = field(default_factory=set)  # as in x += 1, x = x + 1 or x.append(1)
    compounds: set[str] = field(default_factory=set)  # as in x.a *= 2 or x.set_a(x.a * 2)
    calls_on: dict[str, set[str]] = field(default_factory=dict)  # {"net": {"cast"}}: net.cast(...)

    @property
    def changes(self) -> set[str]:
        return self.binds | self.updates | self.tallies


@dataclass(frozen=True)
class Statement(Spot):
    """`statements_of` lists them; a fix cell and its Program are made of them."""

    @property
    def usage(self) -> Usage:
        return usage_of(self.node)

    @property
    def is_definition(self) -> bool:
        return isinstance(self.node, DEFINITIONS)

    @property
    def rows(self) -> range:
        """Its indexes in the document's `lines`."""
        first = min(node.lineno for node in (self.node, *getattr(self.node, "decorator_list", ())))
        start, end = self.document.row(first) or 0, self.document.row(self.node.end_lineno) or 0
        return range(start, end + 1)

    @property
    def line(self) -> int:
        """The number that the user sees beside its first line."""
        return self.rows[0] + self.document.first_line

    @property
    def as_written(self) -> str:
        """Its text, with the comments above it and at its end, and without indentation."""
        lines, rows = self.document.plain_lines, self.rows
        before = self.document.python_lines[self.node.lineno - 1].encode()[: self.node.col_offset]
        after = self.document.python_lines[self.end[0] - 1].encode()[self.end[1] :]
        if before.strip() or not re.match(rb"\s*;?\s*(#|$)", after):  # it shares a line
            return self.text
        first, indent = rows.start, before.decode()
        while first and lines[first - 1].startswith(indent + "#"):
            first -= 1
        return "".join(re.sub(f"^{indent}", "", line) for line in lines[first : rows.stop]).rstrip()

    @property
    def is_our_magic(self) -> bool:
        written = self.document.plain_lines[self.rows[0]]
        return bool(re.match(r"%(mxdtype|(re|un)?load_ext)\b", written))

    def covers(self, position: Position | None) -> bool:
        return position is not None and self.start <= position < self.end


def statements_of(document: Document, opened: Position | None = None) -> list[Statement]:
    """The top-level statements. An ``if`` that has `opened` gives way to those of its branch."""
    return list(_statements(document, document.tree.body, opened))


def _statements(
    document: Document, body: list[ast.stmt], opened: Position | None
) -> Iterator[Statement]:
    for node in body:
        branch = _branch_at(document, node, opened) if opened else []
        if branch:
            yield from _statements(document, branch, opened)
        else:
            yield Statement(document, node)


def _branch_at(document: Document, node: ast.stmt, opened: Position) -> list[ast.stmt]:
    if not isinstance(node, ast.If) or _has_long_string(node):
        return []
    for branch in (node.body, node.orelse):
        parts = [Statement(document, part) for part in branch]
        if any(part.covers(opened) for part in parts):
            is_at_elif = parts[0].text.startswith("elif")
            return [] if is_at_elif and not _branch_at(document, branch[0], opened) else branch
    return []


def _has_long_string(node: ast.AST) -> bool:
    """Whether some text in it spans lines, and so would change with its indentation."""
    docstrings = {part.value for part in ast.walk(node) if isinstance(part, ast.Expr)}
    texts = (part for part in ast.walk(node) if isinstance(part, (ast.Constant, ast.JoinedStr)))
    return any(text.lineno != text.end_lineno for text in texts if text not in docstrings)


def completed(document: Document) -> list[Statement]:
    """Those that ran to their end: in a cell that failed, the ones before its error."""
    line = document.failed_at
    found = statements_of(document)
    return [s for s in found if line is None or s.node.end_lineno < line]


@functools.lru_cache(maxsize=4096)
def usage_of(node: ast.AST, until: Position | None = None) -> Usage:
    """The names that it uses; with `until`, only before the code first gets there."""
    reader = _Reader(until)
    reader.visit(node)
    return reader.usage


class _Reader(ast.NodeVisitor):
    """Visits the nodes in the order in which they are evaluated."""

    def __init__(self, until: Position | None = None) -> None:
        self.usage = Usage()
        self._until = until
        self._bound: set[str] = set()  # whichever branches were taken on the way here
        self._is_conditional = False

    def _visit_all(self, nodes: Iterable[ast.AST | None]) -> None:
        for node in filter(None, nodes):
            self.visit(node)

    def _bind(self, name: str) -> None:
        self.usage.binds.add(name)
        self._bound.add(name)
        if not self._is_conditional:
            self.usage.always_binds.add(name)

    def _read(self, names: Iterable[str]) -> None:
        self.usage.reads.update(set(names) - self._bound)

    def visit(self, node: Any) -> None:
        if self._until and isinstance(node, ast.stmt):
            if (node.lineno, node.col_offset) > self._until:
                return
            if not hasattr(node, "body") and (node.end_lineno, node.end_col_offset) > self._until:
                self._visit_unfinished(node)
                return
        if isinstance(node, (ast.For, ast.While, ast.If, ast.Try)):
            self._is_conditional = True
        if isinstance(node, (*DEFINITIONS, ast.Lambda)):
            self._define(node)
        elif isinstance(node, COMPREHENSIONS):
            self._comprehend(node)
        else:
            super().visit(node)

    def _visit_unfinished(self, statement: ast.stmt) -> None:
        """It has stored nothing yet, but it may have read, and taken from, what it names."""
        self._read(usage_of(statement).reads)
        for call in ast.walk(statement):
            if isinstance(call, ast.Call) and getattr(call.func, "attr", "") in _TAKING_METHODS:
                self.usage.updates.update(base_name(call.func))

    def visit_Name(self, node: ast.Name) -> None:
        if not isinstance(node.ctx, ast.Store):
            self._read([node.id])
        if not isinstance(node.ctx, ast.Load):
            self._bind(node.id)

    def visit_alias(self, node: ast.alias) -> None:
        self._bind(node.asname or node.name.partition(".")[0])

    def visit_Assign(self, node: ast.Assign) -> None:
        self._visit_all([node.value, *node.targets])
        if isinstance(node.value, ast.BinOp) and isinstance(node.value.op, ast.Add):
            terms = [*base_name(node.value.left), *base_name(node.value.right)]
            names = [name for target in node.targets for name in base_name(target)]
            self.usage.tallies.update(set(names).intersection(terms))

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self._visit_all([node.value, node.value and node.target])

    def visit_If(self, node: ast.If) -> None:
        self.visit(node.test)
        before = set(self._bound)
        self._visit_all(node.body)
        in_body, self._bound = self._bound, before
        self._visit_all(node.orelse)
        self._bound &= in_body

    def visit_For(self, node: ast.For) -> None:
        self._visit_all([node.iter, node.target, *node.body, *node.orelse])
        targets = usage_of(node.target).binds  # as in: for p in net.collect_params().values()
        calls = [methods for name, methods in self.usage.calls_on.items() if name in targets]
        for holder in usage_of(node.iter).reads - vars(builtins).keys():
            for methods in calls:
                self.usage.calls_on.setdefault(holder, set()).update(methods - {""})

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self.visit(node.value)
        self._read(base_name(node.target))
        changed = self.usage.tallies if isinstance(node.op, ast.Add) else self.usage.updates
        changed.update(base_name(node.target))
        self.usage.compounds.update(base_name(node.target))

    def visit_Attribute(self, node: Any) -> None:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            self.usage.updates.update(base_name(node))

    visit_Subscript = visit_Attribute

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        is_in_place = any(keyword.arg == "inplace" for keyword in node.keywords)
        if getattr(node.func, "attr", "") in _TAKING_METHODS or is_in_place:
            self.usage.updates.update(base_name(node.func))
        for keyword in node.keywords:
            if keyword.arg == ("file" if getattr(node.func, "id", "") == "print" else "out"):
                self.usage.updates.update(base_name(keyword.value))

    def visit_Expr(self, node: ast.Expr) -> None:
        """A call whose result is dropped is made for what it does to its object or arguments."""
        self.generic_visit(node)
        call = node.value
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") not in ("print", "display"):
            method = getattr(call.func, "attr", "__call__")
            for name in base_name(call.func):
                self.usage.calls_on.setdefault(name, set()).add(method)
                if method in _ADDING_METHODS:
                    self.usage.tallies.add(name)
                elif method in _CHANGING_METHODS:
                    self.usage.updates.add(name)
                elif _sets_from_itself(call):
                    self.usage.updates.add(name)
                    self.usage.compounds.add(name)
            for name in (name for argument in call.args for name in base_name(argument)):
                self.usage.calls_on.setdefault(name, set()).add("")

    def _define(self, node: Any) -> None:
        self._visit_all(getattr(node, "decorator_list", ()))
        if isinstance(node, ast.ClassDef):
            self._visit_all(node.bases)
            self._read(usage_of(ast.Module(node.body, [])).reads)
        else:
            self._visit_all([*node.args.defaults, *node.args.kw_defaults])
        if not isinstance(node, ast.Lambda):
            self._bind(node.name)

    def _comprehend(self, node: Any) -> None:
        inner = _Reader()
        for loop in node.generators:
            inner._visit_all([loop.iter, loop.target, *loop.ifs])
        inner._visit_all([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])
        self._read(inner.usage.reads)


def _sets_from_itself(call: ast.Call) -> bool:
    """Whether it is like ``trainer.set_learning_rate(trainer.learning_rate / 2)``."""
    if not isinstance(call.func, ast.Attribute) or not call.func.attr.startswith("set_"):
        return False
    owner = ast.dump(call.func.value)
    terms = (part for argument in call.args for part in ast.walk(argument))
    results = (term for term in terms if isinstance(term, ast.BinOp))
    return any(ast.dump(part) == owner for result in results for part in ast.walk(result))


def base_name(node: Any) -> list[str]:
    """``net`` in ``net.features[0].collect_params().values``, if it starts with a name."""
    while isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return [node.id] if isinstance(node, ast.Name) else []
