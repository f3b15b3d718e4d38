# %% case
{
    "story": "A graph converted by AMP is run on a CPU, where its float16 FullyConnected has no "
             "kernel.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1"],
    "kind": "unsupported",
    "ops": ["FullyConnected"],
    "dtypes": ["float16"],
    "block": None,
    "gpu": False,
    "has_cell": False,
}
# %% setup
import mxnet as mx
from mxnet import nd
from mxnet.contrib import amp

graph = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, name="fc")  #@fault
weights = {"fc_weight": nd.ones((2, 3)), "fc_bias": nd.zeros(2)}
# %% cell
mixed, args, _ = amp.convert_model(graph, weights, {}, target_dtype="float16")  #@origin
runner = mixed.bind(mx.cpu(), {"data": nd.ones((1, 3)), **args})
runner.forward()  #@fault
answer = runner.outputs[0].asnumpy()
# %% check
assert answer.tolist() == [[3, 3]]
