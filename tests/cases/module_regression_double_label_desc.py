# %% case
{
    "story": "An iterator describes its features as float32 and its targets by their NumPy "
             "dtype, float64, for a LinearRegressionOutput.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1"],
    "kind": "mismatch",
    "ops": ["LinearRegressionOutput"],
    "dtypes": ["float32", "float64"],
    "block": None,
    "gpu": False,
}
# %% setup
import mxnet as mx
import numpy as np
from mxnet import nd

class TableIter(mx.io.DataIter):
    def __init__(self, rows, targets, batch_size):
        super().__init__(batch_size)
        self.rows, self.targets, self.cursor = rows, targets, 0
        self.provide_data = [mx.io.DataDesc("data", (batch_size, 3), np.float32)]  #@origin
        self.provide_label = [mx.io.DataDesc("rent", (batch_size, 1), targets.dtype)]  #@origin

    def reset(self):
        self.cursor = 0

    def next(self):
        if self.cursor >= len(self.rows):
            raise StopIteration
        part = slice(self.cursor, self.cursor + self.batch_size)
        self.cursor += self.batch_size
        return mx.io.DataBatch([nd.array(self.rows[part])], [nd.array(self.targets[part])], 0)

flats = np.random.RandomState(62).randn(16, 3)
train = TableIter(flats, flats @ [[1.0], [0.5], [-1.0]], batch_size=8)  #@origin
# %% cell
guess = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1, name="fc")
graph = mx.sym.LinearRegressionOutput(guess, mx.sym.var("rent"))  #@fault
model = mx.mod.Module(graph, label_names=["rent"])
model.fit(train, num_epoch=20, eval_metric="mse", optimizer_params={"learning_rate": 0.3})  #@fault
mse = dict(model.score(train, "mse"))["mse"]
# %% check
assert mse < 0.01
