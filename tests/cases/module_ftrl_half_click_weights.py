# %% case
{
    "story": "A Module keeps its per-feature click weights in float16, and Ftrl creates its two "
             "accumulators in float32.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1"],
    "kind": "mismatch",
    "ops": ["ftrl_update"],
    "dtypes": ["float16", "float32"],
    "block": None,
    "gpu": False,
    "has_cell": False,
}
# %% setup
import numpy as np
import mxnet as mx

features = np.random.RandomState(133).randint(0, 6, (16, 2))
clicked = (features[:, 0] < 3).astype("float32")
impressions = mx.io.NDArrayIter(features, {"clicked": clicked}, batch_size=16)

def click_graph(dtype):
    ids = mx.sym.var("data")
    votes = mx.sym.Embedding(ids, input_dim=6, output_dim=1, dtype=dtype, name="wide")  #@origin
    logit = votes.astype("float32").sum(axis=(1, 2))
    return mx.sym.LogisticRegressionOutput(logit, mx.sym.var("clicked"))
# %% cell
wide = mx.mod.Module(click_graph("float16"), label_names=["clicked"])  #@origin
wide.bind(impressions.provide_data, impressions.provide_label)
wide.init_params(mx.init.Zero())
rule = mx.optimizer.Ftrl(learning_rate=0.5, lamda1=0.001)  #@origin
wide.init_optimizer(optimizer=rule)  #@origin
batch = next(impressions)
misses = []
for _ in range(5):
    wide.forward_backward(batch)
    wide.update()  #@fault
    misses.append(np.abs(wide.get_outputs()[0].asnumpy() - clicked).mean())
# %% check
assert wide.get_params()[0]["wide_weight"].dtype == np.float16
assert isinstance(wide._optimizer, mx.optimizer.Ftrl)
assert len(misses) == 5 and misses[-1] < misses[0] - 0.1
