# %% case
{
    "story": "A resizing step records the picture's size and scale as a tuple, which the loader stacks into float64 and passes to a float32 box decoder.",
    "source": "https://github.com/TuSimple/simpledet/commit/52e4c582178e",
    "mxnet": ["1.9.1"],
    "kind": "mismatch",
    "ops": ["broadcast_minimum"],
    "dtypes": ["float32", "float64"],
    "block": "clip",
    "gpu": False,
}
# %% setup
import numpy as np
import mxnet as mx
from mxnet import gluon, nd
from mxnet.gluon import nn

class FitLongSide:
    def __init__(self, side):
        self.side = side

    def apply(self, record):
        scale = self.side / max(record["height"], record["width"])
        record["anchors"] = record["anchors"].astype("float32") * scale  #@origin
        record["frame"] = (round(record["width"] * scale), round(record["height"] * scale), scale)  #@origin


def collate(records, steps, names):
    records = [dict(r) for r in records]
    for record in records:
        for step in steps:
            step.apply(record)
    arrays = [np.stack([r[name] for r in records]) for name in names]  #@origin
    return [nd.from_numpy(a, zero_copy=True) for a in arrays]  #@origin


class Clip(gluon.HybridBlock):
    def hybrid_forward(self, F, boxes, frame):
        limit = frame.slice_axis(axis=1, begin=0, end=2).tile((1, 2)).expand_dims(1)
        return F.broadcast_minimum(boxes.relu(), limit)  #@fault


class Proposals(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.shift = nn.Dense(4, in_units=4, flatten=False)  #@origin
        self.clip = Clip()

    def hybrid_forward(self, F, anchors, frame):
        return self.clip(anchors + self.shift(anchors), frame)
# %% setup
mx.random.seed(11)
proposals = Proposals()
proposals.initialize(mx.init.Normal(0.05))
proposals.hybridize()
records = [
    {"height": 300, "width": 500, "anchors": np.array([[10, 20, 700, 150], [50, 60, 200, 480]])},
    {"height": 640, "width": 400, "anchors": np.array([[0, 0, 90, 90], [300, 500, 600, 900]])},
]
# %% cell
anchors, frame = collate(records, [FitLongSide(100)], ["anchors", "frame"])
boxes = proposals(anchors, frame)
print(boxes.asnumpy())
# %% check
w = proposals.shift.weight.data().asnumpy()
assert w.dtype == np.float32 and boxes.dtype == np.float32
for got, record, scale, limit in zip(boxes.asnumpy(), records, [0.2, 100 / 640], [[100, 60], [62, 100]]):
    a = record["anchors"] * scale
    assert np.allclose(got, np.clip(a + a @ w.T, 0, limit * 2), atol=1e-3)
assert np.allclose(frame.asnumpy()[:, 2], [0.2, 100 / 640], atol=1e-6)
