"""The Rules that an exported model is held to. MXNet answers for them in a process of its own."""

from __future__ import annotations

import contextlib
from typing import Any, Callable

from mxdtype_nb.core.graph import Graph, Value
from mxdtype_nb.core.rules import ports
from mxdtype_nb.exported.options import Options
from mxdtype_nb.exported.targets.relay import RelayRules
from mxdtype_nb.mx import loading, whole_graphs
from mxdtype_nb.mx.rules import DeviceRules, TypeRules
from mxdtype_nb.sandbox import worker


class TargetRules:
    def __init__(self, options: Options, np_shape: bool) -> None:
        loading.require()
        self.np_shape = np_shape
        self.version: str = self.ask(whole_graphs.version)
        self.types, self.relay = TypeRules(self._unless_crashed), RelayRules(self._unless_crashed)
        has_gpu = options.device == "gpu" and self.ask(whole_graphs.has_gpu)
        self.emulates_gpu = options.device == "gpu" and not has_gpu
        device = "gpu(0)" if has_gpu else "cpu(0)"
        kernels = DeviceRules(self._unless_crashed, self.emulates_gpu, device)
        self.kernels = kernels if options.device else None

    def ask(self, function: Callable[..., Any], *args: Any) -> Any:
        """Raises Refusal."""
        return worker.ask(whole_graphs.with_shape_mode, self.np_shape, function, *args)

    def _unless_crashed(self, function: Callable[..., Any], *args: Any) -> Any:
        with contextlib.suppress(worker.Refusal):
            return self.ask(function, *args)

    def ports_of(self, graph: Graph, value: Value) -> dict[str, bool]:
        """Each port at which it is read, and whether that is an auxiliary state."""
        return {
            port: port in self.types.signature(step.call).states
            for step in graph.readers(value)
            for port, operand in zip(ports(self.types, step), step.inputs)
            if operand is value
        }
