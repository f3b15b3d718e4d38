# %% case
{
    "story": "A float64 weight is declared with its axes swapped; the bind error says "
             "'inconsistent, Provided' about shapes.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1"],
    "kind": "other",
    "ops": [],
    "dtypes": [],
    "block": None,
    "gpu": False,
}
# %% setup
import numpy as np
import mxnet as mx

sizes = {"inputs": 5, "hidden": 2}
weight = mx.sym.var("proj_weight", shape=(sizes["inputs"], sizes["hidden"]), dtype="float64")
# %% cell
counts = mx.sym.var("counts").astype("float64")
projected = mx.sym.FullyConnected(counts, weight, num_hidden=sizes["hidden"], name="proj")
module = mx.mod.Module(projected, data_names=["counts"], label_names=None)
module.bind([mx.io.DataDesc("counts", (3, sizes["inputs"]), np.int32)], for_training=False)
module.init_params()
