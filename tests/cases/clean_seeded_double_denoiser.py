# %% case
{
    "story": "A hybridized float64 denoiser trains with Adam on freshly drawn noise; a second "
             "run from the same seed must match.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1"],
    "kind": "clean",
    "ops": [],
    "dtypes": [],
    "block": None,
    "gpu": False,
}
# %% setup
import numpy as np
import mxnet as mx
from mxnet import autograd, gluon, nd

waves = nd.array(np.sin(np.arange(48).reshape(8, 6) / 3), dtype="float64")
runs = []

def experiment(seed, dtype="float64"):
    mx.random.seed(seed)
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Dense(4), gluon.nn.LayerNorm(), gluon.nn.Dense(6))
    net.cast(dtype)
    net.initialize(mx.init.Xavier())
    net.hybridize(static_alloc=True)
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.05})
    errors = []
    for _ in range(12):
        noise = nd.random.normal(scale=0.1, shape=waves.shape, dtype=dtype)
        with autograd.record():
            error = gluon.loss.L1Loss()(net(waves + noise), waves)
        error.backward()
        trainer.step(8)
        errors.append(error.mean().asscalar())
    runs.append(seed)
    return {"net": net, "errors": errors}
# %% cell
first = experiment(seed=109)
lottery = nd.random.randint(0, 1000, shape=4).asnumpy()
# %% check
assert runs == [109] and first["errors"][-1] < first["errors"][0]
assert first["net"]._active and first["net"](waves).dtype == np.float64
second = experiment(seed=109)
assert np.allclose(first["errors"], second["errors"], atol=1e-9)
assert np.array_equal(lottery, nd.random.randint(0, 1000, shape=4).asnumpy())
