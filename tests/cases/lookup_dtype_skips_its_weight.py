# %% case
{
    "story": "A lookup layer passes its dtype option to the operator but not to its weight, so asking for float64 leaves a float32 table.",
    "source": "https://github.com/apache/mxnet/commit/0bcc2daace81",
    "mxnet": ["1.9.1"],
    "kind": "mismatch",
    "ops": ["FullyConnected"],
    "dtypes": ["float64", "float32"],
    "block": "score",
    "gpu": False,
}
# %% setup
import numpy as np
import mxnet as mx
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn

class Lookup(gluon.HybridBlock):
    def __init__(self, rows, width, dtype="float32"):
        super().__init__()
        self.attributes = {"input_dim": rows, "output_dim": width, "dtype": dtype}
        self.table = self.params.get("weight", shape=(rows, width))  #@origin

    def hybrid_forward(self, F, ids, table):
        return F.Embedding(ids, table, **self.attributes)


class Basket(gluon.HybridBlock):
    def __init__(self, products, dtype):
        super().__init__()
        self.lookup = Lookup(products, 4, dtype=dtype)
        self.score = nn.Dense(1, in_units=4, dtype=dtype)  #@origin

    def hybrid_forward(self, F, ids):
        return self.score(self.lookup(ids).mean(axis=1))  #@fault
# %% setup
mx.random.seed(21)
basket = Basket(products=30, dtype="float64")  #@origin
basket.initialize(mx.init.Normal(0.5))
orders = np.array([[1, 5, 29], [0, 7, 7]])
# %% cell
with autograd.record():
    value = basket(nd.array(orders))
value.backward()
print(value.asnumpy())
# %% check
table, w = basket.lookup.table.data().asnumpy(), basket.score.weight.data().asnumpy()
assert w.dtype == np.float64 and value.dtype == np.float64 and table.dtype == np.float64
assert np.allclose(value.asnumpy(), table[orders].mean(1) @ w.T, atol=1e-12)
assert np.allclose(basket.lookup.table.grad().asnumpy()[7], 2 * w[0] / 3, atol=1e-12)
