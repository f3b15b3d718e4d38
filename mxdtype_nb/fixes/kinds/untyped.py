"""Give a dtype to a variable for which MXNet can infer none."""

from __future__ import annotations

import ast
from typing import Iterator

from mxdtype_nb.core import ops
from mxdtype_nb.diagnose import calls, lookup
from mxdtype_nb.diagnose.untyped import Untyped
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.priority import EditPlace, Priority
from mxdtype_nb.source import editing

_INFER_TYPE = """
def infer_type(self, in_type):
    dtype = in_type[0]
    outputs, states = self.list_outputs(), self.list_auxiliary_states()
    return [dtype] * len(in_type), [dtype] * len(outputs), [dtype] * len(states)"""


def drafts(situation: Situation) -> Iterator[Draft]:
    scene, (step, _, verdict, _) = situation.scene, situation.fault
    if not isinstance(verdict.seen, Untyped):
        return
    name, dtype, call, _ = verdict.seen
    if call:
        changes = editing.set_keyword(call, "dtype", editing.quoted(call, dtype))
        yield Draft(f"Declare {name} as {dtype}", changes)
    for register in calls.to(scene.notebook, "register") if step.call.op == ops.CUSTOM else ():
        prop, methods = register.parent, getattr(register.parent.node, "body", [])
        is_its_own = [lookup.held(a) for a in register.arguments] == [step.call.attr("op_type")]
        has_none = all(getattr(method, "name", "") != "infer_type" for method in methods)
        if is_its_own and isinstance(prop.node, ast.ClassDef) and has_none:
            yield Draft(
                f"Give {prop.node.name} an infer_type, by which all its arrays follow the first",
                editing.insert_after(prop.at(methods[-1]), _INFER_TYPE),
                priority=Priority(place=EditPlace.EDGE_OF_MODEL),
            )
    for bind in scene.spots(step.stack)[:1]:
        if calls.name_of(bind) == "simple_bind":
            table, literal = bind.argument("type_dict"), editing.quoted(bind, dtype)
            changes = editing.set_keyword(bind, "type_dict", f"{{{name!r}: {literal}}}")
            if table:
                is_written_out = isinstance(table.node, ast.Dict)
                changes = editing.set_item(table, name, literal) if is_written_out else []
            priority = Priority(place=EditPlace.FAILING_CALL)
            yield from [Draft(f"Bind {name} as {dtype}", changes, priority=priority)] * bool(
                changes
            )
