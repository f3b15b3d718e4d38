"""What ``Block.cast`` leaves out: blocks in a plain list, and dtype settings."""

from __future__ import annotations

from typing import Iterator

from mxdtype_nb import dtypes
from mxdtype_nb.diagnose import parameters
from mxdtype_nb.diagnose.blame import OperandToCast
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.edits.edit import Recipe
from mxdtype_nb.fixes.forecast import retyped
from mxdtype_nb.mx import blocks
from mxdtype_nb.mx.arrays import dtype_name
from mxdtype_nb.mx.holders import Held
from mxdtype_nb.source import editing, names
from mxdtype_nb.words import listing

_REGISTER = """\
for {each} in {members}:
    if not set({each}.collect_params().values()) <= set({owner}.collect_params().values()):
        {owner}.register_child({each})
        {each}.cast("{dtype}")"""


def unregistered_blocks(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    trace, scope = situation.trace, odd.links[-1].reader.scope
    while scope and scope.is_registered:
        scope = scope.parent
    if not scope or not scope.parent or not odd.root.parameter:
        return
    parent, attribute = scope.parent.block(), scope.path[-2]
    container = vars(parent)[attribute]
    members = list(container.values() if isinstance(container, dict) else container)
    stores = [
        spot
        for spot in trace.notebook.everywhere()
        if getattr(spot.node, "attr", None) == attribute and spot.function
        if getattr(spot.function.node, "name", "") == "__init__"
        if getattr(spot.function.parent.node, "name", "") == scope.parent.type
    ]
    cast = parameters.cast_behind(trace, situation.fault.step, odd.target)
    path = spelling.path_between(scope.root.block(), parent)
    if stores and stores[0].function:  # after the last line that fills it
        own = [s for s in stores[0].ancestors() if s.parent == stores[0].function][-1]
        owner, insert, beside = stores[0].at(stores[0].node.value).text, editing.insert_after, own
    elif cast and cast.receiver and path is not None:
        owner, insert, beside = cast.receiver.text + path, editing.insert_before, cast.statement
    else:
        return
    each, values = names.unused(beside, "block"), ".values()" if isinstance(container, dict) else ""
    owned = [
        p for member in members if blocks.is_block(member) for p in blocks.all_parameters(member)
    ]

    def registering(held: Held) -> str:
        words = {"owner": held.code, "each": each, "members": f"{held.code}.{attribute}{values}"}
        return _REGISTER.format(**words, dtype=odd.target) if held.thing is parent else ""

    code = f"for {each} in {owner}.{attribute}{values}:\n    {owner}.register_child({each})"
    recipe = Recipe(
        f"Register the blocks in {owner}.{attribute}, so that the cast and the Trainer reach them",
        insert(beside, code),
        "they are now trained and saved too; an older checkpoint needs allow_missing=True",
    )
    yield Draft(
        recipe, retypes=retyped(owned, odd.target), conversion=registering if stores else None
    )


def dtype_settings(situation: Situation, odd: OperandToCast) -> Iterator[Draft]:
    """A library's block that makes its own arrays in ``self.dtype``, such as its first state."""
    trace, maker = situation.trace, odd.root.step
    scope = maker.scope if maker and not trace.source.is_direct(maker) else None
    root = scope.root.block() if scope else None
    held = [
        (block, name)
        for _, block in (blocks.walk(root) if root is not None else ())
        for name, thing in vars(block).items()
        if name.lstrip("_") == "dtype" and dtype_name(thing) == odd.source
    ]
    handle = spelling.handle_on(trace, situation.fault.step, [root]) if held else None
    if handle and dtypes.is_float(odd.target):
        dtype = spelling.setting_or_literal(situation, handle.statement, odd.target)
        written = [f"{handle.expression(block)}.{name}" for block, name in held]
        lines = [f"{target} = {dtype.text}" for target in written]
        code = "\n".join(lines + spelling.hybridize_again(handle, root))
        title = f"Set {listing(written, 2)} to {odd.target}"
        yield Draft(Recipe(title, editing.insert_before(handle.statement, code)))
