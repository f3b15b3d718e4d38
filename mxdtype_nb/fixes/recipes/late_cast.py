"""An initializer cannot fill a parameter of this dtype: cast the block once it is initialized."""

from __future__ import annotations

from typing import Iterator

from mxdtype_nb import dtypes
from mxdtype_nb.core.graph import Layout, Value
from mxdtype_nb.diagnose import calls, parameters
from mxdtype_nb.diagnose.trace import Trace
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.edits.edit import Recipe
from mxdtype_nb.mx import quirks
from mxdtype_nb.mx.holders import Held
from mxdtype_nb.source import editing
from mxdtype_nb.source.documents import Spot

_COST = "the first values are drawn in float32"


def drafts(situation: Situation) -> Iterator[Draft]:
    trace, step, given = situation.trace, situation.fault.step, situation.fault.dtypes
    call = trace.source.issuer(step)
    if (
        not call
        or calls.name_of(call) != "initialize"
        or not step.passes_through("mxnet/initializer.py")
    ):
        return
    if not trace.rules.check(step, ["float32"] * len(given)).ran:
        return
    cast = parameters.cast_behind(trace, step, given[-1])
    is_near = cast and cast.document is call.document and cast.function == call.function
    if cast and is_near and cast.start < call.start:
        changes = editing.delete(cast.statement) + editing.insert_after(call.statement, cast.text)
        yield Draft(Recipe(f"Cast to {given[-1]} after initialize, not before", changes, _COST))


def after_a_first_call(situation: Situation) -> Iterator[Draft]:
    """Layers that do not know their input sizes are initialized only by the first call."""
    trace, step, given = situation.trace, situation.fault.step, situation.fault.dtypes
    if not step.scope or not step.passes_through("mxnet/initializer.py"):
        return
    cast, takes = parameters.cast_behind(trace, step, given[-1]), step.scope.root.takes or (None,)
    module = cast and spelling.name_of_arrays(cast)
    if not cast or not cast.receiver or not module or None in takes:
        return
    ones = [_ones_like(trace, cast, module, value) for value in takes]
    line = f"{cast.receiver.text}({', '.join(ones)})  # the first call initializes it, in float32"
    changes = editing.insert_before(cast.statement, line)
    starts = calls.to(trace.notebook, "initialize")[:1]
    if starts and trace.notebook.is_before(cast, starts[0]):
        moved = editing.insert_after(starts[0].statement, f"{line}\n{cast.text}")
        changes = editing.delete(cast.statement) + moved
    model, name = step.scope.root.block(), cast.receiver.text

    def conversion(held: Held) -> str:
        """A second ``initialize`` fills only the parameters that have no values yet."""
        is_plain = starts and not starts[0].function and not starts[0].argument("force_reinit")
        if held.thing is not model or held.code != name or not is_plain or cast is None:
            return ""
        return "\n".join([f'{name}.cast("float32")', starts[0].text, line, cast.text])

    title = f"Call {cast.receiver.text} once in float32, before the cast to {given[-1]}"
    yield Draft(Recipe(title, changes, _COST), conversion=conversion)


def _ones_like(trace: Trace, spot: Spot, module: str, value: Value) -> str:
    """The code for an array of its shape and device: float32, unless it holds integers."""
    read = (step.layouts[step.inputs.index(value)] for step in trace.readers(value))
    layout = value.layout if value.layout.shape else next(read, value.layout)
    arguments = [str(layout.shape)]
    if not dtypes.is_float(value.dtype):
        arguments.append(f"dtype={editing.quoted(spot, value.dtype)}")
    package = spelling.modules_at(spot).get("mxnet")
    if layout.device != Layout().device and package:
        arguments.append(f"{quirks.device_keyword()}={package}.{layout.device}")
    return f"{module}.ones({', '.join(arguments)})"
