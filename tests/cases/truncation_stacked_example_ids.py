# %% case
{
    "story": "A stacking helper turns every field into a default float32 array, so large example ids are rounded and predictions overwrite each other.",
    "source": "https://github.com/dmlc/gluon-nlp/commit/2d57a39b24e0",
    "mxnet": ["1.9.1"],
    "kind": "truncation",
    "ops": [],
    "dtypes": ["float32"],
    "block": None,
    "gpu": False,
}
# %% setup
import numpy as np
import mxnet as mx
from mxnet import gluon, nd
from mxnet.gluon import nn


def stack_field(values):
    if isinstance(values[0], nd.NDArray):
        return nd.stack(*values)
    block = np.asarray(values)
    return nd.array(block)  #@fault #@origin


def collate(samples):
    return tuple(stack_field(column) for column in zip(*samples))


def predict_all(net, loader):
    answers = {}
    for keys, features in loader:
        scores = net(features).asnumpy()[:, 0]
        answers.update(zip(map(int, keys.asnumpy()), scores))
    return answers
# %% setup
mx.random.seed(6)
vectors = np.random.RandomState(6).randn(6, 3).astype("float32")
examples = [(201807010 + i, row) for i, row in enumerate(vectors)]
net = nn.Dense(1, in_units=3)
net.initialize(mx.init.Normal(1))
# %% cell
loader = gluon.data.DataLoader(examples, batch_size=3, batchify_fn=collate)
answers = predict_all(net, loader)
print(answers)
# %% check
assert sorted(answers) == [201807010 + i for i in range(6)]
W = net.weight.data().asnumpy()
assert W.dtype == np.float32 and np.allclose([answers[k] for k in sorted(answers)], vectors @ W[0], atol=1e-5)
