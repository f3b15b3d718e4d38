# %% case
{
    "story": "A Module is bound to uint8 pixels, casts them in the graph and is trained by a "
             "manual loop with float64 targets that it converts.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1"],
    "kind": "clean",
    "ops": [],
    "dtypes": [],
    "block": None,
    "gpu": False,
}
# %% setup
import numpy as np
import mxnet as mx

mx.random.seed(110)
tiles = np.random.RandomState(110).randint(0, 256, (16, 4)).astype("uint8")
glare = tiles.mean(axis=1, keepdims=True) / 255
batch = mx.io.DataBatch([mx.nd.array(tiles, dtype="uint8")], [mx.nd.array(glare, dtype="float64")])
# %% cell
unit = mx.sym.var("tiles").astype("float32") / 255
guess = mx.sym.FullyConnected(unit, num_hidden=1, name="meter")
graph = mx.sym.LinearRegressionOutput(guess, mx.sym.var("glare"))
meter = mx.mod.Module(graph, data_names=["tiles"], label_names=["glare"])
meter.bind([mx.io.DataDesc("tiles", tiles.shape, np.uint8)], [("glare", glare.shape)])
meter.init_params()
meter.init_optimizer(optimizer_params={"learning_rate": 0.2})
errors = []
for _ in range(10):
    meter.forward_backward(batch)
    meter.update()
    errors.append(np.abs(meter.get_outputs()[0].asnumpy() - glare).mean())
# %% check
assert len(errors) == 10 and errors[-1] < errors[0] / 3
assert meter.data_shapes[0].dtype == np.uint8
assert meter.get_params()[0]["meter_weight"].dtype == np.float32
