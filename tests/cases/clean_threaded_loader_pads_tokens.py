# %% case
{
    "story": "A thread-pool DataLoader pads int64 tokens and returns uint8 masks and float64 "
             "weights, each cast where it is used.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1"],
    "kind": "clean",
    "ops": [],
    "dtypes": [],
    "block": None,
    "gpu": False,
}
# %% setup
import numpy as np
import mxnet as mx
from mxnet import gluon, nd

posts = [([1, 4], 0.5), ([2, 2, 5], 1.0), ([3], 2.0), ([5, 1, 4, 3], 0.25)]

def pad(samples):
    tokens = np.zeros((len(samples), max(len(words) for words, _ in samples)), dtype="int64")
    for row, (words, _) in enumerate(samples):
        tokens[row, :len(words)] = words
    weights = nd.array([weight for _, weight in samples], dtype="float64")
    return nd.array(tokens, dtype="int64"), nd.array(tokens > 0, dtype="uint8"), weights

polarity = gluon.nn.Embedding(6, 1)
polarity.initialize(mx.init.Normal(1.0))
# %% cell
loader = gluon.data.DataLoader(posts, 2, batchify_fn=pad, num_workers=2, thread_pool=True)
moods = []
for tokens, mask, weights in loader:
    per_word = polarity(tokens).squeeze(axis=2) * mask.astype("float32")
    moods.append(per_word.sum(axis=1).astype("float64") * weights)
mood = nd.concat(*moods, dim=0)
# %% check
table = polarity.weight.data().asnumpy().ravel()
assert mood.dtype == np.float64 and mask.dtype == np.uint8 and tokens.dtype == np.int64
assert np.allclose(mood.asnumpy(), [table[words].sum() * w for words, w in posts], atol=1e-5)
