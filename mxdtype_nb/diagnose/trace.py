"""The recorded steps, with the means to ask MXNet and the user's source about them."""

from __future__ import annotations

import functools

from mxdtype_nb.core.graph import Graph, Step, Value
from mxdtype_nb.core.lineage import Lineage, Link
from mxdtype_nb.core.rules import ports
from mxdtype_nb.diagnose.source_map import SourceMap
from mxdtype_nb.mx import holders
from mxdtype_nb.mx.python_calls import SessionRules
from mxdtype_nb.mx.supervisor import Supervisor
from mxdtype_nb.records.diagram import Extent
from mxdtype_nb.source.notebook import Notebook


class Trace:
    """All that a diagnosis knows. `Evidence` fills in its graph; blame and the fixes read it."""

    def __init__(self, notebook: Notebook, supervisor: Supervisor, as_gpu: bool) -> None:
        self.notebook, self.supervisor, self.as_gpu = notebook, supervisor, as_gpu
        self.rules = SessionRules(supervisor.ask, as_gpu)
        self.extents: dict[Value, Extent] = {}  # if the values were checked
        self.gradient_extents: dict[Value, Extent] = {}
        self.replace_graph(Graph())

    def replace_graph(self, graph: Graph) -> None:
        self.graph, self.steps = graph, graph.steps
        self.source = SourceMap(self.notebook, graph.steps)
        self._lineage = Lineage(graph, self.rules)

    def readers(self, value: Value) -> list[Step]:
        return self.graph.readers(value)

    def ports(self, step: Step) -> tuple[str, ...]:
        return ports(self.rules, step)

    def lineage(self, step: Step, value: Value) -> list[Link]:
        return list(self._lineage.follow(step, value))

    @functools.cached_property
    def held(self) -> list[holders.Held]:
        """All that the notebook's variables hold; nothing for a script."""
        return holders.walk(self.notebook.cells[-1].namespace) if self.notebook.cells else []
