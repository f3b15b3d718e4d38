"""Cast the state that a Trainer already holds, such as its momentum, to the weights' new dtype."""

from __future__ import annotations

from typing import Any, Iterator, Mapping

from mxdtype_nb import dtypes
from mxdtype_nb.diagnose import calls, parameters
from mxdtype_nb.fixes.draft import Draft, Situation, at
from mxdtype_nb.fixes.edits.edit import Recipe
from mxdtype_nb.fixes.priority import EditPlace
from mxdtype_nb.mx import models
from mxdtype_nb.mx.arrays import dtype_of, flatten, is_array
from mxdtype_nb.source import editing, names

# A Trainer has no public way to reach its state.
_CAST = """\
for {updater} in {trainer}._updaters:
    {updater}.states = {{index: {cast} for index, state in {updater}.states.items()}}"""


def drafts(situation: Situation) -> Iterator[Draft]:
    trace, step = situation.trace, situation.fault.step
    optimizer, outermost = step.optimizer and step.optimizer(), trace.source.spots(step.stack)[-1:]
    weight = next((value for value in step.inputs if value.parameter), None)
    if not optimizer or not outermost or not weight or not weight.parameter:
        return
    trainers = [
        (name, thing)
        for name, thing in _in_reach(outermost[0].document.namespace)
        if models.optimizer_of(thing) is optimizer
    ]
    if not trainers:
        return
    name, trainer = trainers[0]
    states = models.optimizer_states(trainer)
    is_flat = all(len(flatten(s)) == (1 if is_array(s) else len(s or "?")) for s in states)
    if len(models.trained_dtypes(trainer)) > 1 or not is_flat or optimizer.multi_precision:
        return
    loads = [c for c in calls.to(trace.notebook, "load_states") if c.receiver and not c.function]
    cast = parameters.origin(trace, weight.parameter, weight.dtype)
    causes = [c for c in (*loads[:1], cast) if c and calls.name_of(c) in ("load_states", "cast")]
    if not causes or causes[0].function:
        return
    dtype = editing.quoted(causes[0], weight.dtype)
    each = f"state.astype({dtype})"
    if not all(map(is_array, states)):
        each = f"tuple(part.astype({dtype}) for part in state)"
    updater = names.unused(causes[0], "updater")
    code = _CAST.format(updater=updater, trainer=name, cast=each)
    recipe = Recipe(
        f"Cast the state that {name} holds to {weight.dtype}",
        editing.insert_after(causes[0].statement, code),
        dtypes.loss(dtype_of(flatten(states)[0]), weight.dtype) or "" if states else "",
    )
    yield at(EditPlace.SOURCE if loads else EditPlace.AFTERMATH, recipe)


def _in_reach(namespace: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The global variables, then the attributes of those that are of the user's own classes."""
    public = [(name, thing) for name, thing in list(namespace.items()) if name[0] != "_"]
    yield from public
    for name, thing in public:
        if type(thing).__module__ == namespace.get("__name__"):
            yield from ((f"{name}.{k}", v) for k, v in getattr(thing, "__dict__", {}).items())
