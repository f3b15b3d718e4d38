"""The Rules of the installed MXNet: its type inference, its kernels, and those of a GPU build."""

from __future__ import annotations

import dataclasses
import functools
import re
from typing import Any, Callable, Hashable, Sequence

from mxdtype_nb import dtypes as dtype_table
from mxdtype_nb import logs
from mxdtype_nb.core import emulation, ops
from mxdtype_nb.core.graph import Call, DTypes, Layout, Step
from mxdtype_nb.core.rules import Signature, Verdict
from mxdtype_nb.mx import fatal, inference, operators, probes, whole_graphs

Ask = Callable[..., Any]
"""Calls a function of `mx` with some arguments, wherever that is safe. None means a crash."""

_NUMERIC = re.compile(r"[-+\d\s.,()\[\]eL]*(None[-\d\s,()\[\]]*)*")
_NEVER_RUN = (ops.CUSTOM, ops.CAST, ops.ALLOCATE, ops.GRAPH, ops.PASS_ON)
_CRASHED = "this call crashes MXNet"
_NO_RESULT = "MXNet's type inference finds no result"


class TypeRules:
    """What MXNet checks before any kernel runs."""

    def __init__(self, ask: Ask = lambda function, *args: function(*args)) -> None:
        self._ask = functools.lru_cache(maxsize=None)(ask)

    def signature(self, call: Call) -> Signature:
        return self._ask(operators.signature, call) or Signature(error=_CRASHED)

    def check(
        self, step: Step, dtypes: Sequence[str], backward: bool = False, call: Call | None = None
    ) -> Verdict:
        call = call or step.call
        given = tuple(dtypes[: len(dtypes) - call.writes])
        if dtype_table.UNKNOWN in given:
            return Verdict()
        inputs, outputs, error = self._types(call, given)
        if error:
            return Verdict(error, refused=True)
        # Some rules object without a word: by giving no result, or by overwriting an input's dtype.
        is_overwritten = any(found not in (dtype, None) for dtype, found in zip(given, inputs))
        if is_overwritten or (len(set(given)) > 1 and None in outputs):
            return Verdict(refused=True, kind="mismatch", meaning=_NO_RESULT)
        return Verdict(outputs=outputs)

    def infer(self, call: Call, known: tuple[str | None, ...]) -> DTypes:
        """What stays unknown follows the first input, as in MXNet."""
        inputs, _, error = self._types(call, known)
        if known[0] is None and (error or inputs[0] is None):
            return self.infer(call, (dtype_table.DEFAULT, *known[1:]))
        first = next(filter(None, known), dtype_table.DEFAULT)
        return tuple(given or found or first for given, found in zip(known, inputs))

    def _types(self, call: Call, known: tuple[str | None, ...]) -> inference.Types:
        return self._ask(inference.types, call, known) or inference.Types(known, error=_CRASHED)


class KernelRules(TypeRules):
    """What MXNet really runs, as seen by making each call on dummy inputs."""

    def __init__(self, ask: Ask, device: str | None = None) -> None:
        """`device` is for a graph that has none. Its dummy inputs get any shapes that fit."""
        super().__init__(ask)
        self._device = device
        self._verdicts: dict[Hashable, Verdict] = {}

    def check(
        self, step: Step, dtypes: Sequence[str], backward: bool = False, call: Call | None = None
    ) -> Verdict:
        call, dtypes = call or step.call, tuple(dtypes)
        if call.op in _NEVER_RUN or ops.CUSTOM in call.subgraphs or dtype_table.UNKNOWN in dtypes:
            return super().check(step, dtypes, backward, call)
        danger = self._ask(fatal.reason, call, dtypes, (*step.layouts, Layout())[0], backward)
        if danger:
            headline = danger if len(set(dtypes)) == 1 else ""
            return Verdict(fatal.STOPPED + danger, refused=True, headline=headline)
        key = _likeness(call, step.layouts), dtypes, backward
        if key not in self._verdicts:
            self._verdicts[key] = self._run(step, dtypes, backward, call)
        return self._verdicts[key]

    def _run(self, step: Step, dtypes: DTypes, backward: bool, call: Call) -> Verdict:
        layouts = step.layouts
        if self._device:
            layouts = self._ask(probes.layouts_that_fit, call, layouts, self._device)
        if layouts is None or any(layout.shape is None for layout in layouts):
            return super().check(step, dtypes, backward, call)
        verdict: Verdict = self._ask(probes.probe, call, dtypes, layouts, backward) or Verdict(
            _CRASHED
        )
        if verdict.error is None:
            return verdict
        clue, plain = logs.decode(verdict.error), (dtype_table.DEFAULT,) * len(dtypes)
        if (clue and clue.certain) or (
            dtypes != plain and self.check(step, plain, backward, call).ran
        ):
            return verdict._replace(refused=True)
        # The dummy inputs may be what is wrong. Only a run has seen the real ones pass.
        return super().check(step, dtypes, backward, call) if self._device else verdict


class DeviceRules(KernelRules):
    """Where it must, a CPU answers for a GPU, as `emulate_gpu` has it do for running code."""

    def __init__(self, ask: Ask, as_gpu: bool, device: str | None = None) -> None:
        """Without `as_gpu`, it does so only for a call that asks for a GPU that is not there."""
        super().__init__(ask, device)
        self._as_gpu = as_gpu

    def check(
        self, step: Step, dtypes: Sequence[str], backward: bool = False, call: Call | None = None
    ) -> Verdict:
        call = call or step.call
        is_for_gpu = any(layout.device.startswith("gpu") for layout in step.layouts)
        if is_for_gpu and not self._ask(whole_graphs.has_gpu):
            layouts = tuple(layout._replace(device=Layout().device) for layout in step.layouts)
            step = dataclasses.replace(step, layouts=layouts)
        elif is_for_gpu or not self._as_gpu:
            return super().check(step, dtypes, backward, call)
        if call.op in ops.AMP_CASTS:
            verdict = TypeRules.check(self, step, dtypes, backward, call)
            return verdict._replace(ran=not verdict.refused)
        wide = emulation.stand_in(call.op, dtypes)
        if not wide:
            call = emulation.in_bodies(call, dtypes, TypeRules(self._ask))
            return super().check(step, dtypes, backward, call)
        widened = [wide if dtype_table.is_float(dtype) else dtype for dtype in dtypes]
        verdict = super().check(step, widened, backward, call)
        return verdict._replace(outputs=(dtypes[0],) * len(verdict.outputs))


def _likeness(call: Call, layouts: Sequence[Layout]) -> Hashable:
    """Sizes and scalars do not decide whether a kernel exists."""
    options = tuple(pair for pair in call.attrs if not _NUMERIC.fullmatch(pair[1]))
    forms = tuple((la.rank, la.device[:3], la.storage) for la in layouts)
    return call._replace(attrs=options), forms
