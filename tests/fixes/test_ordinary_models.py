"""After each sort of fix, the model and its Trainer can do all that ordinary ones can."""

import textwrap
from typing import NamedTuple

import pytest
from shells import IS_V2, Shell, isolated

SETUP = f"""\
import copy, pickle
devices = [mx.cpu(0), mx.cpu(1)]
x = xp.array(np.linspace(-1, 1, 24).reshape(2, 4, 3))

def dense(**options):
    return nn.Dense(3, in_units=3, flatten=False, **options)

def stack(*layers):
    net = nn.HybridSequential()
    net.add(*layers)
    return net

def train(net, trainer, x):
    with autograd.record():
        losses = [(net(x.copyto(device)) ** 2).mean() for device in devices]
    autograd.backward(losses)
    trainer.step(1)
    nd.waitall()

def ready(net, dtype="float16"):
    net.initialize({"device" if IS_V2 else "ctx"}=devices)
    net.cast(dtype)
    return net
"""
SURVIVAL = """\
def outputs(model, dtype):
    results = [model(x.astype(dtype).copyto(device)).asnumpy() for device in devices]
    assert np.allclose(*results, atol=0.02)
    return results[0]

first = outputs(net, dtype)
assert first.dtype == (result_dtype or dtype)
for copied in [copy.deepcopy(net), pickle.loads(pickle.dumps(net))] if can_copy else []:
    saved = {name: p.data(devices[0]).copy() for name, p in net.collect_params().items()}
    for parameter in net.collect_params().values():
        parameter.set_data(parameter.data(devices[0]) + 1)
    assert (outputs(copied, dtype) == first).all()
    for name, parameter in net.collect_params().items():
        parameter.set_data(saved[name])

net.cast("float32")
assert outputs(net, "float32").dtype == "float32"
net.cast(dtype)
assert np.allclose(outputs(net, dtype), first, atol=0.02)
net.save_parameters("net.params")
net.load_parameters("net.params", devices)
net.hybridize()
assert np.allclose(outputs(net, dtype), first, atol=0.02)
net.export("net")
served = gluon.SymbolBlock.imports("net-symbol.json", ["data"], "net-0000.params", devices)
assert np.allclose(outputs(served, dtype), first, atol=0.02)
"""
STATES = """\
trainer.save_states("net.states")
trainer.load_states("net.states")
train(net, trainer, x.astype(dtype))
"""
CALL = "out = net(x.astype(dtype)).asnumpy()"
TRAIN = "train(net, trainer, x.astype(dtype))"


def block(body, members="self.dense = dense()", arguments=""):
    forward = "forward(self, x):\n        F = mx.np" if IS_V2 else "hybrid_forward(self, F, x):"
    return (
        f"class Net(nn.HybridBlock):\n    def __init__(self{arguments}):\n"
        f"        super().__init__()\n{textwrap.indent(members, ' ' * 8)}\n\n"
        f"    def {forward}\n        return {body}\n"
    )


def trainer(options):
    """With no kvstore, since MXNet cannot copy a block whose Trainer has one."""
    return f"trainer = gluon.Trainer(net.collect_params(), {options}, kvstore=None)"


class Sort(NamedTuple):
    title: str  # how that of its fix starts
    setup: str
    cell: str = CALL
    dtype: str = "float16"
    options: str = "--as-gpu"


NORM = "nn.InstanceNorm(in_channels=4)"
SORTS = {
    "a cast of an expression": Sort(
        "Cast ", block('self.dense(x.astype("float32") * 2 + 0)') + "net = ready(Net())"
    ),
    "an argument": Sort(
        "Create Net(",
        block("self.dense(x)", "self.dense = dense(dtype=dtype)", ', dtype="float32"').replace(
            "dense(dtype=dtype)", "nn.Dense(3, in_units=3, flatten=False, dtype=dtype)"
        )
        + "def build(dtype):\n    return stack(Net())\n"
        + "net = build(dtype)\nnet.initialize(mx.init.One(), devices)",
    ),
    "a cast of a block": Sort(
        "Cast net[1]", "net = ready(stack(dense(), dense(), dense()))\nnet[1].cast('float32')"
    ),
    "a layer in float32": Sort("Run the InstanceNorm", f"net = ready(stack(dense(), {NORM}))"),
    "many layers in float32": Sort(
        "Run the 5 InstanceNorm", f"net = ready(stack(dense(), *[{NORM} for _ in range(5)]))"
    ),
    "a model that casts its inputs": Sort(
        "Let net cast its inputs",
        "import functools\nnet = ready(stack(dense(), dense()))\nrun = functools.partial(net, x)",
        "out = run().asnumpy()",
    ),
    "a call in float32": Sort(
        "Run ",
        block(
            "F.linalg.cholesky(self.dense(x)[:, :1, :1] ** 2 + 1)"
            if IS_V2
            else "F.LRN(self.dense(x).expand_dims(3), nsize=1)"
        )
        + "net = ready(Net())",
    ),
    "registered blocks": Sort(
        "Register the blocks",
        block("self.parts[0](self.dense(x))", "self.dense = dense()\nself.parts = [dense()]")
        + "net = ready(Net())\nnet.parts[0].initialize(mx.init.One(), devices)",
    ),
    "a converted file": Sort(
        "Convert the file",
        "ready(stack(dense()), 'float32').save_parameters('old.params')\n"
        "net = ready(stack(dense()))",
        "net.load_parameters('old.params', devices)",
    ),
    "master copies": Sort(
        "Give the optimizer multi_precision",
        "net = ready(stack(dense()))\n" + trainer("'sgd', {'learning_rate': 1e-6}"),
        f"for _ in range(3):\n    {TRAIN}",
        options="--as-gpu --values",
    ),
    "a cast of an optimizer's state": Sort(
        "Keep the optimizer's state",
        "net = ready(stack(dense()), dtype)\n" + trainer("'rmsprop'"),
        TRAIN,
        "float64",
    ),
    "a new Trainer": Sort(
        "Create a new Trainer",
        "net = ready(stack(dense()), 'float32')\n"
        + trainer("'sgd', {'momentum': 0.9}")
        + "\ntrain(net, trainer, x)\ntrain(net, trainer, x)",
        f"net.cast(dtype)\n{TRAIN}",
        "float64",
    ),
    "a number that fits": Sort(
        "Use 1e-4",
        block("1 / (self.dense(x) * 0 + 1e-9)") + "net = ready(Net())",
        options="--as-gpu --values",
    ),
    "going back to float32": Sort(
        "Undo the port", f"net = ready(stack(dense(), {NORM}))", CALL + "\ndtype = 'float32'"
    ),
}


@pytest.mark.parametrize("name", SORTS)
@isolated
def test_the_result_is_an_ordinary_model(name):
    sort = SORTS[name]
    with Shell() as shell:
        shell.ok(SETUP)
        shell.ok(f"dtype = {sort.dtype!r}\n{sort.setup}")
        titles = [fix.title for fix in shell.watch(sort.cell, sort.options).finding.fixes]
        number = next((i for i, t in enumerate(titles, 1) if t.startswith(sort.title)), None)
        assert number, titles
        shell.ok(shell.take_fix(number))
        if "trainer" in shell.variables:
            shell.ok(f"%%mxdtype --as-gpu\n{STATES}")
        # MXNet 2.0 holds layers weakly: no model pickles, and a copy uses the original's.
        shell.variables["result_dtype"] = "float32" if "its result to" in titles[number - 1] else ""
        shell.variables["can_copy"] = not IS_V2
        shell.ok(f"%%mxdtype --as-gpu\n{SURVIVAL}")
