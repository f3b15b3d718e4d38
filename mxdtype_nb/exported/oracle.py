"""The installed MXNet's answers about operators, each asked for once."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Hashable, Mapping, NamedTuple, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.decode import decode
from mxdtype_nb.errors import InputError
from mxdtype_nb.exported import symbol_file
from mxdtype_nb.exported.model import VARIABLE, DTypes, Entry, Model, Op, Shape
from mxdtype_nb.exported.worker import Refusal, ask
from mxdtype_nb.report import Kind

OPAQUE = "Custom"  # its rules are Python code that only the user's process has
_FRAMING = re.compile(
    r'\w*Error: |Traceback \(most recent call last\):|File "[^"]*", line \d+|\[bt\].*'
    r"|\[\d\d:\d\d:\d\d\] \S+:\d+: |Stack trace.*"
)


class Signature(NamedTuple):
    ports: tuple[str, ...]
    states: tuple[str, ...]  # the ports that are auxiliary states
    outputs: int


class Verdict(NamedTuple):
    """What a framework makes of one node with given input dtypes."""

    outputs: DTypes = ()
    fault: Kind | None = None
    headline: str = ""  # where the general one would mislead
    message: str = ""  # the framework's own words
    meaning: str = ""
    accepts: DTypes = ()


def gist(refusal: Refusal) -> str:
    """MXNet's sentence, without the frames around it."""
    return " ".join(_FRAMING.sub("", str(refusal)).split())[:300]


def declare(node: Op, dtype: str | None = None, shape: Shape | None = None) -> Op:
    """A variable that carries this dtype and shape."""
    attrs = dict(node.attrs)
    if dtype:
        attrs["__dtype__"] = str(dtypes.BY_NAME[dtype].code)
    if shape is not None:
        attrs["__shape__"] = str(tuple(shape))
    return node._replace(attrs=attrs)


class Oracle:
    def __init__(self, np_shape: bool) -> None:
        self.version: str = ask("version")
        self._np_shape = np_shape
        self._names: dict[str, str | None] = {}
        self._signatures: dict[Hashable, Signature] = {}
        self._verdicts: dict[Hashable, Verdict] = {}

    def registered_name(self, op: str) -> str | None:
        if op not in self._names:
            self._names[op] = ask("registered_name", op)
        return self._names[op]

    def signature(self, node: Op, outputs_used: int = 1) -> Signature:
        """`outputs_used` stands in where MXNet cannot be asked."""
        numbered = tuple(f"input {index}" for index in range(len(node.inputs)))
        if node.op == OPAQUE or node.subgraphs:
            return Signature(numbered, (), outputs_used)
        key = _key(node)
        if key not in self._signatures:
            try:
                ports, states, outputs = ask("signature", node.op, node.options)
            except Refusal as refusal:
                raise InputError(
                    f"MXNet {self.version} refuses the attributes of {node.label}: {gist(refusal)}"
                ) from None
            self._signatures[key] = Signature(tuple(ports) or numbered, tuple(states), outputs)
        return self._signatures[key]

    def alone(
        self, node: Op, given: DTypes, outputs: int, shapes: Sequence[Shape | None] = ()
    ) -> str:
        """A symbol file of this node only, on variables named "0", "1" and so on."""
        variables = [
            declare(Op(VARIABLE, str(index), {}), dtype, shapes[index] if shapes else None)
            for index, dtype in enumerate(given)
        ]
        inputs = tuple(Entry(index) for index in range(len(given)))
        nodes = [*variables, Op(node.op, "node", node.options, inputs, node.subgraphs)]
        heads = [Entry(len(given), output) for output in range(outputs)]
        return symbol_file.dumps(Model(nodes, heads, {}, 0, self._np_shape))

    def judge(self, node: Op, given: DTypes, outputs: int) -> Verdict:
        """MXNet's type rule."""
        key = (_key(node), given, outputs)
        if key not in self._verdicts:
            self._verdicts[key] = self._infer(node, given, outputs)
        return self._verdicts[key]

    def _infer(self, node: Op, given: DTypes, count: int) -> Verdict:
        usual = given[0] if given else dtypes.DEFAULT
        if node.op == OPAQUE:
            return Verdict((usual,) * count)
        mixed = len(set(given)) > 1
        try:
            found = ask("infer_types", self.alone(node, given, count))
        except Refusal as refusal:
            clue = decode(str(refusal))
            if clue is None:
                return Verdict(fault="mismatch" if mixed else "unsupported", message=gist(refusal))
            return Verdict(fault=clue.kind, message=clue.message, meaning=clue.meaning)
        outputs = [found[output] for output in range(count)]
        # Some rules object without a word: by giving no result, or by rewriting an input's dtype.
        rewritten = any(found.get(str(index), dtype) != dtype for index, dtype in enumerate(given))
        if rewritten or (mixed and None in outputs):
            return Verdict(fault="mismatch", meaning="MXNet's type inference finds no result")
        return Verdict(tuple(dtype or usual for dtype in outputs))


def infer_shapes(
    model: Model, inputs: Mapping[str, Shape], entries: Sequence[Entry]
) -> dict[Entry, Shape]:
    """The shapes of those `entries` that follow from the inputs' shapes. Raises Refusal."""
    known = {**{name: stored.shape for name, stored in model.params.items()}, **inputs}
    nodes = [declare(n, shape=known.get(n.name)) if n.is_variable else n for n in model.nodes]
    found = ask("infer_shapes", symbol_file.dumps(replace(model, nodes=nodes, heads=entries)))
    return {entry: found[index] for index, entry in enumerate(entries) if index in found}


def _key(node: Op) -> Hashable:
    return node.op, len(node.inputs), tuple(node.options.items()), node.subgraphs
