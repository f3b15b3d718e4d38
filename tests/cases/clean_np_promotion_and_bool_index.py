# %% case
{
    "story": "NumPy-mode arithmetic promotes float32 with float64, and a boolean mask selects "
             "rows.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1", "2.0.0beta1"],
    "kind": "clean",
    "ops": [],
    "dtypes": [],
    "block": None,
    "gpu": False,
}
# %% setup
import numpy as onp
from mxnet import np, npx

npx.set_np()
heights = np.array([1.5, 1.8, 2.1], dtype="float32")
corrections = np.array([0.01, 0.02, 0.03], dtype="float64")
# %% cell
adjusted = heights + corrections
tall = adjusted[adjusted > 1.7]
average = float(tall.mean())
# %% check
assert adjusted.dtype == onp.float64 and abs(average - 1.975) < 1e-5
