# %% case
{
    "story": "A hand-written optimiser keeps float32 master weights beside float16 working "
             "weights and casts at each boundary.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1", "2.0.0beta1"],
    "kind": "clean",
    "ops": [],
    "dtypes": [],
    "block": None,
    "gpu": False,
}
# %% setup
import numpy as np
from mxnet import autograd, nd

master = {"w": nd.array([1.0, -2.0]), "b": nd.array([0.5, 0.5])}
# %% cell
for _ in range(5):
    working = {name: value.astype("float16") for name, value in master.items()}
    for value in working.values():
        value.attach_grad()
    with autograd.record():
        cost = (working["w"] + working["b"]).astype("float32").square().sum()
    cost.backward()
    for name, value in working.items():
        master[name] -= 0.1 * value.grad.astype("float32")
# %% check
assert master["w"].dtype == np.float32 and cost.asscalar() < 0.2
