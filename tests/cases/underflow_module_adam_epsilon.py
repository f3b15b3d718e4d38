# %% case
{
    "story": "A Module keeps its embedding in float16 and trains with Adam; epsilon is 0 there, "
             "so rows without a gradient become 0 / 0.",
    "source": "https://github.com/apache/mxnet/issues/5384",
    "mxnet": ["1.6.0", "1.9.1"],
    "kind": "underflow",
    "ops": ["adam_update"],
    "dtypes": ["float16"],
    "block": None,
    "gpu": False,
    "has_cell": False,
}
# %% setup
import numpy as np
import mxnet as mx

mx.random.seed(11)
words = np.tile(np.arange(12), 4)
batches = mx.io.NDArrayIter(words, words % 3, batch_size=8)
table = mx.sym.Embedding(mx.sym.var("data"), input_dim=16, output_dim=6, dtype="float16", name="table")  #@origin
scores = mx.sym.FullyConnected(mx.sym.cast(table, dtype="float32"), num_hidden=3, name="tags")
tagger = mx.sym.SoftmaxOutput(scores, name="softmax")
# %% cell
module = mx.mod.Module(tagger)  #@origin
settings = {"learning_rate": 0.05}  #@origin
module.fit(batches, num_epoch=8, initializer=mx.init.Normal(0.3), optimizer="adam", optimizer_params=settings)  #@fault #@origin
accuracy = dict(module.score(batches, "acc"))["accuracy"]
# %% check
learnt = module.get_params()[0]["table_weight"].asnumpy()
assert np.isfinite(learnt).all() and accuracy > 0.95
assert isinstance(module._optimizer, mx.optimizer.Adam)
assert learnt.dtype == np.float16
