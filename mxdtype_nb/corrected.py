"""The text of the new cell that ``%mxdtype fix`` offers."""

from __future__ import annotations

import ast
import re
from typing import Sequence

from mxdtype_nb.report import Fix
from mxdtype_nb.source.documents import Document, Spot
from mxdtype_nb.source.names import DEFINITIONS

_WRITES_A_FILE = re.compile(r"save|export|dump|to_csv|write")


def corrected_cell(fix: Fix, cells: Sequence[Document], failed: str | None, header: str) -> str:
    """The edited cells, those between them and the failed one that depend on them, and that one."""
    edited = {edit.file: edit.after for edit in fix.edits if edit.is_cell}
    names = [cell.name for cell in cells]
    cells = cells[: names.index(failed) + 1 if failed in names else None]
    definitions = [s for cell in cells for s in cell.spots if isinstance(s.node, DEFINITIONS)]
    stale: set[str] = set()
    parts: dict[str, str] = {}
    for cell in cells if edited else ():
        is_earlier_try = cell is not cells[-1] and cell.text == cells[-1].text
        reads = _reads(cell, definitions)
        if cell.name in edited:
            parts[f"# {cell.name}, corrected"] = edited[cell.name]
        elif cell.name != failed and (is_earlier_try or not stale & reads):
            continue
        elif cell.name != failed and _writes_a_file(cell, reads, definitions):
            parts[f"# {cell.name} is left out, because it would write its files again"] = ""
        else:
            parts[f"# {cell.name}, to run again"] = cell.text
        stale |= _bound_in(cell)
    if len(parts) <= 1:
        return "".join(header + text.strip("\n") for text in parts.values())
    sections = ["\n".join([title, text.strip("\n")]).strip("\n") for title, text in parts.items()]
    warning = "# This repeats earlier cells: a model that they build starts untrained.\n"
    return header + warning + "\n\n".join(sections)


def _reads(cell: Document, definitions: Sequence[Spot]) -> set[str]:
    """The names that the cell uses, and those that the functions among them use."""
    found = _loaded(cell.tree)
    for definition in reversed(definitions):
        if definition.node.name in found:
            found |= _loaded(definition.node)
    return found


def _loaded(tree: ast.AST) -> set[str]:
    return {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and type(n.ctx) is ast.Load}


def _writes_a_file(cell: Document, reads: set[str], definitions: Sequence[Spot]) -> bool:
    functions = [
        d for d in definitions if d.node.name in reads and type(d.node) is not ast.ClassDef
    ]
    inner = [function.at(node) for function in functions for node in ast.walk(function.node)]
    own = [spot for spot in cell.spots if not spot.function]
    return any(_WRITES_A_FILE.match(spot.callee) for spot in (*own, *inner))


def _bound_in(cell: Document) -> set[str]:
    nodes = [spot.node for spot in cell.spots if not spot.function]
    stored = {n.id for n in nodes if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}
    return stored | {node.name for node in nodes if isinstance(node, DEFINITIONS)}
