import json
import sys
from pathlib import Path

import pytest
from exported_models import RELAY, V2, mx, said, save

from mxdtype_nb.errors import InputError
from mxdtype_nb.exported import check, repair
from mxdtype_nb.report import Report

sym = mx.sym
x = sym.var("data")
MODEL = RELAY / "models" / "fp16_conv_fp32_bn"


def stack(count):
    out = x
    for n in range(count):
        out = sym.relu(sym.FullyConnected(out, num_hidden=4, name=f"fc{n}"), name=f"relu{n}")
    return out


def odd(finding):
    return [operand.parameter or operand.name for operand in finding.operands if operand.odd]


def test_every_conflict_is_listed_by_node_and_parameter(tmp_path):
    left_out = dict.fromkeys(["fc1_weight", "fc1_bias", "fc4_bias"], "float32")
    report = check(save(tmp_path / "m", stack(6), {"data": (1, 4)}, left_out))
    assert [(finding.layer, odd(finding)) for finding in report.findings] == [
        ("fc1 (FullyConnected)", ["fc1_weight", "fc1_bias"]),
        ("fc4 (FullyConnected)", ["fc4_bias"]),
    ]
    assert "data=float16" in said(report)


def test_a_wrong_input_is_one_finding_with_its_path(tmp_path):
    out = sym.FullyConnected(sym.tanh(x, name="tanh"), num_hidden=4, name="a")
    prefix = save(tmp_path / "m", sym.FullyConnected(out, num_hidden=4), {"data": (1, 4)})
    report = check(prefix, dtype="float32")
    (finding,) = report.findings
    names = {tensor.id: tensor.name for tensor in report.graph.tensors}
    assert [names[step] for step in finding.path] == ["data", "tanh_output"]
    assert odd(finding) == ["data"]
    assert finding.fixes[0].title == "Give the model data as float16"


def test_the_report_carries_the_graph(tmp_path):
    report = check(MODEL, target="relay", shape={"data": (2, 3, 5, 5)})
    conv, norm = report.graph.nodes[:2]
    assert (conv.op, conv.attrs["num_filter"]) == ("Convolution", "4")
    assert [port.name for port in conv.inputs] == ["data", "weight", "bias"]
    assert report.findings[0].nodes == (norm.id,)
    table = report.to_frame().set_index("name")
    assert list(table.loc["data", ["role", "dtype", "shape"]]) == ["input", "float16", (2, 3, 5, 5)]
    assert list(table.loc["bn0_gamma", ["role", "conflict"]]) == ["parameter", True]
    assert table.loc["conv0_output", "shape"] == (2, 4, 5, 5)
    report.save(tmp_path / "report.json")
    assert Report.load(tmp_path / "report.json") == report


def test_each_input_gets_the_dtype_that_suits_it(tmp_path):
    words = sym.Embedding(sym.var("tokens"), input_dim=9, output_dim=4, name="embed")
    shapes = {"tokens": (1,), "data": (1, 4)}
    report = check(save(tmp_path / "m", words + stack(1), shapes))
    assert not report.findings
    assert "tokens=float32, data=float16" in said(report)
    assert check(tmp_path / "m", target="relay", dtype={"tokens": "int32"}).findings


@pytest.mark.skipif(V2, reason="MXNet 2 has no SoftmaxOutput")
def test_a_label_follows_its_data(tmp_path):
    out = sym.SoftmaxOutput(sym.Cast(stack(1), dtype="float32"), name="softmax")
    prefix = save(tmp_path / "m", out, {"data": (1, 4)})
    assert not check(prefix, dtype="float16").findings
    assert check(prefix, dtype={"softmax_label": "float16"}).findings
    assert "largest difference" in said(repair(prefix, tmp_path / "new"))


def test_a_stale_dtype_attribute_is_found_and_repaired(tmp_path):
    out = sym.FullyConnected(x, sym.var("w", dtype="float32"), num_hidden=4, no_bias=True)
    prefix = save(tmp_path / "m", out, {"data": (1, 4)})
    (finding,) = check(prefix).findings
    assert (finding.kind, finding.dtypes, odd(finding)) == ("load", ("float16", "float32"), ["w"])
    for_relay = check(prefix, target="relay")
    assert not for_relay.findings
    assert "Relay ignores __dtype__" in said(for_relay)
    repair(prefix, tmp_path / "new", target="mxnet")
    assert not check(tmp_path / "new").findings


def test_missing_kernels_depend_on_the_device(tmp_path):
    out = sym.Convolution(x, kernel=(3, 3), num_filter=6, num_group=3, name="conv")
    out = sym.LRN(sym.Pooling(sym.BatchNorm(out, name="bn"), kernel=(2, 2)), nsize=3)
    prefix = save(tmp_path / "m", out, {"data": (1, 3, 8, 8)})
    assert not check(prefix).findings
    on_cpu = check(prefix, device="cpu").findings
    assert [(finding.kind, finding.op, finding.accepts[:2]) for finding in on_cpu] == [
        ("unsupported", "Convolution", ("float32", "float64")),
        ("unsupported", "LRN", ("float32",)),
    ]
    assert [finding.op for finding in check(prefix, device="gpu").findings] == ["LRN"]


def write_graph(folder, *nodes):
    graph = {
        "nodes": [{"op": "null", "name": "data", "inputs": []}, *nodes],
        "heads": [[len(nodes), 0, 0]],
        "attrs": {"mxnet_version": ["int", 10600]},
    }
    Path(folder, "m-symbol.json").write_text(json.dumps(graph))
    return folder / "m"


def node(op, source=0, **attrs):
    return {"op": op, "name": f"n{source}", "attrs": attrs, "inputs": [[source, 0, 0]]}


@pytest.mark.skipif(V2, reason="MXNet 2 checks this attribute")
def test_a_crash_of_mxnet_costs_only_the_shapes(tmp_path):
    divides_by_zero = node("Convolution", kernel="(1, 1)", num_filter="1", num_group="0")
    divides_by_zero["inputs"] *= 3
    prefix = write_graph(tmp_path, divides_by_zero)
    report = check(prefix, dtype="float16", shape={"data": (1, 1, 4, 4)})
    assert "MXNet crashed" in said(report)
    assert [tensor.dtype for tensor in report.graph.tensors] == ["float16", "float16"]
    assert check(MODEL, target="relay").findings


def test_what_cannot_be_checked_is_said(tmp_path):
    prefix = write_graph(tmp_path, node("Custom", op_type="mine"), node("gammaln", 1))
    report = check(prefix, target="relay", dtype="float16")
    assert not report.findings
    assert "Custom operators were not checked" in said(report)
    assert "not known to convert Custom, gammaln" in said(report)


@pytest.mark.skipif(V2, reason="MXNet 2 builds control flow differently")
def test_control_flow_is_checked_and_kept(tmp_path):
    weight = sym.var("weight", shape=(4,))
    out, _ = sym.contrib.foreach(lambda row, states: (row * weight, states), x, [])
    prefix = save(tmp_path / "m", out, {"data": (2, 4)})
    assert not check(prefix, dtype="float16").findings
    assert [finding.op for finding in check(prefix, dtype="float32").findings] == ["_foreach"]
    report = repair(prefix, tmp_path / "new", dtype="float32", shape={"data": (2, 4)})
    assert "largest difference" in said(report)


def test_a_missing_mxnet_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "mxnet", None)
    with pytest.raises(InputError, match="MXNet is not installed"):
        check(MODEL)


def test_depth_needs_no_recursion(tmp_path):
    depth = 3 * sys.getrecursionlimit()
    prefix = write_graph(tmp_path, *(node("rsqrt", n) for n in range(depth)))
    report = check(prefix, target="relay", dtype="float16", shape={"data": (2,)})
    assert len(report.findings) == depth
    assert len(report.findings[-1].path) < 30
    assert report.findings[-1].path[0] == report.graph.tensors[0].id
    assert not repair(prefix, tmp_path / "new", dtype="float16", shape={"data": (2,)}).findings


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": "tflite"}, "mxnet, relay or onnx"),
        ({"device": "tpu"}, "cpu or gpu"),
        ({"dtype": "fp16"}, "not a dtype"),
        ({"dtype": {"image": "float16"}}, "the inputs are: data"),
        ({"dtype": {"conv0_weight": "float16"}}, "a stored parameter"),
        ({"shape": (1, 3)}, "name its input"),
        ({"shape": {"data": (1, -3)}}, "positive whole numbers"),
        ({"epoch": -1}, "whole number"),
    ],
)
def test_a_bad_option_is_named(options, words):
    with pytest.raises(InputError, match=words):
        check(MODEL, **options)
