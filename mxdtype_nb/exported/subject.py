"""Open a model: read its files, make sure that they belong together, and settle its inputs."""

from __future__ import annotations

import contextlib
import functools
import re
from dataclasses import dataclass, replace
from typing import Iterator, Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.errors import InputError
from mxdtype_nb.exported import flow, params_file, relay, symbol_file, worker
from mxdtype_nb.exported.kernels import Kernels
from mxdtype_nb.exported.model import VARIABLE, Entry, Model, Op, Shape, listing, ordered
from mxdtype_nb.exported.options import Options
from mxdtype_nb.exported.oracle import OPAQUE, Oracle, Signature, gist, infer_shapes
from mxdtype_nb.exported.paths import Files

_PARAMETER_PORTS = {"weight", "bias", "gamma", "beta", "parameters"}
_KEY_PREFIX = re.compile("^(arg|aux):")
_FEW_INPUTS = 8  # each input whose dtype is tried on its own costs a walk through the graph


@dataclass(frozen=True)
class Subject:
    """A model, with all that the installed MXNet says about it."""

    model: Model
    options: Options
    oracle: Oracle
    kernels: Kernels | None

    @functools.cached_property
    def signatures(self) -> dict[int, Signature]:
        used = self.model.outputs_used
        return {i: self.oracle.signature(node, used[i]) for i, node in self.model.operators()}

    def ports_of(self, variable: str) -> Iterator[tuple[str, bool]]:
        """Each port at which it is read, and whether that is an auxiliary state."""
        for node, position in self.model.readers.get(Entry(self.model.variables[variable]), ()):
            ports, states, _ = self.signatures[node]
            yield ports[position], ports[position] in states

    @functools.cached_property
    def inputs(self) -> list[str]:
        return [name for name in self.model.variables if name not in self.model.params]

    @functools.cached_property
    def data_inputs(self) -> list[str]:
        """The inputs but for labels, which inference does not read."""
        return [n for n in self.inputs if {port for port, _ in self.ports_of(n)} != {"label"}]

    @functools.cached_property
    def told_dtypes(self) -> dict[str, str]:
        """The inputs' dtypes that the options or the file give."""
        every, named = self.options.every, self.options.named
        if self.options.for_relay and named is not None:
            every = dtypes.DEFAULT  # as from_mxnet does for inputs that its dict leaves out
        told = {name: every or self.declared(name) for name in self.data_inputs}
        return {**{name: dtype for name, dtype in told.items() if dtype}, **(named or {})}

    def declared(self, variable: str) -> str | None:
        code = self.model.nodes[self.model.variables[variable]].attrs.get("__dtype__", "-1")
        names = {str(dtype.code): dtype.name for dtype in dtypes.TABLE}
        if code != "-1" and code not in names:
            raise InputError(f"the __dtype__ of {variable} is {code!r}, which is no dtype's code")
        return names.get(code)

    @functools.cached_property
    def input_dtypes(self) -> dict[str, str]:
        """An input that nothing was said about gets the dtype that gives the fewest conflicts."""
        open_ = [name for name in self.data_inputs if name not in self.told_dtypes]
        best = {**dict.fromkeys(open_, dtypes.DEFAULT), **self.told_dtypes}
        if not open_:
            return best
        stored = {stored.dtype for stored in self.model.params.values()}
        others = sorted({*stored, *self.told_dtypes.values()} - {dtypes.DEFAULT})
        singly = [[name] for name in open_] if 1 < len(open_) <= _FEW_INPUTS else []
        trials = [dict.fromkeys(names, dtype) for names in (*singly, open_) for dtype in others]
        fewest = len(self._walk(self.oracle.judge, best).conflicts) if trials else 0
        for trial in trials:
            if fewest:
                count = len(self._walk(self.oracle.judge, {**best, **trial}).conflicts)
                if count < fewest:
                    best, fewest = {**best, **trial}, count
        return best

    def _walk(self, rule: flow.Rule, inputs: dict[str, str]) -> flow.Flow:
        return flow.walk(self.model, self.signatures, rule, inputs)

    @functools.cached_property
    def in_mxnet(self) -> flow.Flow:
        return self._walk(self.oracle.judge, self.input_dtypes)

    @functools.cached_property
    def in_relay(self) -> flow.Flow:
        return self._walk(functools.partial(relay.judge, self.oracle), self.input_dtypes)

    @functools.cached_property
    def shapes(self) -> tuple[dict[Entry, Shape], str]:
        """The shapes that are known, and MXNet's complaint if they do not fit together."""
        model = self.model
        known = {**{n: stored.shape for n, stored in model.params.items()}, **self.options.shapes}
        shapes = {Entry(i): known[name] for name, i in model.variables.items() if name in known}
        entries = [Entry(index) for index in model.variables.values()]
        entries += [Entry(i, n) for i, sign in self.signatures.items() for n in range(sign.outputs)]
        try:
            return {**infer_shapes(model, self.options.shapes, entries), **shapes}, ""
        except worker.Refusal as refusal:
            # Some releases also raise an error where they merely know too little.
            told = all(self._has_shape(name) for name in self.data_inputs)
            opaque = any(node.op == OPAQUE for node in model.nodes)
            return shapes, gist(refusal) if told and not opaque else ""

    def _has_shape(self, variable: str) -> bool:
        declared = self.model.nodes[self.model.variables[variable]].attrs.get("__shape__")
        return variable in self.options.shapes or declared is not None

    def with_model(self, model: Model) -> Subject:
        """Another version of the model, whose inputs keep their dtypes."""
        named = {
            name: dtype for name, dtype in self.input_dtypes.items() if name in model.variables
        }
        return replace(self, model=model, options=self.options._replace(every=None, named=named))


@contextlib.contextmanager
def session() -> Iterator[None]:
    """The span of one check or repair."""
    try:
        with worker.reserved():
            yield
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise InputError(f"{where}{error.strerror or error}") from None


def open_model(files: Files, options: Options) -> tuple[Subject, params_file.Format]:
    model = symbol_file.read(files.symbol)
    arrays, format = params_file.Params({}, "ndarray-numpy" if model.np_shape else "ndarray")
    if files.params.exists():
        arrays, format = params_file.read(files.params)
    params = {_KEY_PREFIX.sub("", key): stored for key, stored in arrays.items()}
    model = replace(model, params=params, np_shape=model.np_shape or format != "ndarray")
    worker.require_mxnet()
    oracle = Oracle(model.np_shape)
    model = _as_registered(model, oracle, files)
    kernels = Kernels(oracle, options.device) if options.device else None
    subject = Subject(model, options, oracle, kernels)
    _check_wiring(subject, files)
    _check_parameters(subject, files, plain_keys=params.keys() == arrays.keys())
    for name in (*(options.named or ()), *options.shapes):
        if name not in subject.inputs:
            what = "a stored parameter" if name in model.params else "not in the model"
            raise InputError(f"{name!r} is {what}; the inputs are: {listing(subject.inputs, 12)}")
    return subject, format


def _as_registered(model: Model, oracle: Oracle, files: Files) -> Model:
    """Resolve aliases, and add the auxiliary states that files before 0.9 leave out."""
    nodes = list(model.nodes)
    for index, node in model.operators():
        op = oracle.registered_name(node.op)
        if op is None:
            major, minor, patch = (model.version // unit % 100 for unit in (10000, 100, 1))
            raise InputError(
                f"{files.symbol} uses the unknown operator {node.op} (node {node.name}). It was "
                f"written by MXNet {major}.{minor}.{patch}, and {oracle.version} is installed"
            )
        inputs = list(node.inputs)
        if model.version < 900:
            ports, states, _ = oracle.signature(node)
            for port in (port for port in ports[len(inputs) :] if port in states):
                inputs.append(Entry(len(nodes)))
                nodes.append(Op(VARIABLE, f"{node.name}_{port}", {}))
        nodes[index] = node._replace(op=op, inputs=tuple(inputs))
    model = replace(model, nodes=nodes)
    return ordered(model) if model.version < 900 else model


def _check_wiring(subject: Subject, files: Files) -> None:
    for index, node in enumerate(subject.model.nodes):
        ports, _, outputs = subject.signatures.get(index, Signature((), (), 1))
        damaged = f"{files.symbol} is damaged: {node.label}"
        if len(ports) != len(node.inputs):
            count = len(node.inputs)
            raise InputError(f"{damaged} takes {listing(ports)}, but has {count} inputs")
        used = subject.model.outputs_used[index]
        if used > outputs:
            raise InputError(f"{damaged} has no output {used - 1}")


def _check_parameters(subject: Subject, files: Files, plain_keys: bool) -> None:
    model, options = subject.model, subject.options
    named = {*(options.named or ()), *options.shapes}
    missing = [name for name in subject.inputs if name not in named and _is_learnt(subject, name)]
    unrelated = bool(model.params) and model.params.keys().isdisjoint(model.variables)
    if not missing:
        return
    if not files.params.exists():
        raise InputError(f"{files.params} does not exist, and the model needs {listing(missing)}")
    keys: Sequence[str] = list(model.params)
    if unrelated and plain_keys:
        raise InputError(
            f"{files.params} seems to come from save_parameters(): it has {listing(keys, 3)}, "
            f"where the graph needs {listing(missing, 3)}. Use the file that export() writes"
        )
    if unrelated:
        raise InputError(
            f"{files.params} belongs to another model or another export: it has "
            f"{listing(keys, 3)}, where the graph needs {listing(missing, 3)}"
        )
    raise InputError(
        f"{files.params} lacks {listing(missing)}. (If that is an input of the model, name it in "
        "--dtype or --shape.)"
    )


def _is_learnt(subject: Subject, variable: str) -> bool:
    attrs = subject.model.nodes[subject.model.variables[variable]].attrs
    return ("__wd_mult__" in attrs and "__storage_type__" in attrs) or any(
        port in _PARAMETER_PORTS or is_state for port, is_state in subject.ports_of(variable)
    )
