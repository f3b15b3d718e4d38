# %% case
{
    "story": "A Bernoulli distribution stores its dtype but never hands it to the random source, which compares float32 uniforms with float64 probabilities.",
    "source": "https://github.com/amzn/MXFusion/commit/f71d8d87a4b6",
    "mxnet": ["1.9.1"],
    "kind": "mismatch",
    "ops": ["broadcast_lesser", "_lesser"],
    "dtypes": ["float32", "float64"],
    "block": None,
    "gpu": False,
}
# %% setup
import numpy as np
import mxnet as mx
from mxnet import nd


class RandomSource:
    @staticmethod
    def coin(chance, shape, dtype=None, F=nd):
        level = F.random.uniform(shape=shape)  #@origin
        return level < chance  #@fault


class Coin:
    def __init__(self, chance, dtype="float32", source=RandomSource):
        self.chance = nd.array(chance, dtype=dtype)  #@origin
        self.dtype, self.source = dtype, source

    def draw(self, count):
        return self.source.coin(self.chance, (count,) + self.chance.shape)  #@origin


def simulate(factors, count):
    return {name: factor.draw(count) for name, factor in factors.items()}
# %% setup
mx.random.seed(2)
rates = [0.1, 0.5, 0.9]
factors = {
    "opened": Coin(rates),
    "bought": Coin(rates, dtype="float64"),  #@origin
}
# %% cell
outcomes = simulate(factors, 2000)
print({name: flips.mean(axis=0).asnumpy() for name, flips in outcomes.items()})
# %% check
assert outcomes["opened"].dtype == np.float32 and outcomes["bought"].dtype == np.float64
assert factors["bought"].chance.asnumpy().tolist() == rates
for flips in outcomes.values():
    assert flips.shape == (2000, 3) and set(np.unique(flips.asnumpy())) == {0, 1}
    assert np.allclose(flips.asnumpy().mean(0), rates, atol=0.05)
