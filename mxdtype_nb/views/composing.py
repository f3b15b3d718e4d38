"""Decide what a drawing shows: a box for each node or folded group, and the arrows between."""

from __future__ import annotations

from collections import Counter
from typing import AbstractSet, Iterable, Sequence

from mxdtype_nb import words
from mxdtype_nb.records.diagram import BlockPath
from mxdtype_nb.views import outline as tree
from mxdtype_nb.views import phrases
from mxdtype_nb.views.index import IndexedDiagram, State
from mxdtype_nb.views.outline import Group, Item, Outline
from mxdtype_nb.views.shapes import Arrow, Box, Cluster, Part, Picture, Span, Text, span

SOURCES_APART = 3  # more inputs of one dtype into one box are drawn as one


def compose(outline: Outline, opened: AbstractSet[str], state: State) -> Picture:
    return _Composer(outline, opened, state).picture


def group_name(flow: IndexedDiagram, group: Group) -> str:
    """``net.features`` for a block; for a run, its first and last member."""
    return " … ".join(_ends(flow, group)) if group.is_run else words.block_name(group.path)


def _ends(flow: IndexedDiagram, run: Group) -> list[str]:
    depth = len(run.path) + 1
    return [
        words.block_name(node.block[:depth][-2:])
        if len(node.block) >= depth
        else node.title
        if node.name in ("", node.op)
        else node.name
        for node in (flow.nodes[run.start], flow.nodes[run.stop - 1])
    ]


def _few(names: list[str]) -> Span:
    """These names if they fit on a line, or else the first."""
    text = ", ".join(names)
    if len(text) > 40 and len(names) > 1:
        text = f"{names[0]} and {len(names) - 1:,} more"
    return span(text, most=40)


def _dtypes(names: Iterable[str]) -> Text:
    return tuple(Span(name, "dtype") for name in sorted(set(names)))


class _Composer:
    def __init__(self, outline: Outline, opened: AbstractSet[str], state: State) -> None:
        self.flow, self.state, self.opened = outline.flow, state, opened
        self.failing = state.failing()
        path = outline.finding.path if outline.finding and state.outcome is None else ()
        self.path = set(path)
        self.origin = path[0] if path else None
        self.fault = outline.fault
        self.carriers = {self.flow.producer.get(tensor) for tensor in path} | {self.fault}
        self.box_of: list[Box] = []  # by node position
        self.picture = Picture()
        self.picture.parts = self._parts(outline.items, ())
        self._connect()

    def _parts(self, items: Sequence[Item], within: BlockPath) -> list[Part]:
        return [
            self._frame(item)
            if isinstance(item, Group) and item.id in self.opened
            else self._box(item, within)
            for item in items
        ]

    def _frame(self, group: Group) -> Cluster:
        name = group_name(self.flow, group)
        kind = "" if group.is_run else self.flow.types.get(group.path, "")
        title = (span(name, most=30), span(kind, "quiet", 24))
        frame = Cluster(group.id, title, f"{name} {kind}".strip(), group.is_run, [])
        self.picture.frames.append(frame)
        frame.parts = self._parts(group.children, group.path)
        return frame

    def _box(self, item: Item, within: BlockPath) -> Box:
        nodes, key = tree.span(item), tree.item_id(item)
        if isinstance(item, Group):
            box = Box(key, "folded", self._group_lines(item), group_name(self.flow, item), key)
        else:
            node = self.flow.nodes[item]
            name = words.block_name(node.block) or node.name
            hint = node.title if name in ("", node.op) else f"{node.title} {name}"
            box = Box(key, "node", self._node_lines(item, within), hint, key)
        failing = sum(i in self.failing for i in nodes)
        if failing:
            label = words.count(failing, "fault") if isinstance(item, Group) else "fault"
            box.lines[0] += (Span(f"✕ {label}", "fault"),)
        elif any(i in self.flow.faults for i in nodes):
            box.lines[0] += (Span("✓ passes", "passes"),)
        if self._holds_origin(nodes):
            box.lines[0] += (Span("● origin", "origin"),)
        box.fails = failing > 0
        box.lit = bool(self.path) and any(i in self.carriers for i in nodes)
        self.box_of += [box] * len(nodes)
        self.picture.boxes.append(box)
        return box

    def _holds_origin(self, nodes: range) -> bool:
        if self.origin not in self.flow.tensors or self.flow.is_source(self.origin):
            return False
        carrying = [i for i in self.flow.readers.get(self.origin, ()) if i in self.carriers]
        sender = self.flow.sender(self.origin)
        return ((carrying or [-1])[0] if sender is None else sender) in nodes

    def _node_lines(self, position: int, within: BlockPath) -> list[Text]:
        node = self.flow.nodes[position]
        lines: list[Text] = [(span(node.title, "title"),)]
        if node.block != within:  # a block of this one operator, which gets no frame
            kind = self.flow.types.get(node.block, "")
            name = span(words.block_name(node.block), "quiet", 30)
            lines.append((name,) if kind in node.op else (name, span(kind, "quiet", 24)))
        elif node.name not in ("", node.op):
            lines.append((span(node.name, "quiet"),))
        elif node.place and not node.block:  # only its line tells it from others of its kind
            lines.append((span(str(node.place), "quiet", 30),))
        held: dict[Text, list[str]] = {}
        for port in node.inputs:
            if not self.flow.is_source(port.tensor) and self.flow.sender(port.tensor) is None:
                label = phrases.port_name(port.name, self.flow.tensors[port.tensor].name)
                held.setdefault(self._as_read(position, port.tensor), []).append(label)
        lines += [(_few(list(dict.fromkeys(names))), *read) for read, names in held.items()]
        results = [self.state.dtype(out) for out in node.outputs if out not in self.flow.readers]
        if results and len(results) == len(node.outputs) and position not in self.failing:
            lines.append((Span("gives", "quiet"), *_dtypes(results)))
        return lines

    def _group_lines(self, group: Group) -> list[Text]:
        nodes = self.flow.nodes[group.start : group.stop]
        kind = "" if group.is_run else self.flow.types.get(group.path, "")
        about = " · ".join(filter(None, (kind, words.count(len(nodes), "operator"))))
        inside = {tensor for node in nodes for tensor in node.outputs}
        inside.update(tensor.id for tensor in self.flow.parameters(group.start, group.stop))
        names = [group_name(self.flow, group)]
        if group.is_run and len(names[0]) > 32:
            first, last = _ends(self.flow, group)
            names = [first, f"… {last}"]
        return [
            *((span(name, "title", 36),) for name in names),
            (span(about, "quiet", 44),),
            _dtypes(map(self.state.dtype, inside)),
        ]

    def _as_read(self, node: int, tensor: str) -> Text:
        given, cast = Span(self.state.dtype(tensor), "dtype"), self.state.cast(node, tensor)
        return (given, Span("→", "quiet"), Span(cast, "dtype")) if cast else (given,)

    def _connect(self) -> None:
        sources = self._sources()
        bundles: dict[tuple[str, str, Text], dict[str, bool]] = {}
        for position, node in enumerate(self.flow.nodes):
            target = self.box_of[position]
            for port in node.inputs:
                producer = self.flow.sender(port.tensor)
                source = sources.get(port.tensor) if producer is None else self.box_of[producer]
                if source is None or source is target:
                    continue
                key = (source.id, target.id, self._as_read(position, port.tensor))
                lit = port.tensor in self.path and position in self.carriers
                tensors = bundles.setdefault(key, {})
                tensors[port.tensor] = lit or tensors.get(port.tensor, False)
        arriving = Counter(end for _, end, _ in bundles)
        for (start, end, read), tensors in bundles.items():
            first = self.flow.tensors[next(iter(tensors))]
            about = words.count(len(tensors), "gradient" if first.gradient_of else "array")
            about = about if len(tensors) > 1 or first.gradient_of else words.shape(first.shape)
            label = (*read, span(about, "quiet", 20))
            arrow = Arrow(start, end, read[0].text, label, any(tensors.values()), arriving[end] > 2)
            self.picture.arrows.append(arrow)

    def _sources(self) -> dict[str, Box]:
        """A box for each array that no node makes, by tensor id."""
        keys = {
            tensor: (self.box_of[readers[0]].id, self.state.dtype(tensor), tensor == self.origin)
            for tensor, readers in self.flow.readers.items()
            if self.flow.is_source(tensor)
        }
        alike = Counter(keys.values())
        shared: dict[object, Box] = {}
        boxes = {}
        for tensor, key in keys.items():
            merged = alike[key] > SOURCES_APART
            slot = key if merged else tensor
            if slot not in shared:
                own = f"t{self.flow.tensor_position[tensor]}"
                name = (
                    words.count(alike[key], "input") if merged else self.flow.tensors[tensor].name
                )
                title: Text = (span(name or "input", "title", 30),)
                if tensor == self.origin:
                    title += (Span("● origin", "origin"),)
                selects = key[0] if merged else own
                shared[slot] = Box(own, "source", [title], name, selects, lit=tensor in self.path)
            boxes[tensor] = shared[slot]
        self.picture.parts[:0] = shared.values()
        self.picture.boxes[:0] = shared.values()
        return boxes
