# %% case
{
    "story": "A float64 loss is averaged after the record block has ended, so backward finds no "
             "graph.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1", "2.0.0beta1"],
    "kind": "other",
    "ops": [],
    "dtypes": [],
    "block": None,
    "gpu": False,
}
# %% setup
import numpy as np
from mxnet import autograd, nd

rng = np.random.RandomState(73)
doses = nd.array(rng.rand(10, 2), dtype="float64")
cured = nd.array(rng.randint(0, 2, (10, 1)), dtype="int32")
weight = nd.zeros((2, 1), dtype="float64")
weight.attach_grad()

def log_loss(weight):
    margin = nd.dot(doses, weight)
    outcome = cured.astype("float64")
    return nd.log1p(nd.exp(margin)) - outcome * margin
# %% cell
curve = []
for step in range(5):
    with autograd.record():
        losses = log_loss(weight)
    mean_loss = losses.mean()
    mean_loss.backward()
    weight[:] = weight - 0.5 * weight.grad
    curve.append(mean_loss.astype("float32").asscalar())
