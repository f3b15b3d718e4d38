"""Go back to float32: the last resort, unless no layer of the model has a kernel here."""

from __future__ import annotations

import ast
from typing import Iterator

from mxdtype_nb import dtypes
from mxdtype_nb.core import ops
from mxdtype_nb.core.graph import Value
from mxdtype_nb.core.lineage import Link
from mxdtype_nb.core.propagate import Effect
from mxdtype_nb.diagnose import calls, lookup, origins, parameters
from mxdtype_nb.diagnose.scene import Scene
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.kinds import cast_block
from mxdtype_nb.fixes.priority import Aim, Priority
from mxdtype_nb.mx import blocks, models
from mxdtype_nb.mx.arrays import dtype_name
from mxdtype_nb.source import editing
from mxdtype_nb.source.documents import Spot


def drafts(situation: Situation) -> Iterator[Draft]:
    scene, step = situation.scene, situation.fault.step
    chosen = next((d for d in situation.fault.dtypes if d in ("float16", "float64")), None)
    if chosen is None or situation.kind == "load":
        return
    roots = {
        links[-1].value: links
        for value in step.inputs
        if value.dtype == chosen
        for links in [scene.lineage(step, value)]
    }
    model = step.scope.root.block() if step.scope else None
    if model is not None:
        inputs = _inputs_of_model(scene, situation, chosen)
        roots.update({links[-1].value: links for links in inputs})
    words = {root: _spelling(scene, links) for root, links in roots.items()}
    changes = [
        change
        for word in dict.fromkeys(filter(None, words.values()))
        for change in editing.replace(word, editing.quoted(word, dtypes.DEFAULT))
    ]
    effect = Effect({root: dtypes.DEFAULT for root, word in words.items() if word})
    for root, word in words.items():
        if word and root.parameter:
            effect += _effect_of_cast(scene, root, model)
    if model is not None and any(root.parameter and not word for root, word in words.items()):
        for draft in cast_block.cast_blocks(situation, [model], chosen, dtypes.DEFAULT, Priority()):
            changes, effect = changes + draft.changes, effect + draft.effect
    is_model = any(value.is_weight for value in (*step.inputs, *roots))
    what = "the whole model" if is_model else "all of it"
    title, aim = f"Run {what} in float32", Aim.LAST_RESORT
    if models.is_amp_started() and chosen == "float16":
        title, aim = f"Store {what} in float32; AMP still casts to float16", Aim.MIXED_PRECISION
    if changes:
        yield Draft(
            title,
            changes,
            effect,
            Priority(aim=Aim.UNDO_WHAT_CANNOT_WORK if _has_no_kernels(situation, chosen) else aim),
            "doubles its memory" if chosen == "float16" else dtypes.loss(chosen, "float32") or "",
        )


def _inputs_of_model(scene: Scene, situation: Situation, dtype: str) -> list[list[Link]]:
    scope = situation.fault.step.scope
    inside = {s for s in scene.steps if scope and s.scope and s.scope.root is scope.root}
    return [
        scene.lineage(step, value)
        for step in scene.steps
        if step in inside
        for value in step.inputs
        if value.dtype == dtype and value.step not in inside and not value.parameter
    ]


def _has_no_kernels(situation: Situation, dtype: str) -> bool:
    """Whether every layer with weights would need casts around it, as on a CPU in float16."""
    scene, step = situation.scene, situation.fault.step
    if situation.kind != "unsupported" or not ops.has_gpu_only_float16(step.call.op):
        return False
    layers = [
        other
        for other in scene.steps
        if (other.scope or other.node) and not other.call.writes and "Norm" not in other.call.op
        if any(value.is_weight and value.dtype == dtype for value in other.inputs)
    ]
    return step in layers and all(ops.has_gpu_only_float16(layer.call.op) for layer in layers)


def _spelling(scene: Scene, links: list[Link]) -> Spot | None:
    """Where the user wrote the dtype of a lineage's root."""
    root, origin = links[-1].value, origins.origin_of(scene, links)
    written = calls.dtype_argument(origin.maker) if origin.maker else None
    if root.declared and not written and not root.inferred:
        written = origins.declaration(scene, root)
    if written is None or (root.parameter and _is_loaded_after(scene, written)):
        return None
    stack = root.step.stack if root.step else root.parameter.changed if root.parameter else ()
    word = lookup.spelling(scene.notebook, written, scene.spots(stack))
    if root in scene.followers and word == written:
        return None
    is_a_setting = isinstance(word.node, (ast.Name, ast.Attribute, ast.Subscript))
    is_a_setting &= not dtype_name(getattr(word.node, "attr", None))
    if is_a_setting and not lookup.values_in(lookup.held(word.chain_start)):
        raise editing.Uneditable  # as args.dtype, which would then do nothing
    return word


def _is_loaded_after(scene: Scene, cast: Spot) -> bool:
    """The file's dtype must match the block's, so the cast back has to come after the load."""
    loads = calls.to(scene.notebook, *calls.LOADS)
    return any(scene.notebook.is_before(cast, load) for load in loads)


def _effect_of_cast(scene: Scene, root: Value, model: object) -> Effect:
    cast = parameters.origin(scene, root.parameter, root.dtype) if root.parameter else None
    target = lookup.held(cast.receiver) if cast and cast.receiver else None
    if cast and calls.name_of(cast) != "cast":  # a constructor's dtype=
        owners = [b for _, b in blocks.walk(model)] if model is not None else []
        target = next((b for b in owners if root.owner in blocks.own_parameters(b)), None)
    block = target if blocks.is_block(target) else model
    return cast_block.retyped(() if block is None else blocks.all_parameters(block), "float32")
