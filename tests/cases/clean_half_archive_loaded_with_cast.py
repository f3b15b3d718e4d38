# %% case
{
    "story": "Weights archived as float16 are loaded with cast_dtype and fine-tuned in float32 "
             "on int64 labels.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1"],
    "kind": "clean",
    "ops": [],
    "dtypes": [],
    "block": None,
    "gpu": False,
}
# %% setup
import mxnet as mx
import numpy as np
from mxnet import autograd, gluon
from mxnet.gluon import nn

def build():
    model = nn.HybridSequential()
    model.add(nn.Dense(6, activation="tanh", in_units=3), nn.Dense(2, in_units=6))
    return model

mx.random.seed(27)
archived = build()
archived.initialize(mx.init.Xavier())
archived.cast("float16")
archived.save_parameters("archive.params")
rows = np.random.RandomState(27).randn(24, 3)
dataset = gluon.data.ArrayDataset(rows, (rows[:, 0] > 0).astype("int64"))
# %% cell
net = build()
net.load_parameters("archive.params", cast_dtype=True, dtype_source="current")
net.hybridize()
trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.05})
criterion = gluon.loss.SoftmaxCrossEntropyLoss()
curve = []
for epoch in range(5):
    for x, label in gluon.data.DataLoader(dataset, batch_size=12):
        with autograd.record():
            loss = criterion(net(x.astype("float32")), label)
        loss.backward()
        trainer.step(12)
    curve.append(loss.mean().asscalar())
# %% check
assert net[0].weight.data().dtype == np.float32 and curve[-1] < curve[0]
assert trainer.optimizer.num_update == 10
