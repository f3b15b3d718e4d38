# %% case
{
    "story": "Float64 tracks meet int32 lengths, int64 coordinates and a uint8 condition in "
             "operators that allow it, and copyto converts.",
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
from mxnet import nd

heights = np.arange(24).reshape(4, 3, 2) / 2
tracks = nd.array(heights, dtype="float64")
lengths = nd.array([2, 4, 1], dtype="int32")
# %% cell
masked = nd.SequenceMask(tracks, sequence_length=lengths, use_sequence_length=True, value=-1)
final = nd.SequenceLast(tracks, sequence_length=lengths, use_sequence_length=True)
spots = nd.gather_nd(masked, nd.array([[0, 3], [1, 2]], dtype="int64"))
finished = nd.array([1, 0, 1], dtype="uint8")
landed = nd.where(finished, final, nd.zeros_like(final))
compact = landed.copyto(nd.empty(landed.shape, dtype="float16"))
# %% check
assert spots.dtype == np.float64 and spots.asnumpy().tolist() == [[1, 1.5], [-1, -1]]
assert np.array_equal(final.asnumpy(), heights[[1, 3, 0], [0, 1, 2]])
assert compact.dtype == np.float16 and compact.asnumpy().tolist() == [[3, 3.5], [0, 0], [2, 2.5]]
