# %% case
{
    "story": "Copies between contexts and a KVStore pull convert to the destination's dtype "
             "without complaint.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1", "2.0.0beta1"],
    "kind": "clean",
    "ops": [],
    "dtypes": [],
    "block": None,
    "gpu": False,
}
# %% setup
import mxnet as mx
import numpy as np
from mxnet import nd

source = nd.array([1.5, 2.5], dtype="float64", ctx=mx.cpu(0))
store = mx.kv.create("local")
# %% cell
mirror = source.copyto(nd.zeros(2, dtype="float16", ctx=mx.cpu(1)))
store.init(7, source)
fetched = nd.zeros(2, ctx=mx.cpu(1))
store.pull(7, out=fetched)
agree = nd.where(mirror > 2, fetched, -fetched)
# %% check
assert agree.asnumpy().tolist() == [-1.5, 2.5] and mirror.dtype == np.float16
