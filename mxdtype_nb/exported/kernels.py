"""Find out whether an operator has a kernel for its dtypes, by running it on a few ones."""

from __future__ import annotations

import contextlib
import math
import re
from typing import Hashable, Iterator, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.decode import decode
from mxdtype_nb.exported.flow import remedies
from mxdtype_nb.exported.model import DTypes, Op, Shape
from mxdtype_nb.exported.oracle import OPAQUE, Oracle, Verdict, gist
from mxdtype_nb.exported.worker import Refusal, ask
from mxdtype_nb.runtime.gpu_graph import AMP_CASTS, has_gpu_only_float16

_FLOATS = ("float16", "float32", "float64")
_MAX_ELEMENTS = 2**28  # in all the arrays of one probe
_NUMBERS = re.compile(r"[-+\d.e,()\[\] L]*")


class Kernels:
    def __init__(self, oracle: Oracle, device: str) -> None:
        self._oracle = oracle
        self._on_gpu = device == "gpu" and ask("has_gpu")
        self.stood_in = device == "gpu" and not self._on_gpu  # the CPU answers for the GPU
        self.untried: dict[str, None] = {}  # the operators that no stand-in would run
        self._verdicts: dict[Hashable, Verdict | None] = {}

    def missing(
        self, node: Op, given: DTypes, count: int, shapes: Sequence[Shape | None] = ()
    ) -> Verdict | None:
        """Why the node cannot run; None if it can. `shapes` are its real ones, a last resort."""
        if set(given) <= {dtypes.DEFAULT} or node.op == OPAQUE:
            return None
        # Sizes and scalars do not decide whether a kernel exists.
        choices = tuple(item for item in node.options.items() if not _NUMBERS.fullmatch(item[1]))
        key = (node.op, choices, node.subgraphs, given)
        if key not in self._verdicts:
            self._verdicts[key] = self._probe(node, given, count, shapes)
        return self._verdicts[key]

    def _probe(
        self, node: Op, given: DTypes, count: int, real: Sequence[Shape | None]
    ) -> Verdict | None:
        for shapes in self._stand_in_shapes(node, given, count, real):
            refusal = self._run(node, given, count, shapes)
            if refusal is None:
                return None
            clue = decode(str(refusal))
            accepts = tuple(t for t in _FLOATS if self._runs_in(t, node, given, count, shapes))
            # If no other dtype runs either, the stand-ins may be what is wrong.
            if accepts or (clue and clue.certain):
                message = clue.message if clue else gist(refusal)
                meaning = clue.meaning if clue else ""
                return Verdict((), "unsupported", "", message, meaning, accepts)
        self.untried[node.op] = None
        return None

    def _runs_in(
        self, dtype: str, node: Op, given: DTypes, count: int, shapes: Sequence[Shape]
    ) -> bool:
        trial: DTypes | None = tuple(dtype if name == given[0] else name for name in given)
        if trial and self._oracle.judge(node, trial, count).fault:
            trial = next(remedies(self._oracle.judge, node, trial, count, dtype), None)
        if trial is None or trial[0] != dtype or trial == given:
            return False
        return self._run(node, trial, count, shapes) is None

    def _run(self, node: Op, given: DTypes, count: int, shapes: Sequence[Shape]) -> Refusal | None:
        only_on_gpu = has_gpu_only_float16(node.op) or node.op in AMP_CASTS
        if self.stood_in and only_on_gpu and "float16" in given:
            return None
        try:
            ask("run", self._oracle.alone(node, given, count, shapes), {}, self._on_gpu)
        except Refusal as refusal:
            return refusal
        return None

    def _stand_in_shapes(
        self, node: Op, given: DTypes, count: int, real: Sequence[Shape | None]
    ) -> Iterator[list[Shape]]:
        groups = node.attrs.get("num_group", node.attrs.get("num_groups", "1"))
        channels = 4 * int(groups) if groups.isdigit() else 4
        small = [(4, 4), (1, channels, 16), *((1, channels, *[16] * n) for n in (2, 3)), (4,)]
        others = len(given) - 1
        trials: list[Sequence[Shape | None]] = [
            *([shape, *[None] * others] for shape in small),
            *([shape] * len(given) for shape in small if others),
            real,
        ]
        for trial in filter(any, trials):
            with contextlib.suppress(Refusal):
                found = ask("infer_shapes", self._oracle.alone(node, given, count, trial))
                complete = all(str(index) in found for index in range(len(given)))
                if complete and sum(map(math.prod, found.values())) <= _MAX_ELEMENTS:
                    yield [found[str(index)] for index in range(len(given))]
