"""Gather the remedies for a fault, replay each, and add to it until nothing else fails."""

from __future__ import annotations

import ast
import dataclasses
import functools
import operator
from typing import Callable, Iterable, Iterator, NamedTuple, Sequence

from mxdtype_nb.diagnose import odd_one
from mxdtype_nb.diagnose.findings import kind_of
from mxdtype_nb.diagnose.odd_one import Move, Repair
from mxdtype_nb.diagnose.scene import Scene
from mxdtype_nb.diagnose.simulation import Effect, Fault, Simulation, simulate
from mxdtype_nb.fixes import (
    amp_cast,
    begin_state,
    cast_attribute,
    cast_block,
    cast_input,
    cast_variable,
    creation_dtype,
    declared_dtype,
    full_precision,
    kept_state,
    late_cast,
    layer_island,
    loading,
    operator_island,
    optimizer_state,
    output_cast,
    stored_array,
)
from mxdtype_nb.fixes.remedy import Remedy, Situation, joint_title
from mxdtype_nb.report import Edit
from mxdtype_nb.runtime.trace import Step
from mxdtype_nb.source import editing

FOR_AN_OPERAND: tuple[Callable[[Situation, Move], Iterator[Remedy]], ...] = (
    begin_state.remedies,
    cast_attribute.remedies,
    cast_block.remedies,
    cast_input.remedies,
    cast_variable.remedies,
    creation_dtype.remedies,
    declared_dtype.remedies,
    layer_island.remedies,
    operator_island.writing_back,
    stored_array.remedies,
)
FOR_THE_CALL: tuple[Callable[[Situation], Iterator[Remedy]], ...] = (
    amp_cast.remedies,
    amp_cast.for_converted_graph,
    amp_cast.without_float16,
    creation_dtype.for_output,
    full_precision.remedies,
    kept_state.remedies,
    late_cast.remedies,
    loading.remedies,
    optimizer_state.remedies,
    output_cast.remedies,
)

_PER_FIRMNESS = 10  # giving way on a firmer operand outweighs a better place for the edit
_PER_FURTHER_EDIT = 4
_FOR_ROUNDED_INDICES = 100
_MOST_TRIED = 8
_MOST_EDITS = 8


class Candidate(NamedTuple):
    remedy: Remedy
    repair: Repair | None


@dataclasses.dataclass(frozen=True)
class Plan:
    remedies: tuple[Remedy, ...]
    repair: Repair | None
    run: Simulation | None = None  # None until it has been replayed
    works: bool = False

    @property
    def effect(self) -> Effect:
        return functools.reduce(operator.add, (remedy.effect for remedy in self.remedies))

    @property
    def rank(self) -> tuple[bool, bool, float]:
        further = _PER_FURTHER_EDIT * (len(self.remedies) - 1)
        further += _FOR_ROUNDED_INDICES * self.rounds_indices
        return not self.works, bool(self.run and self.run.faults), self.remedies[0].rank + further

    @property
    def rounds_indices(self) -> bool:
        return self.run is not None and self.run.rounds_indices

    @property
    def is_last_resort(self) -> bool:
        return self.remedies[0].rank == full_precision.LAST_RESORT

    def edits(self) -> tuple[Edit, ...]:
        return editing.apply(change for remedy in self.remedies for change in remedy.changes)


class Planner:
    def __init__(self, scene: Scene, fault: Fault, ignored: Iterable[Step]) -> None:
        """`ignored` are steps whose errors the user caught."""
        self.scene, self.fault, self._ignored = scene, fault, frozenset(ignored)
        self.faults = self._replay(Effect()).faults
        self.alike = _alike(fault, self.faults)

    def untried(self) -> list[Plan]:
        found = [
            Plan((r,), repair) for r, repair in _candidates(self.scene, self.fault, self.alike)
        ]
        last_resort = [plan for plan in found[_MOST_TRIED:] if plan.is_last_resort]
        return list(filter(_is_sound, found[:_MOST_TRIED] + last_resort[:1]))

    def tried(self, plan: Plan) -> Plan:
        """The plan with whatever further edits the replay shows to be needed."""
        run = self._replay(plan.effect)
        while run.faults and len(plan.remedies) < _MOST_EDITS:
            extended = self._extend(plan, run)
            if extended is None:
                break
            plan, run = extended
        unrelated = {f.step: f.dtypes for f in self.faults if f.signature != self.fault.signature}
        works = all(unrelated.get(fault.step) == fault.dtypes for fault in run.faults)
        return dataclasses.replace(plan, run=run, works=works)

    def _extend(self, plan: Plan, run: Simulation) -> tuple[Plan, Simulation] | None:
        fault = run.faults[0]
        best = None
        found = _candidates(self.scene, fault, _alike(fault, run.faults))
        for remedy in [r for r, _ in found if not _undoes(r.effect, plan.effect)][:3]:
            longer = dataclasses.replace(plan, remedies=(*plan.remedies, remedy))
            if remedy.rank < full_precision.LAST_RESORT and _is_sound(longer):
                after = self._replay(longer.effect)
                is_mended = all(other.step is not fault.step for other in after.faults)
                if is_mended and (best is None or len(after.faults) < len(best[1].faults)):
                    best = longer, after
                if best and not best[1].faults:
                    break
        return best

    def _replay(self, effect: Effect) -> Simulation:
        effect += Effect(replaced=self._ignored)
        backward = {self.fault.step} if self.fault.backward else set()
        return simulate(self.scene.steps, self.scene.prober, effect, self.scene.followers, backward)


def _undoes(later: Effect, earlier: Effect) -> bool:
    return any(earlier.values.get(v, dtype) != dtype for v, dtype in later.values.items()) or any(
        earlier.reads.get(read, dtype) != dtype for read, dtype in later.reads.items()
    )


def _alike(fault: Fault, faults: Sequence[Fault]) -> list[Fault]:
    return [
        fault,
        *(f for f in faults if f.signature == fault.signature and f.step is not fault.step),
    ]


def _candidates(scene: Scene, fault: Fault, alike: Sequence[Fault]) -> list[Candidate]:
    situation = Situation(scene, fault, kind_of(scene, fault), alike)
    found = [Candidate(r, None) for kind in FOR_THE_CALL for r in _editable(kind(situation))]
    if situation.kind != "load" and not (fault.step.subject and not scene.is_direct(fault.step)):
        for repair in odd_one.repairs(scene, fault)[:3]:
            found += [Candidate(remedy, repair) for remedy in _for_repair(situation, repair)]
    return sorted(found, key=lambda candidate: candidate.remedy.rank)


def _editable(remedies: Iterator[Remedy]) -> Iterator[Remedy]:
    try:
        yield from remedies
    except editing.Uneditable:
        return


def _for_operand(situation: Situation, move: Move) -> list[Remedy]:
    found = [remedy for kind in FOR_AN_OPERAND for remedy in _editable(kind(situation, move))]
    if operator_island.is_called_for(situation, move):  # changing the source gives up its dtype
        found = [
            dataclasses.replace(r, rank=r.rank + 12) if not r.effect.reads else r for r in found
        ]
    return sorted(found, key=lambda remedy: remedy.rank)


def _for_repair(situation: Situation, repair: Repair) -> Iterator[Remedy]:
    """Each remedy for the first operand, joined with the best one for each that it leaves."""
    step, (first, *others) = situation.fault.step, repair.moves
    for remedy in _for_operand(situation, first):
        for move in others:
            reached = {*remedy.effect.values, *(value for _, value in remedy.effect.reads)}
            if not reached.intersection(link.value for link in move.links):
                options = _for_operand(situation, move)
                is_at_call = (step, first.value) in remedy.effect.reads
                options.sort(key=lambda o: is_at_call and (step, move.value) not in o.effect.reads)
                remedy = _joined(remedy, options[0]) if options else remedy
        remedy = dataclasses.replace(remedy, rank=remedy.rank + _PER_FIRMNESS * repair.cost)
        try:
            island = operator_island.casting_back(situation, first, remedy)
        except editing.Uneditable:
            island = None
        yield from filter(None, [island, remedy])


def _joined(one: Remedy, other: Remedy) -> Remedy:
    return dataclasses.replace(
        one,
        title=joint_title([one, other]),
        changes=one.changes + [change for change in other.changes if change not in one.changes],
        effect=one.effect + other.effect,
        cost=one.cost or other.cost,
    )


def _is_sound(plan: Plan) -> bool:
    """Whether the edits can all be made, and leave code that parses."""
    changes = [tuple(remedy.changes) for remedy in plan.remedies]
    try:
        for edit in plan.edits():
            if _parses(edit.before) and not _parses(edit.after):
                return False
    except editing.Uneditable:
        return False
    return len(set(changes)) == len(changes)


def _parses(text: str) -> bool:
    try:
        compile(
            text.lstrip("\ufeff"), "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True
        )
    except (SyntaxError, ValueError):
        return False
    return True
