"""Change the dtype that ``bind`` or ``infer_type`` was given for a variable."""

from __future__ import annotations

from typing import Iterator

from mxdtype_nb import dtypes
from mxdtype_nb.core.propagate import Effect
from mxdtype_nb.diagnose import origins
from mxdtype_nb.diagnose.blame import OperandToCast
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.priority import EditPlace, Priority
from mxdtype_nb.source import editing, names


def drafts(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    root = odd.root
    if not root.declared or root.inferred or root.typed_at is not None:
        return
    written = origins.declaration(situation.scene, root)
    is_shared = written and written.enclosing(*names.COMPREHENSIONS)  # with other variables
    is_chosen = odd.origin.how is origins.How.CHOSEN
    if written and not is_shared:
        yield Draft(
            f"Declare {root.variable} as {odd.target}",
            editing.replace(written, editing.quoted(written, odd.target)),
            Effect(values={root: odd.target}),
            Priority(place=EditPlace.AUTHORS_CHOICE if is_chosen else EditPlace.EDGE_OF_MODEL),
            dtypes.loss(odd.source, odd.target) or "",
        )
