"""Open up a GRAPH step: one Step for each node of its symbol, typed even past a fault."""

from __future__ import annotations

import ast
import json
from typing import Any, Mapping, NamedTuple, Sequence

from mxdtype_nb import dtypes as dtype_table
from mxdtype_nb.runtime import inference, trace
from mxdtype_nb.runtime.recorder import output_value
from mxdtype_nb.runtime.trace import Binding, Call, Layout, Scope, Stack, Step, Value

_NOT_OPTIONS = ("ctx_group", "lr_mult", "wd_mult", "force_mirroring", "mirror_stage", "name")
_WEIGHT_NAMES = ("weight", "bias", "gamma", "beta", "mean", "var", "parameters")


class Birth(NamedTuple):
    stack: Stack
    scope: Scope | None


_UNWATCHED = Birth((), None)
births: dict[tuple[str, str], Birth] = {}
"""By operator ("null" for a variable) and name: a node has no other identity in Python."""


def text_of(symbol: Any) -> str:
    try:
        return str(symbol.tojson(remove_amp_cast=False))
    except TypeError:  # older releases have no such option, and remove nothing
        return str(symbol.tojson())


def graph_of(symbol: Any) -> dict[str, Any]:
    return dict(json.loads(text_of(symbol), strict=False))


def call_of(node: Mapping[str, Any]) -> Call:
    attrs = node.get("attrs", {}).items()
    options = tuple((k, v) for k, v in attrs if not k.startswith("__") and k not in _NOT_OPTIONS)
    return Call("Custom" if node.get("subgraphs") else node["op"], options)


def declared_dtype(node: Mapping[str, Any]) -> str | None:
    code = int(node.get("attrs", {}).get("__dtype__", -1))
    return dtype_table.BY_CODE[code].name if code in dtype_table.BY_CODE else None


def output_counts(nodes: Sequence[Mapping[str, Any]]) -> list[int]:
    counts = [1] * len(nodes)
    for node in nodes:
        for source, slot, *_ in node["inputs"]:
            counts[source] = max(counts[source], slot + 1)
    return counts


def infer_node(
    call: Call, known: tuple[str | None, ...], count: int
) -> tuple[tuple[str, ...], tuple[str, ...], str | None]:
    """Like `inference.types`, but what stays unknown follows the first input, as in MXNet."""
    first = next(filter(None, known), dtype_table.DEFAULT)
    types = inference.types(call, known)
    if known and known[0] is None and (types.error or types.inputs[0] is None):
        return infer_node(call, (dtype_table.DEFAULT, *known[1:]), count)
    inputs = tuple(dtype or first for dtype in types.inputs)
    outputs = [*types.outputs, *[None] * (count - len(types.outputs))]
    return inputs, tuple(dtype or first for dtype in outputs), types.error


def infer_graph(
    nodes: list[dict[str, Any]], given: Mapping[str, str | None]
) -> list[list[str]] | None:
    """The dtypes of each node's outputs; None if they clash."""
    typed: list[list[Any]] = []
    for node, count in zip(nodes, output_counts(nodes)):
        if node["op"] == "null":
            typed.append([given.get(node["name"]) or declared_dtype(node)])
            continue
        entries = [entry[:2] for entry in node["inputs"]]
        known = tuple(typed[source][slot] for source, slot in entries)
        inputs, outputs, error = infer_node(call_of(node), known, count)
        if error:
            return None
        for (source, slot), dtype in zip(entries, inputs):
            typed[source][slot] = dtype
        typed.append(list(outputs))
    return [[dtype or dtype_table.DEFAULT for dtype in outputs] for outputs in typed]


def expand(whole: Step, binding: Binding) -> tuple[list[Step], list[Value]]:
    """The steps, and the values at the graph's heads."""
    graph = graph_of(binding.symbol)
    given = dict(zip(binding.names, zip(whole.inputs, whole.layouts)))
    device = whole.layouts[0].device if whole.layouts else Layout().device
    outputs: list[tuple[Value, ...]] = []
    layouts: dict[Value, Layout] = {}
    untyped: set[Value] = set()
    steps = []
    for node, count in zip(graph["nodes"], output_counts(graph["nodes"])):
        if node["op"] == "null":
            value = _variable(node, whole, given, untyped)
            layout = given[node["name"]][1] if node["name"] in given else Layout(device=device)
            if layout.shape is None:
                layout = layout._replace(shape=_declared_shape(node, binding))
            outputs.append((value,))
            layouts[value] = layout
            continue
        inputs = tuple(outputs[source][slot] for source, slot, *_ in node["inputs"])
        birth = births.get((node["op"], node["name"]), _UNWATCHED)
        step = Step(call_of(node), inputs, (), whole.stack, whole.scope, whole.differentiated)
        step.node, step.built, step.epoch = node["name"], birth.stack, whole.epoch
        if birth.scope and whole.scope and birth.scope.root.block() is whole.scope.root.block():
            step.scope, step.stack = birth.scope, birth.stack
        elif birth.scope and whole.scope:  # it was exported from another block
            step.built = ()
        _infer_step(step, count, layouts, untyped, device)
        outputs.append(step.outputs)
        steps.append(step)
    return steps, [outputs[s][min(slot, len(outputs[s]) - 1)] for s, slot, *_ in graph["heads"]]


def _variable(
    node: Mapping[str, Any],
    whole: Step,
    given: Mapping[str, tuple[Value, Layout]],
    untyped: set[Value],
) -> Value:
    name, declared = node["name"], declared_dtype(node)
    if name in given:
        value = given[name][0]
        if value.step or value.parameter:
            return value
        if value.variable not in ("", name):  # arrays made unwatched may share one Value
            value = Value(value.dtype, given[name][1])
        value.variable = name
        if not value.declared and whole.passes_through("mxnet/module/"):  # bound unwatched
            value.inferred = declared is None and name.endswith(_WEIGHT_NAMES)
    else:
        value = Value(declared or dtype_table.DEFAULT, variable=name, declared=whole.stack)
        value.inferred = declared is None
        untyped.update([value] * value.inferred)
    if declared == value.dtype and not value.inferred:
        value.typed_at = births.get(("null", name), _UNWATCHED).stack
    return value


def is_weight(value: Value) -> bool:
    """A Gluon parameter, or a variable named as MXNet's initializers require of a weight."""
    return value.parameter is not None or value.variable.endswith(_WEIGHT_NAMES)


def _declared_shape(node: Mapping[str, Any], binding: Binding) -> inference.Shape:
    try:
        declared = ast.literal_eval(node.get("attrs", {}).get("__shape__", "None"))
        return inference.complete(binding.shapes.get(node["name"], declared))
    except (ValueError, SyntaxError, TypeError):
        return None


def _infer_step(
    step: Step, count: int, layouts: dict[Value, Layout], untyped: set[Value], device: str
) -> None:
    known = tuple(None if value in untyped else value.dtype for value in step.inputs)
    dtypes, output_dtypes, _ = infer_node(step.call, known, count)
    shapes, output_shapes = inference.shapes(
        step.call, tuple(layouts[v].shape for v in step.inputs)
    )
    for value, dtype, shape in zip(step.inputs, dtypes, shapes):
        layouts[value] = layouts[value]._replace(shape=shape)
        if value.layout.shape is None:
            value.layout = layouts[value]
        if value in untyped:
            value.dtype = dtype
    untyped.difference_update(step.inputs)
    step.layouts = tuple(layouts[value] for value in step.inputs)
    padded = [*output_shapes, *[None] * len(output_dtypes)]
    step.outputs = tuple(
        output_value(step, dtype, Layout(shape, device))
        for dtype, shape in zip(output_dtypes, padded)
    )
    layouts.update({value: value.layout for value in step.outputs})


def pass_on(whole: Step, inner: Sequence[Value]) -> list[Step]:
    """Join the values inside a graph to those that its callers received."""
    steps = []
    for source, received in zip(inner, whole.outputs):
        step = Step(Call(trace.PASS_ON), (source,), (source.layout,), whole.stack, whole.scope)
        step.outputs, step.epoch, received.step = (received,), whole.epoch, step
        steps.append(step)
    return steps
