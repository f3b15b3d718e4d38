# %% case
{
    "story": "A factorisation model takes int64 users and int32 items, and its error is summed "
             "in float64 on purpose.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1", "2.0.0beta1"],
    "kind": "clean",
    "ops": [],
    "dtypes": [],
    "block": None,
    "gpu": False,
}
# %% setup
import mxnet as mx
import numpy as onp
from mxnet import autograd, gluon, np, npx
from mxnet.gluon import nn

npx.set_np()

class Factors(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.users = nn.Embedding(4, 3)
        self.items = nn.Embedding(5, 3)

    def forward(self, user, item):
        return (self.users(user) * self.items(item)).sum(axis=1)

users = np.array([0, 1, 2, 3, 0, 2], dtype="int64")
items = np.array([1, 4, 0, 2, 3, 4], dtype="int32")
stars = np.array([5, 3, 1, 4, 2, 4], dtype="uint8")
# %% cell
net = Factors()
net.initialize(mx.init.Normal(0.5))
net.hybridize()
trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.1})
curve = []
for epoch in range(12):
    with autograd.record():
        loss = np.square(net(users, items) - stars.astype("float32"))
    loss.backward()
    trainer.step(6)
    curve.append(float(loss.astype("float64").sum()))
# %% check
assert curve[-1] < curve[0] and net.users.weight.data().dtype == onp.float32
