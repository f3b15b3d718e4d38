# %% case
{
    "story": "A translator allocates its input batch in the dtype of its float16 model, so word ids above 2048 are rounded as they are written into it.",
    "source": "https://github.com/awslabs/sockeye/commit/66bac223ae64",
    "mxnet": ["1.9.1"],
    "kind": "truncation",
    "ops": ["_slice_assign", "_copyto", "Cast", "Embedding"],
    "dtypes": ["float16"],
    "block": None,
    "gpu": False,
}
# %% setup
import numpy as np
import mxnet as mx
from mxnet import gluon, nd
from mxnet.gluon import nn

class Reader(gluon.HybridBlock):
    def __init__(self, words, units):
        super().__init__()
        self.embed = nn.Embedding(words, units)

    def hybrid_forward(self, F, tokens, counts):
        return F.SequenceMask(self.embed(tokens), counts, use_sequence_length=True, axis=1)


class Service:
    def __init__(self, reader, vocabulary, dtype):
        self.reader, self.vocabulary, self.dtype = reader, vocabulary, dtype
        reader.cast(dtype)

    def prepare(self, texts):
        rows = [[self.vocabulary[w] for w in text.split()] for text in texts]
        counts = nd.array([len(r) for r in rows], dtype=self.dtype)
        tokens = nd.zeros((len(rows), max(map(len, rows))), dtype=self.dtype)  #@origin
        for i, row in enumerate(rows):
            tokens[i, : len(row)] = row  #@fault
        return tokens, counts

    def encode(self, texts):
        return self.reader(*self.prepare(texts))
# %% setup
mx.random.seed(5)
vocabulary = {f"w{i}": i for i in range(6000)}
reader = Reader(len(vocabulary), 4)
reader.initialize(mx.init.Normal(1))
service = Service(reader, vocabulary, dtype="float16")  #@origin
reader.hybridize()
texts = ["w12 w4099 w2051", "w5003 w8"]
# %% cell
encoded = service.encode(texts)
print(encoded.asnumpy()[:, 0])
# %% check
table = reader.embed.weight.data().asnumpy()
assert table.dtype == np.float16 and encoded.dtype == np.float16
assert np.array_equal(encoded.asnumpy()[0], table[[12, 4099, 2051]])
assert np.array_equal(encoded.asnumpy()[1, :2], table[[5003, 8]]) and not encoded.asnumpy()[1, 2].any()
