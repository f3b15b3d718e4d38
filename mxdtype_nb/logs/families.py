"""The table of dtype messages. To teach the decoder a new one, add a wording or a row.

Wordings are written as `wording` describes. The fields `actual` (the array's real dtype),
`wanted`, `one` and `other` (dtypes whose sides are unknown), `op`, `argument`, and `index` with
`side` go into the Clue, and `meaning` may use them. Where two rows match, the earlier one wins.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from mxdtype_nb.records.finding import Kind


@dataclass(frozen=True)
class Family:
    """One row of the table below. The decoder makes a Clue of the row that matches."""

    id: str
    kind: Kind
    meaning: str
    wordings: tuple[str, ...]
    implies: dict[str, str] = field(default_factory=dict)  # fields that the wording stands for
    deferred: bool = False  # raised by a later read, not by the call
    certain: bool = True
    either: bool = False
    tvm: bool = False
    opening: bool = False  # counts only where the rest of its message was cut off


def _row(
    id: str,
    kind: Kind,
    meaning: str,
    *wordings: str,
    implies: dict[str, str] | None = None,
    **flags: bool,
) -> Family:
    return Family(id, kind, meaning, wordings, implies or {}, **flags)


_UNIFORM = "This layer requires uniform type."
_SIDES = "Expected '{wanted:flag}' v.s. given '{actual:flag}'"
_AT = "<<at '{argument:name}'>>"
_FLOAT16 = {"actual": "float16"}
_FLOAT32_IMAGE = "This transformation only supports float32. Consider calling it after ToTensor"


def _assertions(*conditions: str) -> list[str]:
    """The patterns for assertions with no message, whose lines IPython prints among others."""
    forms = ("assert {} {{marks:carets}} AssertionError", "-> {{line:index}} assert {}")
    return [form.format(condition) for condition in conditions for form in forms]


def _printed(field: str) -> str:
    """A dtype as Python prints it: a name, a class of NumPy, or the record that is bfloat16."""
    return f"<<<class 'numpy.>><<[('>>{{{field}:dtype}}<<', '<u2')]>><<'> >>"


# fmt: off
_MISMATCHES = (
    _row("tblob", "mismatch", "the array is {actual}, the kernel asked for {wanted}",
         "Expected: {actual:flag} v.s. given {wanted:flag}",
         deferred=True, either=True),
    _row("uniform", "mismatch", "{argument} is {actual}, but the layer's data calls for {wanted}",
         # The codes come first, as they also tell the dtypes that MXNet prints as "unknown".
         f"({{actual:code}} vs. {{wanted:code}}) <<:>> {_UNIFORM} {_SIDES} {_AT}",
         f"{_UNIFORM} {_SIDES} {_AT}",
         _UNIFORM),
    _row("attr", "mismatch", "{argument} is {actual}, but the arrays before it are {wanted}",
         "Incompatible attr in node at {index:index}-th {side:side}: "
         "expected {wanted:dtype}, got {actual:dtype}",
         "Incompatible attr in node {op:label} at {index:index}-th {side:side}: "
         "expected {wanted:dtype}, got {actual:dtype}"),
    _row("inconsistent", "mismatch", "an array is {actual} where the operator needs {wanted}",
         "Type inconsistent, Provided <<output type>> = {actual:flag}, "
         "inferred type = {wanted:flag}"),
    _row("concat", "mismatch", "{argument} is {actual}, but the arrays before it are {wanted}",
         "Non-uniform data type in {op:name}, expected data type {wanted:dtype}, "
         "got data type {actual:dtype} for {side:side} {index:index}",
         "Non-uniform input data type. Expected {wanted:code} got {actual:code}"),
    _row("non-uniform", "mismatch", "the inputs of {op} do not all have the same dtype",
         "Non-uniform data type in {op:name}"),
    _row("out", "mismatch", "the out= array is {actual}, but {op} writes {wanted}",
         "dtype() == out_types[i] ... -th output has invalid shape. "
         "Expecting {wanted:code} got {actual:code} in operator {op:name}",
         "output has invalid dtype. Expecting {wanted:code} got {actual:code} "
         "in operator {op:name}",
         implies={"argument": "out"}),
    _row("ordering", "mismatch", "the {side} is {actual}, but the other arrays are not",
         "Incompatible dtype of {side:side}, ... _attrs[0]={actual:code}"),
    _row("out-bool", "mismatch", "the out= array must be bool",
         "the `out` parameter should be a boolean array",
         implies={"wanted": "bool", "argument": "out"}),
    _row("promotion", "mismatch", "mx.np has no common dtype for {one} and {other}",
         "Operator {op:name} does not support combination of {one:flag} with {other:flag}",
         "Unsupported type promotions between {one:flag} and {other:flag}",
         "Cannot cast ufunc ... from dtype('{one:dtype}') to dtype('{other:dtype}')"),
    _row("copy", "mismatch", "a copy between devices cannot turn {actual} into {wanted}",
         "({wanted:code} vs. {actual:code}) <<:>> "
         "Source and target must have the same data type when copying across devices",
         deferred=True),
    _row("copy-untold", "mismatch", "a copy between devices or buffers cannot change the dtype",
         "Source and target must have the same data type when copying across devices",
         deferred=True),
    _row("backward-dtype", "mismatch", "a gradient and its array are {one} and {other}",
         "({one:code} vs. {other:code}) : Backward shape/type inconsistent"),
    _row("tblob-cut", "mismatch", "a kernel read an array as a dtype that it does not have",
         "data type do not match specified type",
         deferred=True, either=True, opening=True),
    _row("concatenate", "mismatch", "the arrays given to {op} do not all have the same dtype",
         *_assertions("dtype == arr.dtype"),
         implies={"op": "concatenate"}),
    _row("shared-array", "mismatch", "executors that share an array infer different dtypes for it",
         *_assertions("arg_arr.dtype == arg_types[i]", "arg_types[i] == arg_arr.dtype",
                      "aux_types[i] == a.dtype")),
    _row("undecided", "mismatch", "MXNet cannot infer the dtype of every array in the graph",
         "InferType pass cannot decide dtypes for the following arguments",
         "dtype_num_unknown_nodes') == 0",
         "Not enough information to infer type in {op:word}",
         "Index type must be set for {op:name} operator",
         "Input type to {op:name} is not specified",
         "input type to {op:name} is not specified",
         "must have specified type",
         "At least one input type needs to be specified",
         "input data type should be specified when",
         "dtype information is missing for attributes inference",
         "node shouldn't have unknown dtype",
         "The type information is not enough, please provide",
         "Unknown type enum -1",
         "InferType Error: expecting {count:index} entries in returned"),
    _row("load", "load", "{argument} is {wanted} in the network, but {actual} in the file",
         *(f"{opening} dtype incompatible expected {_printed('wanted')} "
           f"vs saved {_printed('actual')}"
           for opening in ("Failed loading Parameter '{argument:label}' from saved params:", ""))),
)

_UNSUPPORTED = (
    _row("float16-cpu", "unsupported", "matrix products and convolutions in float16 need a GPU",
         "FP16 gemm on cpu not implemented!",
         implies=_FLOAT16, deferred=True),
    _row("float16-dense", "unsupported", "FullyConnected (Dense) in float16 needs a GPU",
         "float16 fully connected layer is currently only supported by CuDNN version.",
         implies={**_FLOAT16, "op": "FullyConnected"}, deferred=True),
    _row("count-sketch", "unsupported", "{op} has no float16 kernel",
         "float16 count sketch layer is currently not supported.",
         implies={**_FLOAT16, "op": "count_sketch"}, deferred=True),
    _row("no-float16", "unsupported", "{op} has no float16 kernel",
         "This operation does not support float16",
         "array type float16 is unsupported in linalg",
         "Do not support `float16` as input",
         "SortByKey with fp16 ... is only supported for CUDA",
         "FP16 gemm requires CUDA version",
         implies=_FLOAT16, deferred=True),
    _row("image", "unsupported", "OpenCV has no float16 images",
         "opencv image mat doesn't support fp16",
         "imresize doesn't support fp16",
         implies=_FLOAT16, deferred=True),
    _row("no-bool", "unsupported", "{op} has no kernel for bool",
         "Operator {op:name} does not support boolean type",
         "This operation does not support bool type",
         "Only reduce op: `sum` is supported for boolean ndarrays",
         implies={"actual": "bool"}, deferred=True),
    _row("float-only", "unsupported", "the array is {actual}, but {op} takes only floats",
         "only support floating point types<<,>> not {actual:dtype}",
         deferred=True),
    _row("integer-only", "unsupported", "the array is {actual}, but {op} needs integers there",
         "only support integer <<and bool>><<and boo;>> types<<,>> not {actual:dtype}",
         deferred=True),
    _row("integer-input", "unsupported", "{op} needs an integer array and got another",
         "Only supports integer types.",
         "input only supports integer types",
         "Input data should be int type",
         "Index type only support int",
         "'ind' only support int dtype",
         "arrays used as indices must be ... integer (or boolean) type"),
    *(_row("dot", "unsupported", "{op} takes float32 and float64, and float16 only on a GPU",
           f"{op} only supports float32/float64 for CPU",
           implies={"op": op}, deferred=True)
      for op in ("Tensordot", "Matmul", "dot")),
    _row("wide-floats", "unsupported", "{op} takes only float32 and float64",
         "only supports 32-bit and 64-bit floating point",
         "Random only support float32 and float64",
         "type should be float32 or float64",
         deferred=True),
    _row("float32-only", "unsupported", "the array is {actual}, but {op} takes only float32",
         "Unsupported data type {actual:code}"),
    _row("no-kernel", "unsupported", "{op} has no kernel for {actual}",
         "Unknown type enum {actual:code}",
         "Unknown type flag {actual:code}",
         "Unsupported type<<:>> {actual:code}",
         "unknown type for MKLDNN :{actual:code}",
         "unknown type for oneDNN :{actual:code}",
         "Unknown type_flag={actual:code}",
         "unknown type_flag={actual:code}",
         "Unknown dtype <<type>> {actual:code}",
         "Unexpected type: {actual:code}",
         "Invalid dtype flag: {actual:code}",
         "Invalid loading enum type {actual:code}",
         deferred=True),
    _row("no-gradient", "unsupported", "{op} has no gradient for integers",
         "gradient computation of operator {op:name} for {actual:flag} type is not supported",
         "Computing gradient for integer inputs is not well",
         deferred=True),
    _row("other-dtypes", "unsupported", "{op} has no kernel for this dtype on this device",
         "Other DTypes are not supported!",
         "Unsupported DType in CublasStridedBatchedGemm",
         "Unknown type passed to NCCL KVStore",
         "opencv resize doesn't support int32, int64",
         "This operation does not support int8 or uint8",
         "Do not support this dtype at this moment"),
    # After the row above, whose "int8 or uint8" does not say which of the two it was.
    _row("no-kernel", "unsupported", "{op} has no kernel for {actual}",
         "This operation does not support {actual:dtype}",
         deferred=True),
    _row("compression", "unsupported", "gradient compression takes only float32 gradients",
         "Gradient compression is <<currently>> <<only>> supported for fp32",
         "Gradient compression is only supported for float32"),
    _row("index-range", "unsupported", "the dtype of the indices cannot count this many elements",
         "does not have a sufficient precision to represent the indices",
         deferred=True),
    _row("blas", "unsupported", "BLAS has no routine for the array's dtype, usually float16",
         "Not implmented!",
         deferred=True),
    _row("dtype-argument", "unsupported", "{op} cannot make {actual} in this release",
         "Invalid Input: '{actual:dtype}', valid values are: {valid:set}, in operator {op:name}(",
         "Invalid Input: '{actual:dtype}', valid values are",
         "Error: unknown type {actual:foreign}",
         "AssertionError: {actual:dtype} label not supported"),
    _row("unknown-dtype", "unsupported", "this release of MXNet has no {actual}",
         "KeyError: <class 'numpy.{actual:dtype}'>",
         "KeyError: dtype('{actual:dtype}')",
         "ValueError: {actual:foreign} is not supported.",
         "Argument need to be one of {None: -1,"),
    _row("bfloat16-name", "unsupported", "NumPy does not know bfloat16 by its name",
         "data type 'bfloat16' not understood",
         implies={"actual": "bfloat16"}),
    _row("target-dtype", "unsupported", "this conversion cannot give the dtype that was asked for",
         "AMP currently supports only float16",
         "Only target_dtype float16 <<and bfloat16>> <<is>><<are>> supported currently",
         "unknown quantized_dtype {actual:dtype} received",
         "unknown quantized_dtype ... received, expected"),
    _row("integer-indices", "unsupported", "these indices must be int64",
         "ONNX expects indices to be of type int64",
         "only int64 is supported for aux types",
         implies={"wanted": "int64"}),
    _row("float32-image", "unsupported", "this transformation takes only float32 images",
         f"{_FLOAT32_IMAGE}, given: {_printed('actual')}",
         _FLOAT32_IMAGE,
         "Only `float32` images are supported by this function",
         implies={"wanted": "float32"}),
)

_RELAY = (
    _row("relay-string", "mismatch",
         "{argument} is stored as {actual}, but a string dtype makes from_mxnet demand {wanted} "
         "of every parameter",
         "ValueError: {argument:label}: dtype not expected {wanted:dtype} vs {actual:dtype}",
         "dtype not expected {wanted:dtype} vs {actual:dtype}",
         tvm=True),
    _row("relay-unify", "mismatch", "Relay needs one dtype for a layer's data and parameters, "
         "and got {one} and {other}",
         "unable to unify: `Tensor[({shape:shape}), {one:dtype}]` and "
         "`Tensor[({shape:shape}), {other:dtype}]`",
         "`Tensor[({shape:shape}), {one:dtype}]` does not match "
         "`Tensor[({shape:shape}), {other:dtype}]`",
         tvm=True),
    _row("relay-broadcast", "mismatch", "Relay never promotes, and got {one} and {other}",
         "data types {one:dtype} and {other:dtype} do not match in Broadcast<<Comp>>Rel",
         "t0->dtype == t1->dtype ({one:dtype} vs. {other:dtype})",
         "x and y must have the same dtype: {one:dtype} vs {other:dtype}",
         "({one:dtype} vs. {other:dtype}) : relay.stack requires all tensors have the same dtype",
         tvm=True),
    _row("relay-operands", "mismatch", "Relay never promotes, and got two different dtypes",
         "t0->dtype == t1->dtype",
         "relay.{op:name} requires all tensors have the same dtype",
         tvm=True),
    _row("relay-multicast", "unsupported", "Relay's {op} takes only float16 and float32",
         "amp_multicast support is limited to float16 and float32",
         implies={"op": "amp_multicast"}, tvm=True),
)

_ONNX = (
    _row("onnx-operands", "mismatch", "ONNX never promotes, and {op} got {one} and {other}",
         "Type parameter ({letter:name}) <<of Optype ({op:name})>> bound to different types "
         "(tensor({one:flag}) and tensor({other:flag})"),
    _row("onnx-operand", "mismatch", "{argument} of {op} is {actual}, unlike the other operands",
         "(op_type:{op:word} ... ): {argument:name} has inconsistent type tensor({actual:flag})"),
    _row("onnx-output", "mismatch", "the model's file declares a dtype that {op} does not give",
         "Type (tensor({actual:flag})) of output arg ({argument:label}) of node (<<{op:label}>>) "
         "does not match expected type (tensor({wanted:flag}))",
         "Inferred elem type differs from existing elem type",  # its codes are not MXNet's
         "[TypeInferenceError] ... element type mismatch"),
    _row("onnx-input", "mismatch", "the input is {actual}, but the model was exported for {wanted}",
         "Unexpected input data type. Actual: (tensor({actual:flag})) , "
         "expected: (tensor({wanted:flag}))",
         "Unexpected input data type. Actual: (class ... Type<{actual:flag}>) , "
         "expected: (class ... Type<{wanted:flag}>)",
         "Unexpected input data type. Actual: ("),
    _row("onnx-export", "unsupported", "onnx before 1.11 wants a float16 as its bits, and MXNet's "
         "exporter gives it the number",
         "in make_tensor ... has type float, but expected one of: int",
         "in make_tensor ... 'float' object cannot be interpreted as an integer",
         implies=_FLOAT16),
    _row("onnx-refused", "unsupported", "in this opset, ONNX's {op} does not take {actual}",
         "Type 'tensor({actual:flag})' of input parameter ({argument:label}) "
         "of operator ({op:name}) in node",
         "(op_type:{op:word} ... has unsupported type: tensor({actual:flag})"),
)

_DOUBTFUL = (
    _row("not-an-array", "unsupported", "the data holds text, or items that differ in length",
         "source_array must be array like object",
         certain=False),
    _row("onnx-kernel", "unsupported", "ONNX Runtime has no {op} for this dtype or this opset",
         "Could not find an implementation for <<the node ...:>> {op:word}(",
         certain=False),
    _row("infer-type", "mismatch", "{op} refused the dtypes of its inputs",
         "Operator {op:name} is missing FInferType attribute",
         certain=False),
    _row("backward", "mismatch", "a gradient buffer differs from its array in dtype or in shape",
         "Backward shape<</type>> inconsistent with the forward shape",
         certain=False),
    _row("onednn", "unsupported", "oneDNN has no kernel for these dtypes, shapes or options",
         "could not create a <<primitive>> descriptor",
         deferred=True, certain=False),
    _row("custom-op", "mismatch", "a CustomOp or autograd.Function raised an error, "
         "which was printed before this one",
         "Check failed: reinterpret_cast<Custom",
         deferred=True, certain=False),
    _row("relay-diagnostic", "mismatch", "Relay's type checker refused the model, "
         "and printed its reasons before this error",
         "one or more error diagnostics were emitted",
         certain=False, tvm=True),
)
# fmt: on

FAMILIES = (*_MISMATCHES, *_UNSUPPORTED, *_RELAY, *_ONNX, *_DOUBTFUL)
