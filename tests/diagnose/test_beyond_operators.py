"""Faults that no operator's kernel reports: data, Python's own refusals, inference, the kvstore."""

import multiprocessing

import pytest
from shells import Shell, isolated, only_v1

pytestmark = only_v1
one_release = pytest.mark.one_release

DATASET = """\
rows = [np.ones(n, "float32") for n in {}]
labels = {}
loader = gluon.data.DataLoader(list(zip(rows, labels)), 4{})
"""
READ = "batches = [(x, y) for x, y in loader]"


def found_and_mended(shell, cell, options=""):
    found = shell.watch(cell, options).finding
    assert found.fixes[0].status == "verified", found.fixes[0].checked
    shell.ok(shell.take_fix())
    return found


@one_release
def test_ragged_samples_are_named_and_padded(shell):
    shell.ok(DATASET.format([3, 3, 3, 3, 3, 3, 2, 3], "np.arange(8)", ""))
    found = found_and_mended(shell, READ)
    assert found.headline.startswith("field 0 of the dataset's samples has items of different")
    assert found.meaning.startswith("sample 6 is (2,) and another is (3,)")
    assert found.origin.source.startswith("rows =")
    assert shell.variables["batches"][1][0].asnumpy()[2].tolist() == [1, 1, 0]


@pytest.mark.parametrize("workers", ["", ", num_workers=1, thread_pool=True", ", num_workers=1"])
@one_release
@isolated
def test_text_in_a_dataset_is_kept_out_of_the_arrays(workers):
    multiprocessing.set_start_method("fork", force=True)  # as in a kernel
    with Shell() as shell:
        shell.ok(DATASET.format([3] * 4, "['a.jpg', 'b.jpg', 'c.jpg', 'd.jpg']", workers))
        found = found_and_mended(shell, READ)
        assert found.headline == "field 1 of the dataset's samples holds text, such as 'a.jpg'"
        assert found.origin.source.startswith("labels =")
        assert shell.variables["batches"][0][1][-1] == "d.jpg"


@one_release
@pytest.mark.parametrize("dtype", ["np.longlong", "np.uint32", "np.uint64", "object"])
def test_ids_get_a_dtype_that_merges_none_of_them(shell, dtype):
    shell.ok(f"ids = np.array([2**31 + 1, 2**31 + 2], {dtype})")
    found = found_and_mended(shell, "held = nd.array(ids, dtype=ids.dtype)")
    assert "int64 holds all its values" in found.meaning
    assert shell.variables["held"].asnumpy().tolist() == [2**31 + 1, 2**31 + 2]


def test_another_error_beside_such_data_is_no_finding(shell):
    outcome = shell.watch("nd.array(np.ones(2, 'uint16'), dtype='no such')")
    assert (type(outcome.error), outcome.report.findings) == (TypeError, ())


@one_release
@pytest.mark.parametrize(
    "call", ["mx.image.imrotate(image, 30)", "nd.concatenate([nd.ones((1, 4, 4)), image])"]
)
def test_a_refusal_in_mxnets_python_has_an_origin_and_a_fix(shell, call):
    found = found_and_mended(shell, f"image = nd.ones((3, 4, 4), dtype='uint8')\nresult = {call}")
    assert (found.fault.line, found.origin.line, "uint8" in found.dtypes) == (3, 2, True)


@one_release
@isolated
def test_where_no_dtype_would_do_the_fault_is_mxnets():
    with Shell() as shell:
        shell.ok("mx.npx.set_np()")
        outcome = shell.watch("gluon.data.vision.transforms.Rotate(30)(mx.np.ones((3, 4, 4)))")
        assert (type(outcome.error), outcome.report.findings) == (TypeError, ())
        assert "the fault is MXNet's own" in outcome.output


def test_a_variable_whose_dtype_cannot_be_inferred(shell):
    found = found_and_mended(
        shell,
        """\
table = mx.sym.var("table", shape=(5, 4))
graph = mx.sym.FullyConnected(mx.sym.take(table, mx.sym.var("ids")), num_hidden=2)
graph.simple_bind(mx.cpu(), ids=(3,), type_dict={"ids": "int32"}).forward()
""",
    )
    assert (found.kind, found.headline) == ("mismatch", "MXNet cannot infer the dtype of table")
    assert found.origin.line == 2


@one_release
@isolated
def test_a_custom_operator_without_infer_type():
    with Shell() as shell:
        shell.ok("""\
class Scale(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], in_data[0] * in_data[1])

@mx.operator.register("scale")
class ScaleProp(mx.operator.CustomOpProp):
    def list_arguments(self):
        return ["data", "factor"]

    def infer_shape(self, shapes):
        return [shapes[0]] * 2, [shapes[0]], []

    def create_operator(self, ctx, shapes, dtypes):
        return Scale()
""")
        found = found_and_mended(
            shell,
            """\
graph = mx.sym.Custom(mx.sym.var("data"), op_type="scale", name="s")
mx.mod.Module(graph, label_names=None).bind([("data", (2,))], for_training=False)
""",
        )
        assert found.headline == "MXNet cannot infer the dtype of s_factor"
        assert "def infer_type" in found.fixes[0].edits[0].after


@isolated
def test_gradient_compression_is_blamed_itself():
    with Shell() as shell:
        found = shell.watch(
            """\
store = mx.kv.create("device")
store.set_gradient_compression({"type": "2bit", "threshold": 0.5})
weights = nd.ones((4, 8)).astype("float16")
store.init(0, weights)
store.push(0, [weights, weights.as_in_context(mx.cpu(1))])
store.pull(0, out=weights)
""",
        ).finding
        assert (found.kind, found.fault.line) == ("unsupported", 6)
        fix = found.fixes[0]
        assert (fix.title, fix.status) == ("Turn gradient compression off", "verified")
        assert fix.no_cell.startswith("In[3], line 3 has run, and cannot be undone")


@pytest.mark.parametrize(("stored", "pushed"), [("float32", "float16"), ("float64", "float32")])
@isolated
def test_a_sparse_push_of_another_dtype_does_not_kill_the_process(stored, pushed):
    with Shell() as shell:
        shell.ok(f"""\
def rows(dtype):
    return nd.ones((2, 2), dtype=dtype).tostype("row_sparse")

store = mx.kv.create("local")
store.init(0, rows("{stored}"))
""")
        push = 'store.push(0, [rows("{0}"), rows("{0}")])'
        assert set(shell.watch(push.format(pushed)).finding.dtypes) == {stored, pushed}
        assert shell.watch(push.format(stored)).error is None


def test_variables_may_share_a_name(shell):
    outcome = shell.watch("""\
graph = mx.sym.var("a") + mx.sym.var("a") * 2
executor = graph.bind(mx.cpu(), [nd.ones(2), nd.ones(2)], [nd.zeros(2), nd.zeros(2)])
executor.forward(is_train=True)
executor.backward(nd.ones(2))
""")
    assert outcome.error is None, outcome.output


@one_release
def test_the_origin_of_a_batch_from_a_loaders_thread(shell):
    found = shell.watch("""\
pixels = np.random.rand(4, 3)
loader = gluon.data.DataLoader(pixels, 2, thread_pool=True, num_workers=1)
nd.dot(next(iter(loader)), nd.ones(3))
""").finding
    assert found.origin.source.startswith("pixels =")
