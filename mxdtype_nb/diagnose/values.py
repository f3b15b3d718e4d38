"""Make Faults of what checking the values found, at the steps that show the user's own lines."""

from __future__ import annotations

import dataclasses
import re
from typing import Hashable, Iterable, Mapping

from mxdtype_nb.core.graph import Step, Value
from mxdtype_nb.core.values.measurements import Measurements, Suspect
from mxdtype_nb.core.values.symptoms import Cause
from mxdtype_nb.core.values.wording import verdict_on
from mxdtype_nb.diagnose.evidence import Evidence
from mxdtype_nb.diagnose.faults import WrongValues

_SYNONYMS = {"plus": "add", "minus": "sub", "subtract": "sub", "multiply": "mul"}


def faults(evidence: Evidence, measured: Measurements) -> list[WrongValues]:
    """The first that did harm, and those that are like it. It also gives the trace its extents."""
    first = next(iter(measured.harmful), None)
    if first and (first.graph or first.step) not in evidence.epochs:  # the recorder forgot it
        evidence.recorder.steps[first] = first.graph or first.step
    evidence.open_graphs()
    opened = _counterparts(evidence, measured)
    if first and first.step not in opened:
        evidence.open_graphs(replay_blocks=False)  # some layers act otherwise when hybridized
        opened = _counterparts(evidence, measured)
    _add_extents(evidence, measured, opened)
    found = [
        _fault(_at_its_peak(suspect, measured), opened)
        for suspect in measured.harmful
        if suspect.step in opened
    ]
    return [fault for fault in found if fault.likeness == found[0].likeness]


def _at_its_peak(suspect: Suspect, measured: Measurements) -> Suspect:
    """The headline gives the largest number of all checks, as the plot does."""
    gap, site = suspect.symptom.gap, measured.sites.get(suspect.step)
    if suspect.symptom.cause is not Cause.LARGE or site is None:
        return suspect
    extents = (site.gradients if suspect.backward else site.results).values()
    peak = max([gap.peak, *(extent.peak for extent in extents)])
    gap = gap._replace(high=peak) if gap.high >= -gap.low else gap._replace(low=-peak)
    return dataclasses.replace(suspect, symptom=suspect.symptom._replace(gap=gap))


def _fault(suspect: Suspect, opened: Mapping[Step, Step]) -> WrongValues:
    step, carriers = opened[suspect.step], [opened[s] for s in suspect.carriers if s in opened]
    moved = dataclasses.replace(suspect, step=step, carriers=carriers)
    return WrongValues(step, step.dtypes, verdict_on(moved), suspect.backward, moved)


def _add_extents(evidence: Evidence, measured: Measurements, opened: Mapping[Step, Step]) -> None:
    trace = evidence.trace
    for checked, step in opened.items():
        site = measured.sites[checked]
        for values, extents, known in (
            (step.outputs, site.results, trace.extents),
            (step.inputs, site.gradients, trace.gradient_extents),
        ):
            for value, extent in (
                (v.inner, extents[i]) for i, v in enumerate(values) if i in extents
            ):
                known[value] = extent | known.get(value)


def _counterparts(evidence: Evidence, measured: Measurements) -> dict[Step, Step]:
    """The step in the trace for each that was checked. A graph was checked node by node, but its
    block has since been replayed, whose steps have lines and no names."""
    found = {step: step for step, site in measured.sites.items() if not site.graph}
    for whole, site in measured.sites.items():
        inside = evidence.inside.get(whole)
        if site.nodes and inside and whole.binding:
            given = dict(zip(whole.binding.names, whole.inputs))
            bound = {value: given.get(value.variable, value) for value in site.nodes.sources}
            by_name, theirs = {step.node: step for step in inside}, _by_role(inside, {})
            for role, nodes in _by_role(site.nodes.steps, bound).items():
                alike = theirs.get(role, [])
                for i, node in enumerate(nodes):  # the passes of a loop are one step in a replay
                    step = by_name.get(node.node) or (alike[i % len(alike)] if alike else None)
                    found.update({node: step} if step and node in measured.sites else {})
    return found


def _by_role(steps: Iterable[Step], bound: Mapping[Value, Value]) -> dict[Hashable, list[Step]]:
    """Steps have one role if they do the same, after the same layers."""
    layers: dict[Step | None, frozenset[Value]] = {}
    roles: dict[Hashable, list[Step]] = {}
    for step in steps:
        own = frozenset(v for v in (bound.get(v, v) for v in step.inputs) if v.parameter)
        layers[step] = own or own.union(*(layers.get(value.step, ()) for value in step.inputs))
        op = re.sub(r"^_*(elemwise_|broadcast_|np[ix]?_)?", "", step.call.op).lower()
        scalar = float(step.call.attr("scalar") or 0)
        roles.setdefault((_SYNONYMS.get(op, op), scalar, layers[step]), []).append(step)
    return roles
