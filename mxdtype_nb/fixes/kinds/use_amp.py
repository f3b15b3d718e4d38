"""Leave the choice of dtypes to AMP, in place of a cast of the whole model to float16."""

from __future__ import annotations

import ast
from typing import Iterator

from mxdtype_nb import dtypes
from mxdtype_nb.core import ops
from mxdtype_nb.core.propagate import Effect
from mxdtype_nb.diagnose import calls, lookup, parameters
from mxdtype_nb.diagnose.scene import Scene
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.priority import Aim, Priority
from mxdtype_nb.mx import blocks, models, quirks
from mxdtype_nb.source import editing
from mxdtype_nb.source.documents import Spot


def drafts(situation: Situation) -> Iterator[Draft]:
    """It serves where the fault is in an installed library, whose lines cannot be changed."""
    scene, step = situation.scene, situation.fault.step
    has_kernels = scene.as_gpu or any("gpu" in layout.device for layout in step.layouts)
    if (
        not has_kernels
        or "float16" not in step.dtypes
        or not step.library_frame
        or models.is_amp_started()
    ):
        return
    cast = parameters.cast_behind(scene, step, "float16")
    if not cast or not cast.receiver or not blocks.is_block(lookup.held(cast.receiver)):
        return
    written = calls.dtype_argument(cast)
    start = f"from {quirks.amp_package().rpartition('.')[0]} import amp\namp.init()"
    if written and not isinstance(written.node, ast.Constant):  # the user's switch must still work
        start = start.replace(
            "\n", f"\nif {written.text} == {editing.quoted(cast, 'float16')}:\n    "
        )
    changes = editing.delete(cast.statement) + editing.insert_after(cast.statement, start)
    scaling = _loss_scaling(scene) if "\nif " not in start else []
    yield Draft(
        f"Use AMP in place of {spelling.brief(cast)}",
        changes + scaling,
        Effect(replaced=frozenset(scene.steps)),
        Priority(aim=Aim.MIXED_PRECISION),
        f"the weights stay {dtypes.DEFAULT}, and AMP stays on until the kernel restarts"
        + "; the loss is not scaled" * (not scaling and bool(calls.to(scene.notebook, "Trainer"))),
    )


def _loss_scaling(scene: Scene) -> list[editing.Change]:
    trainers = [
        c for c in calls.to(scene.notebook, "Trainer") if isinstance(c.parent.node, ast.Assign)
    ]
    backwards = calls.to(scene.notebook, ops.HEAD_GRADIENT)
    if (
        len(trainers) != 1
        or len(backwards) != 1
        or not isinstance(backwards[0].parent.node, ast.Expr)
    ):
        return []
    call, trainer = backwards[0], trainers[0].at(trainers[0].parent.node.targets[0]).text
    loss: Spot | None = next(iter(call.arguments), call.receiver)
    autograd = spelling.name_of_module(call, "autograd")
    if not loss or not autograd:
        return []
    scaled = spelling.fresh_name(call, "scaled_loss")
    code = (
        f"with {autograd}.record(), amp.scale_loss({loss.text}, {trainer}) as {scaled}:\n"
        f"    {autograd}.backward({scaled})"
    )
    return [
        *editing.insert_after(trainers[0].statement, f"amp.init_trainer({trainer})"),
        *editing.delete(call.statement),
        *editing.insert_after(call.statement, code),
    ]
