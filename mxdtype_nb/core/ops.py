"""What is known of operators without asking MXNet. Which dtypes they take is always asked."""

from __future__ import annotations

import re
from typing import Mapping, Sequence

from mxdtype_nb import dtypes


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Operations that are not registered operators.
ALLOCATE = "array"
GRAPH = "graph"
HEAD_GRADIENT = "backward"
GRADIENT_BUFFER = "mark_variables"
PUSH = "kvstore.push"
LOAD = "load"
COMPRESSION = "compression"  # the attribute of a PUSH that says which kind it has
IN_PYTHON = "__python__"  # marks a Call of one of MXNet's Python functions, which is no operator
PASS_ON = "output"  # joins the inside of a graph to those who read its outputs
VARIABLE = "null"  # in a symbol's JSON

PORTS = {
    HEAD_GRADIENT: ("output", "head gradient"),
    GRADIENT_BUFFER: ("variable", "gradient buffer"),
    LOAD: ("parameter", "saved array"),
    PUSH: ("stored value",),
}

CAST = "Cast"
AMP_CASTS = ("amp_cast", "amp_multicast")  # CPU builds with oneDNN cannot run these on float16
CUSTOM = "Custom"  # its rules are Python code of the user's
ALL_FINITE = "multi_all_finite"  # AMP's loss scaler passes it every gradient at once

WEIGHT_NAMES = ("weight", "bias", "gamma", "beta", "mean", "var", "parameters")
"""How the names of weights and of their ports end. MXNet's initializers require these endings."""

_INDEX_PORT = {
    **dict.fromkeys(names("embedding one_hot"), 0),
    **dict.fromkeys(names("take pick gather_nd softmaxoutput svmoutput softmax_cross_entropy"), 1),
}
JOIN = names("""
    Concat stack where _npi_concatenate _npi_stack _npi_where _contrib_index_copy _scatter_set_nd
""")
MAKE_ALIKE = names("zeros_like ones_like _np_zeros_like _np_ones_like _npi_full_like")
MAKE_INDICES = names("""
    argmax argmin argsort topk argmax_channel _npi_argmax _npi_argmin
    _random_poisson _sample_poisson _random_negative_binomial
""")
KEEP_WHOLE_NUMBERS = names(f"Reshape expand_dims sum transpose slice slice_axis squeeze {PASS_ON}")
USE_A_NUMBER = names("_full _mul_scalar _plus_scalar _minus_scalar _rminus_scalar")
_MAKE_WHOLE_NUMBERS = MAKE_INDICES | names("_zeros _ones _arange one_hot round floor ceil")

# From the source of MXNet 1.6.0 and 1.9.1, and from a record of 1.6.0 on an H200.
_GPU_ONLY_FLOAT16 = names("""
    Convolution Deconvolution FullyConnected GridGenerator RNN SpatialTransformer batch_dot dot
    Convolution_v1 UpSampling
    _contrib_DeformableConvolution _contrib_ModulatedDeformableConvolution
    _np_dot _npi_dot _npi_matmul _npi_tensordot _npi_tensordot_int_axes
""")


NARROW = names("float16 int8 uint8 int16 uint16 int32 uint32 int64")
"""The dtypes that lose what float32 or float64 would keep."""
CONSTANTS = ("scalar", "value", "fill_value", "lhs", "rhs", "x1", "x2")  # the last ones are 2.0's
EPSILONS = ("epsilon", "eps")
_CONVERSIONS = names(f"{ALLOCATE} {CAST} amp_cast _copyto _slice_assign _scatter_set_nd")
_MOVE_DATA = names("""
    Reshape Flatten transpose SwapAxis expand_dims squeeze Concat stack SliceChannel slice reverse
    slice_axis slice_like reshape_like tile repeat broadcast_to broadcast_like broadcast_axis where
    relu Embedding take pick gather_nd BlockGrad _copy _zeros _ones zeros_like ones_like
""")
_ARITHMETIC = re.compile(
    r"add|plus|sub|minus|mul|div|sum|mean|prod|power|square|sqrt|neg|dot|^exp$"
)
_RANDOM = re.compile(r"random|sample|uniform|(^|_)normal($|_)|dropout|shuffle|choice|nomial", re.I)


def spoken(op: str) -> str:
    """The name as users write it: ``np.dot`` for ``_npi_dot``."""
    dotted = re.sub(r"^_(np|npx|linalg|random|image)i?_", r"\1.", op)
    return re.sub(r"^_(contrib_)?", "", dotted)


def is_computation(op: str) -> bool:
    return op not in (ALLOCATE, PASS_ON, GRAPH)


def is_numpy(op: str) -> bool:
    """Whether it is an operator of ``mx.np``. Only those promote mixed dtypes."""
    return op.startswith("_np")


def is_batch_norm(name: str) -> bool:
    """Whether an operator or a layer is one, and so keeps float32 parameters for float16 data."""
    return "BatchNorm" in name


def waits_for_other_devices(op: str) -> bool:
    return "SyncBatchNorm" in op


def makes_whole_numbers(op: str) -> bool:
    return op in _MAKE_WHOLE_NUMBERS or bool(re.search("equal|greater|lesser", op))


def gives_logarithm(op: str, attrs: Mapping[str, str]) -> bool:
    """Such as a loss: a small difference in the result is a small ratio of what it stands for."""
    return bool(re.search(r"log_(softmax|sigmoid)$|softrelu", op + attrs.get("act_type", "")))


def needs_floats(op: str) -> bool:
    """Whether it truncates or wraps around on integers."""
    return bool(
        re.search(r"div|mul_scalar|minus|_sub|mean|sqrt|power|(^|_)(exp|log)(m?\d+p?)?$", op)
    )


def index_port(op: str) -> int | None:
    return _INDEX_PORT.get(spoken(op).rpartition(".")[2].lower())


def is_conversion(op: str) -> bool:
    return op in _CONVERSIONS


def only_moves_data(op: str) -> bool:
    return op in _MOVE_DATA


def adds(op: str) -> bool:
    return bool(re.search(r"_(add|sub|subtract|plus|minus)(_scalar)?$", op))


def divides(op: str) -> bool:
    return bool(re.search(r"_r?div(_scalar)?$", op))


def takes_remainder(op: str) -> bool:
    return bool(re.search(r"_mod(_scalar)?$", op))


def is_update(op: str) -> bool:
    """An optimizer's operator, which changes some of its inputs in place."""
    return "_update" in op


def is_dropout(op: str) -> bool:
    return "dropout" in op.lower()


def is_random(op: str, attrs: Mapping[str, str]) -> bool:
    drops_out = op.lower().endswith("rnn") and float(attrs.get("p") or 0) > 0
    is_random_slope = "rrelu" in attrs.get("act_type", "")
    return (bool(_RANDOM.search(op)) and "Sampler" not in op) or drops_out or is_random_slope


def may_lose_values(op: str, given: Sequence[str], asked: str | None) -> bool:
    """Whether a call on these dtypes can give another result than it would in wider ones."""
    every = [*given, *filter(None, [asked])]
    if "mp_" in op or op.endswith(("all_finite", "reset_arrays")):  # mp_ has float32 master copies
        return False
    if is_conversion(op):
        return bool(dtypes.loss(every[0], every[-1])) or "float16" in every
    uses_a_number = _ARITHMETIC.search(op) or re.search(r"(equal|greater|lesser)_scalar$", op)
    computes_integers = bool(NARROW.intersection(every[:1]) and uses_a_number)
    return "float16" in every or computes_integers


def has_gpu_only_float16(op: str) -> bool:
    return op in _GPU_ONLY_FLOAT16 or op.startswith("_contrib_interleaved_matmul")
