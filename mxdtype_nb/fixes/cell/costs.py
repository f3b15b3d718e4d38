"""What running a fix cell gives up, besides what its edits do."""

from __future__ import annotations

from typing import Iterator, Sequence

from mxdtype_nb.diagnose import calls
from mxdtype_nb.fixes.cell import files, transfer
from mxdtype_nb.fixes.cell.revision import Revision
from mxdtype_nb.fixes.cell.selection import Selection
from mxdtype_nb.fixes.cell.writing import FixCell
from mxdtype_nb.mx import models
from mxdtype_nb.source.statements import Statement
from mxdtype_nb.words import count, listing

_MOST_FILES = 24


def costs(
    revision: Revision, cell: FixCell, overwritten: Sequence[str] = (), has_all_run: bool = False
) -> tuple[str, ...]:
    """Each cost in words. A trial tells which files were `overwritten`, as far as it ran."""
    found = [
        *_starting_over(revision, cell.selection),
        *_running_again(revision, cell.selection),
        *_replacing(revision, cell.selection),
        *(conversion.cost for conversion in cell.conversions if conversion.cost),
    ]
    paths = list(overwritten)
    if not has_all_run:
        statements = [*cell.selection.statements, *revision.never_ran]
        paths += files.at_risk(revision.cells, revision.history, statements)
    if paths:
        found.append(f"the cell may replace or delete {listing(sorted(set(paths)), _MOST_FILES)}")
    return tuple(found)


def _starting_over(revision: Revision, selection: Selection) -> Iterator[str]:
    aftermath = revision.session.aftermath
    loop, function = aftermath.loop, aftermath.inner_model
    if loop:
        text = f"the loop at {loop.place} starts over"
        if loop.passes == 0:
            text += " from within its first pass"
        elif loop.passes:
            text += f" after {count(loop.passes, 'pass', 'passes')}"
        if aftermath.is_training and not function:
            text += ", from the weights that it had reached"
        yield text
    elif aftermath.is_training and not function:
        yield "the training starts over, from the weights that it had reached"
    if function:
        lost = ", and loses its training" if aftermath.is_training else ""
        yield f"the model inside {function}() is made anew{lost}"
    continued = selection.continued
    if continued:
        yield f"what the first run left in {listing(sorted(continued))} is not undone"


def _running_again(revision: Revision, selection: Selection) -> Iterator[str]:
    old = [statement for statement in selection.statements if statement in revision.original]
    stopped, failed = selection.timeline.stopped, revision.cells[-1]
    finished = [revision.original[s] for s in old if s is not stopped]
    for cell in dict.fromkeys(statement.document.name for statement in finished):
        lines = list(dict.fromkeys(str(s.line) for s in finished if s.document.name == cell))
        where = listing(lines, 12) if cell == failed.name else f"{listing(lines, 12)} of {cell}"
        subject = f"lines {where} run" if lines[1:] else f"line {where} runs"
        yield f"{subject} a second time"
    is_named = revision.session.aftermath.loop and stopped is selection.timeline.at_fault
    if stopped and not is_named and _may_have_acted(revision, stopped):
        yield f"line {revision.original[stopped].line} had begun, and starts over"


def _may_have_acted(revision: Revision, stopped: Statement) -> bool:
    """A line of nothing but MXNet's calls has done nothing by the time that one of them fails."""
    if hasattr(stopped.node, "body") or len(revision.history.code_run_by(stopped)) > 1:
        return True
    modules = {calls.home_of(call).module for call in revision.history.calls_in(stopped)}
    return any(
        module.partition(".")[0] not in ("", "builtins", "mxnet", "numpy") for module in modules
    )


def _replacing(revision: Revision, selection: Selection) -> Iterator[str]:
    variables, kept = revision.session.variables, transfer.taken_over(revision, selection)
    statements = [*selection.statements, *revision.never_ran]
    for name in sorted(set().union(*(statement.usage.binds for statement in statements))):
        thing = variables.get(name)
        if models.optimizer_states(thing):
            yield f"the optimizer of {name} is new, so its state, such as momentum, starts again"
        elif name not in kept and models.holds_a_block(thing):
            yield f"the cell makes {name} anew, as the failed cell would have"
