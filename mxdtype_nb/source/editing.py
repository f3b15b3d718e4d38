"""Small changes to the user's text. Whatever lies outside a change stays byte for byte."""

from __future__ import annotations

import ast
import difflib
import functools
import re
from typing import Iterable, NamedTuple, Sequence

from mxdtype_nb.records.finding import EditedText
from mxdtype_nb.source.documents import (
    PROMPT,
    Document,
    Spot,
    split_lines,
    without_prompt,
    without_timing,
)

_NEEDS_NO_BRACKETS = (ast.Name, ast.Attribute, ast.Subscript, ast.Call)


class Uneditable(Exception):
    """The text cannot be changed as asked: a magic rewrote the line, or two changes overlap."""


class Change(NamedTuple):
    """Text in place of a slice of a document. Edits make them, and `apply` joins them."""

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
    """``x.astype(...)`` becomes ``x``, and ``x = x.astype(...)`` becomes nothing."""
    targets = [call.at(target).text for target in getattr(call.parent.node, "targets", ())]
    if call.receiver and targets == [call.receiver.text]:
        return delete(call.statement)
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


def _on_its_line(statement: Spot) -> list[Spot]:
    """The statements that semicolons join with it, itself among them."""
    holder = statement.parent.node
    bodies = (getattr(holder, part, []) for part in ("body", "orelse", "finalbody"))
    runs: list[list[Spot]] = []
    for node in next(body for body in bodies if statement.node in body):
        if not runs or runs[-1][-1].end[0] != node.lineno:
            runs.append([])
        runs[-1].append(statement.at(node))
    return next(run for run in runs if statement in run)


def _lines_of(statement: Spot) -> tuple[int, int, str]:
    """Where the lines that it shares start and end, and the text before their first statement."""
    text, sharing = statement.document.text, _on_its_line(statement)
    start, end = _extent(sharing[0])[0], _extent(sharing[-1])[1]
    decorators = getattr(statement.node, "decorator_list", None)
    if decorators:
        start = text.rindex("@", 0, _extent(statement.at(decorators[0]))[0])
    first = max(text.rfind("\n", 0, start), text.rfind("\r", 0, start)) + 1
    rest = re.match(r"[ \t;]*(?:#[^\r\n]*)?(?:\r\n|\r|\n|\Z)", text[end:])
    if not rest or statement.text.startswith("elif"):
        raise Uneditable
    return first, end + rest.end(), text[first:start]


def _unfolded(statement: Spot) -> tuple[list[Change], str]:
    """The change that moves the body of ``if a: b`` to a line of its own, and its indentation."""
    document, (first, _, before) = statement.document, _lines_of(statement)
    untimed = without_timing(before + "x")[:-1]
    if not without_prompt(untimed).strip():
        return [], untimed
    header = statement.parent
    if isinstance(header.node, ast.ExceptHandler):
        header = header.parent
    margin = re.match(rf"(?:{PROMPT})?[ \t]*", document.lines[document.row(header.start[0]) or 0])
    indent = margin[0] if margin else ""
    indent += "\t" if "\t" in indent else "    "
    colon = first + len(before.rstrip())
    return [Change(document, colon, first + len(before), _newline(document) + indent)], indent


def _newline(document: Document) -> str:
    return "\r\n" if "\r\n" in document.text else "\n"


def _block(document: Document, indent: str, code: str) -> str:
    return "".join(
        (indent + line if line else "") + _newline(document) for line in code.split("\n")
    )


def insert_before(statement: Spot, code: str) -> list[Change]:
    document, sharing = statement.document, _on_its_line(statement)
    unfolding, indent = _unfolded(statement)
    block = _block(document, indent, code)
    if statement == sharing[0] and not unfolding:
        first = _lines_of(statement)[0]
        return [Change(document, first, first, block)]
    start = _extent(statement)[0]
    if statement != sharing[0]:
        semicolon = _extent(sharing[sharing.index(statement) - 1])[1]
        unfolding.append(Change(document, semicolon, start, _newline(document) + indent))
    return [*unfolding, Change(document, start, start, _without(indent, block) + indent)]


def _without(prefix: str, text: str) -> str:
    return text[len(prefix) :] if text.startswith(prefix) else text


def insert_after(statement: Spot, code: str) -> list[Change]:
    document, sharing = statement.document, _on_its_line(statement)
    if statement != sharing[-1]:
        return insert_before(sharing[sharing.index(statement) + 1], code)
    (unfolding, indent), last = _unfolded(statement), _lines_of(statement)[1]
    if not document.text[:last].endswith(("\n", "\r")):
        code = f"\n{code}"
    return [*unfolding, Change(document, last, last, _block(document, indent, code))]


def delete(statement: Spot) -> list[Change]:
    document, sharing = statement.document, _on_its_line(statement)
    position, (start, end) = sharing.index(statement), _extent(statement)
    if position:
        return [Change(document, _extent(sharing[position - 1])[1], end, "")]
    if sharing[1:]:
        return [Change(document, start, _extent(sharing[1])[0], "")]
    holder = statement.parent.node
    bodies = [getattr(holder, part, []) for part in ("body", "orelse", "finalbody")]
    if [statement.node] in bodies and not isinstance(holder, ast.Module):
        return replace(statement, "pass")
    first, last, _ = _lines_of(statement)
    return [Change(document, first, last, "")]


def row_after(spot: Spot, changes: Iterable[Change]) -> int:
    """The index of the line on which `spot` starts, once the changes are made."""
    document, row = spot.document, spot.document.row(spot.start[0]) or 0
    start = document.offset(*spot.start) or sum(map(len, document.lines[:row]))
    above = [change for change in changes if change.document is document and change.end <= start]
    return row + sum(c.text.count("\n") - document.text.count("\n", c.start, c.end) for c in above)


def row_before(edit: EditedText, row: int) -> int:
    """The index in `edit.before` of a line of `edit.after`; for a new line, of the next old one."""
    for _, start, end, old_start, old_end in _differences(edit.after, edit.before):
        if start <= row < end:
            return max(old_start, old_end - (end - row))
    return row


def edited_rows(edit: EditedText) -> set[int]:
    """The indices of the lines of `edit.after` that are new, and of the others of their calls."""
    blocks = _differences(edit.after, edit.before)
    rows = {row for tag, start, end, _, _ in blocks if tag != "equal" for row in range(start, end)}
    calls = (spot for spot in Document("", edit.after, edit.after, {}).spots if spot.is_call)
    spans = [range(call.start[0] - 1, call.end[0]) for call in calls]
    return rows.union(*(span for span in spans if not rows.isdisjoint(span)))


@functools.lru_cache(maxsize=16)
def _differences(one: str, other: str) -> Sequence[tuple[str, int, int, int, int]]:
    return difflib.SequenceMatcher(None, split_lines(one), split_lines(other), False).get_opcodes()


def apply(changes: Iterable[Change]) -> tuple[EditedText, ...]:
    """Insertions at one position keep their order. Two may ask for the same line break."""
    by_document: dict[Document, list[Change]] = {}
    for change in changes:
        own = by_document.setdefault(change.document, [])
        if change.start == change.end or change not in own:
            own.append(change)
    edits = []
    for document, own in by_document.items():
        pieces, position = [], 0
        for change in sorted(own, key=lambda change: (change.start, change.end)):
            if change.start < position:
                raise Uneditable
            pieces += [document.text[position : change.start], change.text]
            position = change.end
        after = "".join(pieces) + document.text[position:]
        edits.append(EditedText(document.name, document.text, after, document.first_line))
    return tuple(edits)
