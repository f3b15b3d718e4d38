"""Note in a Diagram where a what-if could edit the cells, since no Trace is left by then."""

from __future__ import annotations

import ast
from dataclasses import replace
from typing import Any, Iterator, Mapping, Sequence

from mxdtype_nb.core.context import Scope
from mxdtype_nb.core.graph import Step, Value
from mxdtype_nb.core.lineage import Link
from mxdtype_nb.diagnose import calls, lookup
from mxdtype_nb.diagnose.drawing import TraceDrawing
from mxdtype_nb.diagnose.trace import Trace
from mxdtype_nb.diagnose.uses import uses
from mxdtype_nb.fixes import spelling
from mxdtype_nb.mx import blocks
from mxdtype_nb.records.diagram import BlockAccess, BlockPath, Passage
from mxdtype_nb.source.documents import Spot

_MOST_INPUTS = 24
_MOST_READERS = 200


class LocatedDrawing(TraceDrawing):
    def __init__(
        self, trace: Trace, around: Sequence[Step] | None = None, fed: Sequence[str] = ()
    ) -> None:
        """`fed` names the variables of a graph that ``inspect`` takes arrays for, in order."""
        super().__init__(trace, around)
        if not trace.notebook.cells:
            return
        self._fed = fed
        reaches = dict(self._reaches())
        inputs = {tensor.id for tensor in self.diagram.inputs()[:_MOST_INPUTS]}
        passed = {t.id: self._passed_at(v) for v, t in self._tensors.items() if t.id in inputs}
        self.diagram = replace(
            self.diagram,
            blocks=tuple(replace(b, reach=reaches.get(b.path)) for b in self.diagram.blocks),
            tensors=tuple(replace(t, passed_at=passed.get(t.id, ())) for t in self.diagram.tensors),
            inspected=self._inspected_graph(),
        )

    def _reaches(self) -> Iterator[tuple[BlockPath, BlockAccess]]:
        scopes = {path: scope for scope, path in reversed(list(self._paths.items())) if scope}
        firsts = {self.block_of(s)[:1]: s for s in reversed(list(self.node_ids)) if s.scope}
        for top, step in firsts.items():
            root = scopes[top].block()
            handle = None if root is None else spelling.handle_on(self._trace, step, [root])
            if not handle or handle.statement.document not in self._trace.notebook.cells:
                continue
            bases: dict[type, str] = {}
            for path, code, block in _family(top, handle.expression(root), root):
                given = (scopes[path].takes if path in scopes else None) or ()
                takes = tuple("".join(self.tensor_ids([v])) if v else "" for v in given)
                hybridize = blocks.hybridize_call(block) or ""
                kind, before = type(block), handle.statement
                if kind not in bases:
                    bases[kind] = spelling.name_of_class(self._trace, before, kind)
                yield path, BlockAccess(code, _passage(before), takes, hybridize, bases[kind])

    def _passed_at(self, value: Value) -> tuple[Passage, ...]:
        """Where this input is passed; () if any use cannot be found."""
        readers = [step for step in self._trace.readers(value) if step in self.node_ids]
        found = [self._arguments(value, step) for step in readers[:_MOST_READERS]]
        spots = dict.fromkeys(spot for arguments in found for spot in arguments)
        is_in_cells = all(spot.document in self._trace.notebook.cells for spot in spots)
        return tuple(map(_passage, spots)) if all(found) and is_in_cells else ()

    def _arguments(self, value: Value, reader: Step) -> list[Spot]:
        """The expressions that hand the value to a reader, by their position if that is sure."""
        if reader.scope and value in (reader.scope.root.takes or ()):
            return self._given_to_model(value, reader.scope.root) or self._used(value, reader)[-1]
        if reader.node and not reader.scope:
            call = self._trace.source.innermost(reader.stack)
            named = zip(self._fed, _positional(call)[1:])
            return [spot for name, spot in named if name == value.variable]
        return self._used(value, reader)[0]

    def _given_to_model(self, value: Value, root: Scope) -> list[Spot]:
        call, variables = self._trace.source.caller(root.called)
        arguments, takes = _positional(call), root.takes or ()
        if call and call.is_call and calls.name_of(call) == "inspect":
            arguments = arguments[1:]
        elif not call or not _calls(call, variables, root.block()):
            return []
        pairs = zip(arguments, takes) if len(arguments) == len(takes) else ()
        return [spot for spot, taken in pairs if taken is value]

    def _used(self, value: Value, reader: Step) -> list[list[Spot]]:
        """The user's expressions that hold this array and no other, innermost first."""
        found = [
            use.arguments
            for use in uses(self._trace, [Link(value, reader)])
            if all(_is_one_array(spot, use.frame and use.frame.names) for spot in use.arguments)
        ]
        return found or [[]]

    def _inspected_graph(self) -> Passage | None:
        step = next(iter(self.node_ids), None) if self._fed else None
        given = _positional(self._trace.source.innermost(step.stack)) if step else []
        return _passage(given[0]) if given else None


def _family(top: BlockPath, code: str, root: Any) -> list[tuple[BlockPath, str, Any]]:
    """Each block below `root`, with the code that reaches it."""
    found = [(top, code, root)]
    for path, written, parent in found:
        for name, child in blocks.children(parent).items():
            found.append(((*path, name), f"{written}{spelling.path_between(parent, child)}", child))
    return found


def _passage(spot: Spot) -> Passage:
    return Passage(spot.document.name, spot.start, spot.end)


def _positional(call: Spot | None) -> list[Spot]:
    """A call's positional arguments; none if one is starred."""
    given = call.node.args if call and call.is_call else []
    is_plain = not any(isinstance(node, ast.Starred) for node in given)
    return [call.at(node) for node in given] if call and is_plain else []


def _calls(call: Spot, variables: Mapping[str, Any] | None, block: Any) -> bool:
    return call.is_call and lookup.held(call.at(call.node.func), variables) is block


def _is_one_array(spot: Spot, variables: Mapping[str, Any] | None) -> bool:
    is_written_to = not isinstance(getattr(spot.node, "ctx", ast.Load()), ast.Load)
    is_several = isinstance(spot.parent.node, ast.Starred) or isinstance(spot.node, ast.ListComp)
    thing = lookup.held(spot, variables)
    return not (is_written_to or is_several or type(thing) in (list, tuple, dict))
