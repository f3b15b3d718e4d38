"""What every kind of fix is given, and what it gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Callable, Sequence

from mxdtype_nb.core.propagate import Effect, Fault
from mxdtype_nb.core.values.symptoms import Symptom
from mxdtype_nb.diagnose.blame import Blame
from mxdtype_nb.diagnose.scene import Scene
from mxdtype_nb.fixes.priority import Priority
from mxdtype_nb.mx.holders import Held
from mxdtype_nb.records.finding import Kind
from mxdtype_nb.source.editing import Change


@dataclass(frozen=True)
class Situation:
    """`propose` gives this to every kind of fix."""

    scene: Scene
    fault: Fault
    kind: Kind
    alike: Sequence[Fault]  # every fault of this operator on these dtypes, `fault` among them

    @property
    def symptom(self) -> Symptom | None:
        """Of a fault that raised nothing."""
        suspect = self.fault.verdict.suspect
        return suspect.symptom if suspect else None


@dataclass(frozen=True)
class Draft:
    """An edit and its effect on the recorded dtypes. A kind of fix makes it, for `propose`."""

    title: str
    changes: list[Change]
    effect: Effect = field(default_factory=Effect)
    priority: Priority = field(default_factory=Priority)
    cost: str = ""
    rounds_to: str = ""  # the dtype for whose sake it changes a number of the user's
    blame: Blame | None = None  # which `propose` fills in, if it changes operands
    conversion: Callable[[Held], str] | None = None  # for a live object that a cast would not mend


def joint_title(titles: Sequence[str]) -> str:
    """A second edit with the same title needs no words of its own."""
    first, *others = dict.fromkeys(titles)
    if len(others) > 3:
        return f"{first}, with {len(others)} more edits that the later lines need"
    *before, last = [first, *(title[0].lower() + title[1:] for title in others)]
    return ", and ".join(filter(None, [", ".join(before), last]))
