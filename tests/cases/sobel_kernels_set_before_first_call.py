# %% case
{
    "story": "Integer Sobel kernels are given to a convolution whose shape is still deferred, so "
             "the weight array stays int64.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1"],
    "kind": "mismatch",
    "ops": ["Convolution"],
    "dtypes": ["float32", "int64"],
    "block": "edges",
    "gpu": False,
    "has_cell": False,
}
# %% setup
import numpy as np
import mxnet as mx
from mxnet import nd
from mxnet.gluon import nn

SOBEL = np.outer([1, 2, 1], [-1, 0, 1])  #@origin

class Sharpness(nn.Block):
    def __init__(self):
        super().__init__()
        self.edges = nn.Conv2D(2, kernel_size=3, use_bias=False)  #@origin

    def forward(self, images):
        slopes = self.edges(images)  #@fault
        return slopes.abs().mean(axis=(1, 2, 3))

shots = np.random.RandomState(149).rand(3, 1, 5, 5)
# %% cell
focus = Sharpness()
focus.initialize(mx.init.Zero())
presets = {focus.edges.weight: np.stack([SOBEL, SOBEL.T])[:, None]}  #@origin
for param, value in presets.items():
    param.set_data(nd.array(value, dtype=value.dtype))  #@origin
scores = focus(nd.array(shots)).asnumpy()  #@origin
sharpest = int(scores.argmax())
# %% check
bank = nd.array(np.stack([SOBEL, SOBEL.T])[:, None])
want = nd.Convolution(nd.array(shots), bank, kernel=(3, 3), num_filter=2, no_bias=True)
assert focus.edges.weight.data().dtype == np.float32
assert np.allclose(scores, np.abs(want.asnumpy()).mean(axis=(1, 2, 3)), atol=1e-5)
