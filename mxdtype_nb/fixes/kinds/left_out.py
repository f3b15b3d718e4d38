"""What ``Block.cast`` leaves out: blocks in a plain list, other arrays, and dtype settings."""

from __future__ import annotations

from typing import Iterator

from mxdtype_nb import dtypes
from mxdtype_nb.core.propagate import Effect
from mxdtype_nb.diagnose import parameters
from mxdtype_nb.diagnose.blame import OperandToCast
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.kinds import cast_block
from mxdtype_nb.fixes.priority import EditPlace, Priority
from mxdtype_nb.mx import blocks
from mxdtype_nb.mx.arrays import dtype_name, dtype_of, is_array, tag_of
from mxdtype_nb.mx.holders import Held
from mxdtype_nb.source import editing
from mxdtype_nb.views.words import listing

_REGISTER = """\
for {each} in {members}:
    if not set({each}.collect_params().values()) <= set({owner}.collect_params().values()):
        {owner}.register_child({each})
        {each}.cast("{dtype}")"""


def unregistered_blocks(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    scene, scope = situation.scene, odd.links[-1].reader.scope
    while scope and scope.is_registered:
        scope = scope.parent
    if not scope or not scope.parent or not odd.root.parameter:
        return
    parent, attribute = scope.parent.block(), scope.path[-2]
    container = vars(parent)[attribute]
    members = list(container.values() if isinstance(container, dict) else container)
    stores = [
        spot
        for spot in scene.notebook.everywhere()
        if getattr(spot.node, "attr", None) == attribute and spot.function
        if getattr(spot.function.node, "name", "") == "__init__"
        if getattr(spot.function.parent.node, "name", "") == scope.parent.type
    ]
    cast = parameters.cast_behind(scene, situation.fault.step, odd.target)
    path = spelling.path_between(scope.root.block(), parent)
    if stores and stores[0].function:  # after the last line that fills it
        own = [s for s in stores[0].ancestors() if s.parent == stores[0].function][-1]
        owner, insert, at = stores[0].at(stores[0].node.value).text, editing.insert_after, own
    elif cast and cast.receiver and path is not None:
        owner, insert, at = cast.receiver.text + path, editing.insert_before, cast.statement
    else:
        return
    each, values = spelling.fresh_name(at, "block"), ".values()" * isinstance(container, dict)
    owned = [
        p for member in members if blocks.is_block(member) for p in blocks.all_parameters(member)
    ]

    def registering(held: Held) -> str:
        names = {"owner": held.code, "each": each, "members": f"{held.code}.{attribute}{values}"}
        return _REGISTER.format(**names, dtype=odd.target) if held.thing is parent else ""

    yield Draft(
        f"Register the blocks in {owner}.{attribute}, so that the cast and the Trainer reach them",
        insert(
            at, f"for {each} in {owner}.{attribute}{values}:\n    {owner}.register_child({each})"
        ),
        cast_block.retyped(owned, odd.target),
        cost="they are now trained and saved too; an older checkpoint needs allow_missing=True",
        conversion=registering if stores else None,
    )


def dtype_settings(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    """A library's block that makes its own arrays in ``self.dtype``, such as its first state."""
    scene, maker = situation.scene, odd.root.step
    scope = maker.scope if maker and not scene.is_direct(maker) else None
    root = scope.root.block() if scope else None
    held = [
        (block, name)
        for _, block in (blocks.walk(root) if root is not None else ())
        for name, thing in vars(block).items()
        if name.lstrip("_") == "dtype" and dtype_name(thing) == odd.source
    ]
    handle = spelling.handle_on(scene, situation.fault.step, [root]) if held else None
    if handle and dtypes.is_float(odd.target):
        dtype = spelling.setting_or_literal(situation, handle.statement, odd.target)
        written = [f"{handle.expression(block)}.{name}" for block, name in held]
        lines = [f"{target} = {dtype}" for target in written]
        yield Draft(
            f"Set {listing(written, 2)} to {odd.target}",
            editing.insert_before(
                handle.statement, "\n".join(lines + spelling.hybridize_again(handle, root))
            ),
            Effect({odd.root: odd.target}),
        )


def held_arrays(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    """Such as a table of positions that a library's block has as an attribute."""
    scene, reader = situation.scene, odd.links[-1].reader
    root = reader.scope.root.block() if reader.scope else None
    if (
        root is None
        or odd.root.parameter
        or scene.is_direct(reader)
        or not dtypes.is_float(odd.target)
    ):
        return
    held = [(b, n, a) for _, b in blocks.walk(root) for n, a in vars(b).items() if is_array(a)]
    kinds = {(type(block), name) for block, name, array in held if tag_of(array) is odd.root}
    alike = [(b, n, a) for b, n, a in held if (type(b), n) in kinds and dtype_of(a) == odd.source]
    handle = spelling.handle_on(scene, situation.fault.step, [root]) if alike else None
    if handle:
        dtype = spelling.setting_or_literal(situation, handle.statement, odd.target)
        written = [f"{handle.expression(block)}.{name}" for block, name, _ in alike]
        yield Draft(
            f"Cast {written[0]}{' and its like' * bool(written[1:])} to {odd.target}",
            editing.insert_before(
                handle.statement, "\n".join(f"{e} = {e}.astype({dtype})" for e in written)
            ),
            Effect({tag_of(array) or odd.root: odd.target for _, _, array in alike}),
            Priority(place=EditPlace.EDGE_OF_MODEL),
            dtypes.loss(odd.source, odd.target) or "",
        )
