"""Put a fault into words. The callers add what only they know: lines of code, or files."""

from __future__ import annotations

from typing import Sequence

from mxdtype_nb import logs
from mxdtype_nb.core import ops
from mxdtype_nb.core.graph import DTypes, Graph, Step, Value
from mxdtype_nb.core.propagate import Fault
from mxdtype_nb.core.rules import Rules, accepts, ports, repairs
from mxdtype_nb.records.finding import Finding, Kind, Operand

MOST_OPERANDS = 12


def describe(
    graph: Graph,
    rules: Rules,
    fault: Fault,
    repair: DTypes | None,
    odd: Sequence[Value],
    error: str = "",
) -> Finding:
    """`repair` has dtypes that would work, and `odd` the operands to blame, the main one first.

    `error` is the text that the user saw, which may differ from that of the fault's verdict.
    """
    step, given, verdict = fault.step, fault.dtypes, fault.verdict
    kind, op = kind_of(rules, fault), _operator(graph, step)
    changed = [i for i, dtype in enumerate(given) if repair and repair[i] != dtype]
    accepted = accepts(rules, step, repair, changed) if repair else ()
    clue = logs.decode(error) or logs.decode(verdict.error or "")
    name = ops.spoken(op or step.call.op)
    name = f"the backward pass of {name}" if fault.backward else name
    headline = verdict.headline or _headline_without_operator(fault)
    if repair and not headline:
        blamed = min(changed, key=lambda i: step.inputs[i] not in odd[:1])
        if kind == "unsupported":
            headline = _unsupported(rules, fault, name, blamed, accepted)
        elif len(changed) == len(given) and len(set(given)) > 1:  # no operand is the odd one
            headline = f"{name} got {' and '.join(dict.fromkeys(given))}"
        else:
            headline = _mismatch(rules, fault, name, blamed, repair[blamed])
    elif not headline:
        asked = (step.call.attr("dtype") or "").strip("'")
        headline = f"{name} cannot make {asked}" if asked else refusal(name, given)
    return Finding(
        kind=kind,
        headline=headline,
        dtypes=tuple(sorted({*given, *(clue.dtypes if clue else ())})),
        op=op,
        layer=step.label if step.node else None,
        device=(step.layouts[0].device or None) if step.layouts else None,
        operands=_operands(rules, fault, odd),
        accepts=accepted,
        message=clue.message if clue else logs.gist(error or verdict.error or ""),
        meaning=clue.meaning if clue else verdict.meaning,
    )


def kind_of(rules: Rules, fault: Fault) -> Kind:
    step, given, verdict, backward = fault.step, fault.dtypes, fault.verdict, fault.backward
    if verdict.kind or step.call.op == ops.LOAD:
        return verdict.kind or "load"
    clue = logs.decode(verdict.error or "")
    if len(set(given)) == 1:
        return "mismatch" if clue and clue.kind == "mismatch" and not clue.either else "unsupported"
    if clue and clue.certain and not clue.either:
        return clue.kind
    # The text cannot tell, so see whether the data's dtype can be used at all.
    keeps_data = any(repair[0] == given[0] for repair in repairs(rules, step, given, backward))
    return "mismatch" if keeps_data else "unsupported"


def refusal(op: str, dtypes: Sequence[str]) -> str:
    """A fault in a few words."""
    op, distinct = ops.spoken(op), list(dict.fromkeys(dtypes))
    if len(distinct) == 1:
        return f"{op} does not support {distinct[0]} here"
    return f"{op} does not take {' with '.join(distinct)}"


def _operator(graph: Graph, step: Step) -> str | None:
    if step.call.op == ops.GRADIENT_BUFFER:  # the one whose backward pass writes to it
        readers = [other for other in graph.readers(step.inputs[0]) if other.differentiated]
        return next((other.call.op for other in readers if other.call.op != step.call.op), None)
    if step.call.op == ops.HEAD_GRADIENT:  # the backward pass starts at the head's operator
        maker = step.inputs[0].inner.step
        return maker.call.op if maker else None
    return None if step.call.op in ops.PORTS or step.call.attr(ops.IN_PYTHON) else step.call.op


def _headline_without_operator(fault: Fault) -> str:
    step, given = fault.step, fault.dtypes
    if step.call.op == ops.LOAD:
        return f"{step.inputs[0].name} is {given[0]}, but the file holds {given[1]}"
    if step.call.op == ops.HEAD_GRADIENT:
        return f"a {given[1]} head gradient was given for a {given[0]} output"
    if step.call.op == ops.GRADIENT_BUFFER:
        return f"a {given[1]} gradient buffer was given for a {given[0]} array"
    if step.optimizer and len(set(given)) > 1:
        optimizer = type(step.optimizer()).__name__ if step.optimizer() else "the optimizer"
        if fault.has_odd_gradient:
            return f"{optimizer} got a {given[1]} gradient for a {given[0]} weight"
        mixed = " and ".join(dict.fromkeys(given))
        if fault.is_of_optimizer_state:
            return f"{optimizer} mixes {mixed}: its state and the weights differ"
    return ""


def _unsupported(rules: Rules, fault: Fault, op: str, blamed: int, accepted: DTypes) -> str:
    dtype, port = fault.dtypes[blamed], ports(rules, fault.step)[blamed]
    if not 0 < len(accepted) <= 2:
        refused = f"{op} does not support {dtype}"
        return f"{refused} for its {port}" if blamed else refused
    does = f"takes its {port}" if blamed else "computes"
    return f"{dtype} reached {op}, which {does} only in {' or '.join(accepted)}"


def _mismatch(rules: Rules, fault: Fault, op: str, blamed: int, needed: str) -> str:
    """Where either side could be cast, the headline blames neither: that is for the fix to say."""
    step, given, names = fault.step, fault.dtypes, ports(rules, fault.step)
    weights = [
        i
        for i, (port, value) in enumerate(zip(names, step.inputs))
        if port.endswith(ops.WEIGHT_NAMES) and value.is_weight and not value.is_gradient
    ]
    may_cast_data = any(r[0] != given[0] for r in repairs(rules, step, given, fault.backward))
    unlike = [i for i in weights if given[i] != given[0]]
    if unlike and may_cast_data and 0 not in weights:
        return f"{op} got {given[0]} data, but its {names[unlike[0]]} is {given[unlike[0]]}"
    if blamed in weights or needed not in given:
        return f"the {names[blamed]} of {op} is {given[blamed]}, but must be {needed} for this data"
    return f"{op} got {' and '.join(sorted((given[blamed], needed), key=given.index))}"


def _operands(rules: Rules, fault: Fault, odd: Sequence[Value]) -> tuple[Operand, ...]:
    step, blamed = fault.step, set(odd)
    rows = [
        Operand(port, dtype, v in blamed, layout.shape, v.name if v.is_weight else None)
        for port, v, dtype, layout in zip(
            ports(rules, step), step.inputs, fault.dtypes, step.layouts
        )
    ]
    kept = [row for i, row in enumerate(rows) if i < MOST_OPERANDS or row.odd]
    return tuple(kept[: 2 * MOST_OPERANDS])
