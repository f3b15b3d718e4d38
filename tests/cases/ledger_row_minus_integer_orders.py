# %% case
{
    "story": "Whole-number int64 orders are subtracted in place from one row of a float64 stock "
             "table, after a weighed order went through.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1", "2.0.0beta1"],
    "kind": "mismatch",
    "ops": ["elemwise_sub", "_minus", "_sub", "_Minus", "broadcast_sub", "broadcast_minus"],
    "dtypes": ["float64", "int64"],
    "block": None,
    "gpu": False,
    "has_cell": False,
}
# %% setup
import numpy as np
from mxnet import nd

stock = nd.full((2, 3), 20.5, dtype="float64")  #@origin
orders = [(0, [1.25, 0.5, 2.0]), (1, [3, 0, 7]), (0, [1, 1, 4])]  #@origin

def as_array(amounts):
    values = np.array(amounts)  #@origin
    return nd.array(values, dtype=values.dtype)  #@origin
# %% cell
shelves = stock.copy()  #@origin
shipped = nd.zeros(3, dtype="float64")
for depot, amounts in orders:
    taken = as_array(amounts)  #@origin
    shelves[depot] -= taken  #@fault
    shipped += taken
running_low = (shelves < 15).asnumpy().nonzero()
# %% check
assert shelves.dtype == np.float64 and shipped.asnumpy().tolist() == [5.25, 1.5, 13]
assert shelves.asnumpy().tolist() == [[18.25, 19, 14.5], [17.5, 20.5, 13.5]]
assert [axis.tolist() for axis in running_low] == [[0, 1], [2, 2]]
