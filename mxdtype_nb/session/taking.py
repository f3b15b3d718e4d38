"""Whether a fix cell still suits the session, which may have moved on since its report."""

from __future__ import annotations

import os
from typing import Any

from mxdtype_nb.fixes.cell import files
from mxdtype_nb.mx import models
from mxdtype_nb.records.finding import Finding, Fix
from mxdtype_nb.session import cells, latest
from mxdtype_nb.source.documents import Document
from mxdtype_nb.source.history import History
from mxdtype_nb.source.statements import completed, statements_of

_SETS_WEIGHTS = {"init_params", "initialize", "load_parameters", "load_params", "set_params"}


def objection(ipython: Any, finding: Finding, fix: Fix) -> str:
    """What has run since the failure that the fix's cell would undo or repeat; "" if nothing."""
    history = cells.so_far()
    names = [cell.name for cell in history]
    if finding.cell not in names:
        return ""
    running = len(ipython.history_manager.input_hist_raw) - 1
    own = cells.document(ipython, running + 1, fix.cell)
    after = [c for c in history[names.index(finding.cell) + 1 :] if c.name != f"In[{running}]"]
    since = [cell for cell in after if not _is_same(cell, own)]
    everything = History([statement for cell in history for statement in statements_of(cell)])
    replaced, changed, reset = _effects(own)
    for later in (statement for cell in since for statement in completed(cell)):
        for name in sorted(replaced & (everything.reads(later) | later.usage.binds)):
            return f"it would replace {name}, which {later.document.name} has used since"
        reset -= later.usage.binds
        for name in sorted((changed | reset) & later.usage.changes):
            return f"{later.document.name} has changed {name} since the failure"
    if since == after:  # otherwise the cell has run, and the files may be its own
        for path in sorted(files.at_risk([*history, own], everything, statements_of(own))):
            if os.lstat(path).st_mtime > latest.time_of(finding):
                return f"it may replace {path}, which has been written since the failure"
    return ""


def _effects(cell: Document) -> tuple[set[str], set[str], set[str]]:
    """The models whose weights it replaces, the names it builds on, and those it binds anew."""
    replaced: set[str] = set()
    bound: set[str] = set()
    changed = set(cell.updates)
    for usage in (statement.usage for statement in statements_of(cell)):
        replaced |= usage.binds
        replaced |= {name for name, called in usage.calls_on.items() if called & _SETS_WEIGHTS}
        changed |= (usage.reads & usage.changes) - bound - usage.tallies
        bound |= usage.always_binds
    things = {name: cell.namespace.get(name) for name in replaced}
    trained = {n for n, t in things.items() if models.has_weights(t) or models.optimizer_states(t)}
    return trained, changed, bound


def _is_same(one: Document, other: Document) -> bool:
    return one.text.strip() == other.text.strip()
