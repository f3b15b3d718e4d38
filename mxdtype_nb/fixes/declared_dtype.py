"""Change the dtype that ``bind`` or ``infer_type`` was given for a variable."""

from __future__ import annotations

from typing import Iterator

from mxdtype_nb import dtypes
from mxdtype_nb.diagnose import origins
from mxdtype_nb.diagnose.odd_one import Move
from mxdtype_nb.diagnose.simulation import Effect
from mxdtype_nb.fixes.remedy import Remedy, Situation
from mxdtype_nb.source import editing, names


def remedies(situation: Situation, move: Move) -> Iterator[Remedy]:
    root = move.root
    if not root.declared or root.inferred or root.typed_at is not None:
        return
    written = origins.declaration(situation.scene, root)
    is_shared = written and written.enclosing(*names.COMPREHENSIONS)  # with other variables
    if written and not is_shared:
        yield Remedy(
            f"Declare {root.variable} as {move.target}",
            editing.replace(written, editing.quoted(written, move.target)),
            Effect(values={root: move.target}),
            6.0 if move.origin.how is origins.How.CHOSEN else 1.0,
            dtypes.loss(move.source, move.target) or "",
        )
