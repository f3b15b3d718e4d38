"""An exported model as the Graph that the table and the inspector draw."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path

from mxdtype_nb.exported.flow import Flow
from mxdtype_nb.exported.model import Entry, Model
from mxdtype_nb.exported.subject import Subject
from mxdtype_nb.graph import Block, BlockPath, Graph, Node, Port, Tensor

_MAX_DEPTH = 4
_SMALLEST_BLOCK = 4  # operators


def node_id(index: int) -> str:
    """By position, because names need not be unique."""
    return f"n{index}"


def tensor_id(entry: Entry) -> str:
    return f"t{entry.node}_{entry.output}"


def to_graph(subject: Subject, flow: Flow, prefix: str) -> Graph:
    model, (shapes, _) = subject.model, subject.shapes
    root = (Path(prefix).name or "model",)
    blocks = {index: root + scope for index, scope in _scopes(model).items()}
    nodes, tensors = [], []
    for index, node in enumerate(model.nodes):
        if node.is_variable:
            entry = Entry(index)
            about = (flow.dtypes.get(entry), shapes.get(entry))
            if node.name in model.params:
                home = blocks[model.readers[entry][0][0]] if entry in model.readers else root
                tensors.append(Tensor(tensor_id(entry), node.name, "parameter", *about, block=home))
            else:
                tensors.append(Tensor(tensor_id(entry), node.name, "input", *about))
            continue
        ports, _, count = subject.signatures[index]
        outputs = [Entry(index, output) for output in range(count)]
        for entry in outputs:
            name = f"{node.name}_output{entry.output if count > 1 else ''}"
            about = (flow.dtypes.get(entry), shapes.get(entry))
            tensors.append(
                Tensor(tensor_id(entry), name, "activation", *about, None, blocks[index])
            )
        inputs = tuple(Port(port, tensor_id(entry)) for port, entry in zip(ports, node.inputs))
        ids = tuple(map(tensor_id, outputs))
        nodes.append(
            Node(node_id(index), node.op, node.name, inputs, ids, blocks[index], node.options)
        )
    paths = {path[: depth + 1]: None for path in blocks.values() for depth in range(len(path))}
    tree = (Block(path, "Symbol" if path == root else "scope") for path in {root: None, **paths})
    return Graph(tuple(nodes), tuple(tensors), tuple(tree))


def _scopes(model: Model) -> dict[int, BlockPath]:
    """A symbol file has no blocks, but names such as stage1_conv0_fwd still show most of them."""
    words = {
        index: tuple(re.findall(r"[^_./]+", re.sub("_fwd$", "", node.name))[:-1][:_MAX_DEPTH])
        for index, node in model.operators()
    }
    sizes = Counter(path[: depth + 1] for path in words.values() for depth in range(len(path)))
    return {
        index: tuple(
            word
            for depth, word in enumerate(path)
            if _SMALLEST_BLOCK <= sizes[path[: depth + 1]] < len(words)
        )
        for index, path in words.items()
    }
