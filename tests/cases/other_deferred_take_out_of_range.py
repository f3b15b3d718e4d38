# %% case
{
    "story": "An int64 index is out of range for take with mode raise; the deferred error has "
             "nothing to do with the mixed dtypes.",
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

prices = nd.array([3.5, 4.0, 9.25], dtype="float64")
# %% cell
basket = nd.array([0, 5], dtype="int64")
bill = nd.take(prices, basket, mode="raise").sum()
print(bill.asscalar())
