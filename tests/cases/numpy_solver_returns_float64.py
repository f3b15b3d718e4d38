# %% case
{
    "story": "A tensor library solves in NumPy and wraps the result with its own float64 default, which breaks the factorisation of a float32 matrix.",
    "source": "https://github.com/tensorly/tensorly/commit/1720be4a7cd1",
    "mxnet": ["1.9.1"],
    "kind": "mismatch",
    "ops": ["dot"],
    "dtypes": ["float32", "float64"],
    "block": None,
    "gpu": False,
}
# %% setup
import numpy as np
import mxnet as mx
from mxnet import nd


def wrap(data, ctx=mx.cpu(), dtype="float64"):  #@origin
    return nd.array(data, ctx=ctx, dtype=dtype)  #@origin


def solve(left, right):
    return wrap(np.linalg.solve(left.asnumpy(), right.asnumpy()))  #@origin


def refit(matrix, fixed):
    normal = nd.dot(fixed, fixed, transpose_a=True)
    moment = nd.dot(fixed, matrix, transpose_a=True)  #@fault
    return solve(normal, moment).T


def low_rank(matrix, rank, sweeps=2):
    rows = matrix[:, :rank]
    for _ in range(sweeps):
        columns = refit(matrix, rows)  #@origin
        rows = refit(matrix.T, columns)
    return rows, columns
# %% setup
rng = np.random.RandomState(10)
table = rng.randn(6, 2) @ rng.randn(2, 5)
exact = low_rank(wrap(table), rank=2)
# %% cell
single = wrap(table, dtype="float32")  #@origin
rows, columns = low_rank(single, rank=2)
# %% check
assert single.dtype == rows.dtype == columns.dtype == np.float32
assert np.allclose(rows.asnumpy() @ columns.asnumpy().T, table, atol=1e-3)
r, c = low_rank(wrap(table, dtype="float64"), rank=2)
assert r.dtype == np.float64 and np.abs(r.asnumpy() @ c.asnumpy().T - table).max() < 1e-10
