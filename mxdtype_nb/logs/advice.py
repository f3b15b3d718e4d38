"""The likely cause of a message and its usual remedies. None of this has been run."""

from __future__ import annotations

import itertools
from typing import Iterable, NamedTuple, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.logs.clue import Clue
from mxdtype_nb.logs.frames import LoggedFrame
from mxdtype_nb.records.finding import Fix

_STATISTICS = ("gamma", "beta", "mean", "var", "moving_mean", "moving_var")
_FLOAT16_ON_CPU = ("float16-cpu", "float16-dense")
_SYNC_BATCH_NORM = """\
class Float32SyncBatchNorm(mx.gluon.contrib.nn.SyncBatchNorm):
    def hybrid_forward(self, F, x, **params):
        y = super().hybrid_forward(F, F.cast(x, "float32"), **params)
        return F.cast(y, "float16")"""

_ENCODE = """\
names, ids = np.unique(texts, return_inverse=True)  # once, for the whole dataset
ids = ids.astype("int64")"""
_PAD = """\
length = max(len(item) for item in items)
data = np.stack([np.pad(item, (0, length - len(item))) for item in items])"""
_SAME_VALUES = {"ulonglong": "uint64"}
_WIDE_FLOATS = ("float32", "float64")
_ORIGINS = {
    "float32": "an array that is made without a dtype is float32",
    "float64": "NumPy's floats are float64, and a DataLoader keeps them so",
    "float16": "a cast to float16 has not reached every array",
    "bfloat16": "a cast to bfloat16 has not reached every array",
    "uint8": "an image is uint8 until ToTensor or a cast converts it",
    "int8": "a quantized layer gives int8",
    "int32": "a Dataset's labels are often int32",
    "int64": "NumPy's integers are int64, and a DataLoader keeps them so",
    "bool": "a comparison in mx.np gives bool",
}
# For the families whose advice is always the same: the cause, and the fix with its example.
_PLAIN = {
    "undecided": (
        "a variable has no dtype and no operator implies one for it, or a custom operator's "
        "infer_type leaves one out.",
        "Declare the variable's dtype",
        'weight = mx.sym.var("weight", dtype="float32")  # or name it in type_dict=',
    ),
    "float32-image": (
        "the transformation comes before ToTensor, or after a Cast.",
        "Put it right after ToTensor, or cast the image",
        'image = image.astype("float32")',
    ),
    "bfloat16-name": (
        "MXNet passes the name to NumPy, which has no bfloat16.",
        "Give the dtype as MXNet defines it",
        'dtype = np.dtype([("bfloat16", np.uint16)])',
    ),
    "target-dtype": (
        "AMP converts only to float16 and, from 1.7 on, bfloat16; quantization only to 8 bits.",
        "For another dtype, cast the network",
        "net.cast(dtype)",
    ),
    "compression": (
        "gradient compression is on, and the parameters are not float32.",
        "Turn compression off",
        "trainer = mx.gluon.Trainer(params, optimizer, options)  # no compression_params",
    ),
    "index-range": (
        "topk and argsort give their indices as float32 unless told otherwise.",
        "Ask for integer indices",
        'indices = mx.nd.topk(x, dtype="int32")',
    ),
}


class Advice(NamedTuple):
    """What `advise` adds to a finding that came from a log."""

    notes: tuple[str, ...]
    fixes: tuple[Fix, ...]


def advise(clue: Clue, frames: Sequence[LoggedFrame]) -> Advice:
    """The first rule that applies: those that know the caller come before the general ones."""
    for rule in (
        _relay,
        _load,
        _onnx,
        _plain,
        _foreign,
        _loss_scaler,
        _monitor,
        _optimizer,
        _kernel,
        _layer,
    ):
        advice = rule(clue, frames)
        if advice:
            return advice
    return _unsupported(clue) if clue.kind == "unsupported" else _mismatch(clue)


def _fix(title: str, example: str, cost: str = "") -> Fix:
    return Fix(title, checked="only the error's text was read", cost=cost, example=example)


def _passes(frames: Sequence[LoggedFrame], *files: str) -> bool:
    return any(frame.path.endswith(files) for frame in frames)


def _loss(source: str | None, target: str | None) -> str:
    return dtypes.loss(source or "", target or "") or ""


def _relay(clue: Clue, frames: Sequence[LoggedFrame]) -> Advice | None:
    if not clue.tvm:
        return None
    dtype = clue.wanted or min(clue.dtypes, default="float16")
    notes = [
        "Likely cause: MXNet keeps BatchNorm's parameters in float32 in a float16 model, and "
        "Relay needs them to have the data's dtype. Casting them to float16 satisfies Relay, "
        "but MXNet then refuses the model."
        if clue.family in ("relay-string", "relay-unify") and "float16" in clue.dtypes
        else "Likely cause: the dtype given to from_mxnet is not that of the model's input, or "
        "Relay's version of an operator has a float32 constant built in."
    ]
    if clue.family == "relay-string":
        notes.append(
            "With a dict, as in dtype={'data': ...}, from_mxnet leaves each parameter as stored."
        )
    options = f"--target relay --dtype data={dtype}"
    fixes = (
        _fix(
            "Write a model that both MXNet and Relay accept",
            f"mxdtype repair PREFIX --out NEW {options}",
            "a model with folded BatchNorm layers is for inference only",
        ),
        _fix("List every conflict by node and parameter", f"mxdtype check PREFIX {options}"),
    )
    return Advice(tuple(notes), fixes)


def _load(clue: Clue, frames: Sequence[LoggedFrame]) -> Advice | None:
    if clue.kind != "load":
        return None
    note = f"Likely cause: the file was saved from a {clue.actual} network."
    fixes = (
        _fix(
            f"Convert the saved values to the network's {clue.wanted}",
            "net.load_parameters(path, cast_dtype=True)",
            _loss(clue.actual, clue.wanted),
        ),
        _fix(
            f"Cast the network to {clue.actual}, as it was saved",
            f'net.cast("{clue.actual}")\nnet.load_parameters(path)',
            _loss(clue.wanted, clue.actual) and f"the network then computes in {clue.actual}",
        ),
    )
    return Advice((note,), _widening_first(fixes))


def _plain(clue: Clue, frames: Sequence[LoggedFrame]) -> Advice | None:
    if clue.family not in _PLAIN:
        return None
    cause, title, example = _PLAIN[clue.family]
    return Advice((f"Likely cause: {cause}",), (_fix(title, example),))


def _onnx(clue: Clue, frames: Sequence[LoggedFrame]) -> Advice | None:
    if not clue.family.startswith("onnx"):
        return None
    if clue.family == "onnx-input":
        note = "Likely cause: the NumPy array was not cast to the dtype given at the export."
        example = f'data = data.astype("{clue.wanted or "float32"}")'
        fix = _fix("Cast the input to the model's dtype", example, _loss(clue.actual, clue.wanted))
        return Advice((note,), (fix,))
    note = (
        "Likely cause: the exporter wrote a float32 constant into a float16 model, or kept "
        "BatchNorm's parameters in float32 as MXNet does."
        if "float16" in clue.dtypes
        else "Likely cause: the input types given to export_model are not the model's, or the "
        "exporter's version of an operator has a dtype built in."
    )
    if clue.family == "onnx-export":
        note = "A newer onnx raises nothing, but gets the model's float16 constants wrong."
    example = "mxdtype repair PREFIX --out model --target onnx --shape data=1,3,224,224"
    return Advice((note,), (_fix("Write an ONNX file that gives MXNet's numbers", example),))


def _foreign(clue: Clue, frames: Sequence[LoggedFrame]) -> Advice | None:
    """Data that MXNet cannot hold. A cast to float32 would merge large ids, or fail."""
    name = clue.actual or ""
    if clue.family not in ("unknown-dtype", "dtype-argument"):
        return None
    if name in dtypes.STAND_INS:
        target = dtypes.STAND_INS[name]
        cause = f"the data, or a dtype= argument, is NumPy's {name}, which MXNet lacks here."
        cost = _loss(_SAME_VALUES.get(name, name), target)
        fix = _fix(f"Convert it to {target} in NumPy", f'data = data.astype("{target}")', cost)
    elif name in ("str_", "bytes_"):
        cause = "a field of the data holds text, such as class names or file names."
        fix = _fix("Encode the text as ids, or leave that field out", _ENCODE)
    elif name == "object_":
        cause = "the items differ in length, or are not numbers (None, a dict, an image object)."
        fix = _fix("Pad the items to one length, and leave out what is not a number", _PAD)
    elif name.startswith("complex"):
        cause = "the data is complex, as the result of an FFT is. MXNet has no complex numbers."
        example = "data = np.stack([data.real, data.imag], axis=-1)"
        fix = _fix("Keep the real and the imaginary parts along a new axis", example)
    else:
        return None
    return Advice((f"Likely cause: {cause}",), (fix,))


def _loss_scaler(clue: Clue, frames: Sequence[LoggedFrame]) -> Advice | None:
    if not (clue.either and _passes(frames, "/loss_scaler.py")):
        return None
    note = (
        "Likely cause: the network was cast to float16 by hand while AMP is on. BatchNorm stays "
        "float32, and AMP's loss scaler passes all gradients to multi_all_finite, which reads "
        "them as the dtype of the first one."
    )
    example = (
        "amp.init()  # before the network is built\n"
        'net = build_network()  # no net.cast("float16"), and float32 input\n'
        "amp.init_trainer(trainer)"
    )
    return Advice((note,), (_fix("Remove the manual cast and let AMP choose the dtypes", example),))


def _monitor(clue: Clue, frames: Sequence[LoggedFrame]) -> Advice | None:
    may_be_float16 = clue.kind == "unsupported" and clue.actual in (None, "float16")
    if not (may_be_float16 and _passes(frames, "/monitor.py")):
        return None
    note = (
        "Likely cause: the Monitor's statistic was taken of a float16 array. norm has no float16 "
        "routine before MXNet 1.2, and none for sparse arrays in any release."
    )
    example = (
        "def statistic(array):\n"
        '    return mx.nd.norm(array.astype("float32")) / array.size**0.5\n\n'
        "monitor = mx.monitor.Monitor(interval, statistic)"
    )
    return Advice((note,), (_fix("Compute the statistic in float32", example),))


def _optimizer(clue: Clue, frames: Sequence[LoggedFrame]) -> Advice | None:
    updating = (clue.op or "").endswith("_update") or any("/optimizer/" in f.path for f in frames)
    if not (updating and clue.family in ("attr", "inconsistent")):
        return None
    note = (
        "Likely cause: the network was cast after the Trainer's first step. The optimizer's "
        "state, such as momentum, keeps the old dtype."
    )
    example = (
        f'net.cast("{clue.wanted or "float16"}")\n'
        "trainer = mx.gluon.Trainer(net.collect_params(), optimizer, options)"
    )
    fix = _fix("Create a new Trainer after the cast", example, "the optimizer's state starts again")
    return Advice((note,), (fix,))


def _kernel(clue: Clue, frames: Sequence[LoggedFrame]) -> Advice | None:
    if not clue.either:
        return None
    notes = [
        "Either the operator has no kernel for this dtype, or its arrays disagree: "
        "the text is the same for both, and names no operator."
    ]
    fixes = [*_mismatch(clue).fixes]
    if clue.wanted == "float32" and dtypes.is_float(clue.actual or ""):
        notes.append(
            f"Likely cause: {clue.actual} reached a layer that computes only in float32, such "
            "as SyncBatchNorm, LRN, SoftmaxActivation or CTCLoss."
        )
        example = _SYNC_BATCH_NORM.replace("float16", str(clue.actual))
        fixes.insert(0, _fix("Run that layer in float32 and cast its result back", example))
    if any(frame.function in ("export", "save_parameters", "save_checkpoint") for frame in frames):
        notes.append("Saving is not at fault: it was the first to wait for the forward pass.")
    return Advice(tuple(notes), tuple(fixes))


def _layer(clue: Clue, frames: Sequence[LoggedFrame]) -> Advice | None:
    if clue.family != "uniform" or not (clue.actual and clue.wanted):
        return None
    if clue.argument in _STATISTICS and (clue.actual, clue.wanted) == ("float16", "float32"):
        note = (
            "Likely cause: BatchNorm's parameters were cast one by one. They must stay float32 "
            "when the data is float16. (Or else the data is float32 and was not cast.)"
        )
        fix = _fix("Cast the block, which leaves BatchNorm in float32", 'net.cast("float16")')
        return Advice((note,), (fix,))
    origin = "a validation loop often lacks the training loop's cast"
    if clue.wanted not in (dtypes.DEFAULT, "float16", "bfloat16"):
        origin = _ORIGINS.get(clue.wanted, origin)
    note = f"Likely cause: the layer is {clue.actual} and its input was left as {clue.wanted}"
    note += f": {origin}."
    if clue.wanted in ("float16", "bfloat16"):
        note = f"Likely cause: the input was cast to {clue.wanted}, and this layer was not."
    fixes = [
        _fix(
            f"Cast the input to {clue.actual}",
            f'output = net(data.astype("{clue.actual}", copy=False))',
            _loss(clue.wanted, clue.actual),
        )
    ]
    if dtypes.is_float(clue.wanted):
        example = f'net.cast("{clue.wanted}")'
        cost = _loss(clue.actual, clue.wanted)
        fixes.append(_fix(f"Cast the network to {clue.wanted}", example, cost))
    is_chosen = clue.actual in ("float16", "bfloat16")  # widening would undo the user's own cast
    return Advice((note,), tuple(fixes) if is_chosen else _widening_first(fixes))


def _widening_first(fixes: Iterable[Fix]) -> tuple[Fix, ...]:
    return tuple(sorted(fixes, key=lambda fix: bool(fix.cost)))


def _mismatch(clue: Clue) -> Advice:
    origins = [_ORIGINS[name] for name in clue.dtypes if name in _ORIGINS]
    cause = "; ".join(origins) or "one array was made or loaded without the dtype of the others"
    notes = (f"Likely cause: {cause}. mx.nd operators never promote.",)
    if len(clue.dtypes) < 2:
        target = f'"{clue.wanted}"' if clue.wanted else "a.dtype"
        return Advice(notes, (_fix("Give the arrays one dtype", f"b = b.astype({target})"),))
    # Never from a float to an integer, which truncates.
    fixes = _widening_first(
        _fix(
            f"Cast the {source} array to {target}",
            f'x = x.astype("{target}")',
            _loss(source, target),
        )
        for source, target in itertools.permutations(clue.dtypes)
        if dtypes.is_float(target) or not dtypes.is_float(source)
    )
    if fixes[0].cost and not any(_loss(name, "float64") for name in clue.dtypes):
        example = 'a, b = a.astype("float64"), b.astype("float64")'
        fixes = (_fix("Cast both to float64, which holds each exactly", example), *fixes)
    return Advice(notes, fixes)


def _holding(actual: str | None, candidates: Sequence[str]) -> str:
    """The first that loses nothing of `actual`, or else the last."""
    others = [name for name in candidates if name != actual] or candidates
    return next((name for name in others if not _loss(actual, name)), others[-1])


def _unsupported(clue: Clue) -> Advice:
    if clue.family in ("dtype-argument", "unknown-dtype"):
        note = "Likely cause: a dtype= argument, or a NumPy array's dtype, that MXNet lacks here."
        if clue.actual is None:
            return Advice((note,), ())
        target = _holding(clue.actual, _WIDE_FLOATS)
        fix = _fix(f"Ask for {target}", f'dtype="{target}"', _loss(clue.actual, target))
        return Advice((note,), (fix,))
    if clue.family in _FLOAT16_ON_CPU:
        return _float16_on_cpu()
    allowed = sorted(clue.accepted, key=_size) or [clue.wanted or ""]
    if clue.family.startswith("integer") or all(name in ("int32", "int64") for name in allowed):
        target = clue.wanted or "int64"
        origin = _ORIGINS.get(clue.actual or dtypes.DEFAULT)
        example = f'indices = indices.astype("{target}")'
        fix = _fix(f"Cast the indices or lengths to {target}", example, _loss(clue.actual, target))
        return Advice((f"Likely cause: {origin}.",) if origin else (), (fix,))
    if "quantiz" in f"{clue.op} {clue.message}".lower():
        note = "Likely cause: the model was quantized for another device or another 8-bit dtype."
        example = 'net = quantize_net(net, quantized_dtype="auto", ctx=ctx)'
        return Advice((note,), (_fix("Quantize it again, for the device that runs it", example),))
    wanted = clue.wanted or _holding(clue.actual, allowed if clue.accepted else _WIDE_FLOATS)
    back = ".astype(x.dtype)" if dtypes.is_float(clue.actual or "float") else ""
    example = f'y = operator(x.astype("{wanted}")){back}'
    return Advice((), (_fix(f"Run the operator in {wanted}", example, _loss(clue.actual, wanted)),))


def _size(name: str) -> tuple[bool, int]:
    """float32 is the first choice, as every operator is tested in it."""
    return name != dtypes.DEFAULT, dtypes.BY_NAME[name].size if name in dtypes.BY_NAME else 0


def _float16_on_cpu() -> Advice:
    note = (
        "Likely cause: a float16 model is on the CPU. To debug its dtypes without a GPU, "
        "run it under %%mxdtype --as-gpu."
    )
    on_gpu = "net.collect_params().reset_ctx(mx.gpu())\ndata = data.as_in_context(mx.gpu())"
    in_float32 = 'net.cast("float32")\ndata = data.astype("float32")'
    fixes = (
        _fix("Move the model and its input to a GPU", on_gpu),
        _fix("Use float32 on the CPU", in_float32, "doubles the model's memory"),
    )
    return Advice((note,), fixes)
