"""Whether a fix cell still suits the session, which may have moved on since its report."""

from __future__ import annotations

from typing import Any, Sequence

from mxdtype_nb.mx import models
from mxdtype_nb.records.finding import Finding, Fix
from mxdtype_nb.session import cells
from mxdtype_nb.source.documents import Document
from mxdtype_nb.source.history import History
from mxdtype_nb.source.statements import Statement, completed, statements_of

_SETS_WEIGHTS = {"init_params", "initialize", "load_parameters", "load_params", "set_params"}


def objection(ipython: Any, finding: Finding, fix: Fix) -> str:
    """What has run since the failure that the fix's cell would undo or repeat; "" if nothing."""
    history = cells.so_far()
    names = [cell.name for cell in history]
    if finding.cell not in names:
        return ""
    own = cells.document(ipython, len(ipython.history_manager.input_hist_raw), fix.cell)
    since = [c for c in history[names.index(finding.cell) + 1 :] if not _is_same(c, own)]
    everything = History([statement for cell in history for statement in statements_of(cell)])
    replaced, changed = _effects(own, statements_of(own))
    for later in (statement for cell in since for statement in completed(cell)):
        for name in sorted(replaced & (everything.reads(later) | later.usage.binds)):
            return f"it would replace {name}, which {later.document.name} has used since"
        for name in sorted(changed & later.usage.changes):
            return f"{later.document.name} has changed {name} since the failure"
    return ""


def _effects(cell: Document, statements: Sequence[Statement]) -> tuple[set[str], set[str]]:
    """The models whose weights the cell replaces, and the other names whose values it builds on."""
    replaced: set[str] = set()
    bound: set[str] = set()
    changed = set(cell.updates)
    for usage in (statement.usage for statement in statements):
        replaced |= usage.binds | {
            n for n, called in usage.calls_on.items() if called & _SETS_WEIGHTS
        }
        changed |= (usage.reads & usage.changes) - bound - usage.tallies
        bound |= usage.always_binds
    things = {name: cell.namespace.get(name) for name in replaced}
    return {
        n for n, t in things.items() if models.has_weights(t) or models.optimizer_states(t)
    }, changed


def _is_same(one: Document, other: Document) -> bool:
    return one.text.strip() == other.text.strip()
