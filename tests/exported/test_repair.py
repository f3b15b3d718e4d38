import os
import random

import numpy
import pytest
from exported_models import (
    V2,
    assert_same_function,
    mx,
    operators,
    reported_difference,
    said,
    save,
    stored,
)

from mxdtype_nb.errors import InputError
from mxdtype_nb.exported import check, repair
from mxdtype_nb.exported.formats import paths

sym = mx.sym
x = sym.var("data")
IMAGE = (2, 4, 4, 4)  # equal sides, so that folding along a wrong axis would go unnoticed by shape


def conv(data=x, name="conv", **options):
    return sym.Convolution(data, name=name, **{"kernel": (1, 1), "num_filter": 4, **options})


def dense(**options):
    return sym.FullyConnected(x, num_hidden=4, name="dense", **options)


def norm(data, name="bn", **options):
    return sym.BatchNorm(data, name=name, **{"fix_gamma": False, **options})


def repaired(folder, symbol, shape=IMAGE, dtypes=None, values=None, **options):
    old, new = save(folder / "old", symbol, {"data": shape}, dtypes, values), folder / "new"
    options = {"target": "relay", "dtype": {"data": "float16"}, **options}
    assert check(old, **options).findings
    report = repair(old, new, shape={"data": shape}, **options)
    assert not report.findings
    assert not check(new, **options).findings
    assert not check(new, **{**options, "target": "mxnet"}).findings
    assert_same_function(old, new, shape)
    difference, scale = reported_difference(report)
    assert difference <= scale / 100
    return new, report


def shared_weight():
    weight = sym.var("weight")
    return norm(conv(name="a", weight=weight)) + conv(name="b", weight=weight)


def shared_by_two_folds():
    weight, bias = sym.var("weight"), sym.var("bias")
    first, second = (conv(name=name, weight=weight, bias=bias) for name in "ab")
    return norm(first, "bn0") + norm(second, "bn1")


FOLDED = {
    "plain": (lambda: norm(conv()), IMAGE),
    "fix_gamma": (lambda: norm(conv(), fix_gamma=True), IMAGE),
    "the default fix_gamma and eps": (lambda: sym.BatchNorm(conv(), name="bn"), IMAGE),
    "a large eps": (lambda: norm(conv(), eps=0.7), IMAGE),
    "no bias": (lambda: norm(conv(no_bias=True)), IMAGE),
    "groups": (lambda: norm(conv(num_group=2, kernel=(3, 3), pad=(1, 1))), IMAGE),
    "a negative axis": (lambda: norm(conv(), axis=-3), IMAGE),
    "one dimension": (lambda: norm(conv(kernel=(3,))), (2, 4, 6)),
    "dense": (lambda: norm(dense()), IMAGE),
    "dense on the last axis": (lambda: norm(dense(flatten=False), axis=2), (2, 4, 4)),
    "a shared weight": (shared_weight, IMAGE),
    "a weight shared by two folds": (shared_by_two_folds, IMAGE),
    "SyncBatchNorm": (lambda: sym.contrib.SyncBatchNorm(conv(), key="k", name="bn"), IMAGE),
}


@pytest.mark.parametrize("case", FOLDED)
def test_batch_norm_is_folded(case, tmp_path):
    build, shape = FOLDED[case]
    new, report = repaired(tmp_path, build(), shape)
    assert set(operators(new)) <= {"Convolution", "FullyConnected", "elemwise_add", "_npi_add"}
    assert "for inference only" in said(report)
    assert not check(new, target="relay", dtype="float16").findings


def two_readers():
    features = conv()
    return norm(features) + features


def also_an_output():
    features = conv()
    return sym.Group([norm(features), features])


KEPT = {
    "no layer before": (lambda: norm(sym.relu(conv())), IMAGE, {}, "directly before"),
    "two readers": (two_readers, IMAGE, {}, "something else reads"),
    "also an output": (also_an_output, IMAGE, {}, "something else reads"),
    "another axis": (lambda: norm(conv(), axis=3), IMAGE, {}, "axis"),
    "dense on a middle axis": (lambda: norm(dense(flatten=False)), (2, 4, 4), {}, "axis"),
    "overflow": (
        lambda: norm(conv(x * 0.001, no_bias=True), eps=1e-5),
        IMAGE,
        {"conv_weight": 300, "bn_moving_var": 0},
        "overflow float16",
    ),
    "underflow": (
        lambda: norm(conv(x * 1000)),
        IMAGE,
        {"bn_moving_var": 1e14},
        "underflow float16",
    ),
}


@pytest.mark.parametrize("case", KEPT)
def test_batch_norm_runs_in_float32_where_folding_is_not_exact(case, tmp_path):
    build, shape, values, reason = KEPT[case]
    new, report = repaired(tmp_path, build(), shape, values=values)
    assert operators(new).count("BatchNorm") == 1
    assert operators(new).count("Cast") == 2
    assert reason in said(report)
    assert "dtype must be a dict" in said(report)
    assert all(numpy.isfinite(array).all() for array in stored(new).values())


def test_channels_last_is_folded_along_the_last_axis(tmp_path):
    old = save(tmp_path / "old", norm(conv(layout="NHWC"), axis=3), {"data": IMAGE})
    report = repair(old, tmp_path / "new", shape={"data": IMAGE})
    before, after = stored(old), stored(tmp_path / "new")
    scale = before["bn_gamma"] / numpy.sqrt(before["bn_moving_var"] + 1e-3)
    expected = before["conv_weight"] * scale[:, None, None, None]
    numpy.testing.assert_allclose(after["conv_weight"], expected, rtol=1e-3)
    assert "could not be compared" in said(report)  # this layout needs cuDNN


def test_for_mxnet_batch_norm_gets_its_float32_parameters_back(tmp_path):
    names = [f"bn_{name}" for name in ("gamma", "beta", "moving_mean", "moving_var")]
    new, _ = repaired(
        tmp_path, norm(conv()), dtypes=dict.fromkeys(names, "float16"), target="mxnet"
    )
    assert operators(new) == ["Convolution", "BatchNorm"]
    assert {stored(new)[name].dtype.name for name in names} == {"float32"}


@pytest.mark.parametrize(
    ("bias", "kept", "words"), [(0.5, "float16", "Stored as float16"), (7e4, "float32", "overflow")]
)
def test_a_parameter_is_narrowed_only_if_it_fits(bias, kept, words, tmp_path):
    values = {"conv_bias": [bias, 0, 0, 0], "conv_weight": [[[[-2e4]], [[0]], [[0]], [[0]]]]}
    dtypes = {"conv_bias": "float32"}
    new, report = repaired(tmp_path, conv(x * 0 + 1), dtypes=dtypes, values=values)
    assert stored(new)["conv_bias"].dtype == kept
    assert words in said(report)


def test_missing_kernels_are_repaired_for_a_device(tmp_path):
    new, _ = repaired(tmp_path, sym.LRN(conv(), nsize=3), target="mxnet", device="cpu")
    net = mx.gluon.SymbolBlock.imports(f"{new}-symbol.json", ["data"], f"{new}-0000.params")
    output = net((mx.np if V2 else mx.nd).ones(IMAGE, dtype="float16")).asnumpy()
    assert output.dtype == "float16"
    assert numpy.isfinite(output).all()


def test_a_result_that_relay_types_differently_is_cast(tmp_path):
    repaired(tmp_path, sym.argmax(x, axis=1) + sym.max(x, axis=1))


@pytest.mark.parametrize("seed", range(8))
def test_any_network_keeps_its_function(seed, tmp_path):
    choose = random.Random(seed).choice
    tensors = [conv()]
    for n in range(8):
        a, b = tensors[-1], choose(tensors)
        layers = [
            conv(a, f"conv{n}", no_bias=choose([True, False])) * 0.3,
            norm(conv(a, f"conv{n}"), f"bn{n}", fix_gamma=choose([True, False])) * 0.3,
            norm(a, f"bn{n}", axis=choose([1, 2, -1])),
            sym.LeakyReLU(a, act_type=choose(["elu", "selu", "leaky"])),
            sym.square(sym.tanh(a)),
            a + b,
        ]
        tensors.append(choose(layers))
    repaired(tmp_path, norm(tensors[-1], "bn"))


def test_the_import_call_is_exact_and_the_shape_is_guessed(tmp_path):
    old = save(tmp_path / "old", norm(conv()), {"data": IMAGE}, epoch=7)
    report = repair(old, tmp_path / "a folder" / "new")
    load, call = (n.partition(": ")[2] for n in report.notes if n.startswith(("Load", "Import")))
    names = {"mx": mx}
    exec(load, names)
    assert set(names["args"]) == {"conv_weight", "conv_bias"}
    assert call == (
        'mod, params = relay.frontend.from_mxnet(sym, shape={"data": (1, 4, 224, 224)}, '
        'dtype={"data": "float16"}, arg_params=args, aux_params=aux)'
    )
    assert "guess" in said(report)


def test_nothing_is_written_if_a_fault_remains(tmp_path):
    weight = sym.var("weight")
    old = tmp_path / "old"
    save(old, sym.contrib.dequantize(x, weight, weight), {"data": (4,)})
    report = repair(old, tmp_path / "new", target="mxnet", dtype="float16")
    assert [finding.op for finding in report.findings] == ["_contrib_dequantize"]
    assert "Nothing was written" in said(report)
    assert not list(tmp_path.glob("new*"))


def test_a_comparison_that_shows_nothing_says_so(tmp_path):
    old = save(tmp_path / "old", norm(conv()) * 0, {"data": IMAGE})
    assert "shows little" in said(repair(old, tmp_path / "new", shape={"data": IMAGE}))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def old(tmp_path):
    return save(tmp_path / "old", norm(conv()), {"data": IMAGE})


@pytest.mark.parametrize("name", ["new-symbol.json", "new-0000.params"])
def test_a_file_is_replaced_only_with_force(name, old, tmp_path):
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="--force"):
        repair(old, tmp_path / "new")
    assert contents(tmp_path) == before
    repair(old, tmp_path / "new", force=True)
    after = contents(tmp_path)
    assert len(after) == 4
    assert [key for key in before if before[key] != after[key]] == [name]


@pytest.mark.parametrize("out", ["old", "old-symbol.json", "link"])
def test_the_originals_are_never_replaced(out, old, tmp_path):
    os.symlink(f"{old}-0000.params", tmp_path / "link-0000.params")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="original"):
        repair(old, tmp_path / out, force=True)
    assert contents(tmp_path) == before


def test_a_failure_half_way_leaves_the_old_pair(old, tmp_path):
    files = paths.locate(old, None)
    before = contents(tmp_path)
    with paths.staged(files.symbol) as folder:
        draft = paths.named(f"{folder}/new", 0)
        draft.params.write_text("new")  # and no symbol file, so that the second move fails
        with pytest.raises(FileNotFoundError):
            paths.publish({draft.symbol: files.symbol, draft.params: files.params}, force=True)
    assert contents(tmp_path) == before


def test_a_wrong_shape_or_folder_is_refused(old, tmp_path):
    with pytest.raises(InputError, match="does not take the shape"):
        repair(old, tmp_path / "new", shape={"data": (1, 3, 4, 4)})
    with pytest.raises(InputError, match="old-symbol"):
        repair(old, tmp_path / "old-symbol.json" / "new")
    assert len(contents(tmp_path)) == 2
