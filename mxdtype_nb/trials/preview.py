"""The graph as it is after all the edits of a fix, read from the calls that its trial made."""

from __future__ import annotations

import difflib
from typing import Iterator, Sequence

from mxdtype_nb.records.diagram import Diagram, Node, Outcome
from mxdtype_nb.trials.attempt import Attempt, Reach
from mxdtype_nb.trials.values import Called


def preview(attempt: Attempt, diagram: Diagram | None) -> Outcome | None:
    """What the trial saw. For the nodes that it did not, what the first edit was foreseen to do."""
    foreseen = attempt.first.preview
    if diagram is None or foreseen is None or attempt.reach is not Reach.FINISHED:
        return foreseen
    if 0 in attempt.needless:
        foreseen = Outcome()
    tensors = {tensor.id: tensor for tensor in diagram.tensors}
    dtypes = {key: foreseen.dtypes.get(key, tensor.dtype) for key, tensor in tensors.items()}
    seen = list(_paired(diagram.nodes, attempt.trial.values.calls))
    for node, called in seen:
        dtypes.update(zip(node.outputs, called.outputs))
        for port, dtype in zip(node.inputs, called.inputs):
            if tensors[port.tensor].role == "parameter":
                dtypes[port.tensor] = dtype
    casts = dict(foreseen.casts)
    for node, called in seen:
        read = zip(node.inputs, called.inputs)
        casts[node.id] = {port.tensor: new for port, new in read if new != dtypes[port.tensor]}
    return Outcome(
        {key: dtype for key, dtype in dtypes.items() if dtype and dtype != tensors[key].dtype},
        {node: reads for node, reads in casts.items() if reads},
    )


def _paired(nodes: Sequence[Node], calls: Sequence[Called]) -> Iterator[tuple[Node, Called]]:
    """Each node that the trial ran too, with that call. A fix adds calls, but keeps their order."""
    drawn = [(node.op, node.block[1:], len(node.inputs)) for node in nodes]
    made = [(called.op, called.block, len(called.inputs)) for called in calls]
    matcher = difflib.SequenceMatcher(None, drawn, made, autojunk=False)
    for node, call, size in matcher.get_matching_blocks():
        yield from zip(nodes[node : node + size], calls[call : call + size])
