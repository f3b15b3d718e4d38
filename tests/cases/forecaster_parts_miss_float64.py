# %% case
{
    "story": "An estimator feeds float64 batches to a recurrent forecaster whose category embedding, cell, initial state and projection all stay float32.",
    "source": "https://github.com/awslabs/gluonts/commit/9c7b966fc5d8",
    "mxnet": ["1.9.1"],
    "kind": "mismatch",
    "ops": ["Concat", "concat"],
    "dtypes": ["float32", "float64"],
    "block": "",
    "gpu": False,
}
# %% setup
import numpy as np
import mxnet as mx
from mxnet import gluon, nd
from mxnet.gluon import nn


class CategoryEmbedder(gluon.HybridBlock):
    def __init__(self, count, width, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.table = nn.Embedding(count, width)  #@origin

    def hybrid_forward(self, F, category):
        return self.table(category)


class Recurrent(gluon.HybridBlock):
    def __init__(self, steps, **kwargs):
        super().__init__(**kwargs)
        self.steps = steps
        with self.name_scope():
            self.embedder = CategoryEmbedder(3, 2)  #@origin
            self.cell = gluon.rnn.RNNCell(4, input_size=3)
            self.level = nn.Dense(1, in_units=4)

    def hybrid_forward(self, F, history, category):
        static = self.embedder(category).expand_dims(1).repeat(self.steps, axis=1)  #@origin
        inputs = F.concat(history.expand_dims(2), static, dim=2)  #@fault
        _, state = self.cell.unroll(self.steps, inputs)
        return self.level(state[0])


class Estimator:
    def __init__(self, steps, dtype="float32"):
        self.steps, self.dtype = steps, dtype

    def network(self):
        net = Recurrent(self.steps)  #@origin
        net.initialize(mx.init.Uniform(0.6))
        return net

    def batch(self, entries):
        history = nd.array([e["values"][-self.steps :] for e in entries], dtype=self.dtype)  #@origin
        return history, nd.array([e["shop"] for e in entries], dtype="int32")
# %% setup
mx.random.seed(11)
entries = [{"values": [0.3, 0.1, 0.7, 0.2], "shop": 2}, {"values": [0.9, 0.4, 0.6], "shop": 0}]
# %% cell
estimator = Estimator(steps=3, dtype="float64")  #@origin
net = estimator.network()
forecast = net(*estimator.batch(entries)).asnumpy()
# %% check
w = lambda p: p.data().asnumpy()
assert forecast.dtype == np.float64 and all(w(p).dtype == np.float64 for p in net.collect_params().values())
h, e = np.zeros((2, 4)), w(net.embedder.table.weight)[[2, 0]]
for x in np.array([[0.1, 0.7, 0.2], [0.9, 0.4, 0.6]]).T:
    h = np.tanh(np.column_stack([x, e]) @ w(net.cell.i2h_weight).T + h @ w(net.cell.h2h_weight).T)
assert np.abs(forecast - h @ w(net.level.weight).T).max() < 1e-12
plain = Estimator(steps=3)
assert plain.network()(*plain.batch(entries)).dtype == np.float32
