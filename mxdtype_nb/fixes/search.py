"""Try the proposals in turn, and extend each one for as long as its trial meets further faults."""

from __future__ import annotations

import dataclasses
from typing import Callable, Sequence

from mxdtype_nb.fixes import rank
from mxdtype_nb.fixes.draft import joint_title
from mxdtype_nb.fixes.ordering import Aim
from mxdtype_nb.fixes.proposal import NO_FAULT, Diagnosis, Proposal
from mxdtype_nb.fixes.rank import Attempt, Reach
from mxdtype_nb.fixes.verify import NotebookVerifier, ScriptVerifier

_MOST_EDITS = 12
_MOST_EXTENSIONS_TRIED = 3
_MOST_LOOKED_AT = 3


class Search:
    """`attempts` always holds what is known so far, so an interrupt loses nothing."""

    def __init__(self, proposals: Sequence[Proposal]) -> None:
        self.attempts = [Attempt((proposal,)) for proposal in proposals]

    def run(
        self, verifier: NotebookVerifier | ScriptVerifier, announce: Callable[[str], None]
    ) -> None:
        self._verifier, self._announce = verifier, announce
        pending, has_looked_closer = list(range(len(self.attempts))), False
        while pending:
            position = self._next(pending)
            if verifier.bench.time_left <= 0:
                break
            if rank.is_worth_trying(self.attempts[position], self.attempts):
                self._pursue(position)
                if self.attempts[position].ending == "unconfined":
                    return
            if not has_looked_closer and self._is_port_in_danger(pending):
                has_looked_closer = True
                self._look_closer()
        if isinstance(verifier, NotebookVerifier) and not rank.sound(self.attempts):
            self._try_after_restart(verifier)
        self._measure_noise()

    def _next(self, pending: list[int]) -> int:
        """Once a fix has run, float32 is next: its values are what the others are held to."""
        is_wanted = any(a.reach is Reach.FINISHED and a.keeps_float16 for a in self.attempts)
        wide = [i for i in pending if self.attempts[i].prior.aim is Aim.LAST_RESORT and is_wanted]
        if not wide and rank.satisfying(self.attempts):
            self._verifier.bench.hurry()
        return pending.pop(pending.index(wide[0]) if wide else 0)

    def _try(self, attempt: Attempt) -> Attempt:
        """A trial proves nothing unless it gets as far as the unedited code, and that fails."""
        verifier = self._verifier
        self._announce(joint_title([proposal.title for proposal in attempt.needed]))
        check = verifier.check(attempt.edits, attempt.conversions, attempt.proposals[-1].fault)
        tried = dataclasses.replace(attempt, check=check, is_moot=False)
        is_for_a_fault = attempt.proposals[0].fault != NO_FAULT
        if check.trial.ending != "finished" or check.trial.is_faithful or not is_for_a_fault:
            return tried
        unedited, passes = verifier.unedited(bool(check.cell)), check.trial.cut.values()
        if unedited.ending == "error" and verifier.bench.least_passes <= unedited.passes:
            verifier.bench.least_passes = unedited.passes + 1
            if any(count <= unedited.passes for count in passes):
                return self._try(attempt)
        is_moot = unedited.ending == "finished" or (bool(passes) and unedited.ending != "error")
        return dataclasses.replace(tried, is_moot=is_moot)

    def _pursue(self, position: int) -> None:
        """It may grow a little longer than its rivals. One that gives up float16 is no rival."""
        attempt: Attempt | None = self._try(self.attempts[position])
        aim = self.attempts[position].prior.aim
        rivals = [
            a
            for a in rank.sound(self.attempts)
            if not (a.proposals[0].is_for_a_port and a.prior.aim > aim)
        ]
        shortest = min((rival.length for rival in rivals), default=_MOST_EDITS)
        while attempt:
            self.attempts[position] = attempt
            is_fallback = attempt.prior.aim is Aim.LAST_RESORT
            may_grow = attempt.length < min(_MOST_EDITS, shortest + 1 + is_fallback)
            # The next edit would be made on a text that lacks the needless ones.
            is_open = attempt.reach is Reach.AT_ANOTHER_FAULT and not attempt.needless
            attempt = self._extend(attempt) if is_open and may_grow else None
        if self.attempts[position].reach is Reach.FINISHED:
            self._add_master_copies(position)
            if not rivals and not self.attempts[position].needless:
                self._prune(position)

    def _is_port_in_danger(self, pending: Sequence[int]) -> bool:
        """Only float32 has served, and float16 either did harm or has nothing more to try."""
        has_run = any(a.reach is Reach.FINISHED and a.keeps_float16 for a in self.attempts)
        is_at_an_end = all(self.attempts[i].prior.aim > Aim.KEEP_THE_PRECISION for i in pending)
        good = rank.sound(self.attempts)
        is_lost = bool(good) and not any(a.prior.aim <= Aim.KEEP_THE_PRECISION for a in good)
        return is_lost and self.attempts[0].proposals[0].is_for_a_port and (has_run or is_at_an_end)

    def _look_closer(self) -> None:
        """With the values checked, an inf shows its cause, and a risky cast can be cleared."""
        bench, known = self._verifier.bench, list(self.attempts)
        hopeful = [
            a
            for a in known
            if a.prior.aim is Aim.KEEP_THE_PRECISION and "float16" in a.narrows_to
            if a.reach <= Reach.AT_ANOTHER_FAULT or a.proposals[0].may_overflow
            if not a.trial.is_checked
        ]
        for attempt in sorted(hopeful, key=_nearness)[:_MOST_LOOKED_AT]:
            position = known.index(attempt)
            with bench.checking_values():
                self._pursue(position)
            if self.attempts[position].reach > attempt.reach:
                self.attempts[position] = attempt
            if self.attempts[position] in rank.satisfying(self.attempts):
                return

    def _extend(self, attempt: Attempt) -> Attempt | None:
        found: Diagnosis = attempt.trial.diagnosis
        options = [proposal for proposal in found.proposals if _can_follow(proposal, attempt)]
        may_come_first = all(attempt.prior < good.prior for good in rank.sound(self.attempts))
        longer: list[Attempt] = []
        too_narrow: set[str] = set()
        for option in options:
            has_advanced = any(other.reach <= Reach.AT_ANOTHER_FAULT for other in longer)
            is_enough = has_advanced and self._verifier.bench.is_slow
            if is_enough or len(longer) == (_MOST_EXTENSIONS_TRIED if may_come_first else 1):
                break
            if option.narrows_to & too_narrow:
                continue
            tried = self._try(attempt.followed_by(option))
            if tried.reach is Reach.FINISHED and not tried.non_finite:
                return tried
            if tried.is_harmed_by_its_last_edit:
                too_narrow |= option.narrows_to
            else:
                longer.append(tried)
        advanced = [other for other in longer if other.reach <= Reach.AT_ANOTHER_FAULT]
        return min(advanced, key=_promise, default=None)

    def _add_master_copies(self, position: int) -> None:
        """Without them a float16 model runs, but may not learn."""
        attempt = self.attempts[position]
        for proposal in () if attempt.needless else attempt.trial.advice:
            longer = dataclasses.replace(attempt.followed_by(proposal), has_master_copies=True)
            self._keep_if_no_worse(position, longer)

    def _prune(self, position: int) -> None:
        """A later edit can make an earlier one needless; the last was needed when it was made."""
        for number in reversed(range(self.attempts[position].length - 1)):
            attempt = self.attempts[position]
            # The first is for the user's own error, which may lie where the trial did not go.
            is_asked_for = attempt.proposals[0].fault == NO_FAULT
            if number or not (is_asked_for or attempt.trial.cut or attempt.trial.never_ran):
                shorter = dataclasses.replace(attempt, needless=attempt.needless | {number})
                self._keep_if_no_worse(position, shorter)

    def _keep_if_no_worse(self, position: int, other: Attempt) -> None:
        known, tried = self.attempts[position], self._try(other)
        if known.check and tried.check and tried.reach is Reach.FINISHED:
            has_cell = bool(tried.check.cell) >= bool(known.check.cell)
            is_as_narrow = tried.trial.values.weights == known.trial.values.weights
            if has_cell and is_as_narrow and tried.non_finite <= known.non_finite:
                self.attempts[position] = tried

    def _try_after_restart(self, verifier: NotebookVerifier) -> None:
        first = self.attempts[0] if self.attempts else None
        if first and first.reach is Reach.STUCK and verifier.bench.fork:
            again = dataclasses.replace(first, check=verifier.check_after_restart(first.edits))
            self.attempts[0] = again if again.reach is Reach.FINISHED else first

    def _measure_noise(self) -> None:
        """Before a difference from the wider run counts, see what differs from run to run."""
        wider = rank.wider_run(self.attempts)
        if wider and any(rank.far_from(wider, attempt) for attempt in self.attempts):
            noise = rank.differences(wider, self._try(wider))
            self.attempts[self.attempts.index(wider)] = dataclasses.replace(wider, noise=noise)


def _nearness(attempt: Attempt) -> tuple[bool, int]:
    return attempt.reach is not Reach.FINISHED, attempt.length


def _promise(attempt: Attempt) -> Reach:
    """A trial that ran out of time is no better than one that has shown the next fault."""
    return max(attempt.reach, Reach.UNTRIED) if attempt.ending == "time" else attempt.reach


def _can_follow(proposal: Proposal, attempt: Attempt) -> bool:
    """Not if it would take back any part of the fix so far."""
    is_risky = proposal.rank.corrupts and not (proposal.may_overflow and attempt.trial.is_checked)
    if proposal.rank.aim > Aim.KEEP_THE_PRECISION or is_risky:
        return False
    for earlier in attempt.proposals:
        if any(earlier.retypes.get(key, new) != new for key, new in proposal.retypes.items()):
            return False
    insertions = [
        s.text for earlier in attempt.proposals for s in earlier.splices if s.text.strip()
    ]
    return all(
        edit.after.count(text) >= edit.before.count(text)
        for edit in proposal.edits
        for text in insertions
    )
