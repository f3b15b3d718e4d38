# %% case
{
    "story": "An 'Incompatible attr ... expected' message is about shapes, in a cell that also "
             "holds arrays of several dtypes.",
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

ids = nd.array([0, 2], dtype="int32")
table = nd.ones((4, 3), dtype="float64")
# %% cell
picked = nd.take(table, ids)
shifted = nd.elemwise_add(picked, nd.ones((3, 2), dtype="float64"))
print(shifted.asnumpy())
