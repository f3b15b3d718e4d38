# %% case
{
    "story": "One sentence is empty after rare words are dropped, so NumPy makes the joined word ids float64 and they clash with int64 negative samples.",
    "source": "https://github.com/dmlc/gluon-nlp/commit/171d6431e6af",
    "mxnet": ["1.9.1"],
    "kind": "mismatch",
    "ops": ["Concat", "concat"],
    "dtypes": ["float64", "int64"],
    "block": None,
    "gpu": False,
}
# %% setup
import numpy as np
import mxnet as mx
from mxnet import nd
from mxnet.gluon import nn


class PairStream:
    def __init__(self, sentences, batch_size):
        self.sentences, self.batch_size = sentences, batch_size

    def __iter__(self):
        pieces = [np.asarray(s) for s in self.sentences]  #@origin
        words = np.concatenate(pieces)  #@origin
        owner = np.repeat(np.arange(len(pieces)), [len(p) for p in pieces])
        left = np.flatnonzero(owner[:-1] == owner[1:])
        for i in range(0, len(left), self.batch_size):
            at = left[i : i + self.batch_size]
            yield words[at], words[at + 1]


def to_device(*arrays):
    return [nd.array(a, dtype=a.dtype) for a in arrays]  #@origin


def with_negatives(context, decoys):
    noise = nd.array([decoys] * len(context), dtype="int64")  #@origin
    return nd.concat(context.reshape((-1, 1)), noise, dim=1)  #@fault


def pair_scores(table, centre, candidates):
    return nd.batch_dot(table(candidates), table(centre).expand_dims(2))[:, :, 0]
# %% setup
mx.random.seed(14)
vocab = {word: i for i, word in enumerate(["rain", "falls", "on", "the", "old", "roof"])}
text = ["rain falls on the roof", "zounds", "the old roof"]
coded = [[vocab[w] for w in line.split() if w in vocab] for line in text]  #@origin
table = nn.Embedding(len(vocab), 3)
table.initialize(mx.init.Normal(1))
# %% cell
scores = []
for pair in PairStream(coded, batch_size=3):
    centre, context = to_device(*pair)
    scores.extend(pair_scores(table, centre, with_negatives(context, [0, 4])).asnumpy())
# %% check
E = table.weight.data().asnumpy()
pairs = [(0, 1), (1, 2), (2, 3), (3, 5), (3, 4), (4, 5)]
assert E.dtype == np.float32 and np.allclose(scores, [E[[b, 0, 4]] @ E[a] for a, b in pairs], atol=1e-5)
