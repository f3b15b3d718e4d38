# %% case
{
    "story": "A FeedForward model adds a learned offset declared float64 to its float32 hidden "
             "layer.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1"],
    "kind": "mismatch",
    "ops": ["elemwise_add", "_plus", "_Plus", "broadcast_add"],
    "dtypes": ["float32", "float64"],
    "block": None,
    "gpu": False,
    "has_cell": False,
}
# %% setup
import mxnet as mx
import numpy as np

mx.random.seed(4)
X = np.random.RandomState(4).randn(16, 3).astype("float32")  #@origin
y = (X[:, 0] > 0).astype("float32")
# %% cell
hidden = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, name="fc")  #@origin
offset = mx.sym.var("offset_bias", shape=(1, 2), dtype="float64")  #@origin
logits = mx.sym.broadcast_add(hidden, offset)  #@fault
model = mx.model.FeedForward(mx.sym.SoftmaxOutput(logits, name="softmax"), num_epoch=8,
                             learning_rate=0.5, numpy_batch_size=8)
model.fit(X, y)  #@fault
# %% check
assert "offset_bias" in model.arg_params
assert (model.predict(X).argmax(axis=1) == y).mean() > 0.7
