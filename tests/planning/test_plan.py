"""``plan`` on real models. Each plan's code is run in the shell that it was written for."""

import copy
import pickle

import numpy as np
import pytest
from shells import IS_V2, only_v1

from mxdtype_nb import InputError, Report
from mxdtype_nb.planning.planner import INTERRUPTED
from mxdtype_nb.session.progress import Progress

START = """\
from mxdtype_nb import plan
mx.random.seed(0)
draw = np.random.RandomState(0)
def normal(*shape, mean=0):
    return xp.array(draw.normal(mean, 1, shape), dtype="float32")
def scale(layer, by):
    layer.weight.set_data(layer.weight.data() * by)
def dense(units=8, **options):
    return nn.Dense(units, in_units=8, flatten=False, **options)
batches, score = [normal(16, 8) for _ in range(3)], None
"""
STACK = """\
net = nn.HybridSequential()
net.add(*[dense(activation="relu") for _ in range(6)])
net.initialize(mx.init.Xavier(magnitude=6))
"""
PAIR = STACK + "scale(net[2], 1e5)\nscale(net[3], 1e-5)\n"
OFFSET = """\
class Net(nn.Block):
    def __init__(self):
        super().__init__()
        self.centre, self.head = nn.Lambda(lambda x: x - 20000), dense(4)
    def forward(self, x):
        return self.head(self.centre(x))
net = Net()
net.initialize(mx.init.Xavier())
batches = [normal(200, 8, mean=20000)]
labels = net(batches[0]).asnumpy().argmax(1)
def score(outputs):
    return (outputs[0].asnumpy().argmax(1) == labels).mean()
"""
RESIDUAL = """\
class Net(nn.Block):
    def __init__(self):
        super().__init__()
        self.branches, self.drop, self.head = nn.Sequential(), nn.Dropout(0.1), dense(2)
        self.branches.add(dense(), dense())
    def forward(self, x):
        stream = x + 90000
        for branch in self.branches:
            stream = stream + self.drop(branch(stream - 90000))
        return self.head(stream - 90000)
net = Net()
net.initialize(mx.init.Xavier())
"""
STATES = """\
class Net(nn.Block):
    def __init__(self):
        super().__init__()
        self.embed, self.lstm = nn.Embedding(5000, 8), gluon.rnn.LSTM(8, input_size=8)
        self.head = dense(3)
    def forward(self, ids, states):
        outputs, states = self.lstm(self.embed(ids + 1), states)
        return self.head(outputs), states
net = Net()
net.initialize(mx.init.Uniform(0.5))
scale(net.head, 1e7)
batches = [(xp.array([[4096, 2], [4098, 7]]), [normal(1, 2, 8), normal(1, 2, 8)])]
"""
OWN_WEIGHT = """\
class Net(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.gain = self.params.get("gain", shape=(1, 8), init=mx.init.Constant(1e5))
        self.first, self.last = dense(), dense()
    def hybrid_forward(self, F, x, gain):
        return self.last(F.broadcast_mul(self.first(x), gain) / 1e5)
net = Net()
net.initialize(mx.init.Xavier())
net.hybridize()
"""
CLOSURE = """\
class Net(nn.Block):
    def __init__(self):
        super().__init__()
        self.inner, self.head = dense(), dense()
        self.call, self.lock = lambda x: self.inner(x), __import__("threading").Lock()
    def forward(self, x):
        x /= 2
        return self.head(self.call(x))
net = Net()
net.initialize(mx.init.Xavier())
"""
IMPORTED = (
    STACK
    + """\
net.hybridize()
net(batches[0])
net.export("net")
net = gluon.SymbolBlock.imports("net-symbol.json", ["data"], "net-0000.params")
"""
)
NO_KERNEL = """\
net = nn.HybridSequential()
net.add(nn.Conv2D(4, 3), nn.InstanceNorm(), nn.Activation("relu"), nn.Conv2D(2, 3))
net.initialize(mx.init.Xavier())
batches = [normal(2, 3, 8, 8)]
net(batches[0]);
"""
ANSWER = """\
def answer(model):
    given = batches[0] if isinstance(batches[0], tuple) else (batches[0] * 1,)
    result = model(*given)
    return (result[0] if isinstance(result, tuple) else result).asnumpy()
"""


def planned(shell, model, options="as_gpu=True"):
    shell.ok(START + model + ANSWER)
    return shell.ok(f"plan(net, batches, score, {options}).report").value


def answer(shell, model="net"):
    shell.ok(f"%%mxdtype --as-gpu\nanswered = answer({model})")
    return shell.variables["answered"]


def distance(got, wanted):
    return np.sqrt(np.mean((got - wanted.astype("float64")) ** 2) / np.mean(wanted**2.0))


def weights(net):
    return [p.data().asnumpy() for p in net.collect_params().values()]


@pytest.mark.parametrize(
    ("model", "kept"),
    [
        pytest.param(STACK, [], id="healthy"),
        pytest.param(PAIR, ["net[2]", "net[3]"], id="a pair"),
        pytest.param(PAIR + "net.hybridize()\n", ["net[2]", "net[3]"], id="hybridized"),
        pytest.param(OFFSET, ["net"], id="by the score"),
        pytest.param(RESIDUAL, ["net"], id="a residual stream"),
        pytest.param(STATES, ["net", "net.head"], id="ids and states"),
        pytest.param(OWN_WEIGHT, ["net"], id="its own weight", marks=only_v1),
        pytest.param(CLOSURE, [], id="a lambda and a write to the input"),
        pytest.param(IMPORTED, [], id="a SymbolBlock"),
        pytest.param(NO_KERNEL, ["net[1]"], id="no float16 kernel", marks=only_v1),
    ],
)
def test_the_code_keeps_the_answers_and_only_what_must_stays_float32(shell, model, kept):
    shell.ok(START + model + ANSWER)
    net, before = shell.variables["net"], answer(shell)
    trained = weights(net)
    plan = shell.ok("plan(net, batches, score, as_gpu=True).report.plan").value
    assert [layer.name for layer in plan.layers] == kept
    assert all(map(np.array_equal, trained, weights(net)))
    assert np.array_equal(answer(shell), before)
    assert not any(layer.without.is_within(0.01) for layer in plan.layers)
    shell.ok(plan.code)
    after = answer(shell)
    assert (after.dtype, distance(after, before) < 0.01) == (before.dtype, True)
    assert sum(weight.nbytes for weight in weights(net)) == plan.planned.nbytes
    assert plan.planned.nbytes < plan.float32.nbytes
    shell.ok(plan.code)
    assert np.array_equal(answer(shell), after)


def test_neighbours_have_no_cast_between_them_and_each_has_its_reason(shell):
    report = planned(shell, PAIR)
    assert report.plan.code.count('astype("float32")') == 2  # into the pair, and out of the model
    assert report.plan.code.count("astype(self.result_dtype)") == 1
    assert [layer.reason[:17] for layer in report.plan.layers] == [
        "its result reache",
        "its input reaches",
    ]
    text = repr(report)
    assert text.startswith("67% of the weights can be float16, within 1% of float32's outputs")
    assert "with it in float16: inf or NaN; keeping it takes 144 B" in text
    report.save("plan.json")
    assert Report.load("plan.json") == report


def test_the_planned_model_is_an_ordinary_one(shell):
    shell.ok(planned(shell, PAIR + "net.hybridize()\n").plan.code)
    net, after = shell.variables["net"], answer(shell)
    assert net._active
    shell.ok("net.export('planned')\nnet.save_parameters('w')\nnet.load_parameters('w')")
    if not IS_V2:  # which can copy no model
        shell.ok("net.hybridize(False)")
        shell.variables["copies"] = copy.deepcopy(net), pickle.loads(pickle.dumps(net))
        assert all(distance(answer(shell, f"copies[{i}]"), after) < 0.01 for i in (0, 1))
    shell.ok("""\
%%mxdtype --as-gpu
trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0, "multi_precision": True})
with autograd.record():
    loss = net(batches[0]).mean() * 1e-5
loss.backward()
trainer.step(1)""")
    assert all(np.isfinite(weight).all() for weight in weights(net))
    shell.ok("net.cast('float32')")
    assert {weight.dtype.name for weight in weights(net)} == {"float32"}
    assert distance(shell.ok("answer(net)").value, after) < 0.01


def test_a_model_that_is_float16_already_goes_on_taking_and_giving_it(shell):
    half = STACK + "scale(net[2], 6e4)\nscale(net[3], 1e-4)\nnet.cast('float16')\n"
    report = planned(shell, half + "batches = [(b * 4).astype('float16') for b in batches]\n")
    assert [layer.name for layer in report.plan.layers] == ["net[2]", "net[3]"]
    shell.ok(report.plan.code)
    assert (answer(shell).dtype, np.isfinite(answer(shell)).all()) == ("float16", True)


@pytest.mark.one_release
def test_a_healthy_model_takes_three_looks_at_batches_that_it_does_not_keep(shell):
    loader = """\
class Loader:
    passes = 0
    def __iter__(self):
        self.passes += 1
        return (np.full((2, 8), i, "float32") for i in range(4))
batches = Loader()
"""
    assert planned(shell, STACK + loader).plan.planned.share == 1
    assert shell.variables["batches"].passes == 3


@pytest.mark.one_release
def test_the_weights_of_a_layer_that_never_runs_are_not_lost(shell):
    unused = CLOSURE + "net.spare = dense()\nnet.spare.initialize()\nscale(net.spare, 1e7)\n"
    assert [layer.name for layer in planned(shell, unused).plan.layers] == ["net.spare"]


@pytest.mark.one_release
def test_an_interrupt_keeps_the_best_plan(shell, monkeypatch):
    def interrupt(_, step):
        if "the best so far" in step:
            raise KeyboardInterrupt

    monkeypatch.setattr(Progress, "planning", interrupt)
    report = planned(shell, PAIR)
    assert INTERRUPTED in report.notes
    assert [layer.name for layer in report.plan.layers] == ["net[2]", "net[3]"]


@pytest.mark.one_release
def test_it_says_when_no_plan_holds(shell):
    noisy = CLOSURE + "net.call = lambda x: x + normal(16, 8) * xp.random.uniform(0, 1, (1,))\n"
    report = planned(shell, noisy)
    assert (report.plan.planned, report.plan.code) == (None, "")
    assert "No plan was found" in repr(report)
    assert "even with every layer in float32" in report.notes[0]
    assert "pass as_gpu=True" in planned(shell, STACK, "").notes[0]


@pytest.mark.one_release
@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("plan(nn.Dense(2), batches)", "needs the model's weights"),
        ("plan(mx.sym.var('x'), batches)", "takes a Gluon Block"),
        ("plan(net, [])", "no batches"),
        ("plan(net, batches[0])", "a list of batches"),
        ("plan(net, ['text'])", "an array or a tuple"),
        ("plan(net, [normal(2, 8), normal(2, 5)])", "fails on batch 2"),
        ("plan(net, batches, lambda outputs: 1 / 0)", "gave no number: .*division by zero"),
        ("plan(net, batches, lambda outputs: outputs)", "gave no number"),
        ("plan(net, batches, lambda outputs: np.nan)", "the score is nan"),
        ("plan(net, batches, tolerance=-1)", "tolerance must be"),
        ("plan(net, gluon.data.DataLoader(normal(64, 8), 8, shuffle=True))", "shuffling"),
    ],
)
def test_bad_input_names_its_cause(shell, call, cause):
    shell.ok(START + STACK)
    with pytest.raises(InputError, match=cause):
        raise shell.run(call).error
    shell.ok("nd.waitall()")


@pytest.mark.one_release
def test_the_code_uses_the_callers_own_names(shell):
    shell.ok(START + PAIR + "models, Float32Dense = {'best': net}, 'mine'")
    code = shell.ok("plan(models['best'], iter(batches), as_gpu=True).report.plan.code").value
    shell.ok(code)
    assert "models['best'][2].__class__" in code
    assert shell.variables["Float32Dense"] == "mine"


def test_a_later_batch_with_a_longer_list_is_measured_whole(shell):
    views = """\
class Net(nn.Block):
    def __init__(self):
        super().__init__()
        self.each, self.head = dense(), dense()
    def forward(self, views):
        return self.head(sum(self.each(view) for view in views))
net = Net()
net.initialize(mx.init.Xavier())
batches = [([normal(4, 8) for _ in range(count)],) for count in (2, 3)]
expected = net(*batches[1])
"""
    plan = planned(shell, views).plan
    assert plan.planned.share == 1
    shell.ok(plan.code)
    shell.ok("%%mxdtype --as-gpu\nresult = net(*batches[1])")
    result, expected = (shell.variables[name].asnumpy() for name in ("result", "expected"))
    np.testing.assert_allclose(result, expected, atol=0.02)


def test_dicts_go_in_and_come_out_as_before(shell):
    keyed = """\
class Net(nn.Block):
    def __init__(self):
        super().__init__()
        self.head = dense()
    def forward(self, batch):
        return {"scores": self.head(batch["rows"]), "name": batch["name"]}
net = Net()
net.initialize(mx.init.Xavier())
batches = [{"rows": normal(4, 8), "name": "first"}]
"""
    plan = planned(shell, keyed).plan
    shell.ok(plan.code)
    shell.ok("%%mxdtype --as-gpu\nresult = net(batches[0])")
    result = shell.variables["result"]
    assert (plan.planned.share, result["scores"].dtype, result["name"]) == (1, np.float32, "first")
