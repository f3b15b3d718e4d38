"""Make Fix records of the best attempts, and put what happened in their trials into words."""

from __future__ import annotations

from typing import Iterator, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.fixes.cell.revision import Revision, Session
from mxdtype_nb.fixes.cell.timeline import Timeline
from mxdtype_nb.fixes.priority import Aim
from mxdtype_nb.fixes.proposal import Diagnosis
from mxdtype_nb.records.finding import Fix
from mxdtype_nb.trials import ranking
from mxdtype_nb.trials.attempt import Attempt, Reach
from mxdtype_nb.trials.outcome import Trial
from mxdtype_nb.trials.preview import preview
from mxdtype_nb.trials.verify import without_trial
from mxdtype_nb.words import listing

_MOST_LISTED = 3
_NO_FLOAT16 = "No fix that keeps the weights in float16 was found"
_STOPPED = {
    "time": "the trial ran out of time",
    "stalled": "the trial was left waiting for something outside it",
    "crashed": "the trial crashed or ran out of memory",
}


def to_fix(
    attempt: Attempt,
    attempts: Sequence[Attempt],
    diagnosis: Diagnosis,
    session: Session | None,
    is_best: bool,
) -> Fix:
    """Another fix than the best gets a cell only once its trials have been made."""
    check = attempt.check
    if attempt.awaits_a_trial and not is_best:
        check = None
    elif session and not check:
        check = without_trial(session, attempt.edits, attempt.conversions)
    costs = [*(proposal.cost for proposal in attempt.needed), *(check.cost if check else ())]
    title = attempt.title
    if attempt.undoes_the_port:
        title = f"Undo the port to float16: {title[0].lower()}{title[1:]}"
    happened = [
        *_what_happened(attempt, attempts),
        *([] if diagnosis.is_silent else _loss(attempt, attempts)),
    ]
    is_verified = attempt.reach is Reach.FINISHED and not attempt.awaits_a_trial
    return Fix(
        title,
        "verified" if is_verified else "unverified",
        "; ".join(happened),
        "; ".join(dict.fromkeys(filter(None, costs))),
        attempt.edits,
        preview=preview(attempt, diagnosis.report.graph),
        cell=check.cell if check else "",
        no_cell=_instead(check.no_cell, attempt, session) if check and session else "",
        awaits_trial=attempt.awaits_a_trial,
    )


def why_no_float16(attempts: Sequence[Attempt]) -> list[str]:
    """A note, if the best fix undoes the port or leaves it to AMP."""
    best = ranking.shown(attempts)[:1]
    if not any(a.first.is_for_a_port and a.prior.aim >= Aim.MIXED_PRECISION for a in best):
        return []
    keeping = [attempt for attempt in attempts if attempt.prior.aim is Aim.KEEP_THE_PRECISION]
    tried = [attempt for attempt in keeping if attempt.check]
    if not tried:
        return [] if keeping else [f"{_NO_FLOAT16}: no edit is known for this call."]
    furthest = max(tried, key=lambda attempt: attempt.length)
    happened = "; ".join(_what_happened(furthest, attempts))
    return [f'{_NO_FLOAT16}. The nearest was "{furthest.title}": {happened}.']


def _loss(attempt: Attempt, attempts: Sequence[Attempt]) -> Iterator[str]:
    """This fix's loss and the float32 loss at the same step, in words."""
    own = attempt.trial.values.losses
    for wide in [a for a in ranking.sound(attempts) if a.prior.aim is Aim.LAST_RESORT][:1]:
        steps = min(len(own), len(wide.trial.values.losses))
        if (
            steps
            and attempt.keeps_float16
            and wide is not attempt
            and wide.trial.is_live == attempt.trial.is_live
        ):
            theirs = wide.trial.values.losses[steps - 1]
            yield f"the loss at step {steps} is {own[steps - 1]:.4g}, and {theirs:.4g} in float32"


def _instead(why_no_cell: str, attempt: Attempt, session: Session) -> str:
    """The reason for having no cell, with what to do instead; "" if there is no such reason."""
    if not why_no_cell:
        return ""
    edited = {edit.file for edit in attempt.edits}
    names = [cell.name for cell in session.cells if cell.name in edited]
    advice = "restart the kernel"
    if len(names) == len(edited):
        start = Timeline(Revision(session, ())).start_for(names[0])
        advice = f"run the notebook again from {start}"
    return f"{why_no_cell}. Save what you need, make the edit, and {advice}"


def _what_happened(attempt: Attempt, attempts: Sequence[Attempt]) -> Iterator[str]:
    trial = attempt.trial
    if attempt.check and attempt.check.is_moot:
        yield "the trial did not get as far as the fault, even without the fix"
    elif attempt.reach is Reach.UNTRIED:
        yield "it has not been tried"
        return
    elif attempt.reach is Reach.FINISHED:
        yield "ran to the end" + ", with long loops cut short" * bool(trial.cut)
        yield from ["on the CPU under --as-gpu, since no GPU had room for it"] * trial.on_cpu
        yield from ["its values were checked, and no dtype harms them"] * trial.is_checked
        yield from _values(attempt, attempts)
        if attempt.awaits_a_trial:
            yield "the notebook has not been tried from its top"
    else:
        yield _how_it_stopped(attempt)
    yield from _gaps(trial)


def _how_it_stopped(attempt: Attempt) -> str:
    trial = attempt.trial
    where = f" at {trial.place}" * bool(trial.place)
    if attempt.reach is Reach.STUCK:
        return f"the trial stopped{where}, with the same fault"
    if trial.diagnosis:
        return f"another fault follows{where}: {trial.diagnosis.summary}"
    if trial.ending == "error":
        return f"the trial stopped{where}: {trial.reason}"
    return _STOPPED[trial.ending]


def _values(attempt: Attempt, attempts: Sequence[Attempt]) -> Iterator[str]:
    values, wider = attempt.trial.values, ranking.wider_run(attempts)
    far = ranking.far_from(wider, attempt)
    if attempt.non_finite:
        yield (
            f"inf or NaN in {listing(sorted(values.non_finite or attempt.non_finite))}"
            + ", from a call that makes NaN in float32 too" * attempt.trial.has_nan_anyway
        )
    elif values.variables or values.reads:
        yield "finite" + " in the passes that ran" * bool(attempt.trial.cut)
    if far:
        yield f"far from the result in a wider dtype: {listing(far)}"
    chosen = {d: count for d, count in values.weights.items() if d != dtypes.DEFAULT and count}
    for dtype, count in chosen.items():
        yield f"{int(100 * count / sum(values.weights.values()))}% of weights {dtype}"


def _gaps(trial: Trial) -> Iterator[str]:
    for place, passes in list(trial.cut.items())[:_MOST_LISTED]:
        yield f"the loop at {place} made {passes:,} passes"
    if trial.never_ran and trial.ending == "finished":
        yield f"never reached {_places(trial.never_ran)}"
    if trial.skipped:
        yield f"skipped {_places(trial.skipped)}, which would have reached outside the trial"


def _places(items: Sequence[str]) -> str:
    more = [f"{len(items) - _MOST_LISTED} more"] * (len(items) > _MOST_LISTED)
    return " and ".join([*items[:_MOST_LISTED], *more])
