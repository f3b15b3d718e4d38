"""Run a Gluon layer in float32 between two casts, while the rest of the model stays as it is."""

from __future__ import annotations

from typing import Any, Iterable, Iterator, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.core import ops
from mxdtype_nb.core.context import Scope
from mxdtype_nb.core.graph import Step
from mxdtype_nb.core.propagate import Effect
from mxdtype_nb.diagnose import calls, lookup
from mxdtype_nb.diagnose.blame import OperandToCast
from mxdtype_nb.diagnose.scene import Scene
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.kinds import cast_block, operator_island
from mxdtype_nb.fixes.priority import EditPlace, Priority
from mxdtype_nb.mx import blocks
from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.source import editing, names
from mxdtype_nb.views.words import listing

# A subclass would change the names of the parameters, and so the checkpoints.
_HELPER = """\
def {name}(layer{option}):{guard}
    forward = layer.forward
    layer.cast({inside})
    layer.forward = lambda {taken}: forward({given}){result}
"""
_GUARD = "\n    if type(layer).__name__ != {kind}:\n        return"
_WIDE_RESULT = """\
def {name}(layer):
    forward = layer.forward
    layer.forward = lambda *inputs: forward(*inputs).astype({inside})
"""


def drafts(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    scope, suspect = situation.fault.step.scope, situation.fault.verdict.suspect
    if not scope or not (
        operator_island.is_called_for(situation, odd) or is_built_in(situation, odd)
    ):
        return
    scopes = _in_same_model(scope, (fault.step for fault in situation.alike))
    if suspect and not suspect.symptom.result_fits:
        # The result would not survive a cast back, so the layers that read it must be wide too.
        later = [other for other in _in_same_model(scope, suspect.carriers) if other is not scope]
        yield from _island(situation, odd, [scope, *later], [scope, *later[:-1]])
        if scope.parent and scope.parent.parent:
            yield from _island(situation, odd, [scope.parent], ())
    elif scope.parent or not is_built_in(situation, odd):
        yield from _island(situation, odd, scopes, ())


def is_built_in(situation: Situation, odd: OperandToCast) -> bool:
    """Whether the other operand is a float32 array that a library makes for itself."""
    scene, step = situation.scene, situation.fault.step
    if situation.kind != "mismatch" or (odd.source, odd.target) != ("float16", dtypes.DEFAULT):
        return False
    others = [scene.lineage(step, v)[-1].value for v in step.inputs if v.dtype == odd.target]
    own = {other for call in scene.spots(step.stack)[:1] for other in scene.steps_under(call)}
    is_own = [v.step in own or (v.owner is not None and v.owner.grad_req == "null") for v in others]
    return any(is_own) and not scene.is_direct(step)


def for_results(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    """Let some sub-blocks return float32, for a parent whose own arithmetic needs that."""
    scene, step = situation.scene, situation.fault.step
    if not step.scope or not (is_built_in(situation, odd) or situation.kind == "unsupported"):
        return
    makers = [odd.value.step]
    for maker in makers:
        inputs = maker.inputs if maker and maker.scope is step.scope else ()
        makers += [v.step for v in inputs if v.dtype == odd.source and v.step not in makers]
    children = {c.gives: c for c in step.scope.children.values() if c.gives and c.is_registered}
    feeding = {v: children[v] for m in makers if m for v in m.outputs if v in children}
    layers = [scope.block() for scope in feeding.values()]
    root = step.scope.root.block()
    handle = spelling.handle_on(scene, step, [root, *layers]) if layers else None
    if not handle or scene.is_direct(step) or odd.target != dtypes.DEFAULT:
        return
    inside = editing.quoted(handle.statement, odd.target)
    name, lines = _helper(scene, handle, f"return_{odd.target}", _WIDE_RESULT, inside=inside)
    written = list(map(handle.expression, layers))
    lines += [f"{name}({expression})" for expression in written] + spelling.hybridize_again(
        handle, root
    )
    yield Draft(
        f"Let {listing(written, 2)} return {odd.target}; the weights stay {odd.source}",
        editing.insert_before(handle.statement, "\n".join(lines)),
        Effect(reads={(reader, v): odd.target for v in feeding for reader in scene.readers(v)}),
        Priority(place=EditPlace.EDGE_OF_MODEL),
        f"what follows them is computed in {odd.target}",
    )


def _in_same_model(scope: Scope, steps: Iterable[Step]) -> list[Scope]:
    scopes = dict.fromkeys(step.scope for step in steps if step.scope)
    return [other for other in scopes if other.root.block() is scope.root.block()]


def _island(
    situation: Situation, odd: OperandToCast, scopes: Sequence[Scope], staying: Sequence[Scope]
) -> Iterator[Draft]:
    """The results of the layers in `staying` are not cast back."""
    scene, step, root = situation.scene, situation.fault.step, scopes[0].root.block()
    layers = list({id(scope.block()): scope.block() for scope in scopes}.values())
    handle = spelling.handle_on(scene, step, [root, *layers]) if root is not None else None
    is_narrow = [bool(v and v.dtype == odd.source) for v in scopes[0].takes or ()]
    if not handle or isinstance(layers[0], mxnet().gluon.SymbolBlock):
        return
    kind, gives = scopes[0].type, scopes[0].gives
    inside, quoted_kind = (editing.quoted(handle.statement, word) for word in (odd.target, kind))
    outside = spelling.setting_or_literal(situation, handle.statement, odd.source)
    of_kind = [block for _, block in blocks.walk(root) if type(block).__name__ == kind]
    is_general = len(layers) > cast_block.MOST_NAMED and len(of_kind) == len(layers) and not staying
    is_cast_back = not any(is_narrow) or (gives is not None and dtypes.is_float(gives.dtype))
    count = max((i + 1 for i, narrow in enumerate(is_narrow) if narrow), default=1)
    taken = ["x"] if count == 1 else [f"x{i}" for i in range(count)]
    casts = [f".astype({inside})" * narrow for narrow in (is_narrow if any(is_narrow) else [True])]
    given = ", ".join([*map("".join, zip(taken, casts)), "*rest"])
    taken.append("*rest")
    if count > 2 and all(is_narrow):
        taken, given = ["*inputs"], f"*[x.astype({inside}) for x in inputs]"
    name, lines = _helper(
        scene,
        handle,
        f"run_in_{odd.target}",
        _HELPER,
        option=f", result={outside}" * bool(staying),
        guard=_GUARD.format(kind=quoted_kind) * is_general,
        inside=inside,
        taken=", ".join(taken),
        given=given,
        result=f".astype({'result' if staying else outside})" * is_cast_back,
    )
    wide = {id(scope.block()): f", result={inside}" for scope in staying}
    if is_general:
        lines.append(f"{handle.expression(root)}.apply({name})")
    else:
        lines += [f"{name}({handle.expression(b)}{wide.get(id(b), '')})" for b in layers]
    what = f"the {len(layers)} {kind} layers" if len(layers) > 1 else f"the {kind} layer"
    if len({scope.type for scope in scopes}) > 1:
        what = f"the layers from {handle.expression(layers[0])} to {handle.expression(layers[-1])}"
    is_users_call = scene.is_direct(step) or scopes[0].parent is None or step.scope not in scopes
    owned = [p for layer in layers for p in blocks.all_parameters(layer)]
    is_retyped = odd.source in map(blocks.parameter_dtype, owned)
    yield Draft(
        f"Run {what} in {odd.target}; the rest stays {odd.source}",
        editing.insert_before(
            handle.statement, "\n".join(lines + spelling.hybridize_again(handle, root))
        )
        + (_tolerant_loads(scene, handle, root) if is_retyped else []),
        _effect(scene, scopes, staying if is_cast_back else scopes, odd)
        + cast_block.retyped(owned, odd.target),
        Priority(place=EditPlace.LAYER_AROUND_CALL if is_users_call else EditPlace.SOURCE),
        "adds a cast before and after each such layer"
        + f", whose parameters become {odd.target}: load checkpoints with cast_dtype=True"
        * is_retyped,
    )


def _helper(
    scene: Scene, handle: spelling.Handle, name: str, template: str, **parts: str
) -> tuple[str, list[str]]:
    """Its name, and its definition unless an earlier edit has put that in."""
    while names.is_bound_at(scene.notebook, name, handle.statement):
        lines = template.format(name=name, **parts).split("\n")
        if any(all(line.strip() in d.text for line in lines) for d in scene.notebook.documents):
            return name, []
        name += "_"
    return name, [template.format(name=name, **parts)]


def _tolerant_loads(scene: Scene, handle: spelling.Handle, root: Any) -> list[editing.Change]:
    """Checkpoints from before the fix and from after it now differ in some dtypes."""
    return [
        change
        for call in calls.to(scene.notebook, "load_parameters")
        if call.document is handle.statement.document and not call.argument("cast_dtype")
        if call.receiver and lookup.held(call.receiver) in (root, None)
        for change in editing.set_keyword(call, "cast_dtype", "True")
    ]


def _effect(
    scene: Scene, scopes: Sequence[Scope], staying: Sequence[Scope], odd: OperandToCast
) -> Effect:
    members: dict[Scope, set[Step]] = {scope: set() for scope in scopes}
    for step in scene.steps:
        scope = step.scope if step.call.op != ops.PASS_ON else None
        while scope and scope not in members:
            scope = scope.parent
        if scope:
            members[scope].add(step)
    reads = {}
    for layer, inside in members.items():
        entering = [
            (step, value)
            for step in inside
            for value in step.inputs
            if value.step not in inside and not value.parameter and value.dtype == odd.source
        ]
        reads.update(dict.fromkeys(entering, odd.target))
        for value in (v for step in inside for v in step.outputs if layer not in staying):
            leaving = [(reader, value) for reader in scene.readers(value) if reader not in inside]
            reads.update(dict.fromkeys(leaving, odd.source))
    return Effect(reads=reads)
