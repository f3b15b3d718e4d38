"""The choices of a what-if as a Proposal: edits to the user's cells, for the trials to judge."""

from __future__ import annotations

import ast
from typing import Any, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.core.what_if import Forecast, Island
from mxdtype_nb.diagnose import lookup
from mxdtype_nb.errors import InputError
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import joint_title
from mxdtype_nb.fixes.priority import Priority
from mxdtype_nb.fixes.proposal import NO_FAULT, Proposal, Splice
from mxdtype_nb.mx import models, quirks
from mxdtype_nb.records.diagram import BlockAccess, BlockPath, Choice, Diagram, Passage, Tensor
from mxdtype_nb.source import editing
from mxdtype_nb.source.documents import Document, Spot
from mxdtype_nb.views.words import block_name

_ISLAND = """\
def {name}(layer):
    forward = layer.forward
    layer.cast({inside})
    layer.forward = lambda {taken}: forward({given}){result}
"""
_NEW_BINDING = "the Module is bound anew; before more training, init_optimizer(force_init=True)"


def proposal(
    diagram: Diagram, cells: Sequence[Document], choices: Sequence[Choice], forecast: Forecast
) -> Proposal:
    """Raises InputError with the reason why there is no code, which completes "because ..."."""
    for harm in forecast.harms[:1]:
        raise InputError(harm)
    if any(choice.dtype == "bfloat16" for choice in choices):
        raise InputError("NumPy has no bfloat16, so cast and astype do not take that name")
    writer = _Writer(diagram, cells, forecast)
    try:
        changes = writer.changes(choices)
        edits = editing.apply(changes)
    except editing.Uneditable:
        raise InputError("a line that it must change cannot be edited") from None
    if not changes:
        raise InputError("these choices change nothing that a cell can set")
    retyped = [(t, forecast.dtype(t)) for t in diagram.tensors if t.id in forecast.chosen]
    losses = {new: dtypes.loss(tensor.dtype or new, new) for tensor, new in retyped}
    return Proposal(
        title=writer.title,
        cost="; ".join([*filter(None, losses.values()), *writer.costs]),
        edits=edits,
        priority=Priority(),
        approach=None,
        fault=NO_FAULT,
        splices=tuple(Splice(c.document.name, c.start, c.end, c.text) for c in changes),
        retypes={(t.block[1:], t.shape): new for t, new in retyped if t.role == "parameter"},
        narrows_to=frozenset(new for new, loss in losses.items() if loss),
        gives_up_precision=False,
        is_for_a_port=False,
    )


class _Writer:
    def __init__(self, diagram: Diagram, cells: Sequence[Document], forecast: Forecast) -> None:
        self._cast: dict[str, list[str]] = {}  # what is cast to each dtype
        self._other_titles: list[str] = []
        self.costs: list[str] = []
        self._diagram, self._forecast = diagram, forecast
        self._cells = {cell.name: cell for cell in cells}
        self._reaches = {block.path: block.reach for block in diagram.blocks}
        self._lines: dict[Spot, list[str]] = {}  # to go before each statement
        self._helpers: dict[tuple[Spot, str], str] = {}  # the name of each that is defined

    @property
    def title(self) -> str:
        named = {dtype: " and ".join(dict.fromkeys(cast)) for dtype, cast in self._cast.items()}
        casts = [f"Cast {names} to {dtype}" for dtype, names in named.items()]
        return joint_title([*casts, *self._other_titles])

    def changes(self, choices: Sequence[Choice]) -> list[editing.Change]:
        inputs = [t for t in self._diagram.inputs() if t.id in self._forecast.chosen]
        module = self._bound_module()
        casts = [(path, c.dtype) for c in choices for path in self._blocks_cast_by(c)]
        for path, dtype in casts:
            self._cast_block(path, dtype)
        for island in self._forecast.islands:
            self._keep_apart(island)
        self._hybridize_again([path for path, _ in casts])
        if module and inputs:
            self._bind_again(*module)
            inputs = [tensor for tensor in inputs if tensor.passed_at]
        inline = [change for tensor in inputs for change in self._cast_input(tensor)]
        added = (editing.insert_before(at, "\n".join(lines)) for at, lines in self._lines.items())
        return [change for changes in added for change in changes] + inline

    def _blocks_cast_by(self, choice: Choice) -> list[BlockPath]:
        if choice.tensor or choice.is_island:
            return []
        if choice.block:
            return [choice.block]
        weights = [t for t in self._diagram.tensors if t.role == "parameter"]
        if self._diagram.inspected:  # MXNet gives a graph's weights the dtype of its data
            return []
        return list(dict.fromkeys(t.block[:1] for t in weights))

    def _cast_block(self, path: BlockPath, dtype: str) -> None:
        reach, statement = self._reach(path)
        self._add(statement, f"{reach.code}.cast({editing.quoted(statement, dtype)})")
        self._cast.setdefault(dtype, []).append(reach.code)

    def _keep_apart(self, island: Island) -> None:
        reach, statement = self._reach(island.block)
        inside = editing.quoted(statement, island.inside)
        count = max((i + 1 for i, key in enumerate(reach.takes) if key in island.casts), default=0)
        taken = ["x"] if count == 1 else [f"x{i}" for i in range(count)]
        casts = (f".astype({inside})" * (key in island.casts) for key in reach.takes)
        back = f".astype({editing.quoted(statement, island.outside)})" if island.outside else ""
        template = _ISLAND.format(
            name="{name}",
            inside=inside,
            taken=", ".join([*taken, "*rest"]),
            given=", ".join([*map("".join, zip(taken, casts)), "*rest"]),
            result=back,
        )
        if (statement, template) not in self._helpers:
            number = len(self._helpers) + 1
            name = f"run_in_{island.inside}" + f"_{number}" * (number > 1)
            self._helpers[statement, template] = spelling.fresh_name(statement, name)
            self._add(statement, template.format(name=self._helpers[statement, template]))
        self._add(statement, f"{self._helpers[statement, template]}({reach.code})")
        self._other_titles.append(f"Run {reach.code} in {island.inside} between casts")

    def _hybridize_again(self, cast: Sequence[BlockPath]) -> None:
        """A graph that is already cached knows nothing of new casts."""
        changed = [island.block for island in self._forecast.islands]
        changed += cast if quirks.cast_stops_hybridization() else ()
        hybrid: dict[BlockPath, None] = {}
        for path, reach in self._reaches.items():
            is_related = any(path[: len(other)] == other[: len(path)] for other in changed)
            is_covered = any(path[:depth] in hybrid for depth in range(len(path)))
            if reach and reach.hybridize and is_related and not is_covered:
                hybrid[path] = None
                self._add(self._reach(path)[1], f"{reach.code}.{reach.hybridize}")

    def _cast_input(self, tensor: Tensor) -> list[editing.Change]:
        if not tensor.passed_at:
            raise InputError(f"no expression was found that passes {tensor.name} on by itself")
        dtype, changes = self._forecast.dtype(tensor), []
        for spot in map(self._expression, tensor.passed_at):
            literal = editing.quoted(spot, dtype)
            written = spot.argument("dtype", 0) if spot.spelled_name == "astype" else None
            cast = editing.call_method(spot, f"astype({literal})")
            changes += editing.replace(written, literal) if written else cast
            self._cast.setdefault(dtype, []).append(spelling.brief(spot))
        return changes

    def _bound_module(self) -> tuple[Spot, Any] | None:
        spot = self._expression(self._diagram.inspected) if self._diagram.inspected else None
        module: Any = lookup.held(spot) if spot else None
        return (spot, module) if spot and models.is_module(module) and module.binded else None

    def _bind_again(self, spot: Spot, module: Any) -> None:
        wanted = {t.name: self._forecast.dtype(t) for t in self._diagram.inputs()}
        package = spelling.name_of_module(spot, "io")
        maker = f"{package}.DataDesc" if package else "DataDesc"

        def described(data: Any) -> str:
            dtype = wanted.get(data.name, dtypes.DEFAULT)
            name, dtype, layout = (editing.quoted(spot, w) for w in (data.name, dtype, data.layout))
            return f"{maker}({name}, {tuple(data.shape)}, {dtype}, {layout})"

        lines = [] if package else ["from mxnet.io import DataDesc"]
        lines.append(f"{spot.text}.bind(")
        for shapes in filter(None, (module.data_shapes, module.label_shapes)):
            lines.append(f"    [{', '.join(map(described, shapes))}],")
        options = {"for_training": module.for_training, "inputs_need_grad": module.inputs_need_grad}
        lines += [f"    {name}={value}," for name, value in options.items()]
        self._add(spot.statement, "\n".join([*lines, "    force_rebind=True,", ")"]))
        self._other_titles.append(f"Bind {spot.text} again with the new dtypes")
        self.costs.append(_NEW_BINDING)

    def _reach(self, path: BlockPath) -> tuple[BlockAccess, Spot]:
        reach = self._reaches.get(path)
        if not path:
            raise InputError("some parameters belong to no Gluon block, so no cast reaches them")
        if reach is None:
            raise InputError(f"no variable of a cell leads to {block_name(path)} as a Gluon block")
        return reach, next(s for s in self._spots(reach.before) if isinstance(s.node, ast.stmt))

    def _expression(self, passage: Passage) -> Spot:
        return next(spot for spot in self._spots(passage) if isinstance(spot.node, ast.expr))

    def _spots(self, passage: Passage) -> list[Spot]:
        spots = self._cells[passage.cell].spots if passage.cell in self._cells else ()
        found = [s for s in spots if (s.start, s.end) == (passage.start, passage.end)]
        if not found:
            raise editing.Uneditable
        return found

    def _add(self, statement: Spot, code: str) -> None:
        self._lines.setdefault(statement, []).append(code)
