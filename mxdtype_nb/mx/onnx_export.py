"""Run MXNet's ONNX exporter, and see what it makes of each node. Only a `sandbox.worker` does."""

from __future__ import annotations

import collections
import functools
import importlib
import importlib.util
import re
import types
from typing import TYPE_CHECKING, Any, Mapping, NamedTuple, Sequence

from mxdtype_nb import dtypes, logs
from mxdtype_nb.core import ops
from mxdtype_nb.mx import operators, quirks
from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.mx.patching import Function, Patches

if TYPE_CHECKING:
    from mxdtype_nb.core.stored import Array

OPSET = 13
"""The newest that the exporter has converters for. Left alone, it stamps the installed onnx's."""

_IR_VERSION = 7  # which came with that opset
_INSTALL = 'pip install "onnx>=1.8.1,<1.19" onnxruntime'


class Job(NamedTuple):
    graph: str  # as JSON
    weights: Mapping[str, Array]
    inputs: Mapping[str, Array]
    gives: Sequence[tuple[str, Sequence[str]]]  # each node's name, with its outputs' dtypes
    heads: Sequence[tuple[int, int]]  # positions in `gives`, each with that of an output
    path: str
    is_mended: bool


class Part(NamedTuple):
    """What the exporter made of one node."""

    nodes: range  # in the file
    inputs: Sequence[str]  # their names there
    outputs: Sequence[str]
    dtypes: Sequence[str]  # that it takes the outputs to have
    constants: Mapping[str, Array]
    error: str


class Export(NamedTuple):
    """If a node or a weight could not be converted, the file is there but lacks it."""

    error: str  # at which a plain export stops
    parts: Mapping[int, Part]  # by position in the Job's `gives`
    refused_weights: Mapping[str, str]  # each with its error
    outputs: Sequence[str]  # the name of each head; none if one of them is not in the file


def obstacle() -> str:
    """Why nothing can be exported here, or ""."""
    if not importlib.util.find_spec("mxnet.onnx"):
        return (
            f"MXNet {mxnet().__version__} has no mx.onnx. Do this where MXNet 1.9 is installed, "
            "which reads the same files"
        )
    for package in ("onnx", "onnxruntime"):
        try:
            importlib.import_module(package)
        except Exception as error:
            return f"{package} cannot be imported ({logs.gist(str(error))}): {_INSTALL}"
    import onnx

    if not importlib.util.find_spec("onnx.mapping"):
        return f"onnx {onnx.__version__} is too new for MXNet's exporter: {_INSTALL}"
    if onnx.defs.onnx_opset_version() < OPSET:
        return f"onnx {onnx.__version__} is too old for MXNet's exporter: {_INSTALL}"
    return ""


def converted_operators() -> list[str]:
    return list(importlib.import_module("mxnet.onnx").get_operator_support(OPSET))


def export(job: Job) -> Export:
    import onnx

    mx, exporter = mxnet(), importlib.import_module("mxnet.onnx.mx2onnx._export_onnx")
    symbol, observer = quirks.symbol_from_json(job.graph), _Observer(job)
    fed = [job.inputs[name] for name in symbol.list_inputs() if name in job.inputs]
    weights = {name: mx.nd.array(array, dtype=array.dtype) for name, array in job.weights.items()}
    with Patches() as patches:
        patches.wrap(exporter.MXNetGraph, "convert_layer", observer.converting)
        patches.wrap(onnx.checker, "check_graph", observer.checking)
        if job.is_mended:
            _mend(patches)
        try:
            shapes, kinds = [array.shape for array in fed], [array.dtype for array in fed]
            mx.onnx.export_model(symbol, weights, shapes, kinds, job.path)
        except Exception as error:
            return Export(observer.error or logs.text_of(error), {}, {}, ())
    parts = observer.parts()
    is_whole = all(node in parts and slot < len(parts[node].outputs) for node, slot in job.heads)
    outputs = [parts[node].outputs[slot] for node, slot in job.heads] if is_whole else []
    if job.is_mended and not observer.error:
        _finish(job, outputs)
    return Export(observer.error, parts, observer.refused_weights, outputs)


def _mend(patches: Patches) -> None:
    """The converters hand onnx the bits of a float16, and onnx from 1.12 on takes them for a value.

    They get at the bits with ``view(np.uint16)``, which does nothing if that name means float16.
    """
    import numpy
    import onnx

    without_bits = types.SimpleNamespace(**{**vars(numpy), "uint16": numpy.float16})
    for opset in (12, 13):
        name = f"mxnet.onnx.mx2onnx._op_translations._op_translations_opset{opset}"
        module = importlib.import_module(name)
        patches.callback(setattr, module, "np", numpy)
        setattr(module, "np", without_bits)  # noqa: B010
    patches.wrap(onnx.defs, "onnx_opset_version", lambda _: lambda: OPSET)
    patches.wrap(onnx.helper, "make_tensor", _taking_values)


def _taking_values(original: Function) -> Function:
    """As onnx does from 1.12 on."""
    import numpy
    import onnx

    def make_tensor(name: str, data_type: int, dims: Any, vals: Any, raw: bool = False) -> Any:
        if data_type != onnx.TensorProto.FLOAT16 or raw:
            return original(name, data_type, dims, vals, raw)
        return _tensor(numpy.array(vals, "float16").reshape(dims), name)

    return make_tensor


def _finish(job: Job, outputs: Sequence[str]) -> None:
    """The exporter lists the weights among the inputs, and the outputs in an order of its own."""
    import onnx

    model = onnx.load(job.path)
    graph, model.ir_version, model.opset_import[0].version = model.graph, _IR_VERSION, OPSET
    declared = {port.name: port for port in graph.output}
    inputs = [port for port in graph.input if port.name in job.inputs]
    ordered = [declared[name] for name in outputs] if declared.keys() >= set(outputs) else []
    read = {*declared, *(name for node in graph.node for name in node.input)}
    for position in reversed(range(len(graph.initializer))):
        if graph.initializer[position].name not in read:
            del graph.initializer[position]
    for node in graph.node:  # onnxruntime names the nodes that it fuses after these
        node.name = node.name or node.output[0]
    for ports, kept in ((graph.input, inputs), (graph.output, ordered or list(graph.output))):
        del ports[:]
        ports.extend(kept)
    onnx.save(model, job.path)


class _Observer:
    """It takes the place of the exporter's two steps, and goes on past their errors."""

    def __init__(self, job: Job) -> None:
        self.error = ""
        self.refused_weights: dict[str, str] = {}
        self._job = job
        self._positions = collections.defaultdict(list)  # several nodes can have one name
        for position, (name, _) in enumerate(job.gives):
            self._positions[name].append(position)
        self._seen: dict[int, tuple[int, Part]] = {}  # each with its place in `_lookup`
        self._lookup: list[list[Any]] = []  # the exporter's own: each node's outputs
        self._count = 0  # of the ONNX nodes so far

    def parts(self) -> dict[int, Part]:
        return {
            position: part._replace(
                outputs=[output.name for output in self._lookup[place]],
                dtypes=[output.dtype.name for output in self._lookup[place]],
            )
            for position, (place, part) in self._seen.items()
        }

    def checking(self, original: Function) -> Function:
        def check(graph: Any) -> None:
            if not self._job.is_mended:  # whose opset is not the checker's
                self._attempt(functools.partial(original, graph))

        return check

    def converting(self, original: Any) -> Function:
        def convert(node: dict[str, Any], **known: Any) -> Any:
            self._lookup = known["outputs_lookup"]
            if known["is_input"]:
                return original.__func__(node, **known)
            convert_one = self._weight if node["op"] == ops.VARIABLE else self._operator
            return convert_one(functools.partial(original.__func__, node), node, known)

        return convert

    def _weight(self, convert: Function, node: dict[str, Any], known: dict[str, Any]) -> Any:
        """The converter goes through a Python list, so it is given only the first number."""
        import onnx

        name, array = node["name"], known["weights"][node["name"]]
        first = {**known, "weights": {name: array.reshape(-1)[:1]}, "initializer": []}
        _, error = self._attempt(lambda: convert(**first))
        self.refused_weights.update({name: error} if error else {})
        tensor = _tensor(array, name)
        known["initializer"].append(tensor)
        port = onnx.helper.make_tensor_value_info(name, tensor.data_type, array.shape)
        return [port], (array.dtype,)

    def _operator(self, convert: Function, node: dict[str, Any], known: dict[str, Any]) -> Any:
        import onnx

        name, tensors = node["name"], known["initializer"]
        position = self._positions[re.sub(rf"^idx_{known['idx']}_", "", name)].pop(0)
        real, before = self._job.gives[position][1], len(tensors)
        read = [self._lookup[i][slot] for i, slot, *_ in node["inputs"] if i < len(self._lookup)]
        if self._job.is_mended:  # some converters assume other defaults than MXNet's
            node["attrs"] = {**operators.defaults(node["op"]), **node.get("attrs", {})}
        result, error = self._attempt(lambda: convert(**known))
        names = [f"{name}{slot or ''}" for slot in range(len(real))]
        made, believed = result or ([onnx.helper.make_node("Missing", [], names)], real)
        nodes = [part for part in made if isinstance(part, onnx.NodeProto)]
        held = [a.t for part in nodes for a in part.attribute if a.HasField("t")]
        constants = {t.name: _array(t) for t in (*tensors[before:], *held)}
        span = range(self._count, self._count + len(nodes))
        part = Part(span, [output.name for output in read], (), (), constants, error)
        self._seen[position], self._count = (len(self._lookup), part), span.stop
        if self._job.is_mended and believed:  # an Embedding's dtype attribute outlives a cast
            pairs = zip(believed, real)
            believed = [new if _are_floats(old, new) else old for old, new in pairs]
        return made, believed

    def _attempt(self, action: Function) -> tuple[Any, str]:
        try:
            return action(), ""
        except Exception as error:
            self.error = self.error or logs.text_of(error)
            return None, logs.text_of(error)


def _are_floats(*spellings: Any) -> bool:
    import numpy

    return all(dtypes.is_float(numpy.dtype(spelling).name) for spelling in spellings)


def _tensor(array: Array, name: str) -> Any:
    return importlib.import_module("onnx.numpy_helper").from_array(array, name)


def _array(tensor: Any) -> Array:
    """onnx before 1.12 reads a float16 that is stored as an integer as that integer."""
    import numpy
    import onnx

    if tensor.data_type == onnx.TensorProto.FLOAT16 and not tensor.raw_data:
        return numpy.array(tensor.int32_data, "uint16").view("float16")
    return numpy.ravel(importlib.import_module("onnx.numpy_helper").to_array(tensor))
