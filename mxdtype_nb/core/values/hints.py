"""What the record of a run suggests about its values, without a look at any. Never a finding."""

from __future__ import annotations

from typing import Iterable, Iterator

from mxdtype_nb import dtypes
from mxdtype_nb.core import ops
from mxdtype_nb.core.graph import Step
from mxdtype_nb.core.values.symptoms import unholdable
from mxdtype_nb.core.values.wording import on_constant

_MOST = 3


def hints(steps: Iterable[Step]) -> tuple[str, ...]:
    found = list(dict.fromkeys(hint for step in steps for hint in _hints(step)))[:_MOST]
    return tuple(f"{hint}. To see whether that does harm, use --values." for hint in found)


def lacks_master_copies(step: Step) -> bool:
    """Whether an optimizer changes a float16 weight by computing in float16."""
    written = step.inputs[len(step.inputs) - step.call.writes :]
    is_narrow = any(v.is_weight and not v.is_gradient and v.dtype == "float16" for v in written)
    is_copied = dtypes.DEFAULT in step.dtypes or ops.is_conversion(step.call.op)
    return bool(step.optimizer) and is_narrow and not is_copied


def _hints(step: Step) -> Iterator[str]:
    if step.optimizer:
        if lacks_master_copies(step):
            yield "float16 weights were trained without multi_precision=True"
        return
    for dtype in {value.dtype for value in step.outputs or step.inputs[-1:]} & ops.NARROW:
        constant = unholdable(step.call, dtype)
        if constant:
            yield f"In {ops.spoken(step.call.op)}, {on_constant(constant, dtype)}"
