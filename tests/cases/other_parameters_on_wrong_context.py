# %% case
{
    "story": "A float64 layer initialised on cpu(0) is called with float64 data on cpu(1).",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1", "2.0.0beta1"],
    "kind": "other",
    "ops": [],
    "dtypes": [],
    "block": None,
    "gpu": False,
}
# %% setup
import mxnet as mx
from mxnet import np, npx
from mxnet.gluon import nn

npx.set_np()
layer = nn.Dense(2, in_units=3, dtype="float64")
layer.initialize(mx.init.One(), ctx=mx.cpu(0))
# %% cell
rows = np.ones((4, 3), dtype="float64", ctx=mx.cpu(1))
print(layer(rows))
