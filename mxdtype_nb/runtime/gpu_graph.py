"""Which float16 kernels only GPU builds have, and a symbol graph rewritten to do without them."""

from __future__ import annotations

from typing import Any, Callable, Mapping, Sequence

from mxdtype_nb import dtypes as dtype_table
from mxdtype_nb.runtime import symbols

# From MXNet's source, 1.6.0 and 1.9.1. None of this was run on a GPU.
_GPU_ONLY_FLOAT16 = frozenset(
    {
        "Convolution",
        "Deconvolution",
        "FullyConnected",
        "GridGenerator",
        "RNN",
        "SpatialTransformer",
        "_contrib_DeformableConvolution",
        "_contrib_ModulatedDeformableConvolution",
        "_np_dot",
        "_npi_dot",
        "_npi_matmul",
        "_npi_tensordot",
        "_npi_tensordot_int_axes",
        "batch_dot",
        "dot",
    }
)

# CPU builds with oneDNN fail on these for float16, so plain casts take their place.
AMP_CASTS = ("amp_cast", "amp_multicast")


def has_gpu_only_float16(op: str) -> bool:
    return op in _GPU_ONLY_FLOAT16 or op.startswith("_contrib_interleaved_matmul")


def computed_in(op: str) -> str:
    """oneDNN's float32 Deconvolution can fail in its backward pass; float64 goes round oneDNN."""
    return "float64" if "deconvolution" in op.lower() else "float32"


def amp_target(attrs: Mapping[str, str], dtypes: Sequence[str]) -> Callable[[str], str]:
    """The dtype to which an AMP cast takes each of its inputs."""
    choose = min if attrs.get("cast_narrow") in ("True", "1") else max
    floats = [dtype for dtype in dtypes if dtype_table.is_float(dtype)]
    common = attrs.get("dtype") or choose(
        floats or dtypes, key=lambda name: dtype_table.BY_NAME[name].size
    )
    return lambda dtype: common if "dtype" in attrs or dtype in floats else dtype


def rewrite(graph: dict[str, Any], given: Mapping[str, str | None]) -> dict[str, Any] | None:
    """`graph`, as JSON data, with stand-ins. None if it needs none or its dtypes clash."""
    typed = symbols.infer_graph(graph["nodes"], given)
    if typed is None:
        return None
    nodes: list[dict[str, Any]] = []
    moved: dict[tuple[int, int], list[int]] = {}

    def add(node: dict[str, Any]) -> int:
        nodes.append(node)
        return len(nodes) - 1

    def cast(entry: list[int], dtype: str, name: str) -> list[int]:
        node = {"op": "Cast", "name": name, "attrs": {"dtype": dtype}, "inputs": [entry]}
        return [add(node), 0, 0]

    for index, node in enumerate(graph["nodes"]):
        op, name, attrs = node["op"], node["name"], node.get("attrs", {})
        inputs = [[*moved[source, slot][:2], *rest] for source, slot, *rest in node["inputs"]]
        dtypes = [typed[entry[0]][entry[1]] for entry in node["inputs"]]
        slots = range(len(typed[index]))
        if op in AMP_CASTS:
            target = amp_target(attrs, dtypes)
            outputs = [cast(inputs[i], target(dtypes[i]), f"{name}{i or ''}") for i in slots]
        elif has_gpu_only_float16(op) and set(dtypes) == {"float16"}:
            wide = [cast(entry, computed_in(op), f"{name}_in{i}") for i, entry in enumerate(inputs)]
            inner = add({**node, "name": f"{name}_wide", "inputs": wide})
            outputs = [cast([inner, i, 0], "float16", f"{name}{i or ''}") for i in slots]
        else:
            if op == "null":  # inference does not see through a cast
                attrs = {**attrs, "__dtype__": str(dtype_table.BY_NAME[typed[index][0]].code)}
            same = add({**node, "attrs": attrs, "inputs": inputs})
            outputs = [[same, i, 0] for i in slots]
        moved.update({(index, i): entry for i, entry in enumerate(outputs)})
    if [node["op"] for node in nodes] == [node["op"] for node in graph["nodes"]]:
        return None
    return {
        "nodes": nodes,
        "arg_nodes": [i for i, node in enumerate(nodes) if node["op"] == "null"],
        "heads": [moved[head[0], head[1]] for head in graph["heads"]],
        "attrs": graph["attrs"],
    }
