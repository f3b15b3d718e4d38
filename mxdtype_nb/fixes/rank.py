"""Order the fixes by what happened when they ran, and choose those that are worth showing."""

from __future__ import annotations

import dataclasses
import enum
from collections import Counter
from typing import Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.core import ops
from mxdtype_nb.fixes import pruning
from mxdtype_nb.fixes.cell.conversions import Conversion
from mxdtype_nb.fixes.ordering import Aim, Rank
from mxdtype_nb.fixes.proposal import Proposal
from mxdtype_nb.fixes.verify import Check
from mxdtype_nb.records.finding import Edit
from mxdtype_nb.sandbox.program import RUINED, Trial

MOST_SHOWN = 3
_READ = "an array that the code reads"


class Reach(enum.IntEnum):
    """How far the trial of an Attempt got, the best first."""

    FINISHED = enum.auto()
    STOPPED = enum.auto()  # by a limit, or by an error that is not about dtypes
    AT_ANOTHER_FAULT = enum.auto()
    UNTRIED = enum.auto()
    STUCK = enum.auto()  # at the very fault that it was meant for


@dataclasses.dataclass(frozen=True, eq=False)
class Attempt:
    """A proposal, those that its trials showed to be needed as well, and the last trial."""

    proposals: tuple[Proposal, ...]
    check: Check | None = None
    is_moot: bool = False  # the code passes the same trial without the edits
    noise: frozenset[str] = frozenset()  # the variables that differ between two runs of it
    needless: frozenset[int] = frozenset()  # the proposals that it runs just as well without
    has_master_copies: bool = False  # by a proposal that no fault called for

    def followed_by(self, proposal: Proposal) -> Attempt:
        return Attempt((*self.proposals, proposal), has_master_copies=self.has_master_copies)

    @property
    def needed(self) -> list[Proposal]:
        return [proposal for i, proposal in enumerate(self.proposals) if i not in self.needless]

    @property
    def length(self) -> int:
        return len(self.proposals) - self.has_master_copies

    @property
    def keeps_float16(self) -> bool:
        return bool(self.trial.values.weights.get("float16"))

    @property
    def edits(self) -> tuple[Edit, ...]:
        """Each proposal edits the text that the ones before it left."""
        if self.needless:
            return pruning.edits_of(self.proposals, self.needless)
        joined: dict[str, Edit] = {}
        for edit in (edit for proposal in self.proposals for edit in proposal.edits):
            joined[edit.file] = dataclasses.replace(joined.get(edit.file, edit), after=edit.after)
        return tuple(joined.values())

    @property
    def conversions(self) -> list[Conversion]:
        return [conversion for proposal in self.needed for conversion in proposal.conversions]

    @property
    def trial(self) -> Trial:
        return self.check.trial if self.check else Trial("time")

    @property
    def ending(self) -> str:
        return self.trial.ending

    @property
    def reach(self) -> Reach:
        found = self.trial.diagnosis
        if self.check is None or self.ending == "unconfined":
            return Reach.UNTRIED
        if self.is_moot:
            return Reach.STOPPED
        if found:
            is_same = found.fault.is_same(self.proposals[-1].fault)
            return Reach.STUCK if is_same else Reach.AT_ANOTHER_FAULT
        return Reach.FINISHED if self.ending == "finished" else Reach.STOPPED

    @property
    def non_finite(self) -> set[str]:
        values = self.trial.values
        return {*values.non_finite, *[_READ] * values.reads_non_finite}

    @property
    def narrows_to(self) -> set[str]:
        return {dtype for proposal in self.proposals for dtype in proposal.narrows_to}

    @property
    def is_harmed_by_its_last_edit(self) -> bool:
        """That edit narrows an array, and the values go wrong where it is made, cast or used."""
        found, last = self.trial.diagnosis, self.proposals[-1]
        if not (found and found.is_silent and last.narrows_to):
            return False
        op, operands, _, lines, _ = found.fault
        return ops.is_conversion(op) or not operands or lines == last.fault.lines

    @property
    def undoes_the_port(self) -> bool:
        return self.proposals[0].is_for_a_port and self.prior.aim is Aim.LAST_RESORT

    @property
    def prior(self) -> Rank:
        """How likely it was before any trial, corrected by what the trials have shown."""
        first, trial = self.proposals[0], self.trial
        prior = first.rank._replace(further_edits=self.length - 1)
        gives_up = first.is_for_a_port and trial.values.weights and not self.keeps_float16
        if gives_up and prior.aim is Aim.KEEP_THE_PRECISION:
            return prior._replace(aim=Aim.LAST_RESORT)
        is_cleared = first.may_overflow and trial.is_checked and trial.ending == "finished"
        return prior._replace(corrupts=False) if is_cleared else prior


def wider_run(attempts: Sequence[Attempt]) -> Attempt | None:
    """Not one under AMP, which narrows by itself and may skip its first steps."""
    finished = [a for a in attempts if a.reach is Reach.FINISHED and not a.narrows_to]
    finished = [attempt for attempt in finished if attempt.prior.aim is not Aim.MIXED_PRECISION]
    return min(finished, key=lambda attempt: attempt.prior, default=None)


def damaged(attempt: Attempt, attempts: Sequence[Attempt]) -> set[str]:
    """What holds inf or NaN after this fix but not after another, or else may have overflowed."""
    if attempt.trial.has_nan_anyway:
        return set()
    others = [a for a in attempts if a.reach is Reach.FINISHED and a is not attempt]
    if "float16" in attempt.narrows_to and not wider_run(attempts):
        return attempt.non_finite
    return {name for other in others for name in attempt.non_finite - other.non_finite}


def are_comparable(wider: Attempt, attempt: Attempt) -> bool:
    one, other = wider.trial, attempt.trial
    is_alike = one.values.draws == other.values.draws and not one.cut and not other.cut
    return attempt.reach is Reach.FINISHED and is_alike and one.is_live == other.is_live


def differences(one: Attempt, other: Attempt) -> frozenset[str]:
    theirs = other.trial.values.variables
    samples = one.trial.values.variables.items()
    return frozenset(n for n, sample in samples if n not in theirs or theirs[n].distance(sample))


def far_from(wider: Attempt | None, attempt: Attempt) -> list[str]:
    """The arrays whose values the fix changes by much more than rounding."""
    if not wider or not attempt.narrows_to or not are_comparable(wider, attempt):
        return []
    wide = wider.trial.values.variables
    own = attempt.trial.values.variables.items()
    return [n for n, s in own if n in wide and n not in wider.noise and s.is_far_from(wide[n])]


def sound(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Those that ran to the end, and did the values no harm."""
    wider = wider_run(attempts)
    finished = [attempt for attempt in attempts if attempt.reach is Reach.FINISHED]
    return [a for a in finished if not damaged(a, attempts) and not far_from(wider, a)]


def satisfying(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Once there is one of these, the search is only for alternatives."""
    return [attempt for attempt in sound(attempts) if not attempt.undoes_the_port]


def is_worth_trying(attempt: Attempt, attempts: Sequence[Attempt]) -> bool:
    """Only if it could be shown, or could serve as the wider run."""
    good, first = sound(attempts), attempt.proposals[0]
    stopped = [a for a in attempts if a.reach is Reach.STOPPED and a.ending == "error"]
    errors = Counter((a.trial.place, a.trial.reason) for a in stopped)
    for (_, reason), count in errors.most_common(1):
        approaches = {a.proposals[0].approach for a in stopped if a.trial.reason == reason}
        is_none_of_their_doing = len(approaches) >= MOST_SHOWN or first.approach in approaches
        if count >= MOST_SHOWN and is_none_of_their_doing:
            return first.rank.aim is Aim.LAST_RESORT and reason == RUINED
    has_been_sought = sum(not a.proposals[0].narrows_to and bool(a.check) for a in attempts) > 1
    if not first.narrows_to and not wider_run(attempts) and not has_been_sought:
        return True
    ahead = {a.proposals[0].approach for a in good if a.prior <= attempt.prior}
    return (
        not (good and first.rank.corrupts)
        and first.approach not in ahead
        and len(ahead) < MOST_SHOWN
    )


def fails_in_float32_too(attempts: Sequence[Attempt]) -> bool:
    last_resorts = [a for a in attempts if a.proposals[0].rank.aim is Aim.LAST_RESORT]
    return not sound(attempts) and any(attempt.trial.reason == RUINED for attempt in last_resorts)


def best(attempts: Sequence[Attempt]) -> list[Attempt]:
    """A few that differ in kind. Those that did worse in a trial than the first are left out."""
    wider = wider_run(attempts)

    def observed(attempt: Attempt) -> tuple[bool, Reach, bool]:
        return bool(damaged(attempt, attempts)), attempt.reach, bool(far_from(wider, attempt))

    ranked = sorted(attempts, key=lambda a: (*observed(a), _abandons(a, attempts), a.prior))
    distinct: dict[object, Attempt] = {}
    for attempt in ranked:
        is_new = all(attempt.edits != kept.edits for kept in distinct.values())
        is_as_good = observed(attempt) == observed(ranked[0])
        if not distinct or (is_new and is_as_good and _is_worth_showing(attempt, ranked)):
            distinct.setdefault(attempt.undoes_the_port or attempt.proposals[0].approach, attempt)
    return list(distinct.values())[:MOST_SHOWN]


def _abandons(attempt: Attempt, attempts: Sequence[Attempt]) -> bool:
    """Whether its further edits left no weight in the author's dtype, where a likelier fix does."""

    def keeps(other: Attempt) -> bool:
        return bool(other.trial.values.weights.keys() - {dtypes.DEFAULT})

    return attempt.length > 1 and not keeps(attempt) and any(map(keeps, sound(attempts)))


def _is_worth_showing(attempt: Attempt, ranked: Sequence[Attempt]) -> bool:
    """Not if it changes the values, or needs many more edits for the same result."""
    proposals = attempt.proposals
    has_last_resort = any(
        a.proposals[0].rank.aim is Aim.LAST_RESORT for a in sound(ranked) if a is not attempt
    )
    is_last_resort_in_steps = len(proposals) > 1 and all(p.gives_up_precision for p in proposals)
    is_long = attempt.length > ranked[0].length + 1 and proposals[0].rank.aim < Aim.MIXED_PRECISION
    return not (
        proposals[0].rank.corrupts or (is_last_resort_in_steps and has_last_resort) or is_long
    )
