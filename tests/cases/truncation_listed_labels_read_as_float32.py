# %% case
{
    "story": "An image iterator reads the labels of its list file into float32 arrays, so identity numbers above 16777216 merge with their neighbours.",
    "source": "https://github.com/apache/mxnet/commit/f5b95b090815",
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
from mxnet import nd
from mxnet.gluon import nn

class ListedPictures:
    """Each line of the list holds a key, one or more labels and a file name."""

    def __init__(self, path, read):
        self.read, self.entries = read, {}
        with open(path) as listing:
            for line in listing:
                key, *labels, name = line.split()
                self.entries[int(key)] = (nd.array([float(v) for v in labels]), name)  #@fault #@origin

    def __iter__(self):
        for label, name in self.entries.values():
            yield self.read(name), label


def group_by_identity(net, pictures):
    groups = {}
    for picture, label in pictures:
        groups.setdefault(int(label[0].asscalar()), []).append(net(picture.expand_dims(0))[0])
    return {identity: nd.stack(*rows).mean(axis=0) for identity, rows in groups.items()}
# %% setup
mx.random.seed(23)
identities = [1204, 20000001, 20000000, 20000003, 1204, 20000001]
photos = {f"p{i}.jpg": nd.random.uniform(shape=(3, 4, 4)) for i in range(len(identities))}
with open("gallery.lst", "w") as listing:
    listing.writelines(f"{i}\t{identity}\tp{i}.jpg\n" for i, identity in enumerate(identities))
embedder = nn.Dense(4, in_units=48)
embedder.initialize(mx.init.Normal(0.3))
# %% cell
gallery = ListedPictures("gallery.lst", photos.get)
centres = group_by_identity(embedder, gallery)
print(sorted(centres))
# %% check
assert sorted(centres) == sorted(set(identities)) and embedder.weight.data().dtype == np.float32
wanted = embedder(nd.stack(photos["p1.jpg"], photos["p5.jpg"])).asnumpy().mean(0)
assert np.allclose(centres[20000001].asnumpy(), wanted, atol=1e-5)
