"""``set_data`` before the first forward pass keeps its array as it is; give it the right one."""

from __future__ import annotations

from typing import Iterator

from mxdtype_nb import dtypes
from mxdtype_nb.diagnose.odd_one import Move
from mxdtype_nb.fixes.cast_block import retyped
from mxdtype_nb.fixes.remedy import Remedy, Situation
from mxdtype_nb.runtime.arrays import dtype_name
from mxdtype_nb.source import editing


def remedies(situation: Situation, move: Move) -> Iterator[Remedy]:
    call, parameter = move.origin.maker, move.root.owner
    if parameter is None or not call or call.callee != "set_data" or not call.receiver:
        return
    data = call.argument("data", 0)
    if data and dtype_name(parameter.dtype) == move.target:
        yield Remedy(
            f"Give set_data a {move.target} array, as its parameter expects",
            editing.call_method(data, f"astype({call.receiver.text}.dtype)"),
            retyped([parameter], move.target),
            cost=dtypes.loss(move.source, move.target) or "",
        )
