"""The text of the new cell that ``%mxdtype fix`` offers."""

from __future__ import annotations

import ast
from typing import Sequence

from mxdtype_nb.report import Fix
from mxdtype_nb.source.documents import Document


def corrected_cell(fix: Fix, cells: Sequence[Document], failed: str | None, header: str) -> str:
    """The edited cells, those between them and the failed one that depend on them, and that one."""
    edited = {edit.file: edit.after for edit in fix.edits if edit.is_cell}
    names = [cell.name for cell in cells]
    stale: set[str] = set()
    chosen: dict[str, str] = {}
    for cell in cells[: names.index(failed) + 1 if failed in names else None] if edited else ():
        is_earlier_try = any(cell.text == later.text for later in cells if later.name == failed)
        if cell.name in (*edited, failed) or (
            stale & _names(cell, ast.Load) and not is_earlier_try
        ):
            chosen[cell.name] = edited.get(cell.name, cell.text).strip("\n")
            stale |= _names(cell, ast.Store)
    if len(chosen) > 1:
        chosen = {
            name: f"# {name}, {'corrected' if name in edited else 'to run again'}\n{text}"
            for name, text in chosen.items()
        }
    return header + "\n\n".join(chosen.values()) if chosen else ""


def _names(cell: Document, context: type) -> set[str]:
    nodes = [spot.node for spot in cell.spots if context is ast.Load or not spot.function]
    found = {node.id for node in nodes if isinstance(node, ast.Name) and type(node.ctx) is context}
    defined = {node.name for node in nodes if isinstance(node, (ast.FunctionDef, ast.ClassDef))}
    return found | defined if context is ast.Store else found
