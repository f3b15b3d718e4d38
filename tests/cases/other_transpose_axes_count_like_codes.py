# %% case
{
    "story": "A batch is transposed with the three axes of one image; the 4 and 3 in the message "
             "are ranks, not int32 and uint8.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1", "2.0.0beta1"],
    "kind": "other",
    "ops": [],
    "dtypes": [],
    "block": None,
    "gpu": False,
}
# %% setup
import numpy as np
from mxnet import nd

rng = np.random.RandomState(146)
sample = {
    "frames": nd.array(rng.randint(0, 256, (2, 4, 4, 3)), dtype="uint8"),
    "regions": nd.array(rng.randint(0, 5, (2, 4, 4)), dtype="int32"),
}

def to_planes(pixels):
    return nd.transpose(pixels, axes=(2, 0, 1)).astype("float32") / 255
# %% cell
foreground = (sample["regions"] > 0).astype("float32").expand_dims(1)
planes = to_planes(sample["frames"])
print((planes * foreground).mean().asscalar())
