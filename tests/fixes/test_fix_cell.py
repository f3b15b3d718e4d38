"""The fix cell lets the live session go on: it repeats nothing, and loses nothing."""

import html.parser
import json
import multiprocessing
import random
from pathlib import Path

import numpy as np
import pytest
from shells import Shell, in_a_fork, isolated, only_v1

from mxdtype_nb.session import latest
from mxdtype_nb.session.progress import Progress
from mxdtype_nb.views.page import to_page

MODEL = """\
class Net(nn.Block):
    def __init__(self):
        super().__init__()
        self.dense = nn.Dense(1, in_units=2)
        self.offset = nd.ones((1, 1))

    def forward(self, x):
        return self.dense(x)

    def predict(self, x):
        return self(x).as_nd_ndarray() + nd.ones((1, 1))

    def shifted(self, x):
        return self(x).as_nd_ndarray() + self.offset
"""
BUILD = "net = Net()\nnet.initialize()\nnet.cast('float64')"
TRAINER = "trainer = gluon.Trainer(net.collect_params(), 'sgd', {'momentum': 0.9})"
TRAIN = """\
for _ in range(3):
    with autograd.record():
        loss = ((net(xp.ones((1, 2), dtype='float64')) - 5) ** 2).sum()
    loss.backward()
    trainer.step(1)
"""
PREDICT = "answer = net.predict(xp.ones((1, 2), dtype='float64')).asnumpy().item()"
SHIFTED = PREDICT.replace("predict", "shifted")
MISMATCH = "total = (nd.ones(2) + nd.ones(2, dtype='float64')).asnumpy()"


def weights(shell):
    parameters = shell.variables["net"].collect_params().values()
    return np.concatenate([parameter.data().asnumpy().ravel() for parameter in parameters])


def run_all(shell, *cells):
    for cell in cells:
        shell.ok(cell)


def fix_in(finding, cell):
    """The number of the first fix that edits this cell, and that fix after its trial."""
    numbered = enumerate(finding.fixes, 1)
    number, fix = next((number, fix) for number, fix in numbered if fix.edits[0].file == cell)
    return number, latest.tried(fix, Progress())


def test_a_method_is_corrected_in_the_live_class(shell):
    run_all(shell, MODEL, BUILD, TRAINER, TRAIN)
    before = {name: shell.variables[name] for name in ("Net", "net", "trainer")}
    trained = weights(shell)
    assert shell.watch(PREDICT).finding.fixes[0].edits[0].file == "In[3]"
    shell.ok(shell.take_fix())
    assert all(shell.variables[name] is thing for name, thing in before.items())
    assert shell.variables["answer"] == pytest.approx(trained.sum() + 1)


def test_it_reaches_objects_without_a_name_and_those_of_a_subclass(shell):
    subclass = "class Big(Net):\n    def predict(self, x):\n        return super().predict(x)"
    run_all(shell, MODEL, subclass, "nets = [Net(), Big()]")
    shell.ok("for one in nets:\n    one.initialize()\n    one.cast('float64')")
    nets = list(shell.variables["nets"])
    shell.watch("answers = [one.predict(xp.ones((1, 2), dtype='float64')) for one in nets]")
    shell.ok(shell.take_fix())
    assert shell.variables["nets"] == nets


def test_an_object_of_an_older_class_of_that_name_stays_as_it_is(shell):
    older = MODEL.replace("+ nd.ones((1, 1))\n\n    def shifted", "* 0\n\n    def shifted")
    run_all(shell, older, BUILD, "baseline = net", MODEL, BUILD)
    shell.watch(PREDICT)
    shell.ok(shell.take_fix())
    assert shell.ok("baseline.predict(xp.ones((1, 2), dtype='float64')).asscalar()").value == 0


def test_no_decorator_default_or_class_body_runs_again(shell):
    shell.ok(
        "import functools\nruns = []\n"
        "def logged(function):\n    runs.append('decorator')\n"
        "    return lambda *args: function(*args)\n"
        "class Tools:\n    runs.append('body')\n    @staticmethod\n    @logged\n"
        "    def shift(x, note=runs.append('default')):\n        return x + nd.ones(2)"
    )
    shell.watch("out = Tools.shift(nd.ones(2, dtype='float64'))")
    shell.ok(shell.take_fix())
    assert shell.variables["out"].dtype == np.float64
    assert shell.variables["runs"] == ["body", "default", "decorator"]


def test_a_closure_that_was_made_before_is_corrected(shell):
    shell.ok(
        "def shifter(size):\n    def shift(x):\n        return x + nd.ones(size)\n"
        "    return shift\nshort, long = shifter(2), shifter(3)"
    )
    shell.watch("out = short(nd.ones(2, dtype='float64'))")
    shell.ok(shell.take_fix())
    assert shell.ok("long(nd.ones(3, dtype='float64')).dtype").value == np.float64


def test_a_lambda_is_corrected_where_it_is_held(shell):
    shell.ok("steps = {'shift': lambda x: x + nd.ones(2)}\nsteps['other'] = 1")
    shell.watch("out = steps['shift'](nd.ones(2, dtype='float64'))")
    shell.ok(shell.take_fix())
    assert (shell.variables["out"].dtype, shell.variables["steps"]["other"]) == (np.float64, 1)


@only_v1
@pytest.mark.parametrize("workers", [0, 1])
@isolated
def test_a_second_loader_and_its_running_workers_are_corrected(workers):
    multiprocessing.set_start_method("fork", force=True)  # as outside the tests
    with Shell() as shell:
        shell.ok(
            "def prepare(row):\n    return row + nd.ones(4)\n"
            "rows = gluon.data.SimpleDataset([nd.ones(4, dtype='float64')] * 4)\n"
            f"first = gluon.data.DataLoader(rows.transform(prepare), 2, num_workers={workers})\n"
            f"other = gluon.data.DataLoader(rows.transform(prepare), 4, num_workers={workers})"
        )
        number, _ = fix_in(shell.watch("sums = [b.sum() for b in first]").finding, "In[3]")
        shell.ok(shell.take_fix(number))
        assert shell.ok("[batch.sum().asscalar() for batch in other]").value == [32]
        shell.ok("del first, other")


@only_v1
def test_a_hybridized_model_drops_its_cached_graph(shell):
    shell.ok(
        "class Shift(gluon.HybridBlock):\n"
        "    def hybrid_forward(self, F, x):\n"
        "        return F.broadcast_add(x, F.ones((1, 2), dtype='int32'))\n"
        "net = nn.HybridSequential()\n"
        "net.add(nn.Dense(2), Shift())\n"
        "net.initialize()\n"
        "net.hybridize(static_alloc=True)"
    )
    net = shell.variables["net"]
    shell.watch("net(nd.ones((1, 2))).asnumpy()")
    cell = shell.take_fix()
    assert "net.hybridize(static_alloc=True)" in cell
    shell.ok(cell)
    assert shell.variables["net"] is net


def test_a_module_is_corrected_without_running_it_again(shell, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("kept_model.py").write_text(
        "from mxnet import nd\nweight = nd.ones(2, dtype='float64')\n"
        "def predict():\n    return weight * nd.ones(2)\n"
    )
    shell.ok("import kept_model\nfrom kept_model import predict\nkept_model.weight *= 3")
    fix = shell.watch("out = predict().asnumpy()").finding.fixes[0]
    assert "kept_model.py" not in fix.cost
    Path("kept_model.py").write_text(fix.edits[0].after)
    shell.ok(shell.take_fix())
    assert list(shell.variables["out"]) == [3, 3]
    shell.ok("import sys\ndel sys.modules['kept_model']")


def test_an_array_that_a_constructor_made_is_cast_in_the_trained_model(shell):
    run_all(shell, MODEL, BUILD, TRAINER, TRAIN)
    net, trained = shell.variables["net"], weights(shell)
    shell.watch(SHIFTED)
    fixes = shell.tried_fixes()
    shell.ok(next(f.cell for f in fixes if "self.offset = nd.ones((1, 1), dtype=" in f.cell))
    assert (shell.variables["net"], list(weights(shell))) == (net, list(trained))
    assert net.offset.dtype == np.float64


def test_data_keeps_what_a_function_has_done_to_it(shell):
    shell.ok("pixels = nd.full(2, 255)\nother = pixels[:1]")
    run_all(shell, "def scale():\n    global pixels\n    pixels = pixels / 255", "scale()")
    number, _ = fix_in(shell.watch("pixels + nd.ones(2, dtype='float64')").finding, "In[3]")
    assert list(shell.ok(shell.take_fix(number)).value.asnumpy()) == [2, 2]
    assert shell.variables["other"].dtype == np.float64


def test_random_batches_keep_their_values_and_their_labels(shell):
    shell.ok("batches = [(nd.random.uniform(shape=(2, 3)), nd.arange(2)) for _ in range(3)]")
    before = [x.asnumpy().tolist() for x, _ in shell.variables["batches"]]
    cell = "for x, y in batches:\n    x + nd.ones((2, 3), dtype='float64')"
    shell.ok(shell.take_fix(fix_in(shell.watch(cell).finding, "In[3]")[0]))
    batches = shell.variables["batches"]
    assert [x.asnumpy().tolist() for x, _ in batches] == before
    assert {(x.dtype, y.dtype) for x, y in batches} == {(np.float64, np.float32)}


def test_a_weight_made_by_hand_keeps_its_gradient_and_its_place_in_a_list(shell):
    shell.ok("w = nd.ones(2)\nw.attach_grad()\nparams = [w]\nw[:] = 3\nwide = 'float64'")
    cell = "with autograd.record():\n    y = w * nd.ones(2, dtype=wide)\ny.backward()"
    shell.ok(shell.take_fix(fix_in(shell.watch(cell).finding, "In[3]")[0]))
    w = shell.variables["w"]
    assert shell.variables["params"][0] is w
    assert (list(w.asnumpy()), list(w.grad.asnumpy())) == ([3, 3], [1, 1])


def test_a_variable_that_was_bound_again_keeps_its_latest_value(shell):
    run_all(shell, "rows = nd.ones(4, dtype='int32')\nfirst = rows[:2]", "rows = nd.zeros(9)")
    shell.ok(fix_in(shell.watch("first + nd.ones(2, dtype='float16')").finding, "In[3]")[1].cell)
    rows = shell.variables["rows"]
    assert (shell.variables["first"].dtype, rows.dtype, rows.size) == (np.float16, np.float32, 9)


@only_v1
@pytest.mark.parametrize("optimizer", ["'sgd', {'momentum': 0.9, ", "'adam', {'epsilon': 1, "])
def test_a_live_trainer_gets_master_copies_and_keeps_its_state(shell, optimizer):
    shell.ok(
        "net = nn.Dense(1, in_units=2, use_bias=False, dtype='float16')\nnet.initialize('ones')\n"
        f"trainer = gluon.Trainer(net.collect_params(), {optimizer}'learning_rate': 0.1}})\n"
        "def step(x):\n    with autograd.record():\n        loss = net(x).sum()\n"
        "    loss.backward()\n    trainer.step(1)"
    )
    shell.watch("step(nd.ones((1, 2), dtype='float16'))", "--as-gpu")
    trainer = shell.variables["trainer"]
    momentum = shell.variables["mx"].base._as_list(trainer._updaters[0].states[0])[0].asnumpy()
    shell.watch("step(nd.ones((1, 2)))", "--as-gpu")
    corrections, _, resumed = shell.take_fix().rpartition("\n# In[5]")
    for _ in range(2):
        shell.ok(corrections)
    master, state = sorted(trainer._updaters[0].states[0], key=lambda part: np.size(part) != 1)
    kept = [a for part in (master, state) for a in shell.variables["mx"].base._as_list(part)]
    assert {array.dtype for array in kept} == {np.float32}
    assert any((array.asnumpy() == momentum).all() for array in kept)
    shell.ok("%%mxdtype --as-gpu\n#" + resumed)
    assert (shell.variables["trainer"], trainer.optimizer.num_update) == (trainer, 2)


@only_v1
def test_a_symbol_is_built_again_and_its_module_takes_over_the_parameters(shell):
    shell.ok(
        "graph = mx.sym.FullyConnected(mx.sym.var('data'), num_hidden=2, name='dense')\n"
        "graph = graph.astype('float16').reshape((1, 2, 1, 1))\n"
        "graph = mx.sym.LRN(graph, nsize=1, alpha=0, knorm=1)\n"
        "module = mx.mod.Module(graph, label_names=None)\n"
        "module.bind([('data', (1, 3))], for_training=False)\n"
        "module.init_params(mx.init.Uniform(1))"
    )
    weight = shell.variables["module"].get_params()[0]["dense_weight"].asnumpy()
    shell.watch(
        "module.forward(mx.io.DataBatch([nd.ones((1, 3))]))\n"
        "out = module.get_outputs()[0].asnumpy().ravel()"
    )
    cell = shell.take_fix()
    for _ in range(2):
        shell.ok(cell)
        assert shell.variables["out"] == pytest.approx(weight.sum(axis=1), abs=2e-3)


@pytest.mark.parametrize(
    ("made", "other", "reason"),
    [
        ("nd.array([1.5, 2.5], dtype='int32')", "float32", "may have lost its fractions"),
        ("nd.array([20000001, 1])", "float64", "float32 has already rounded"),
    ],
)
def test_values_that_are_lost_already_leave_no_cell(shell, made, other, reason):
    shell.ok(f"prices = {made}")
    number, fix = fix_in(shell.watch(f"prices * nd.ones(2, dtype='{other}')").finding, "In[3]")
    assert (fix.status, fix.cell, reason in fix.no_cell) == ("verified", "", True)
    assert fix.no_cell.endswith("run the notebook again from In[3]")
    assert shell.take_fix(number) is None
    assert f"-prices = {made}" in shell.ok(f"%mxdtype fix {number}").output


@pytest.mark.parametrize("trials", ["on", "off"])
def test_what_the_failed_cell_has_done_is_not_done_again(shell, monkeypatch, trials):
    monkeypatch.setenv("MXDTYPE_TRIALS", trials)
    shell.ok(f"import os, pandas\ntable = pandas.DataFrame({{'a': [510.0]}})\n{MODEL}")
    Path("model.json").write_text("last week's")
    changes = (
        "table['a'] /= 255\ntrainer.set_learning_rate(trainer.learning_rate / 2)\n"
        "os.replace('model.json', 'model.bak')\nopen('model.json', 'w').write('new')"
    )
    shell.watch("\n".join([BUILD, TRAINER, TRAIN, changes, "net(xp.ones((1, 2))).asnumpy()"]))
    trained, cell = weights(shell), shell.take_fix()
    assert cell.partition("\n")[2].startswith("# In[4], from line 16\nnet(xp.ones((1, 2), dtype=")
    for _ in range(2):
        shell.ok(cell)
    assert list(weights(shell)) == list(trained)
    assert (shell.variables["table"]["a"][0], shell.variables["trainer"].learning_rate) == (
        2,
        0.005,
    )
    assert Path("model.bak").read_text() == "last week's"


def test_a_branch_goes_on_from_within(shell):
    shell.ok("runs = []")
    shell.watch(f"if not runs:\n    runs.append(1)\n    {MISMATCH}\n    runs.append(2)\nruns")
    assert shell.ok(shell.take_fix()).value == [1, 2]


def test_statements_on_one_line_are_told_apart(shell):
    shell.watch(f"runs = []\nruns.append(1); {MISMATCH}; runs.append(2)")
    shell.ok(shell.take_fix())
    assert shell.variables["runs"] == [1, 2]


def test_after_a_late_error_only_what_it_spoiled_runs_again(shell):
    shell.ok("maps, price = nd.ones((1, 3, 4, 4), dtype='float16'), nd.full(1, 510)")
    fix = shell.watch(
        "calmed = nd.LRN(maps, nsize=3)\nprice /= 255\nprice += len(calmed)\n"
        "doubled = calmed * 2\ntotal = doubled.sum().asscalar()"
    ).finding.fixes[0]
    assert "lines 2, 5 run a second time" in fix.cost
    shell.ok(fix.cell)
    assert shell.variables["total"] == pytest.approx(96 / 2**0.75, rel=1e-2)
    assert shell.variables["price"].asscalar() == 3


def test_after_wrong_values_only_what_they_spoiled_runs_again(shell):
    shell.ok("runs = []")
    shell.watch(
        "total = nd.full(100, 900, dtype='float16').sum()\n"
        "runs.append(total.shape)\nhalf = total.asscalar() / 2",
        "--values",
    )
    shell.ok(shell.take_fix())
    assert (shell.variables["half"], len(shell.variables["runs"])) == (45000, 1)


def test_a_step_that_failed_gets_its_gradients_again(shell):
    run_all(shell, MODEL, BUILD, TRAINER, TRAIN, "net.cast('float32')")
    shell.watch(
        "with autograd.record():\n    loss = net(xp.ones((1, 2))).sum()\n"
        "loss.backward()\ntrainer.step(1)\nnet.dense.weight.data().asnumpy()"
    )
    before = weights(shell)
    shell.ok(shell.take_fix())
    assert list(weights(shell)) != list(before)


def test_a_loop_that_starts_over_starts_its_tallies_again(shell):
    shell.ok("rows = [nd.ones(1), nd.ones(1), nd.ones(1, dtype='float64')]")
    fix = shell.watch(
        "sums, seen = [], 0\nfor row in rows:\n    seen += 1\n    sums.append(row + nd.ones(1))"
    ).finding.fixes[0]
    assert "the loop at In[4], line 3 starts over after 2 passes" in fix.cost
    shell.ok(fix.cell)
    assert (len(shell.variables["sums"]), shell.variables["seen"]) == (3, 3)


def test_training_that_starts_over_keeps_its_weights_and_its_records(shell):
    run_all(shell, MODEL, BUILD, TRAINER)
    loop = TRAIN.replace("_ in range(3)", "epoch in range(5)")
    fix = shell.watch(
        f"best = float('inf')\n{loop}    best = min(best, epoch)\n"
        "    if epoch == 3:\n        net(xp.ones((1, 2))).asnumpy()"
    ).finding.fixes[0]
    assert "starts over after 3 passes, from the weights that it had reached" in fix.cost
    assert "best = float" not in fix.cell


def test_a_used_data_iterator_is_reset(shell):
    shell.ok("batches = mx.io.NDArrayIter(np.ones((6, 2), 'float32'), batch_size=2)")
    shell.watch(
        "sums = []\nfor batch in batches:\n"
        "    sums.append(batch.data[0] + nd.ones((2, 2), dtype='float64'))"
    )
    shell.ok(shell.take_fix())
    assert len(shell.variables["sums"]) == 3


@pytest.mark.parametrize(
    ("failing", "reason"),
    [
        ("for row in rows:\n    row /= 4\n    row + wide", "rows has changed since line 2"),
        ("scale(rows[0]) + wide", "rows has changed since line 2"),
        ("add(rows[0])", "has already changed rows in place"),
        ("while rows:\n    rows.pop(0) + wide", "rows has changed since line 2"),
        ("for row in items:\n    row + wide", "has taken items from items"),
        ("maps = nd.LRN(maps, nsize=3)\nmaps.asnumpy()", "maps has changed since line 2"),
    ],
)
def test_data_that_the_statement_at_fault_has_changed_leaves_no_cell(shell, failing, reason):
    shell.ok(
        "rows, wide = [nd.full(1, 8), nd.full(1, 12)], nd.ones(1, dtype='float64')\n"
        "items, maps = iter(rows), nd.random.uniform(shape=(1, 3, 4, 4)).astype('float16')\n"
        "def scale(row):\n    row /= 4\n    return row\n"
        "def add(row):\n    row /= 4\n    return row + wide"
    )
    shell.watch(failing)
    for fix in shell.tried_fixes():
        assert (fix.cell, reason in fix.no_cell) == ("", True)
        assert fix.no_cell.endswith("run the notebook again from In[3]")


def test_a_loop_that_would_replace_a_trained_model_leaves_no_cell(shell):
    shell.ok(MODEL)
    body = "\n".join([BUILD, TRAINER, TRAIN, "net(xp.ones((1, 2))).asnumpy()"])
    fix = shell.watch("for fold in range(2):\n    " + body.replace("\n", "\n    ")).finding.fixes[0]
    assert fix.no_cell.startswith("line 2 would replace the trained model in net")


def test_a_mask_of_infinities_is_no_ruined_model(shell):
    run_all(shell, MODEL, BUILD, TRAINER)
    shell.ok(
        "net.mask = gluon.Constant(*['mask'] * (xp is nd), np.array([-np.inf], 'float32'))\n"
        "net.mask.initialize()"
    )
    total = "    total = nd.full(100, 900, dtype='float16').sum().asscalar()"
    assert shell.watch(TRAIN + total, "--values").finding.fixes[0].cell


@pytest.mark.parametrize(
    "between", ["%%time\nnet(xp.ones((1, 2), dtype='float64'))", "net.casst()"]
)
def test_it_holds_no_timed_or_failed_cell(shell, between):
    run_all(shell, MODEL, BUILD)
    shell.run(between)
    shell.watch(SHIFTED)
    cell = shell.take_fix()
    assert "%%time" not in cell
    assert "casst" not in cell
    shell.ok(cell)


def test_a_cell_that_failed_before_the_extension_was_loaded_is_no_obstacle(shell):
    shell.ok("%unload_ext mxdtype_nb")
    run_all(shell, MODEL, BUILD)
    shell.run("net.casst()")
    shell.run(SHIFTED)
    shell.run(SHIFTED)
    shell.ok("%load_ext mxdtype_nb")
    fix = shell.ok("%mxdtype").finding.fixes[0]
    assert (fix.status, [edit.file for edit in fix.edits]) == ("verified", ["In[4]"])
    shell.ok(fix.cell)


@only_v1
@isolated
def test_a_deleted_cast_is_undone_in_the_live_model():
    with Shell() as shell:
        shell.ok("from mxnet.contrib import amp\namp.init()\nnet = nn.HybridSequential()")
        shell.ok("net.add(nn.Conv2D(4, 3), nn.BatchNorm(), nn.Dense(2))\nnet.initialize()")
        shell.ok("net.cast('float16')")
        cell = (
            "trainer = gluon.Trainer(net.collect_params(), 'sgd')\n"
            "amp.init_trainer(trainer)\n"
            "with autograd.record():\n"
            "    with amp.scale_loss(net(nd.ones((2, 3, 8, 8))).sum(), trainer) as scaled:\n"
            "        autograd.backward(scaled)\n"
            "trainer.step(2)"
        )
        assert shell.watch(cell, "--as-gpu").finding.fixes[0].title.startswith("Remove net.cast")
        shell.ok(shell.take_fix())
        assert weights(shell).dtype == np.float32


def test_a_second_fix_does_not_bring_back_the_cell_that_the_first_replaced(shell):
    run_all(shell, "%mxdtype on", "table = xp.ones((2, 1))", MODEL, BUILD)
    shell.run("out = net(xp.ones((2, 2)))\nout.wait_to_read()")
    shell.ok(shell.take_fix())
    shell.run("(out.as_nd_ndarray() + table.as_nd_ndarray()).asnumpy()")
    second = shell.take_fix()
    assert "net(xp.ones((2, 2)))" not in second
    shell.ok(second)


def test_a_second_fix_to_a_class_builds_on_the_first(shell):
    run_all(shell, MODEL, BUILD)
    for cell in (PREDICT, SHIFTED):
        assert shell.watch(cell).finding.fixes[0].status == "verified"
        shell.ok(shell.take_fix())
    run_all(shell, PREDICT, SHIFTED)


def test_copy_gives_the_text_of_the_fix_cell(shell):
    class Copies(html.parser.HTMLParser):
        def handle_starttag(self, tag, attrs):
            copies.extend(json.loads(text) for name, text in attrs if name == "data-copy")

    run_all(shell, MODEL, BUILD)
    report, copies = shell.watch(PREDICT, "--as-gpu").report, []
    Copies().feed(to_page(report))
    cell = shell.take_fix()
    assert cell in copies
    assert cell.partition("\n")[0].endswith(" --update=Net")


SESSION = """\
import collections, pandas
runs = collections.Counter()
def ran(name):
    runs[name] += 1
    return 1
table, pixels, log = pandas.DataFrame({'a': [1.0]}), nd.ones(2), []
maps = nd.ones((1, 3, 4, 4), dtype='float16')
data = gluon.data.SimpleDataset([1.0])
"""
BYSTANDERS = [
    "ran({n})",
    "runs[{n}] += 1",
    "table['a'] /= 1 + ran({n})",
    "pixels /= 1 + ran({n})",
    "pixels = pixels * ran({n})",
    "data = data.transform(lambda x, one=ran({n}): x / 2)",
    "log.append(ran({n}))",
    "trainer.set_learning_rate(trainer.learning_rate / (1 + ran({n})))",
    "noise{n} = nd.random.uniform(shape=ran({n}))",
    "for _ in range(ran({n})):\n    pixels += 1",
    "if ran({n}):\n    pixels[0] = 3",
    "with autograd.pause():\n    copy{n} = net.dense.weight.data() * ran({n})",
    "def helper{n}(count=ran({n})):\n    return count",
    "class Holder{n}:\n    count = ran({n})",
    "open('out{n}.txt', 'a').write('x' * ran({n})); pass",
]
# What comes before the fault, the statement at fault, what it spoils, and what raises the error.
FAULTS = {
    "in a method": ("", PREDICT, "", ""),
    "in a constructor": ("", SHIFTED, "", ""),
    "in an array": ("x = xp.ones((1, 2))", "answer = net(x).asnumpy().item()", "", ""),
    "read late": (
        "",
        "calm = nd.LRN(maps, nsize=3)",
        "twice = calm * 2",
        "answer = twice.max().asscalar()",
    ),
    "never read": ("", "calm = nd.LRN(maps, nsize=3)", "answer = calm.max()", ""),
    "silent": (
        "",
        "total = nd.full(99, 900, dtype='float16').sum()",
        "answer = total.asscalar()",
        "",
    ),
}


@pytest.mark.one_release
@pytest.mark.parametrize("seed", range(24))
def test_each_statement_that_the_fault_did_not_spoil_runs_exactly_once(shell, monkeypatch, seed):
    rng, kind = random.Random(seed), list(FAULTS)[seed % len(FAULTS)]
    monkeypatch.setenv("MXDTYPE_TRIALS", "off" if seed >= 12 else "on")
    numbers = []

    def bystanders():
        new = range(len(numbers), len(numbers) + rng.randint(1, 4))
        numbers.extend(new)
        return "\n".join(rng.choice(BYSTANDERS).format(n=number) for number in new)

    run_all(shell, SESSION, MODEL, BUILD, TRAINER, TRAIN, bystanders())
    parts = [text for part in FAULTS[kind] for text in (bystanders(), part)]
    trained = list(weights(shell))
    fixes = shell.watch("\n".join(parts), "--values" if kind == "silent" else "").finding.fixes

    def take(fix):
        shell.ok(fix.cell)
        assert shell.variables["runs"] == dict.fromkeys(numbers, 1)
        assert list(weights(shell)) == pytest.approx(trained, rel=1e-6)
        assert np.isfinite(
            shell.ok("answer.asscalar() if hasattr(answer, 'asscalar') else answer").value
        )

    assert fixes[0].cell, fixes[0].no_cell
    for fix in fixes:
        if fix.cell:
            in_a_fork(take, fix)
