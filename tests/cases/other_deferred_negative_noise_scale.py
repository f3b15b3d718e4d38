# %% case
{
    "story": "An annealing schedule runs below zero and the normal sampler rejects the scale "
             "later; the dtypes all agree.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1", "2.0.0beta1"],
    "kind": "other",
    "ops": [],
    "dtypes": [],
    "block": None,
    "gpu": False,
}
# %% setup
from mxnet import nd

DTYPE = "float64"
position = nd.array([1, 4, 2], dtype="int32").astype(DTYPE)

def temperature(step):
    return 1.0 - 0.4 * step
# %% cell
trail = [position]
for step in range(4):
    kick = nd.random.normal(0, temperature(step), shape=(3,), dtype=DTYPE)
    trail.append(0.9 * trail[-1] + kick)
compact = nd.stack(*trail).astype("float16")
print(compact.asnumpy())
