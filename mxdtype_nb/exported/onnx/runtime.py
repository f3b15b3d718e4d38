"""Run an ONNX file, or parts of it, in onnxruntime. Only a `sandbox.worker` does."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Mapping, Sequence

from mxdtype_nb import logs
from mxdtype_nb.mx.onnx_export import Part

if TYPE_CHECKING:
    from mxdtype_nb.core.stored import Array

_FATAL_ONLY = 4


def versions() -> str:
    import onnx
    import onnxruntime

    return f"onnx {onnx.__version__} and onnxruntime {onnxruntime.__version__}"


def run(model: str | bytes, feed: Mapping[str, Array], outputs: Sequence[str]) -> list[Array] | str:
    """The outputs, or all of them if none is named; or else the error."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    try:
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        given = {port.name: feed[port.name] for port in session.get_inputs()}
        return list(session.run(list(outputs) or None, given))
    except Exception as error:
        return logs.text_of(error)


def run_parts(
    path: str, parts: Sequence[tuple[Part, Mapping[str, Array]]]
) -> list[list[Array] | str]:
    """Each part by itself, on the inputs beside it."""
    import onnx

    model = onnx.load(path)
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    return [run(_cut_out(model, stored, part, feed), feed, ()) for part, feed in parts]


def _cut_out(model: Any, stored: Mapping[str, Any], part: Part, feed: Mapping[str, Array]) -> bytes:
    import onnx

    helper = onnx.helper
    ends = [helper.make_node("Identity", [name], [f"{name} (output)"]) for name in part.outputs]
    nodes = [*(model.graph.node[position] for position in part.nodes), *ends]
    read = dict.fromkeys(name for node in nodes for name in node.input)
    inputs = [
        helper.make_tensor_value_info(name, _code(array), array.shape)
        for name, array in feed.items()
        if name in read and name not in stored
    ]
    outputs = [onnx.ValueInfoProto(name=end.output[0]) for end in ends]
    weights = [stored[name] for name in read if name in stored]
    graph = helper.make_graph(nodes, "part", inputs, outputs, weights)
    alone = helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
    return bytes(alone.SerializeToString())


def _code(array: Array) -> int:
    from onnx import numpy_helper

    return int(numpy_helper.from_array(array.reshape(-1)[:0]).data_type)
