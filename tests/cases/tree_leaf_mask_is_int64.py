# %% case
{
    "story": "A tree model uses one int64 leaf mask on both word ids and float32 gate inputs, and then compares argmax with int64 labels.",
    "source": "https://github.com/dmlc/dgl/commit/688a9228a820",
    "mxnet": ["1.9.1"],
    "kind": "mismatch",
    "ops": ["broadcast_mul"],
    "dtypes": ["float32", "int64"],
    "block": "",
    "gpu": False,
}
# %% setup
import numpy as np
import mxnet as mx
from mxnet import gluon, nd
from mxnet.gluon import nn

from collections import namedtuple

Forest = namedtuple("Forest", "children word is_leaf label")


def to_forest(nodes):
    children = np.zeros((len(nodes), len(nodes)))
    for i, (parent, _, _) in enumerate(nodes):
        if parent is not None:
            children[parent, i] = 1
    column = lambda values: nd.array(values, dtype="int64")  #@origin
    word = column([w for _, w, _ in nodes])
    is_leaf = column([int(w >= 0) for _, w, _ in nodes])  #@origin
    return Forest(nd.array(children), word, is_leaf, column([y for _, _, y in nodes]))


class TreeTagger(gluon.Block):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(10, 4)  #@origin
        self.gate = nn.Dense(4, in_units=4)  #@origin
        self.out = nn.Dense(3, in_units=4)

    def forward(self, forest):
        drive = self.gate(self.words(forest.word * forest.is_leaf))  #@origin
        drive = drive * forest.is_leaf.expand_dims(-1)  #@fault
        state = nd.zeros_like(drive)
        for _ in range(3):
            state = nd.tanh(drive + nd.dot(forest.children, state))
        return self.out(state)
# %% setup
mx.random.seed(9)
forest = to_forest([(None, -1, 2), (0, -1, 1), (0, 4, 0), (1, 7, 1), (1, 2, 2)])
net = TreeTagger()
net.initialize(mx.init.Normal(0.8))
# %% cell
logits = net(forest)
guess = logits.argmax(axis=1)
right = (forest.label == guess).sum().asscalar()
# %% check
assert all(p.data().dtype == np.float32 for p in net.collect_params().values())
w = lambda layer: layer.weight.data().asnumpy()
d = w(net.words)[[0, 0, 4, 7, 2]] @ w(net.gate).T * np.array([0, 0, 1, 1, 1])[:, None]
h = np.zeros_like(d)
for _ in range(3):
    h = np.tanh(d + forest.children.asnumpy() @ h)
z = h @ w(net.out).T
assert np.allclose(logits.asnumpy(), z, atol=1e-5) and right == (z.argmax(1) == [2, 1, 0, 1, 2]).sum()
