"""The tensors and parameters of a report as a DataFrame."""

from __future__ import annotations

import dataclasses

import pandas as pd

from mxdtype_nb import words
from mxdtype_nb.records.diagram import Diagram, Extent, Outcome, Tensor
from mxdtype_nb.records.finding import Results

COLUMNS = ["name", "role", "dtype", "shape", "bytes", "device", "block", "op", "conflict"]


def to_frame(report: Results, outcome: Outcome | None = None) -> pd.DataFrame:
    """A row for each tensor, as `outcome` would leave it; with no graph, for each operand.

    `op` made the tensor. `conflict` is true where a call at fault reads it. If the values
    were checked, the fields of each tensor's Extent follow, and those of its gradient's.
    """
    if report.graph is None:
        return _frame(_operands(report))
    graph = report.graph
    at_fault = {node for finding in report.findings for node in finding.nodes}
    conflicts = _read_by(graph, set(outcome.failing) if outcome else at_fault)
    producers = {tensor: node.op for node in graph.nodes for tensor in node.outputs}
    rows = []
    for tensor in graph.tensors:
        if outcome and tensor.id in outcome.dtypes:
            tensor = dataclasses.replace(tensor, dtype=outcome.dtypes[tensor.id])
        block = words.block_name(tensor.block)
        rows.append(_row(tensor, block, producers.get(tensor.id), tensor.id in conflicts))
    return _frame(rows).join(_extents(graph)) if report.values_checked else _frame(rows)


def _extents(graph: Diagram) -> pd.DataFrame:
    fields = [field.name for field in dataclasses.fields(Extent)]
    rows = [
        [getattr(extent, name, None) for extent in (t.values, t.gradient) for name in fields]
        for t in graph.tensors
    ]
    return pd.DataFrame(rows, columns=[*fields, *(f"gradient_{n}" for n in fields)], dtype=float)


def _read_by(graph: Diagram, nodes: set[str]) -> set[str]:
    return {port.tensor for node in graph.nodes if node.id in nodes for port in node.inputs}


def _operands(report: Results) -> list[tuple[object, ...]]:
    rows = []
    for finding in report.findings:
        for operand in finding.operands:
            tensor = Tensor(
                id="",
                name=operand.parameter or operand.name,
                role="parameter" if operand.parameter else "input",
                dtype=operand.dtype,
                shape=operand.shape,
                device=finding.device,
            )
            rows.append(_row(tensor, finding.layer or "", None, True))
    return rows


def _row(tensor: Tensor, block: str, op: str | None, conflict: bool) -> tuple[object, ...]:
    about = (tensor.name, tensor.role, tensor.dtype, tensor.shape, tensor.nbytes, tensor.device)
    return (*about, block, op, conflict)


def _frame(rows: list[tuple[object, ...]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=COLUMNS).astype({"bytes": "Int64", "conflict": bool})
