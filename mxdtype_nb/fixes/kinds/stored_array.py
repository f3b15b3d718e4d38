"""``set_data`` before the first forward pass keeps its array as it is; give it the right one."""

from __future__ import annotations

from typing import Iterator

from mxdtype_nb import dtypes
from mxdtype_nb.diagnose import calls
from mxdtype_nb.diagnose.blame import OperandToCast
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.kinds.cast_block import retyped
from mxdtype_nb.mx.arrays import dtype_name
from mxdtype_nb.source import editing


def drafts(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    call, parameter = odd.origin.maker, odd.root.owner
    if parameter is None or not call or calls.name_of(call) != "set_data" or not call.receiver:
        return
    data = call.argument("data", 0)
    if data and dtype_name(parameter.dtype) == odd.target:
        yield Draft(
            f"Give set_data a {odd.target} array, as its parameter expects",
            editing.call_method(data, f"astype({call.receiver.text}.dtype)"),
            retyped([parameter], odd.target),
            cost=dtypes.loss(odd.source, odd.target) or "",
        )
