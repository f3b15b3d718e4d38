"""Make sure that the installed MXNet knows a model's nodes, and that its files belong together."""

from __future__ import annotations

import functools
from typing import Sequence

from mxdtype_nb import dtypes, logs
from mxdtype_nb.core import ops, symbol_json
from mxdtype_nb.core.graph import Graph, Layout, Step, Value
from mxdtype_nb.errors import InputError
from mxdtype_nb.exported.formats.paths import Files
from mxdtype_nb.exported.target_rules import TargetRules
from mxdtype_nb.mx import operators
from mxdtype_nb.words import listing


def as_registered(graph: Graph, target_rules: TargetRules, files: Files) -> Graph:
    """The graph with its operators under their registered names, and one variable to a name."""
    registered = functools.lru_cache(None)(
        functools.partial(target_rules.ask, operators.registered_name)
    )
    for step in graph.steps:
        op = registered(step.call.op)
        if op is None:
            release = ".".join(str(graph.version // unit % 100) for unit in (10000, 100, 1))
            raise InputError(
                f"{files.symbol} uses the unknown operator {step.call.op} (node {step.node}). It "
                f"was written by MXNet {release}, and {target_rules.version} is installed"
            )
        step.call = step.call._replace(op=op)
        _check_wiring(step, graph.version, target_rules, files)
    first: dict[str, Value] = {}
    return Graph(graph.ends, graph.version, graph.np_shape).bound(
        lambda variable: first.setdefault(variable.name, variable)
    )


def _check_wiring(step: Step, version: int, target_rules: TargetRules, files: Files) -> None:
    inputs, states, outputs, error = target_rules.types.signature(step.call)
    if error:
        why = logs.gist(error)
        raise InputError(
            f"MXNet {target_rules.version} refuses the attributes of {step.label}: {why}"
        )
    if version < 900:  # such files leave out the auxiliary states
        implied = [f"{step.node}_{port}" for port in inputs[len(step.inputs) :] if port in states]
        step.inputs += tuple(Value(dtypes.UNKNOWN, Layout(device=""), variable=n) for n in implied)
    damaged = f"{files.symbol} is damaged: {step.label}"
    if inputs and len(inputs) != len(step.inputs):
        raise InputError(f"{damaged} takes {listing(inputs)}, but has {len(step.inputs)} inputs")
    if outputs is not None and len(step.outputs) > outputs:
        raise InputError(f"{damaged} has no output {len(step.outputs) - 1}")
    symbol_json.complete_outputs(step, outputs)


def check_parameters(
    graph: Graph, target_rules: TargetRules, files: Files, keys: Sequence[str], named: Sequence[str]
) -> None:
    """`keys` are those of the parameter file; `named` are the inputs that the options name."""
    fed = [value for value in graph.sources if value.is_fed and value.name not in named]
    missing = [value.name for value in fed if _is_learnt(graph, target_rules, value)]
    if not missing:
        return
    if not files.params.exists():
        raise InputError(f"{files.params} does not exist, and the model needs {listing(missing)}")
    if not keys or any(value.stored for value in graph.sources):
        raise InputError(
            f"{files.params} lacks {listing(missing)}. (If that is an input of the model, name it "
            "in --dtype or --shape.)"
        )
    differ = f"it has {listing(keys, 3)}, where the graph needs {listing(missing, 3)}"
    if any(key.startswith(("arg:", "aux:")) for key in keys):
        raise InputError(f"{files.params} belongs to another model or another export: {differ}")
    raise InputError(
        f"{files.params} seems to come from save_parameters(): {differ}. "
        "Use the file that export() writes"
    )


def _is_learnt(graph: Graph, target_rules: TargetRules, variable: Value) -> bool:
    is_from_gluon = "__wd_mult__" in variable.notes and "__storage_type__" in variable.notes
    ports = target_rules.ports_of(graph, variable)
    return is_from_gluon or any(ports.values()) or not ports.keys().isdisjoint(ops.WEIGHT_NAMES)
