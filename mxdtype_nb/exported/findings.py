"""An exported model's faults as Findings, with what its files tell of each dtype's origin."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import Iterator, Mapping, Sequence

from mxdtype_nb.core.describe import describe
from mxdtype_nb.core.graph import Value
from mxdtype_nb.core.lineage import Lineage
from mxdtype_nb.core.propagate import Fault, prevailing_in
from mxdtype_nb.core.rules import likeliest_repairs
from mxdtype_nb.exported.drawing import FileDrawing
from mxdtype_nb.exported.model import Model, Typed
from mxdtype_nb.records.finding import Finding, Fix, Operand
from mxdtype_nb.words import listing

_LONGEST_PATH = 24  # or else a deep model's report would grow with the square of its depth


class Findings:
    """Of a model under one set of rules. Every copy of its graph is drawn with the same ids."""

    def __init__(self, model: Model, typed: Typed, prefix: str = "") -> None:
        self._model, self._typed = model, typed
        self.drawing = FileDrawing(typed, prefix)
        self._lineage = Lineage(typed.graph, typed.rules)
        self._prevailing = prevailing_in(typed.graph)

    def of(self, fault: Fault) -> Finding:
        (graph, rules, _), step, given = self._typed, fault.step, fault.dtypes
        repair = next(iter(likeliest_repairs(rules, step, given, self._prevailing)), None)
        odd = {v: new for v, old, new in zip(step.inputs, given, repair or given) if old != new}
        finding = describe(graph, rules, fault, repair, list(odd))
        roots = {self._lineage.root(step, value): dtype for value, dtype in odd.items()}
        path = []
        if value := next(iter([*odd, *step.inputs]), None):
            links = itertools.islice(self._lineage.follow(step, value), _LONGEST_PATH)
            path = [self._lineage.root(step, value), *reversed([link.value for link in links])]
        return replace(
            finding,
            device=self._model.options.device,
            notes=tuple(_sources(list(roots))),
            fixes=tuple(_feeding(roots)) if finding.kind == "mismatch" else (),
            nodes=(self.drawing.node_ids[step],),
            path=self.drawing.tensor_ids(path),
        )

    def at(self, fault: Fault) -> Finding:
        """Of a fault that no other dtype of an operand mends."""
        graph, rules, _ = self._typed
        finding = describe(graph, rules, fault, None, ())
        found = {*finding.dtypes, *(value.dtype for value in fault.step.outputs)}
        return replace(
            finding,
            dtypes=tuple(sorted(found)),
            nodes=(self.drawing.node_ids[fault.step],),
            path=self.drawing.tensor_ids(fault.step.inputs[:1]),
        )

    def unreadable(self, dtype: str) -> Iterator[Finding]:
        """from_mxnet reads every parameter, even an unused one."""
        names = [name for name, stored in self._model.params.items() if stored.dtype == dtype]
        if names:
            finding = Finding(
                "unsupported",
                f"from_mxnet cannot read parameters that are stored as {dtype}",
                (dtype,),
                meaning=f"it reads them through NumPy, which has no {dtype}",
            )
            yield self.about(names, finding)

    def string_dtype(self, wanted: str) -> Iterator[Finding]:
        """from_mxnet compares a string dtype with every parameter, even an unused one."""
        for (dtype, _), names in self._differing(dict.fromkeys(self._model.params, wanted)).items():
            finding = Finding(
                "mismatch",
                f'from_mxnet(dtype="{wanted}") refuses parameters that are stored as {dtype}',
                tuple(sorted((dtype, wanted))),
                message=f"{names[0]}: dtype not expected {wanted} vs {dtype}",
                meaning="a string dtype must be that of every parameter. With a dict, as in "
                "--dtype data=float16, parameters keep their stored dtypes",
            )
            yield self.about(names, finding)

    def stale_declarations(self) -> Iterator[Finding]:
        for (dtype, claimed), names in self._differing(self._model.stale).items():
            finding = Finding(
                "load",
                f"The symbol file declares {claimed} for parameters that are stored as {dtype}",
                tuple(sorted((dtype, claimed))),
                meaning="__dtype__ was set when the graph was first built, and a later cast did "
                "not change it. SymbolBlock.imports follows the stored arrays, but Module and "
                "simple_bind follow __dtype__",
            )
            yield self.about(names, finding)

    def _differing(self, wanted: Mapping[str, str]) -> dict[tuple[str, str], list[str]]:
        groups: dict[tuple[str, str], list[str]] = {}
        for name, dtype in wanted.items():
            if dtype != self._model.params[name].dtype:
                groups.setdefault((self._model.params[name].dtype, dtype), []).append(name)
        return groups

    def about(self, parameters: Sequence[str], finding: Finding) -> Finding:
        graph = self._typed.graph
        values = [graph.variables[name] for name in parameters if name in graph.variables]
        readers = list(dict.fromkeys(step for value in values for step in graph.readers(value)))
        stored = [(name, self._model.params[name]) for name in parameters]
        return replace(
            finding,
            op=readers[0].call.op if readers else None,
            layer=readers[0].label if readers else None,
            operands=tuple(Operand(name, s.dtype, True, s.shape, name) for name, s in stored),
            same_at=tuple(step.node for step in readers[1:]),
            nodes=tuple(self.drawing.node_ids[step] for step in readers),
            path=self.drawing.tensor_ids(values[:1]),
        )


def _sources(roots: Sequence[Value]) -> Iterator[str]:
    for root in [root for root in roots if not root.stored][:3]:
        source = root.step.label if root.step else f"the input {root.name}"
        yield f"The {root.dtype} comes from {source}."
    for dtype in dict.fromkeys(root.dtype for root in roots if root.stored):
        names = [root.name for root in roots if root.stored and root.dtype == dtype]
        yield f"Stored as {dtype}: {listing(names)}."


def _feeding(roots: Mapping[Value, str]) -> Iterator[Fix]:
    """The simplest fix, where all that is odd is one of the model's inputs."""
    for root, dtype in roots.items():
        if root.is_fed and len(roots) == 1:
            checked = f"to try it, check again with --dtype {root.name}={dtype}"
            yield Fix(f"Give the model {root.name} as {dtype}", checked=checked)
