"""Word a model's conflicts as Findings."""

from __future__ import annotations

from typing import Iterator, Mapping, Sequence

from mxdtype_nb.exported.drawing import node_id, tensor_id
from mxdtype_nb.exported.flow import Conflict, Flow
from mxdtype_nb.exported.model import Entry, Model, listing
from mxdtype_nb.exported.subject import Subject
from mxdtype_nb.report import Finding, Fix, Kind, Operand

_LONGEST_PATH = 24  # or else a deep model's report would grow with the square of its depth


class Findings:
    """The wording of what one walk through a model found."""

    def __init__(self, subject: Subject, flow: Flow, fixes: tuple[Fix, ...]) -> None:
        self._subject, self._model, self._flow, self._fixes = subject, subject.model, flow, fixes
        self._parents, self._origins = _lineage(subject.model, flow)

    def conflicts(self, framework: str) -> Iterator[Finding]:
        for conflict in self._flow.conflicts:
            op = self._model.nodes[conflict.node].op
            yield self._finding(conflict, _headline(framework, op, conflict))

    def missing_kernels(self) -> Iterator[Finding]:
        subject, (shapes, _) = self._subject, self._subject.shapes
        if subject.kernels is None:
            return
        device = subject.options.device
        refused = {conflict.node for conflict in self._flow.conflicts}
        for index, node in self._model.operators():
            given, count = self._flow.given(node), subject.signatures[index].outputs
            real = [shapes.get(entry) for entry in node.inputs]
            verdict = (
                None if index in refused else subject.kernels.missing(node, given, count, real)
            )
            if verdict:
                dtype = next(name for name in given if name != "float32")
                headline = f"{node.op} has no {dtype} kernel on the {str(device).upper()}"
                yield self._finding(Conflict(index, given, None, verdict), headline, device)

    def _finding(self, conflict: Conflict, headline: str, device: str | None = None) -> Finding:
        index, given, needed, verdict = conflict
        model, node = self._model, self._model.nodes[index]
        usual = needed or ("float32",) * len(given)
        odd = [have != need for have, need in zip(given, usual)]
        operands = tuple(
            Operand(
                port,
                dtype,
                is_odd,
                self._subject.shapes[0].get(entry),
                model.nodes[entry.node].name if model.stored(entry) else None,
            )
            for port, entry, dtype, is_odd in zip(
                self._subject.signatures[index].ports, node.inputs, given, odd
            )
        )
        culprits = [entry for entry, is_odd in zip(node.inputs, odd) if is_odd]
        traced = (culprits or node.inputs)[:1]
        mismatch = verdict.fault == "mismatch"
        named = {*given, *(needed or ())} if mismatch else {o.dtype for o in operands if o.odd}
        return Finding(
            kind=verdict.fault or "mismatch",
            headline=headline,
            dtypes=tuple(sorted(named or set(given))),
            op=node.op,
            layer=node.label,
            device=device,
            operands=operands,
            accepts=verdict.accepts,
            message=verdict.message,
            meaning=verdict.meaning,
            notes=tuple(self._sources(culprits)),
            fixes=(*self._feeding(conflict, culprits), *self._fixes),
            nodes=(node_id(index),),
            path=tuple(tensor for entry in traced for tensor in self._path(entry)),
        )

    def _sources(self, culprits: Sequence[Entry]) -> Iterator[str]:
        stored: dict[str, list[str]] = {}
        carried: dict[str, None] = {}
        for entry in culprits:
            dtype, origin = self._flow.dtypes[entry], self._origins.get(entry, entry)
            node = self._model.nodes[origin.node]
            if self._model.stored(origin):
                stored.setdefault(dtype, []).append(node.name)
            else:
                source = f"the input {node.name}" if node.is_variable else node.label
                carried[f"The {dtype} comes from {source}."] = None
        yield from list(carried)[:3]
        yield from (f"Stored as {dtype}: {listing(names)}." for dtype, names in stored.items())

    def _feeding(self, conflict: Conflict, culprits: Sequence[Entry]) -> Iterator[Fix]:
        """The simplest cure, where all that is odd is one of the model's inputs."""
        origins = {self._origins.get(entry, entry) for entry in culprits}
        if conflict.verdict.fault != "mismatch" or not conflict.needed or len(origins) != 1:
            return
        (origin,) = origins
        source = self._model.nodes[origin.node]
        if source.is_variable and not self._model.stored(origin):
            position = self._model.nodes[conflict.node].inputs.index(culprits[0])
            dtype = conflict.needed[position]
            yield Fix(
                f"Give the model {source.name} as {dtype}",
                checked=f"to try it, check again with --dtype {source.name}={dtype}",
            )

    def _path(self, entry: Entry) -> list[str]:
        path = [entry]
        while path[-1] in self._parents and len(path) < _LONGEST_PATH:
            path.append(self._parents[path[-1]])
        if path[-1] in self._parents:
            path.append(self._origins[entry])
        return [tensor_id(step) for step in reversed(path)]

    def string_dtype(self, wanted: str) -> Iterator[Finding]:
        """from_mxnet compares a string dtype with every parameter, even an unused one."""
        for (dtype, _), names in self._differing(dict.fromkeys(self._model.params, wanted)).items():
            yield self._about_parameters(
                "mismatch",
                f'from_mxnet(dtype="{wanted}") refuses parameters that are stored as {dtype}',
                names,
                wanted,
                message=f"{names[0]}: dtype not expected {wanted} vs {dtype}",
                meaning="a string dtype must be that of every parameter. With a dict, as in "
                "--dtype data=float16, parameters keep their stored dtypes",
            )

    def stale_declarations(self) -> Iterator[Finding]:
        model = self._model
        declared = {n: self._subject.declared(n) for n in model.variables if n in model.params}
        for (dtype, claimed), names in self._differing(declared).items():
            yield self._about_parameters(
                "load",
                f"The symbol file declares {claimed} for parameters that are stored as {dtype}",
                names,
                claimed,
                meaning="__dtype__ was fixed when the graph was first built, and a later cast did "
                "not change it. SymbolBlock.imports follows the stored arrays, but Module and "
                "simple_bind follow __dtype__",
            )

    def _differing(self, wanted: Mapping[str, str | None]) -> dict[tuple[str, str], list[str]]:
        groups: dict[tuple[str, str], list[str]] = {}
        for name, dtype in wanted.items():
            stored = self._model.params[name].dtype
            if dtype and dtype != stored:
                groups.setdefault((stored, dtype), []).append(name)
        return groups

    def _about_parameters(
        self,
        kind: Kind,
        headline: str,
        names: Sequence[str],
        wanted: str,
        meaning: str,
        message: str = "",
    ) -> Finding:
        model = self._model
        entries = [Entry(model.variables[name]) for name in names if name in model.variables]
        readers = list({node: 0 for entry in entries for node, _ in model.readers.get(entry, ())})
        labels = [model.nodes[index].label for index in readers]
        stored = [(name, model.params[name]) for name in names]
        return Finding(
            kind=kind,
            headline=headline,
            dtypes=tuple(sorted((stored[0][1].dtype, wanted))),
            op=model.nodes[readers[0]].op if readers else None,
            layer=labels[0] if labels else None,
            operands=tuple(Operand(name, s.dtype, True, s.shape, name) for name, s in stored),
            same_at=tuple(labels[1:]),
            message=message,
            meaning=meaning,
            fixes=self._fixes,
            nodes=tuple(map(node_id, readers)),
            path=tuple(map(tensor_id, entries[:1])),
        )


def _headline(framework: str, op: str, conflict: Conflict) -> str:
    present = list(dict.fromkeys(conflict.given))
    if conflict.verdict.headline:
        return conflict.verdict.headline
    if conflict.verdict.fault == "unsupported" or not conflict.needed:
        lacking = [name for name in present if name != "float32"] or present
        return f"{op} does not take {' with '.join(lacking)} in {framework}"
    if len(present) == 1:
        other = next(name for name in conflict.needed if name != present[0])
        return f"{op} on {present[0]} data needs {other} parameters in {framework}"
    return f"{op} cannot mix {' and '.join(present)} in {framework}"


def _lineage(model: Model, flow: Flow) -> tuple[dict[Entry, Entry], dict[Entry, Entry]]:
    """For each tensor that inherited its dtype: from which tensor, and where that began."""
    parents: dict[Entry, Entry] = {}
    origins: dict[Entry, Entry] = {}
    for entry, dtype in flow.dtypes.items():
        node = model.nodes[entry.node]
        same = (source for source in node.inputs if flow.dtypes[source] == dtype)
        parent = (
            None if node.attrs.get("dtype") == dtype and len(node.inputs) < 2 else next(same, None)
        )
        if parent is not None:
            parents[entry] = parent
            origins[entry] = origins.get(parent, parent)
    return parents, origins
