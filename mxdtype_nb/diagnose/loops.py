"""The loop in which a fault came, and how many passes it had made."""

from __future__ import annotations

import ast
import statistics
from collections import Counter
from typing import Any, Hashable, Mapping, NamedTuple, Sequence

from mxdtype_nb.core.graph import Step
from mxdtype_nb.diagnose import lookup
from mxdtype_nb.diagnose.evidence import Evidence
from mxdtype_nb.records.place import Place
from mxdtype_nb.source.documents import FUNCTIONS, Position, Spot
from mxdtype_nb.source.names import COMPREHENSIONS

_LOOPS = (ast.For, ast.AsyncFor, ast.While, *COMPREHENSIONS)


class Loop(NamedTuple):
    """`around` finds it, and the cost of a fix cell names it."""

    place: Place | None
    passes: int | None  # that it had finished; None if that is not known
    has_just_begun: bool = False  # neither it nor a loop within it had gone past the fault


def around(
    evidence: Evidence,
    spots: Sequence[Spot],
    variables: Mapping[Spot, Mapping[str, Any]],
    culprit: Step | None,
    is_over: bool,
) -> Loop | None:
    """The outermost loop on a stack, whose `spots` have these local `variables`."""
    for spot in reversed(spots):
        enclosing = loops_of(spot)
        if enclosing:
            loop = enclosing[-1]
            own = {k: v for s in spots if loop.contains(s) for k, v in variables.get(s, {}).items()}
            index = _index(loop, own) if own or not _has_own_scope(loop) else None
            if index is None:
                passes = _counted(evidence, loop, spot, culprit, is_over)
            else:
                passes = index + 1 if is_over else index
            is_alone = sum(len(loops_of(other)) for other in spots) == 1
            is_first = passes in (0, None) and not is_over and _is_first_call(evidence, culprit)
            return Loop(
                loop.place(), 0 if is_first else passes, is_first or (is_alone and passes == 0)
            )
    return None


def loops_of(spot: Spot) -> list[Spot]:
    """Those of its own function that enclose it, the innermost first."""
    found = []
    for outer in (spot, *spot.ancestors()):
        if isinstance(outer.node, FUNCTIONS):
            break
        if isinstance(outer.node, _LOOPS):
            found.append(outer)
    return found


def known_progress(stop: Spot, loop: Loop | None) -> Position | None:
    """The position before which all that has run lies; None if a loop may have gone further."""
    has_just_begun = loop is not None and loop.has_just_begun
    return stop.start if has_just_begun or not loops_of(stop) else None


def _is_first_call(evidence: Evidence, culprit: Step | None) -> bool:
    """Whether the fault came when its line, which every pass runs, first ran."""
    step, spots = _as_recorded(evidence, culprit), evidence.trace.source.spots
    if step is None or any(map(_is_conditional, spots(step.stack))):
        return False
    alike = [s for s in evidence.calls if (s.call.op, s.scope) == (step.call.op, step.scope)]
    return sum(evidence.calls[s] for s in alike if spots(s.stack)[:1] == spots(step.stack)[:1]) == 1


def _as_recorded(evidence: Evidence, step: Step | None) -> Step | None:
    """The step itself; or for a node of a graph, the call of the whole graph."""
    wholes = (whole for whole, inside in evidence.inside.items() if step in inside)
    return next((s for s in (step, *wholes) if s in evidence.calls), None)


def _has_own_scope(loop: Spot) -> bool:
    return loop.function is not None or isinstance(loop.node, COMPREHENSIONS)


def _index(loop: Spot, variables: Mapping[str, Any]) -> int | None:
    """The number of the pass, from the variable of a loop over ``range`` or ``enumerate``."""
    header = loop.node.generators[0] if isinstance(loop.node, COMPREHENSIONS) else loop.node
    if isinstance(header, ast.While):
        return None
    items, counter = loop.at(header.iter), header.target
    if items.spelled_name == "tqdm" and items.arguments:
        items = items.arguments[0]
    given = [lookup.held(argument, variables) for argument in items.arguments]
    if items.spelled_name == "enumerate" and isinstance(counter, ast.Tuple):
        counter, start, step = counter.elts[0], given[1] if len(given) > 1 else 0, 1
    elif items.spelled_name in ("range", "trange"):
        start, step = given[0] if len(given) > 1 else 0, given[2] if len(given) > 2 else 1
    else:
        return None
    name = getattr(counter, "id", "")
    stores = [p for p in loop.parts() if p.text == name and isinstance(p.node.ctx, ast.Store)]
    number: Any = variables.get(name, loop.document.namespace.get(name))
    is_known = len(stores) == 1 and all(type(part) is int for part in (number, start, step))
    return int((number - start) // step) if is_known else None


def _counted(
    evidence: Evidence, loop: Spot, stop: Spot, culprit: Step | None, is_over: bool
) -> int | None:
    """The count on which most of the calls that every pass makes agree."""
    counts: Counter[tuple[Spot, Hashable]] = Counter()
    failed = _as_recorded(evidence, culprit)
    for step, calls in evidence.calls.items():
        spots = evidence.trace.source.spots(step.stack)
        own = [s for s in spots if loop.contains(s) and loops_of(s)]
        is_nested = any(set(loops_of(spot)) - {loop} for spot in spots)
        if (
            own
            and not is_nested
            and not any(map(_is_conditional, spots[: spots.index(own[0]) + 1]))
        ):
            counts[own[0], (step.call.op, step.scope)] += calls
    finished = [
        count if is_over or spot.start > stop.end else count - 1
        for (spot, kind), count in counts.items()
        if is_over or not spot.contains(stop) or (failed and kind == (failed.call.op, failed.scope))
    ]
    return max(statistics.multimode(finished), default=None)


def _is_conditional(spot: Spot) -> bool:
    enclosing = loops_of(spot)
    branch = spot.enclosing(ast.If, ast.IfExp)
    is_inside = branch is not None and any(loop.contains(branch) for loop in enclosing)
    return is_inside or (branch is not None and branch.function is not None)
