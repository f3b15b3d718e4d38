"""Gather the drafts for a fault, and make of each a Proposal for the trials."""

from __future__ import annotations

import ast
import dataclasses
import functools
import re
from typing import Any, Callable, Hashable, Iterable, Iterator, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.core import ops
from mxdtype_nb.core.describe import kind_of
from mxdtype_nb.core.drawing import Drawing
from mxdtype_nb.core.graph import Step, Value
from mxdtype_nb.core.propagate import Effect, Fault, Flow, prevailing_in, propagate
from mxdtype_nb.core.rules import repairs
from mxdtype_nb.diagnose.blame import Blame, OperandToCast, blames
from mxdtype_nb.diagnose.scene import Scene
from mxdtype_nb.fixes.cell import conversions
from mxdtype_nb.fixes.draft import Draft, Situation, joint_title
from mxdtype_nb.fixes.kinds import (
    amp_cast,
    begin_state,
    cast_argument,
    cast_attribute,
    cast_block,
    cast_input,
    cast_variable,
    compression,
    constant,
    creation_dtype,
    declared_dtype,
    foreign_data,
    full_precision,
    kept_state,
    late_cast,
    layer_island,
    left_out,
    load_dtype,
    loss_scale,
    model_result,
    operator_island,
    optimizer_state,
    output_cast,
    stored_array,
    untyped,
    use_amp,
    write_back,
)
from mxdtype_nb.fixes.priority import Aim
from mxdtype_nb.fixes.proposal import Fingerprint, Proposal, Splice
from mxdtype_nb.source import editing
from mxdtype_nb.source.documents import Spot

FOR_AN_OPERAND: tuple[Callable[[Situation, OperandToCast], Iterator[Draft]], ...] = (
    begin_state.drafts,
    cast_attribute.drafts,
    cast_block.drafts,
    cast_input.drafts,
    cast_variable.drafts,
    cast_argument.drafts,
    creation_dtype.drafts,
    declared_dtype.drafts,
    layer_island.drafts,
    layer_island.for_results,
    left_out.dtype_settings,
    left_out.held_arrays,
    left_out.unregistered_blocks,
    model_result.drafts,
    write_back.drafts,
    stored_array.drafts,
)
FOR_THE_CALL: tuple[Callable[[Situation], Iterator[Draft]], ...] = (
    amp_cast.drafts,
    amp_cast.for_converted_graph,
    amp_cast.without_float16,
    compression.drafts,
    creation_dtype.for_output,
    full_precision.drafts,
    kept_state.drafts,
    late_cast.after_a_first_call,
    late_cast.drafts,
    load_dtype.drafts,
    optimizer_state.drafts,
    output_cast.drafts,
    use_amp.drafts,
)

FOR_THE_VALUES: tuple[Callable[[Situation], Iterator[Draft]], ...] = (
    constant.drafts,
    loss_scale.drafts,
    optimizer_state.master_copies,
    full_precision.drafts,
)
"""In place of FOR_THE_CALL, for a fault that raised nothing."""
FOR_WHAT_WAS_SEEN = (foreign_data.drafts, untyped.drafts)
"""Likewise, for a fault that no cast of an operand would mend."""
_MOST_BLAMES = 3
_MOST_PROPOSED = 8
_MANY_EDITS = 3  # further ones


class Proposer:
    """Reasoning on dtypes only chooses what to try first. Whether it works is for a trial."""

    def __init__(
        self, scene: Scene, fault: Fault, ignored: Iterable[Step], alike: Sequence[Fault] = ()
    ) -> None:
        """`ignored` are steps whose errors the user caught. `alike` are those known already."""
        self.scene, self.fault, self._ignored = scene, fault, frozenset(ignored)
        faults = alike or self._foresee(Effect()).faults
        others = (f for f in faults if f.likeness == fault.likeness and f.step is not fault.step)
        self.alike = [fault, *others]

    @functools.cached_property
    def drafts(self) -> list[Draft]:
        distinct: dict[Hashable, Draft] = {}
        for draft in filter(_is_sound, _drafts(self.scene, self.fault, self.alike)):
            distinct.setdefault(editing.apply(draft.changes), draft)
        found = list(distinct.values())
        fallbacks = [d for d in found[_MOST_PROPOSED:] if d.priority.aim > Aim.KEEP_THE_PRECISION]
        return found[:_MOST_PROPOSED] + fallbacks

    def master_copies(self) -> tuple[Proposal, ...]:
        """For a step of an optimizer on float16 weights, though it is at no fault."""
        situation = Situation(self.scene, self.fault, "underflow", self.alike)
        drafts = filter(_is_sound, _editable(optimizer_state.master_copies(situation)))
        return tuple(self.proposal(draft, None) for draft in drafts)

    def proposal(self, draft: Draft, drawing: Drawing | None) -> Proposal:
        blame, priority = draft.blame, draft.priority
        effect, flow = draft.effect, self._foresee(draft.effect)
        casts = [*effect.values.items(), *((v, dtype) for (_, v), dtype in effect.reads.items())]
        odd_ones = [(odd.source, odd.target) for odd in blame.odd_ones] if blame else []
        odd_ones = odd_ones or [(value.dtype, dtype) for value, dtype in casts]
        narrowed = [new for old, new in odd_ones if dtypes.loss(old, new)]
        retypes: dict[Hashable, str] = {
            (step.scope.path, value.layout.shape): dtype
            for value, dtype in effect.values.items()
            for step in self.scene.readers(value)
            if value.parameter and step.scope
        }
        return Proposal(
            draft.title,
            draft.cost,
            editing.apply(draft.changes),
            priority._replace(
                corrupts=priority.corrupts or flow.rounds_indices, further_edits=len(flow.faults)
            ),
            (self._aim_of(blame), bool(effect.reads)) if blame else draft.title,
            self.fingerprint(draft.changes),
            tuple(Splice(c.document.name, c.start, c.end, c.text) for c in draft.changes),
            retypes,
            narrows_to=frozenset(filter(None, [draft.rounds_to, *narrowed])),
            gives_up_precision={dtype for _, dtype in casts} == {dtypes.DEFAULT},
            is_for_a_port=self._is_a_port,
            leaves_float16=any(flow.dtype(weight) == "float16" for weight in self._weights),
            is_a_cut=_is_a_cut(draft, flow) and not narrowed,
            conversions=conversions.for_draft(self.scene, draft, self._before_fault(flow)),
            preview=drawing.outcome(effect, flow) if drawing else None,
        )

    @functools.cached_property
    def _weights(self) -> set[Value]:
        return {v for v in self.scene.graph.sources if v.is_weight and not v.is_gradient}

    @functools.cached_property
    def _is_a_port(self) -> bool:
        """Whether there are float16 weights to keep, besides those that no device would take."""
        graph, (step, given, _, backward) = self.scene.graph, self.fault
        if prevailing_in(graph) != "float16":
            return False
        read = {value for fault in self.alike for value in fault.step.inputs}
        if not self._weights <= read or ops.has_gpu_only_float16(step.call.op):
            return True
        ports = [i for i, value in enumerate(step.inputs) if value in self._weights]
        found = repairs(self.scene.rules, step, given, backward)
        return any(repair[i] == "float16" for repair in found for i in ports)

    def fingerprint(self, changes: Sequence[editing.Change] = ()) -> Fingerprint:
        step = self.fault.step
        spots = self.scene.spots(step.stack)
        while self.scene.notebook.cells and spots and not spots[-1].document.name.startswith("In["):
            spots.pop()  # a program that runs the shell is not part of a trial
        lines = [(spot.document.name, editing.row_after(spot, changes)) for spot in spots]
        return Fingerprint(
            step.call.op,
            self.fault.dtypes,
            step.scope.path if step.scope else re.sub(r"\d+", "", step.node),
            tuple(lines),
            tuple(map(_ordinal, spots)),
        )

    def _before_fault(self, flow: Flow) -> dict[Value, str]:
        """The new dtypes of those values that the fault has not spoiled."""
        steps = self.scene.steps
        later = set(steps[steps.index(self.fault.step) :] if self.fault.step in steps else ())
        return {value: dtype for value, dtype in flow.dtypes.items() if value.step not in later}

    def _aim_of(self, blame: Blame) -> Hashable:
        """Widening one operand of a call, or both, comes to the same."""
        return blame.odd_ones[0].target if self.fault.verdict.suspect else blame.dtypes

    def _foresee(self, effect: Effect) -> Flow:
        effect += Effect(replaced=self._ignored)
        backward = {self.fault.step} if self.fault.backward else set()
        return propagate(self.scene.graph, self.scene.rules, effect, self.scene.followers, backward)


def in_order(proposals: Iterable[Proposal]) -> tuple[Proposal, ...]:
    """The likeliest first. Among equals, the kinds keep the order in which they are listed."""
    found = list(proposals)
    if any(proposal.is_a_cut for proposal in found):
        for position, proposal in enumerate(found):
            priority = proposal.priority._replace(
                is_piecemeal=proposal.priority.further_edits >= _MANY_EDITS
            )
            found[position] = dataclasses.replace(proposal, priority=priority)
    return tuple(sorted(found, key=lambda proposal: proposal.priority))


def _is_a_cut(draft: Draft, flow: Flow) -> bool:
    retypes = any(value.is_weight for value in flow.dtypes)
    return bool(draft.effect.reads) and not (flow.faults or retypes or draft.priority.corrupts)


def _ordinal(spot: Spot) -> int:
    """How many calls of the same name, or uses of the same operator, come before it.

    A column would move with every cast that is put into the statement. This does not.
    """

    def kind(other: Spot) -> tuple[object, ...]:
        return type(other.node), other.spelled_name, type(getattr(other.node, "op", None))

    alike = (other for other in spot.statement.parts() if kind(other) == kind(spot))
    return sum(other.end < spot.end for other in alike) if spot != spot.statement else 0


def _drafts(scene: Scene, fault: Fault, alike: Sequence[Fault]) -> list[Draft]:
    situation = Situation(scene, fault, kind_of(scene.rules, fault), alike)
    kinds = FOR_THE_VALUES if situation.symptom else FOR_THE_CALL
    kinds = FOR_WHAT_WAS_SEEN if fault.verdict.seen else kinds
    found = [draft for kind in kinds for draft in _editable(kind(situation))]
    is_out_of_reach = fault.is_of_optimizer_state and not scene.is_direct(fault.step)
    if situation.kind != "load" and not is_out_of_reach:
        for blame in blames(scene, fault)[:_MOST_BLAMES]:
            found += _for_blame(situation, blame)
    return sorted(found, key=lambda draft: draft.priority)


def _editable(drafts: Iterator[Draft]) -> Iterator[Draft]:
    try:
        yield from drafts
    except editing.Uneditable:
        return


def _for_operand(situation: Situation, odd: OperandToCast) -> list[Draft]:
    step = situation.fault.step
    is_result = odd.value in step.outputs and odd.value not in step.inputs
    kinds = (creation_dtype.drafts, creation_dtype.for_a_library) if is_result else FOR_AN_OPERAND
    found = [draft for kind in kinds for draft in _editable(kind(situation, odd))]
    is_filled = situation.symptom and (
        is_result or (step.writes_to(odd.value) and odd.root is odd.value)
    )
    if not is_filled and (situation.symptom or _is_for_an_island(situation, odd)):
        found = [
            draft if draft.effect.reads else _ranked(draft, gives_up_dtype=True) for draft in found
        ]
    return sorted(found, key=lambda draft: draft.priority)


def _is_for_an_island(situation: Situation, odd: OperandToCast) -> bool:
    return operator_island.is_called_for(situation, odd) or layer_island.is_built_in(situation, odd)


def _for_blame(situation: Situation, blame: Blame) -> Iterator[Draft]:
    """Each draft for the first operand, joined with the best one for each that it leaves."""
    step, (first, *others) = situation.fault.step, blame.odd_ones
    for draft in _for_operand(situation, first):
        for odd in others:
            reached = {*draft.effect.values, *(value for _, value in draft.effect.reads)}
            if not reached.intersection(link.value for link in odd.links):
                options = _for_operand(situation, odd)
                is_at_call = (step, first.value) in draft.effect.reads
                options.sort(key=lambda o: is_at_call and (step, odd.value) not in o.effect.reads)
                draft = _joined(draft, options[0]) if options else draft
        draft = _ranked(draft, corrupts=blame.cast_cost.corrupts, cast_cost=blame.cast_cost)
        draft = dataclasses.replace(draft, blame=blame)
        try:
            island = operator_island.casting_back(situation, first, draft)
        except editing.Uneditable:
            island = None
        yield from filter(None, [island, draft])


def _ranked(draft: Draft, **reasons: Any) -> Draft:
    return dataclasses.replace(draft, priority=draft.priority._replace(**reasons))


def _joined(one: Draft, other: Draft) -> Draft:
    return dataclasses.replace(
        one,
        title=joint_title([one.title, other.title]),
        changes=one.changes + [change for change in other.changes if change not in one.changes],
        effect=one.effect + other.effect,
        cost=one.cost or other.cost,
    )


def _is_sound(draft: Draft) -> bool:
    """Whether its edits can all be made, and leave code that parses."""
    try:
        edits = editing.apply(draft.changes)
    except editing.Uneditable:
        return False
    return all(_parses(edit.after) or not _parses(edit.before) for edit in edits)


def _parses(text: str) -> bool:
    try:
        compile(
            text.lstrip("\ufeff"), "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True
        )
    except (SyntaxError, ValueError):
        return False
    return True
