# %% case
{
    "story": "A float64 model has a head that the loss never uses, so Trainer.step complains of "
             "a stale gradient.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1"],
    "kind": "other",
    "ops": [],
    "dtypes": [],
    "block": None,
    "gpu": False,
}
# %% setup
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn

class TwoHeads(nn.Block):
    def __init__(self):
        super().__init__()
        self.trunk = nn.Dense(4, activation="relu", in_units=3)
        self.age = nn.Dense(1, in_units=4)
        self.mood = nn.Dense(3, in_units=4)

    def forward(self, x):
        shared = self.trunk(x)
        return self.age(shared), self.mood(shared)

net = TwoHeads()
net.initialize()
net.cast("float64")
faces, ages = nd.random.normal(shape=(6, 3)), nd.array([21, 34, 50, 18, 62, 40], dtype="int32")
# %% cell
trainer = gluon.Trainer(net.collect_params(), "adam")
for epoch in range(3):
    with autograd.record():
        age, _ = net(faces.astype("float64"))
        loss = gluon.loss.L1Loss()(age, ages.astype("float64"))
    loss.backward()
    trainer.step(6)
