"""Choose the plans that are worth showing, and make Fix records of them."""

from __future__ import annotations

from typing import Iterable, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.diagnose import odd_one
from mxdtype_nb.diagnose.drawing import Drawing, refusal
from mxdtype_nb.fixes.planning import Plan
from mxdtype_nb.fixes.remedy import joint_title
from mxdtype_nb.report import Fix

_MOST_SHOWN = 3


def best(plans: Iterable[Plan]) -> list[Plan]:
    """A few that differ in kind; those that fail their replay only if none passes."""
    ranked = sorted(plans, key=lambda plan: plan.rank)
    if ranked and ranked[0].works:
        ranked = [plan for plan in ranked if plan.works]
    ranked[1:] = [plan for plan in ranked[1:] if _is_worth_showing(plan, ranked)]
    distinct: dict[object, Plan] = {}
    for plan in ranked:
        first = plan.remedies[0]
        key = (plan.repair.dtypes, bool(first.effect.reads)) if plan.repair else first.title
        if all(plan.edits() != kept.edits() for kept in distinct.values()):
            distinct.setdefault(key, plan)
    return list(distinct.values())[:_MOST_SHOWN]


def _is_worth_showing(plan: Plan, ranked: Sequence[Plan]) -> bool:
    """Not if it changes the values, or only arrives by a long way round."""
    corrupts = plan.repair is not None and plan.repair.cost >= odd_one.CORRUPTS
    corrupts |= plan.rounds_indices
    targets = {*plan.effect.values.values(), *plan.effect.reads.values()}
    is_last_resort_in_steps = (
        len(plan.remedies) > 1
        and targets == {dtypes.DEFAULT}
        and any(other.is_last_resort for other in ranked if other is not plan)
    )
    is_long = len(plan.remedies) > len(ranked[0].remedies) + 1
    return not (corrupts or is_last_resort_in_steps or is_long)


def to_fix(plan: Plan, drawing: Drawing) -> Fix:
    costs = dict.fromkeys(remedy.cost for remedy in plan.remedies if remedy.cost)
    return Fix(
        joint_title(plan.remedies),
        "verified" if plan.works else "unverified",
        _what_was_checked(plan),
        "; ".join(costs),
        plan.edits(),
        preview=drawing.outcome(plan.effect, plan.run) if plan.run else None,
    )


def _what_was_checked(plan: Plan) -> str:
    run = plan.run
    if run is None:
        return "the time for diagnosis ran out before it was replayed"
    left = run.faults and refusal(run.faults[0].step.call.op, run.faults[0].dtypes)
    if not plan.works:
        return f"in the replay, {left}"
    parts = [remedy.checked for remedy in plan.remedies if remedy.checked]
    if run.checked:
        count = f"{len(run.checked)} affected operator" + "s" * (len(run.checked) > 1)
        how = " on stand-in arrays" if run.kernels_ran else ", in part by type inference"
        parts.append(f"replayed {count}{how}" + ", forward and backward" * run.backward)
    if left:
        parts.append(f"another fault follows: {left}")
    return "; ".join(parts)
