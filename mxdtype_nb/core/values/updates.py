"""Find the sums and weights that stand still, because each change to them is rounded away.

No single call is wrong here, so the verdict waits for the end of the run.
"""

from __future__ import annotations

from typing import Iterator, Mapping

from mxdtype_nb.core import ops
from mxdtype_nb.core.graph import Step, Value
from mxdtype_nb.core.values.measurements import CallStats, Suspect, Tally
from mxdtype_nb.core.values.symptoms import Cause, Symptom

# The share of the intended change that must be lost.
_OF_A_MODEL = 0.5
_OF_ONE_LAYER = 0.8
_OF_A_SUM = 0.1
_LEAST_ADDITIONS = 8
_LONGEST_LOOP = 3  # operators from a sum's result to its next addition


def stalled(sites: Mapping[Step, CallStats]) -> Iterator[Suspect]:
    tallies = [
        (step, site, tally) for step, site in sites.items() for tally in site.tallies.values()
    ]
    of_weights = [tally for step, _, tally in tallies if _is_of_a_weight(step, tally)]
    is_model_stalled = _share(*of_weights) >= _OF_A_MODEL
    for step, site, tally in sorted(tallies, key=lambda row: -row[2].lost):
        share, target = _share(tally), tally.target
        if _is_of_a_weight(step, tally):
            is_matrix = target is not None and (target.layout.rank or 0) > 1
            is_harm = share >= (_OF_A_MODEL if is_model_stalled else _OF_ONE_LAYER)
            is_harm &= is_model_stalled or is_matrix
        else:
            is_harm = share >= (_OF_A_MODEL if step.optimizer else _OF_A_SUM)
            is_harm &= site.visits >= _LEAST_ADDITIONS
        if is_harm and (step.call.writes or _feeds_itself(step, target, sites)):
            symptom = Symptom(Cause.UPDATES, "float16", tally.gap, share=share)
            visit = 1 if step.optimizer else site.visits
            yield Suspect(step, symptom, visit, subject=target.name if target else "")


def _is_of_a_weight(step: Step, tally: Tally) -> bool:
    is_weight = tally.target is not None and tally.target.is_weight and not tally.target.is_gradient
    return is_weight or ops.is_update(step.call.op)


def _share(*tallies: Tally) -> float:
    return sum(tally.lost for tally in tallies) / (sum(t.intended for t in tallies) or 1)


def _feeds_itself(step: Step, operand: Value | None, sites: Mapping[Step, CallStats]) -> bool:
    """``total = total + x``, or ``mean[:] = 0.9 * mean + x``."""
    results: set[Value | None] = {*step.outputs}
    for other, site in sites.items():
        source = site.reads[0] if other.call.writes and site.reads else None
        if source and source.step and source.step.is_part_of_assignment:  # which reshaped it
            source = next(iter(source.step.inputs), None)
        results.update(site.reads[-1:] if source in step.outputs else ())
    ancestors = {operand}
    for _ in range(_LONGEST_LOOP - 1):
        makers = [value.step for value in ancestors if value and value.step in sites]
        ancestors |= {value for maker in makers if maker for value in sites[maker].reads}
    return not results.isdisjoint(ancestors - {None})
