"""Do without gradient compression, which takes only float32."""

from __future__ import annotations

from typing import Iterator

from mxdtype_nb.core import ops
from mxdtype_nb.diagnose import calls
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.edits.edit import Recipe
from mxdtype_nb.source import editing


def drafts(situation: Situation) -> Iterator[Draft]:
    if not situation.fault.step.call.attr(ops.COMPRESSION) or situation.kind != "unsupported":
        return
    for call in calls.to(situation.trace.notebook, "Trainer", "Module", "set_gradient_compression"):
        setting = call.argument("compression_params")
        if calls.name_of(call) == "set_gradient_compression":
            changes = editing.delete(call.statement)
        elif setting:
            changes = editing.replace(setting, "None")
        else:
            continue
        yield Draft(
            Recipe("Turn gradient compression off", changes, "the gradients are sent whole")
        )
