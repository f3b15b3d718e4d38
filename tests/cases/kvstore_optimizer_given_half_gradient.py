# %% case
{
    "story": "Workers push float16 gradients to a store whose optimizer has float32 weights.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1", "2.0.0beta1"],
    "kind": "mismatch",
    "ops": ["sgd_update", "multi_sgd_update"],
    "dtypes": ["float16", "float32"],
    "block": None,
    "gpu": False,
    "has_cell": False,
}
# %% setup
import mxnet as mx
import numpy as np
from mxnet import nd

store = mx.kv.create("local")
shapes = {"w": (3, 2), "b": (3,)}
weights = {key: nd.ones(shape) for key, shape in shapes.items()}
for key, weight in weights.items():
    store.init(key, weight)
store.set_optimizer(mx.optimizer.SGD(learning_rate=0.5))

def worker_gradient(key):
    return nd.ones(shapes[key]).astype("float16")  #@origin
# %% cell
for key in shapes:
    gradient = worker_gradient(key)
    store.push(key, gradient)  #@fault
    store.pull(key, out=weights[key])
assert weights["w"].asnumpy().max() < 1, "the weights never moved"
# %% check
assert gradient.dtype == np.float16
assert all(np.allclose(weight.asnumpy(), 0.5) for weight in weights.values())
