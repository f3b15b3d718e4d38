# %% case
{
    "story": "Under NumPy semantics a model is cast before it is initialised, and the default initialiser draws float32 into its weights (float16 in the report; float64 here, for the CPU).",
    "source": "https://github.com/apache/mxnet/issues/19118",
    "mxnet": ["1.9.1"],
    "kind": "mismatch",
    "ops": ["_npi_uniform"],
    "dtypes": ["float64", "float32"],
    "block": None,
    "gpu": False,
    "has_cell": False,
}
# %% setup
import numpy as onp
import mxnet as mx
from mxnet import autograd, gluon, np, npx
from mxnet.gluon import nn

npx.set_np()
rng = onp.random.RandomState(11)
readings = rng.randn(24, 5)
demand = readings @ rng.randn(5, 1)

def make_model(dtype):
    mx.random.seed(11)
    model = nn.HybridSequential()
    model.add(nn.Dense(8, in_units=5, activation="tanh"), nn.Dense(1, in_units=8))
    model.cast(dtype)  #@origin
    model.initialize()  #@fault
    return model

def train(model, dtype, steps=15):
    x, y = np.array(readings, dtype=dtype), np.array(demand, dtype=dtype)
    trainer = gluon.Trainer(model.collect_params(), "sgd", {"learning_rate": 0.2})
    criterion, curve = gluon.loss.L2Loss(), []
    for _ in range(steps):
        with autograd.record():
            loss = criterion(model(x), y)
        loss.backward()
        trainer.step(len(x))
        curve.append(float(loss.mean()))
    return curve
# %% cell
models, curves = {}, {}
for dtype in ("float32", "float64"):  #@origin
    models[dtype] = make_model(dtype)  #@origin
    curves[dtype] = train(models[dtype], dtype)
    print(dtype, curves[dtype][-1])
# %% check
for name, curve in curves.items():
    assert models[name][0].weight.data().dtype == onp.dtype(name) and curve[-1] < 0.7 * curve[0]
assert len(curves) == 2
