"""Carry dtypes through a graph under one framework's rules, going on past each conflict."""

from __future__ import annotations

from typing import Callable, Iterator, Mapping, NamedTuple, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.exported.model import DTypes, Entry, Model, Op
from mxdtype_nb.exported.oracle import Signature, Verdict

Rule = Callable[[Op, DTypes, int], Verdict]
"""A node, the dtypes of its inputs and the number of its outputs, to a framework's verdict."""

_FEW_INPUTS = 8  # each input that might be spared a cast costs a question


class Conflict(NamedTuple):
    node: int
    given: DTypes
    needed: DTypes | None  # the nearest dtypes that are accepted, if any are
    verdict: Verdict


class Flow(NamedTuple):
    dtypes: dict[Entry, str]
    conflicts: list[Conflict]

    def given(self, node: Op) -> DTypes:
        return tuple(self.dtypes[entry] for entry in node.inputs)


def walk(
    model: Model, signatures: Mapping[int, Signature], rule: Rule, inputs: Mapping[str, str]
) -> Flow:
    """After a conflict the walk goes on as if it were mended, so one cause is reported once."""
    known = {
        Entry(index): model.params[name].dtype if name in model.params else inputs[name]
        for name, index in model.variables.items()
        if name in model.params or name in inputs
    }
    conflicts = []
    for index, node in model.operators():
        count = signatures[index].outputs
        # What has no dtype yet is a label, and takes that of its data.
        first = known.get(node.inputs[0], dtypes.DEFAULT) if node.inputs else dtypes.DEFAULT
        given = tuple(known.setdefault(entry, first) for entry in node.inputs)
        verdict = rule(node, given, count)
        outputs = verdict.outputs
        if verdict.fault:
            needed = next(remedies(rule, node, given, count, model.prevailing), None)
            conflicts.append(Conflict(index, given, needed, verdict))
            # An operator that lacks a dtype is mended by casts on both sides.
            mended = needed and verdict.fault == "mismatch"
            outputs = rule(node, needed, count).outputs if needed and mended else (first,) * count
        known.update((Entry(index, output), dtype) for output, dtype in enumerate(outputs))
    return Flow(known, conflicts)


def remedies(
    rule: Rule, node: Op, given: DTypes, count: int, prevailing: str | None
) -> Iterator[DTypes]:
    """Input dtypes that `rule` accepts, those that keep the model's own precision first."""
    widest_first = sorted(set(given), key=lambda name: (-dtypes.BY_NAME[name].exact_bits, name))
    floats = [name for name in widest_first if dtypes.is_float(name)]
    anchors = sorted(floats, key=lambda name: name != prevailing) or widest_first
    for anchor in dict.fromkeys([*anchors, dtypes.DEFAULT]):
        for trial in dict.fromkeys(_around(anchor, given)):
            if trial != given and not rule(node, trial, count).fault:
                yield _fewest_changes(rule, node, given, trial, count)


def _around(anchor: str, given: DTypes) -> Sequence[DTypes]:
    def floats_as(dtype: str) -> DTypes:
        return tuple(dtype if dtypes.is_float(name) else name for name in given)

    float32_parameters = floats_as(anchor)[:1] + floats_as(dtypes.DEFAULT)[1:]
    return floats_as(anchor), float32_parameters, (anchor,) * len(given)


def _fewest_changes(rule: Rule, node: Op, given: DTypes, needed: DTypes, count: int) -> DTypes:
    for index in range(len(given) if len(given) <= _FEW_INPUTS else 0):
        trial = (*needed[:index], given[index], *needed[index + 1 :])
        if trial != needed and not rule(node, trial, count).fault:
            needed = trial
    return needed
