"""A small graph for each converter of MXNet's ONNX exporter, as code in which `d` is the dtype."""

import numpy
from exported_models import mx

SHAPES = {
    **dict.fromkeys("xy", (2, 4)),
    "row": (1, 4),
    "maps": (1, 4, 4, 4),
    "steps": (3, 2, 12),
    "scores": (2, 3, 3),
    "boxes": (1, 3, 6),
    "deltas": (1, 3, 4),
    "anchors": (1, 3, 4),
    "h": (1, 2, 3),
    "c": (1, 2, 3),
}
WHOLE = {"ids": [[1, 0]], "lengths": [2, 1], "rois": [[0, 0, 0, 2, 2]]}

_UNARY = """abs arccos arcsin arctan ceil cos exp floor log log2 negative reciprocal relu sigmoid
    sin sqrt square tan tanh hard_sigmoid logical_not identity Flatten BlockGrad MakeLoss Dropout
    softmax log_softmax ones_like zeros_like shape_array size_array transpose argsort"""
_BINARY = """elemwise_add elemwise_sub elemwise_mul elemwise_div add_n stack Concat reshape_like
    slice_like broadcast_add broadcast_sub broadcast_mul broadcast_div broadcast_mod
    broadcast_power broadcast_minimum broadcast_equal broadcast_not_equal broadcast_greater
    broadcast_greater_equal broadcast_lesser broadcast_lesser_equal broadcast_logical_and
    broadcast_logical_or broadcast_logical_xor"""
_REDUCING = "sum sum_axis mean max min prod norm argmax argmin"
_OTHERS = """\
x + 0.5
x - 0.5
0.5 - x
x * 0.3
x / 0.3
0.3 / x
x ** 1.5
x ** y
x > 0.5
x < 0.5
floor(x * 2) == 1
maximum(x, 0.5)
minimum(x, 0.5)
maximum(x, y)
minimum(x, y)
clip(x, 0.3, 0.6)
x * 6e4 * 1e-8
(x > 0.5) * -6e4
broadcast_mul(x, var("gain_weight", shape=(1, 4)) * 0.5)
Activation(x - 0.5, "softrelu")
Activation(x - 0.5, "softsign")
LeakyReLU(x - 0.5, act_type="elu")
LeakyReLU(x - 0.5, act_type="selu")
LeakyReLU(x - 0.5, act_type="gelu")
LeakyReLU(x - 0.5, act_type="prelu")
softmax(x, temperature=0.5)
softmax(x, lengths.astype("int32"), use_length=True)
log_softmax(maps, axis=1)
SoftmaxOutput(x)
LogisticRegressionOutput(x)
Cast(Cast(x, "float32") * 0.5, d)
FullyConnected(maps, num_hidden=3)
FullyConnected(steps, num_hidden=3, flatten=False, no_bias=True)
Convolution(maps, kernel=(3, 3), num_filter=2)
Deconvolution(maps, kernel=(2, 2), num_filter=2, no_bias=True)
BatchNorm(maps, fix_gamma=False, name="bn")
InstanceNorm(maps)
LayerNorm(x)
LayerNorm(maps, axis=1, eps=1e-12)
LRN(maps, nsize=3)
L2Normalization(maps, mode="channel")
Pooling(maps, kernel=(2, 2), pool_type="avg")
Pooling(maps, global_pool=True, pool_type="max")
Pad(maps, mode="constant", constant_value=0.5, pad_width=(0, 0, 0, 0, 1, 1, 1, 1))
Crop(maps, h_w=(2, 2), num_args=1)
UpSampling(maps, scale=2, sample_type="nearest")
ROIPooling(maps, rois, pooled_size=(2, 2), spatial_scale=1)
contrib.ROIAlign(maps, rois, pooled_size=(2, 2), spatial_scale=1, sample_ratio=2)
contrib.AdaptiveAvgPooling2D(maps, output_size=1)
contrib.BilinearResize2D(maps, height=8, width=8)
contrib.box_nms(boxes)
contrib.box_decode(deltas, anchors)
contrib.arange_like(x, axis=1)
contrib.div_sqrt_dim(x)
contrib.interleaved_matmul_selfatt_qk(steps, heads=1)
contrib.interleaved_matmul_selfatt_valatt(steps, scores, heads=1)
Embedding(ids, input_dim=3, output_dim=2, dtype=d) * 2
one_hot(ids, 3, on_value=0.9, dtype=d)
take(x, ids)
gather_nd(x, ids)
SequenceMask(steps, lengths, use_sequence_length=True, value=-3)
SequenceReverse(steps)
RNN(steps, state=h, state_cell=c, state_size=3, num_layers=1, mode="lstm", state_outputs=True)[0]
RNN(steps, state=h, state_size=3, num_layers=1, mode="gru", state_outputs=True)[0]
_internal._rnn_param_concat(x, y, dim=0)
_internal._copy(x)
broadcast_add(x, arange(0, 4, dtype=d).reshape((1, 4)))
x + ones((2, 4), dtype=d)
x + zeros((2, 4), dtype=d)
x + 0 * random.normal(shape=(2, 4), dtype=d)
x + 0 * random.uniform(shape=(2, 4), dtype=d)
x + 0 * random.uniform_like(x)
0 * random.multinomial(softmax(x), get_prob=False).astype(d)
dot(x, transpose(y))
batch_dot(scores, scores)
linalg.gemm2(x, y, transpose_b=True, alpha=0.5)
where(x > 0.5, x, y)
topk(x, k=2, ret_typ="value")
topk(x, k=2, dtype=d)
split(x, 2)[1]
split_v2(x, 2)[1]
Reshape(x, (4, 2))
SwapAxis(maps, 1, 2)
expand_dims(x, 0)
squeeze(maps, axis=0)
slice(x, (0, 1), (1, 3))
slice_axis(x, 1, 1, 3)
tile(x, (2, 1))
repeat(x, 2, 1)
reverse(x, 1)
broadcast_axis(row, 0, 2)
broadcast_to(row, (2, 4))
broadcast_like(row, x)
depth_to_space(maps, 2)
space_to_depth(maps, 2)"""
CODE = [
    *(f"{op}(x)" for op in _UNARY.split()),
    *(f"{op}(x, y)" for op in _BINARY.split()),
    *(f"{op}(x, axis=1)" for op in _REDUCING.split()),
    *_OTHERS.splitlines(),
]


def build(code, dtype):
    """The Symbol, with its inputs and weights in float32. float16 holds each of their numbers."""
    variables = {name: mx.sym.var(name) for name in (*SHAPES, *WHOLE)}
    symbol = eval(code, {**vars(mx.sym), **variables, "d": dtype})
    random = numpy.random.RandomState(0)

    def draw(shape):
        return random.uniform(0.1, 0.9, shape).astype("float16").astype("float32")

    inputs = {
        name: numpy.array(WHOLE[name], "float32") if name in WHOLE else draw(SHAPES[name])
        for name in symbol.list_inputs()
        if name in variables
    }
    arguments, _, states = symbol.infer_shape(**{name: a.shape for name, a in inputs.items()})
    named = zip(symbol.list_arguments() + symbol.list_auxiliary_states(), arguments + states)
    weights = {n: draw(shape) for n, shape in named if n not in inputs and "label" not in n}
    return symbol, inputs, weights
