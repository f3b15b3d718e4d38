# %% case
{
    "story": "A float16 network with BatchNorm trains with a float32 loss and multi-precision "
             "SGD, as recommended.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1"],
    "kind": "clean",
    "ops": [],
    "dtypes": [],
    "block": None,
    "gpu": True,
}
# %% setup
import numpy as np
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn

net = nn.Sequential()
net.add(nn.Conv2D(2, 3, in_channels=1), nn.BatchNorm(in_channels=2), nn.Dense(3, in_units=8))
net.initialize()
net.cast("float16")
images, labels = nd.random.uniform(shape=(3, 1, 4, 4)), nd.array([0, 1, 2], dtype="int32")
# %% cell
trainer = gluon.Trainer(net.collect_params(), "sgd", {"momentum": 0.9, "multi_precision": True})
with autograd.record():
    logits = net(images.astype("float16")).astype("float32")
    cost = gluon.loss.SoftmaxCrossEntropyLoss()(logits, labels)
cost.backward()
trainer.step(3)
# %% check
assert net[0].weight.data().dtype == np.float16 and np.isfinite(cost.asnumpy()).all()
