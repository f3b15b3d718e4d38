# %% case
{
    "story": "Three shards push int32 tallies to keys that were initialised in float64; the "
             "reduction fails later.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1", "2.0.0beta1"],
    "kind": "mismatch",
    "ops": [],
    "dtypes": ["float64", "int32"],
    "block": None,
    "gpu": False,
    "has_cell": False,
}
# %% setup
import numpy as np
import mxnet as mx

ballots = {"mayor": [[0, 1, 1], [2, 1], [0, 0, 1]], "levy": [[1], [0, 1], [1, 1, 2]]}
board = mx.kv.create("local")
for race in ballots:
    board.init(race, mx.nd.zeros(3, dtype="float64"))  #@origin

def tally(votes, shard):
    counts = np.bincount(votes, minlength=3)
    return mx.nd.array(counts, ctx=mx.cpu(shard), dtype="int32")  #@origin
# %% cell
shares = {}
for race, shards in ballots.items():
    partial = [tally(votes, shard) for shard, votes in enumerate(shards)]  #@origin
    board.push(key=race, value=partial)  #@fault
    total = mx.nd.zeros(3, dtype="float64")
    board.pull(key=race, out=total)
    shares[race] = (total / total.sum()).asnumpy()
# %% check
assert np.allclose(shares["mayor"], [3 / 8, 4 / 8, 1 / 8])
assert np.allclose(shares["levy"], [1 / 6, 4 / 6, 1 / 6]) and shares["levy"].dtype == np.float64
