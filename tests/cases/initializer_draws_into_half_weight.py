# %% case
{
    "story": "An initializer draws straight into the weight without naming a dtype, which NumPy mode rejects once the layer is float16.",
    "source": "https://github.com/apache/mxnet/commit/c2d56dcde0c4",
    "mxnet": ["1.9.1"],
    "kind": "mismatch",
    "ops": ["_npi_normal", "normal"],
    "dtypes": ["float16", "float32"],
    "block": None,
    "gpu": False,
}
# %% setup
import numpy as onp
import mxnet as mx
from mxnet import np, npx
from mxnet.gluon import nn

npx.set_np()

class ByFanOut(mx.init.Initializer):
    def __init__(self, gain=1.0):
        super().__init__(gain=gain)
        self.gain = gain

    def _init_weight(self, name, weight):
        draw = np.random.normal if npx.is_np_array() else mx.nd.random.normal
        draw(0, self.gain / weight.shape[1] ** 0.5, weight.shape, out=weight)  #@fault #@origin


class Pair(nn.HybridBlock):
    def __init__(self, users, items, units, dtype):
        super().__init__()
        self.users = nn.Embedding(users, units, dtype=dtype)  #@origin
        self.items = nn.Embedding(items, units, dtype=dtype)  #@origin

    def hybrid_forward(self, F, user, item):
        return (self.users(user) * self.items(item)).sum(axis=1)


def create(config):
    net = Pair(config["users"], config["items"], config["units"], config["dtype"])
    net.initialize(ByFanOut(config["gain"]))
    return net
# %% setup
mx.random.seed(18)
config = {"users": 60, "items": 50, "units": 16, "gain": 2.0, "dtype": "float32"}
full = create(config)
# %% cell
light = create({**config, "dtype": "float16"})  #@origin
affinity = light(np.array([3, 59]), np.array([7, 0]))
print(affinity.asnumpy())
# %% check
u, v = light.users.weight.data().asnumpy(), light.items.weight.data().asnumpy()
assert u.dtype == v.dtype == onp.float16 and full.users.weight.data().dtype == onp.float32
for table in (u, v, full.users.weight.data().asnumpy()):
    assert abs(table.astype("float64").std() - 0.5) < 0.06
assert onp.allclose(affinity.asnumpy(), (u[[3, 59]].astype("float64") * v[[7, 0]]).sum(1), atol=0.02)
