# %% case
{
    "story": "A float64 executor is bound with gradient buffers made by nd.zeros(shape), which "
             "are float32.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1"],
    "kind": "mismatch",
    "ops": ["FullyConnected", "_backward_FullyConnected"],
    "dtypes": ["float32", "float64"],
    "block": None,
    "gpu": False,
    "has_cell": False,
}
# %% setup
import mxnet as mx
import numpy as np
from mxnet import nd

score = mx.sym.FullyConnected(mx.sym.var("x"), num_hidden=1, no_bias=True, name="lin")  #@fault
values = {
    "x": nd.array([[1, 2]], dtype="float64"),  #@origin
    "lin_weight": nd.array([[3, 4]], dtype="float64"),  #@origin
}
# %% cell
grads = {name: nd.zeros(v.shape) for name, v in values.items()}  #@origin
ex = score.bind(mx.cpu(), args=values, args_grad=grads)  #@fault
ex.forward(is_train=True)
ex.backward(nd.ones((1, 1), dtype="float64"))  #@fault
saliency = grads["x"].asnumpy()
# %% check
assert saliency.tolist() == [[3, 4]] and values["x"].dtype == np.float64
