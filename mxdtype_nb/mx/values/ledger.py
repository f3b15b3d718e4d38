"""Keep what the checks have shown, and decide at the end which suspects did harm."""

from __future__ import annotations

import weakref
from typing import Iterator

from mxdtype_nb.core import ops
from mxdtype_nb.core.graph import Step
from mxdtype_nb.core.values import updates
from mxdtype_nb.core.values.measurements import CallStats, Suspect
from mxdtype_nb.core.values.symptoms import Cause, Symptom

_MOST_SUSPECTS = 500


class Ledger:
    def __init__(self) -> None:
        # A step that the recorder forgets takes its CallStats with it.
        self.sites: weakref.WeakKeyDictionary[Step, CallStats] = weakref.WeakKeyDictionary()
        self._suspects: dict[tuple[Step, bool], Suspect] = {}
        self._optimizers: dict[int, object] = {}

    @property
    def has_harm(self) -> bool:
        return any(suspect.does_harm for suspect in self._suspects.values())

    @property
    def has_trained(self) -> bool:
        return bool(self._optimizers)

    def keep_optimizer(self, step: Step) -> None:
        """The fixes need it, and it may be gone with the function that made it."""
        optimizer = step.optimizer and step.optimizer()
        if optimizer and len(self._optimizers) < 8:
            self._optimizers[id(optimizer)] = optimizer

    def suspect(self, step: Step, symptom: Symptom, backward: bool = False) -> Suspect:
        """The one for this step. Until it is seen to do harm, it has the worst symptom so far."""
        known, graph = self._suspects.get((step, backward)), self.sites[step].graph
        if known and (
            known.does_harm or (known.symptom.grade >= symptom.grade and known.loose_ends)
        ):
            return known
        visits, scope = self.sites[graph or step].visits, (graph or step).scope
        suspect = known or Suspect(step, symptom, visits, graph, backward)
        suspect.symptom, suspect.visit, suspect.consequence = symptom, visits, None
        suspect.owners = self._optimizers, scope and scope.root.block()
        self._suspects.pop((step, backward), None)
        self._suspects[step, backward] = suspect
        for key in [k for k, s in self._suspects.items() if not s.does_harm][:-_MOST_SUSPECTS]:
            del self._suspects[key]
        return suspect

    def harmful(self) -> Iterator[Suspect]:
        """A wrong result that nothing took up is one of the cell's results."""
        for suspect in self._suspects.values():
            if (suspect.does_harm or suspect.loose_ends > 0) and not self._is_meant(suspect):
                yield suspect
        for suspect in updates.stalled(dict(self.sites)):
            suspect.owners = self._optimizers
            yield suspect

    def _is_meant(self, suspect: Suspect) -> bool:
        """Whoever also takes the remainder of a division wants whole numbers from it."""
        step = suspect.step
        if suspect.symptom.cause is not Cause.FRACTION or not ops.divides(step.call.op):
            return False
        divisor = step.call.attr("scalar")
        related = {*step.outputs, *step.inputs[:1]}
        return any(
            ops.takes_remainder(other.call.op)
            or (other.call.op == "_mul_scalar" and other.call.attr("scalar") == divisor)
            for other in self.sites
            if related.intersection(other.inputs[:1])
        )
