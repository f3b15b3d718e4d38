"""Whether a dtype that the author wrote is a slip, and no choice to build the model around."""

from __future__ import annotations

from mxdtype_nb import dtypes
from mxdtype_nb.core.graph import Step, Value
from mxdtype_nb.diagnose import calls, lookup, parameters
from mxdtype_nb.diagnose.trace import Trace
from mxdtype_nb.mx import blocks, models
from mxdtype_nb.mx.arrays import dtype_of, has_gradient, is_array
from mxdtype_nb.source.documents import Spot


def is_slip(trace: Trace, step: Step, root: Value, maker: Spot | None) -> bool:
    """Whether `maker` writes the dtype of `root` against a float32 model.

    A port starts with a single float16 too, so that counts only once the model has been trained.
    """
    model = parameters.model_at(trace, step)
    if root.dtype == "float64":
        is_alone = _is_written_once(trace, maker, root.dtype) or _ran_before(trace, step)
        return is_alone and dtypes.DEFAULT in _dtypes_of_weights(trace, model)
    own = blocks.all_parameters(model) if model is not None and not root.is_weight else []
    is_float32 = {*map(blocks.parameter_dtype, own)} == {dtypes.DEFAULT}
    is_trained = is_float32 and any(map(models.has_optimizer_state, own))
    return root.dtype == "float16" and is_trained and _is_written_once(trace, maker, root.dtype)


def _is_written_once(trace: Trace, maker: Spot | None, dtype: str) -> bool:
    """Whether only that call names it. A dtype that is passed around as a setting is meant."""
    written = calls.dtype_argument(maker) if maker else None
    if not written or not lookup.is_literal(written):
        return False
    naming = {  # a cell that was run again has the same text
        (spot.document.text, spot.start)
        for spot in trace.notebook.everywhere()
        if dtype in (getattr(spot.node, "value", 0), getattr(spot.node, "attr", 0))
    }
    return len(naming) == 1


def _ran_before(trace: Trace, step: Step) -> bool:
    """Whether the step's weights were seen at work in float32."""
    weights = [value for value in step.inputs if value.is_weight]
    readers = (reader for weight in weights for reader in trace.readers(weight))
    return any(reader.calls and set(reader.dtypes) == {dtypes.DEFAULT} for reader in readers)


def _dtypes_of_weights(trace: Trace, model: object) -> set[str | None]:
    if model is not None and (own := blocks.all_parameters(model)):
        return set(map(blocks.parameter_dtype, own))
    read = {value.dtype for step in trace.steps for value in step.inputs if value.is_weight}
    arrays = (held.thing for held in trace.held if is_array(held.thing))
    return {*read, *(dtype_of(array) for array in arrays if has_gradient(array))}
