# %% case
{
    "story": "The user probes which dtypes two operations accept, catching immediate and "
             "deferred errors, and then uses the first that passes.",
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
import mxnet as mx
from mxnet import nd

probes = {
    "sort": lambda x: nd.sort(x),
    "pad": lambda x: nd.concat(x, nd.zeros(1), dim=0),
}

def works(probe, dtype):
    try:
        probe(nd.ones(3, dtype=dtype)).asnumpy()
    except mx.MXNetError:
        return False
    return True
# %% cell
support = {
    dtype: [name for name, probe in probes.items() if works(probe, dtype)]
    for dtype in ("float16", "float64", "float32")
}
chosen = next(dtype for dtype, names in support.items() if len(names) == len(probes))
ordered = probes["sort"](probes["pad"](nd.array([3, -1, 2], dtype=chosen)))
# %% check
assert support == {"float16": [], "float64": ["sort"], "float32": ["sort", "pad"]}
assert ordered.dtype == np.float32 and ordered.asnumpy().tolist() == [-1, 0, 2, 3]
