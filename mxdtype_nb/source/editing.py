"""Small changes to the user's text. Whatever lies outside a change stays byte for byte."""

from __future__ import annotations

import ast
import difflib
import functools
import re
from typing import Iterable, NamedTuple, Sequence

from mxdtype_nb.records.finding import Edit
from mxdtype_nb.source.documents import Document, Spot, split_lines, without_prompt

_NEEDS_NO_BRACKETS = (ast.Name, ast.Attribute, ast.Subscript, ast.Call)


class Uneditable(Exception):
    """The text cannot be changed as asked: a magic rewrote the line, or two changes overlap."""


class Change(NamedTuple):
    """Text in place of a slice of a document. Kinds of fix make them, and `apply` joins them."""

    document: Document
    start: int
    end: int
    text: str


def _extent(spot: Spot) -> tuple[int, int]:
    start, end = spot.document.offset(*spot.start), spot.document.offset(*spot.end)
    if start is None or end is None or spot.enclosing(ast.JoinedStr):
        raise Uneditable
    return start, end


def quoted(spot: Spot, word: str) -> str:
    """A string literal, in the quotes that the document prefers."""
    text = spot.document.text
    literal = repr(word)
    prefers_double = text.count('"') >= text.count("'")
    return f'"{literal[1:-1]}"' if prefers_double and '"' not in literal else literal


def replace(spot: Spot, text: str) -> list[Change]:
    return [Change(spot.document, *_extent(spot), text)]


def surround(spot: Spot, before: str, after: str) -> list[Change]:
    start, end = _extent(spot)
    return [Change(spot.document, start, start, before), Change(spot.document, end, end, after)]


def call_method(spot: Spot, call: str) -> list[Change]:
    """``x`` becomes ``x.astype(...)``, and ``a + b`` becomes ``(a + b).astype(...)``."""
    if isinstance(spot.node, _NEEDS_NO_BRACKETS):
        return surround(spot, "", f".{call}")
    return surround(spot, "(", f").{call}")


def remove_method_call(call: Spot) -> list[Change]:
    """``x.astype(...)`` becomes ``x``."""
    start, end = _extent(call)
    name_end = _extent(call.at(call.node.func))[1]
    dot = call.document.text.rindex(".", start, name_end)
    if "\n" in call.document.text[_extent(call.at(call.node.func.value))[1] : dot]:
        raise Uneditable  # a continued line would be left dangling
    return [Change(call.document, dot, end, "")]


def set_keyword(call: Spot, name: str, value: str) -> list[Change]:
    present = call.argument(name)
    if present:
        return replace(present, value)
    return _append_item(call, call.arguments, f"{name}={value}")


def set_item(dictionary: Spot, key: str, value: str) -> list[Change]:
    present = dictionary.item(key)
    if present:
        return replace(present, value)
    items = [dictionary.at(item) for item in dictionary.node.values]
    return _append_item(dictionary, items, f"{quoted(dictionary, key)}: {value}")


def _append_item(brackets: Spot, items: list[Spot], text: str) -> list[Change]:
    document, closing = brackets.document, _extent(brackets)[1] - 1
    if not items:
        return [Change(document, closing, closing, text)]
    last = max(items, key=lambda item: item.end)
    end = _extent(last)[1]
    if end > closing:  # a generator that shares the call's brackets
        return surround(last, "(", f", {text})")
    own_brackets = re.match(r"(?:(?:\s|#[^\r\n]*[\r\n])*\))*", document.text[end:closing])
    end += own_brackets.end() if own_brackets else 0
    return [Change(document, end, end, f", {text}")]


def _lines_of(statement: Spot) -> tuple[int, int, str]:
    """Where the statement's lines start and end, and its indentation, with any prompt."""
    text, (start, end) = statement.document.text, _extent(statement)
    decorators = getattr(statement.node, "decorator_list", None)
    if decorators:
        start = text.rindex("@", 0, _extent(statement.at(decorators[0]))[0])
    first = max(text.rfind("\n", 0, start), text.rfind("\r", 0, start)) + 1
    rest = re.match(r"[ \t]*(?:#[^\r\n]*)?(?:\r\n|\r|\n|\Z)", text[end:])
    indent = text[first:start]
    if without_prompt(indent).strip() or not rest or statement.text.startswith("elif"):
        raise Uneditable  # it shares a line with other code
    return first, end + rest.end(), indent


def _block(statement: Spot, indent: str, code: str) -> str:
    newline = "\r\n" if "\r\n" in statement.document.text else "\n"
    return "".join((indent + line if line else "") + newline for line in code.split("\n"))


def insert_before(statement: Spot, code: str) -> list[Change]:
    first, _, indent = _lines_of(statement)
    return [Change(statement.document, first, first, _block(statement, indent, code))]


def insert_after(statement: Spot, code: str) -> list[Change]:
    _, last, indent = _lines_of(statement)
    is_open = not statement.document.text[:last].endswith(("\n", "\r"))
    text = _block(statement, indent, "\n" * is_open + code)
    return [Change(statement.document, last, last, text)]


def delete(statement: Spot) -> list[Change]:
    first, last, _ = _lines_of(statement)
    holder = statement.parent.node
    bodies = [getattr(holder, part, []) for part in ("body", "orelse", "finalbody")]
    if [statement.node] in bodies and not isinstance(holder, ast.Module):
        return replace(statement, "pass")
    return [Change(statement.document, first, last, "")]


def row_after(spot: Spot, changes: Iterable[Change]) -> int:
    """The index of the line on which `spot` starts, once the changes are made."""
    document, row = spot.document, spot.document.row(spot.start[0]) or 0
    start = sum(map(len, document.lines[:row]))
    above = [change for change in changes if change.document is document and change.end <= start]
    return row + sum(c.text.count("\n") - document.text.count("\n", c.start, c.end) for c in above)


def row_before(edit: Edit, row: int) -> int:
    """The index in `edit.before` of a line of `edit.after`; for a new line, of the next old one."""
    for _, start, end, old_start, old_end in _differences(edit.after, edit.before):
        if start <= row < end:
            return max(old_start, old_end - (end - row))
    return row


@functools.lru_cache(maxsize=16)
def _differences(one: str, other: str) -> Sequence[tuple[str, int, int, int, int]]:
    return difflib.SequenceMatcher(None, split_lines(one), split_lines(other), False).get_opcodes()


def apply(changes: Iterable[Change]) -> tuple[Edit, ...]:
    """Insertions at one position keep their order."""
    by_document: dict[Document, list[Change]] = {}
    for change in changes:
        by_document.setdefault(change.document, []).append(change)
    edits = []
    for document, own in by_document.items():
        pieces, position = [], 0
        for change in sorted(own, key=lambda change: (change.start, change.end)):
            if change.start < position:
                raise Uneditable
            pieces += [document.text[position : change.start], change.text]
            position = change.end
        after = "".join(pieces) + document.text[position:]
        edits.append(Edit(document.name, document.text, after, document.first_line))
    return tuple(edits)
