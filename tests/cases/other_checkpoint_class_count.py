# %% case
{
    "story": "A float16 face model is restored into a network with another number of identities; "
             "the dtypes agree and the shapes do not.",
    "source": "https://github.com/qidiso/mobilefacenet-V2/issues/16",
    "mxnet": ["1.6.0", "1.9.1", "2.0.0beta1"],
    "kind": "other",
    "ops": [],
    "dtypes": [],
    "block": None,
    "gpu": False,
}
# %% setup
import mxnet as mx
from mxnet import gluon
from mxnet.gluon import nn

def recogniser(identities):
    model = nn.HybridSequential()
    model.add(nn.Dense(8, in_units=6), nn.BatchNorm(in_channels=8))
    model.add(nn.Dense(identities, in_units=8, use_bias=False))
    model.cast("float16")
    return model

pretrained = recogniser(identities=10)
pretrained.initialize(mx.init.Xavier())
pretrained.save_parameters("faces.params")
properties = {"identities": "12", "side": "112"}
# %% cell
net = recogniser(int(properties["identities"]))
net.load_parameters("faces.params", ignore_extra=True)
for parameter in net[0].collect_params().values():
    parameter.grad_req = "null"
settings = {"learning_rate": 0.01, "multi_precision": True}
trainer = gluon.Trainer(net.collect_params(), "sgd", settings)
