"""What checking the values of a run found. These records hold numbers, never an array."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence

from mxdtype_nb.core.graph import Graph, Step, Value
from mxdtype_nb.core.values.gaps import Gap
from mxdtype_nb.core.values.symptoms import Symptom
from mxdtype_nb.records.diagram import Extent


@dataclass(eq=False)
class Suspect:
    """A step at which a dtype changed the values. It becomes a finding only if that does harm."""

    step: Step
    symptom: Symptom
    visit: int  # how often the step had run by then
    graph: Step | None = None  # if it is a node, the step that ran its graph
    backward: bool = False
    subject: str = ""  # the parameter that it harms
    does_harm: bool = False
    loose_ends: int = 0  # wrong results that no later call has taken up
    consequence: tuple[str, Gap] | None = None  # the operator that made a faint loss a wrong result
    carriers: list[Step] = field(default_factory=list)  # which read a result that did not fit
    owners: Any = None  # its model and optimizer, which may not outlive the function that made them


@dataclass
class Tally:
    """Of the changes to one array, each weighted by the visits that its check stands for."""

    intended: float = 0
    lost: float = 0
    target: Value | None = None
    gap: Gap = field(default_factory=Gap)


@dataclass(eq=False)
class CallStats:
    """What the checks of one step have shown. The checker keeps it, and the diagram shows it."""

    is_narrow: bool  # some dtype of it can lose what float32 or float64 would keep
    graph: Step | None = None  # of a node: the step that runs its graph
    nodes: Graph | None = None  # of such a step
    visits: int = 0
    checked_at: int = 0
    is_growing: bool = False  # towards the limit of its dtype
    makes_nan_anyway: bool = False  # of finite inputs, and in a wider dtype too
    size: float = 0  # the largest that its result has had
    reads: tuple[Value | None, ...] = ()  # at its latest check; in a loop, not those of its Step
    results: dict[int, Extent] = field(default_factory=dict)  # by output
    gradients: dict[int, Extent] = field(default_factory=dict)  # by input
    tallies: dict[int, Tally] = field(default_factory=dict)  # by output


@dataclass(frozen=True)
class Measurements:
    """The checker's conclusion, from which `diagnose.values` makes a Fault."""

    sites: Mapping[Step, CallStats]
    harmful: Sequence[Suspect]  # in the order in which they arose
    notes: tuple[str, ...]

    @property
    def has_nan_anyway(self) -> bool:
        return any(site.makes_nan_anyway for site in self.sites.values())
