# %% case
{
    "story": "A fixed loss scale of 8192 fits the output gradient, but the weight gradient "
             "summed over the batch passes 65504, and nothing skips the step.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1"],
    "kind": "overflow",
    "ops": ["_backward_FullyConnected", "FullyConnected"],
    "dtypes": ["float16"],
    "block": "0",
    "gpu": True,
    "has_cell": False,
}
# %% setup
import numpy as np
import mxnet as mx
from mxnet import autograd, gluon, nd

rng = np.random.RandomState(5)
features, truth = rng.randn(64, 5), rng.uniform(0.3, 0.6, size=(5, 1))
X = nd.array(features, dtype="float16")  #@origin
y = nd.array(features @ truth)
net = gluon.nn.HybridSequential()
net.add(gluon.nn.Dense(1, in_units=5))
net.initialize(mx.init.Zero())
net.cast("float16")  #@origin
# %% cell
LOSS_SCALE = 8192  #@origin
l2 = gluon.loss.L2Loss()
trainer = gluon.Trainer(net.collect_params(), "sgd",
                        {"learning_rate": 0.3, "multi_precision": True})

def train_step(data, label):
    with autograd.record():
        output = net(data).astype("float32")  #@fault
        scaled = l2(output, label) * LOSS_SCALE  #@origin
    scaled.backward()  #@fault
    trainer.step(len(data) * LOSS_SCALE)

for epoch in range(30):
    train_step(X, y)
# %% check
learnt = net[0].weight.data().asnumpy()
assert np.allclose(learnt.T, truth, atol=0.02)
assert learnt.dtype == np.float16
