# %% case
{
    "story": "A list of arrays is passed to concat without unpacking; the complaint is about a "
             "Python type, not a dtype.",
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

columns = {
    "rooms": nd.array([2, 4, 3], dtype="int32"),
    "area": nd.array([48.5, 96.0, 71.25], dtype="float64"),
}
# %% cell
def design_matrix(columns, dtype="float32"):
    aligned = [values.astype(dtype).reshape((-1, 1)) for values in columns.values()]
    return nd.concat(aligned, dim=1)

matrix = design_matrix(columns)
print(matrix.mean(axis=0).asnumpy())
