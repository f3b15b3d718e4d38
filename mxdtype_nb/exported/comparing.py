"""Run a model and its repair on the same sample input."""

from __future__ import annotations

import contextlib
import math
from dataclasses import replace
from typing import TYPE_CHECKING, Iterator, NamedTuple, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.errors import InputError
from mxdtype_nb.exported import symbol_file
from mxdtype_nb.exported.editor import Editor, as_number, changes, converted
from mxdtype_nb.exported.model import Entry, Model, Op, Shape
from mxdtype_nb.exported.oracle import declare, infer_shapes
from mxdtype_nb.exported.subject import Subject
from mxdtype_nb.exported.worker import Refusal, ask
from mxdtype_nb.runtime.gpu_graph import AMP_CASTS

if TYPE_CHECKING:
    from mxdtype_nb.exported.model import Values

MAX_SAMPLE = 2**27  # elements in one input
_SIDES = (224, 299, 227, 256, 128, 112, 96, 64, 48, 32, 28, 16, 8, 512, 416, 300)


class Difference(NamedTuple):
    largest: float
    scale: float  # the largest magnitude in the original's outputs
    spoilt: int  # values that are finite only in the original
    not_finite: int  # values that are not finite in the original


def input_shapes(subject: Subject) -> tuple[dict[str, Shape], bool]:
    """The shapes of the inputs as far as they can be had, and whether one was guessed."""
    model, (shapes, _) = subject.model, subject.shapes
    entries = {name: Entry(model.variables[name]) for name in subject.data_inputs}
    known = {name: shapes[entry] for name, entry in entries.items() if entry in shapes}
    unknown = [name for name in entries if name not in known]
    for guess in _guesses(model) if unknown else ():
        trial = {**known, **dict.fromkeys(unknown, guess)}
        with contextlib.suppress(Refusal):
            if len(infer_shapes(model, trial, model.heads)) == len(set(model.heads)):
                return trial, True
    return known, False


def _guesses(model: Model) -> Iterator[Shape]:
    """Gluon does not export the shape of its input, but the first layer tells most of it."""
    for _, node in model.operators():
        if node.op == "Embedding":
            yield 1, 8
        elif node.op not in ("Convolution", "Deconvolution", "FullyConnected"):
            continue
        source = model.nodes[node.inputs[1].node]
        weight = model.stored(source.inputs[0] if source.inputs else node.inputs[1])
        if weight is None or len(weight.shape) < 2 or node.op == "Embedding":
            break
        rank, groups = len(weight.shape), int(node.attrs.get("num_group", 1))
        last = node.attrs.get("layout", "").endswith("C")
        channels = weight.shape[-1 if last else 1] * groups
        if node.op == "Deconvolution":
            channels = weight.shape[0]
        for side in _SIDES if rank > 2 else _SIDES[:1]:
            sides = (side,) * (rank - 2)
            if math.prod(sides) <= 512**2:
                yield (1, *sides, channels) if last else (1, channels, *sides)
        break


def compare(original: Subject, repaired: Subject, shapes: dict[str, Shape]) -> Difference:
    """Raises Refusal if either does not run."""
    import numpy

    sample = _sample(original, shapes)
    before, after = (
        numpy.concatenate([as_number(out).astype("f8").ravel() for out in _run(subject, sample)])
        for subject in (original, repaired)
    )
    if before.shape != after.shape:
        raise Refusal("the sizes of their outputs differ, as they depend on the values")
    finite, still_finite = numpy.isfinite(before), numpy.isfinite(after)
    both = finite & still_finite
    return Difference(
        float(abs(before[both] - after[both]).max(initial=0)),
        float(abs(before[finite]).max(initial=0)),
        int((finite & ~still_finite).sum()),
        int((~finite).sum()),
    )


def _sample(subject: Subject, shapes: dict[str, Shape]) -> dict[str, Values]:
    import numpy

    random = numpy.random.RandomState(0)
    sample = {}
    for name, shape in shapes.items():
        if math.prod(shape) > MAX_SAMPLE:
            raise InputError(f"the shape {shape} of {name} is too large for a sample input")
        dtype = subject.input_dtypes[name]
        if dtypes.is_float(dtype):
            values: Values = random.standard_normal(shape)
        else:  # pixels, or else indices and lengths, for which 1 is safe
            values = random.randint(1, 256 if dtype == "uint8" else 2, shape)
        sample[name] = converted(numpy.asarray(values), dtype)
    return sample


def _run(subject: Subject, sample: dict[str, Values]) -> list[Values]:
    model = _widened(subject)
    arrays = {**{name: stored.read() for name, stored in model.params.items()}, **sample}
    nodes = list(model.nodes)
    for name, index in model.variables.items():
        if name in model.params:
            dtype = model.params[name].dtype
        else:
            dtype = subject.in_mxnet.dtypes[Entry(subject.model.variables[name])]
        nodes[index] = declare(nodes[index], dtype, arrays[name].shape if name in arrays else None)
        nodes[index].attrs.pop("__storage_type__", None)
    return list(ask("run", symbol_file.dumps(replace(model, nodes=nodes)), arrays))


def _widened(subject: Subject) -> Model:
    """Each operator computes in float32 at least, and its result is rounded to its own dtype.

    So a float16 model runs on a CPU, and so does one that MXNet refuses for mixing its floats.
    """
    editor, flow = Editor(subject.model), subject.in_mxnet

    def change(index: int, node: Op) -> Sequence[Entry] | None:
        given, count = flow.given(node), subject.signatures[index].outputs
        planned = [flow.dtypes[Entry(index, n)] for n in range(count)]
        if node.op in AMP_CASTS:  # some CPU builds cannot run these
            return [editor.cast(editor.new(e), dtype) for e, dtype in zip(node.inputs, planned)]
        wide = "float64" if "float64" in given else "float32"
        floats = tuple(wide if dtypes.is_float(name) else name for name in given)
        for needed in (floats, (wide,) * len(given), ("float32",) * len(given)):
            verdict = subject.oracle.judge(node, needed, count)
            if not verdict.fault and node.op != "Cast":
                after = changes(verdict.outputs, planned)
                return editor.run_as(node, changes(given, needed), after)
        return None

    return editor.rebuild(change)
