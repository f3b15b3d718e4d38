"""Whether a dtype that the author wrote is a slip, and no choice to build the model around."""

from __future__ import annotations

from mxdtype_nb import dtypes
from mxdtype_nb.core.graph import Step, Value
from mxdtype_nb.diagnose import parameters
from mxdtype_nb.diagnose.trace import Trace
from mxdtype_nb.mx import blocks, models
from mxdtype_nb.mx.arrays import dtype_of, has_gradient, is_array
from mxdtype_nb.source.documents import Spot


def is_slip(trace: Trace, step: Step, root: Value) -> bool:
    """Whether its dtype is written once, against a float32 model.

    A port starts with one float16 as well, so that counts only once the model has been trained.
    """
    if root.dtype not in ("float16", "float64"):
        return False
    if sum(_names(spot, root.dtype) for spot in trace.notebook.everywhere()) != 1:
        return False
    model = parameters.model_at(trace, step)
    if root.dtype == "float16":
        own = blocks.all_parameters(model) if model is not None and not root.is_weight else []
        is_whole = {*map(blocks.parameter_dtype, own)} == {dtypes.DEFAULT}
        return is_whole and any(map(models.has_optimizer_state, own))
    return dtypes.DEFAULT in _dtypes_of_weights(trace, model)


def _names(spot: Spot, dtype: str) -> bool:
    return dtype in (getattr(spot.node, "value", None), getattr(spot.node, "attr", None))


def _dtypes_of_weights(trace: Trace, model: object) -> set[str | None]:
    if model is not None and (own := blocks.all_parameters(model)):
        return set(map(blocks.parameter_dtype, own))
    read = {value.dtype for step in trace.steps for value in step.inputs if value.is_weight}
    arrays = (held.thing for held in trace.held if is_array(held.thing))
    return {*read, *(dtype_of(array) for array in arrays if has_gradient(array))}
