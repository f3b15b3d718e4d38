# %% case
{
    "story": "A float16 network is trained with a static loss scale, a float32 loss and a "
             "float32 overflow check.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1"],
    "kind": "clean",
    "ops": [],
    "dtypes": [],
    "block": None,
    "gpu": True,
}
# %% setup
import mxnet as mx
import numpy as np
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn

mx.random.seed(72)
SCALE = 64
net = nn.HybridSequential()
net.add(nn.Conv1D(4, 3), nn.BatchNorm(), nn.Activation("relu"), nn.Dense(2))
net.cast("float16")
net.initialize(mx.init.Xavier())
signals = nd.random.normal(shape=(8, 2, 6))
labels = (signals[:, 0].sum(axis=1) > 0).astype("int32")

def overflowed(model):
    learned = [p for p in model.collect_params().values() if p.grad_req != "null"]
    total = nd.add_n(*[p.grad().astype("float32").abs().sum() for p in learned])
    return not np.isfinite(total.asscalar())
# %% cell
settings = {"learning_rate": 0.1, "multi_precision": True}
trainer = gluon.Trainer(net.collect_params(), "sgd", settings)
criterion = gluon.loss.SoftmaxCrossEntropyLoss()
curve = []
for step in range(6):
    with autograd.record():
        loss = criterion(net(signals.astype("float16")).astype("float32"), labels)
        scaled = loss * SCALE
    scaled.backward()
    if not overflowed(net):
        trainer.step(8 * SCALE)
    curve.append(loss.mean().asscalar())
# %% check
assert net[0].weight.data().dtype == np.float16 and net[1].gamma.data().dtype == np.float32
assert curve[-1] < curve[0]
