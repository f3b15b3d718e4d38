"""Ask Graphviz where the parts of a picture go. It is given sizes only, never the user's text."""

from __future__ import annotations

import functools
import importlib.util
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple, Sequence

import graphviz

from mxdtype_nb.errors import InputError
from mxdtype_nb.views import shapes
from mxdtype_nb.views.shapes import Arrow, Cluster, Part, Picture

MAX_BOXES = 400
MAX_ARROWS = 1000
MAX_SECONDS = 10
NO_ENGINE = (
    "Drawing the graph needs Graphviz: pip install pygraphviz (Python 3.10 or later), "
    "or install your system's graphviz package so that dot is on PATH."
)
_PYGRAPHVIZ = """
import sys
sys.path.append(sys.argv[1])
from pygraphviz import AGraph
sys.stdout.buffer.write(AGraph(string=sys.stdin.read()).draw(format="json0", prog="dot"))
"""
_LABEL_PAD = 8
_POINTS = 72  # to the inch, in which Graphviz takes sizes


class Rect(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Route(NamedTuple):
    """The way of an arrow, from Graphviz, for `svg`."""

    curve: list[tuple[float, float]]  # a start, then three points for each Bézier segment
    tip: tuple[float, float]
    label: Rect


class Placement(NamedTuple):
    """Pixels from the top left corner."""

    width: float
    height: float
    rects: dict[str, Rect]  # by the id of a box or frame
    routes: dict[int, Route]  # by the arrow's position in the picture


def lay_out(picture: Picture) -> Placement:
    """Raises InputError if there is no Graphviz, or the picture is too much for it."""
    if len(picture.boxes) > MAX_BOXES or len(picture.arrows) > MAX_ARROWS:
        raise InputError(
            f"That view has {len(picture.boxes):,} boxes and {len(picture.arrows):,} arrows; "
            f"the most that are drawn is {MAX_BOXES:,} and {MAX_ARROWS:,}. "
            "Unfold fewer blocks at a time."
        )
    return _read(json.loads(_run(tuple(_command()), to_dot(picture), MAX_SECONDS)))


def to_dot(picture: Picture) -> str:
    dot = graphviz.Digraph(
        graph_attr={"ranksep": "0.14", "nodesep": "0.2", "newrank": "true", "nslimit": "20"},
        node_attr={"shape": "box", "fixedsize": "true", "label": ""},
        edge_attr={"arrowsize": "0.7"},
    )
    _add(dot, picture.parts, dict(enumerate(picture.arrows)))
    return str(dot.source)


def _add(dot: Any, parts: Sequence[Part], waiting: dict[int, Arrow]) -> set[str]:
    """Add these parts and take the arrows between them from `waiting`. Gives the boxes' ids.

    Each label is a node in the innermost frame that holds its arrow. With Graphviz's own edge
    labels, arrows bulge out of nested frames.
    """
    boxes = set()
    for part in parts:
        if isinstance(part, Cluster):
            with dot.subgraph(name=f"cluster{part.id}") as cluster:
                cluster.attr(label=_room(part.title_width, 12), labeljust="l", margin="9")
                boxes |= _add(cluster, part.parts, waiting)
        else:
            width, height = (f"{length / _POINTS:.3f}" for length in part.size)
            dot.node(part.id, width=width, height=height)
            boxes.add(part.id)
    for index in [i for i, arrow in waiting.items() if {arrow.source, arrow.target} <= boxes]:
        arrow = waiting.pop(index)
        label, room = f"a{index}", shapes.width(arrow.label) + _LABEL_PAD
        dot.node(label, label=_room(room, 12), shape="plain", fixedsize="false")
        weight = "8" if arrow.lit else "1"  # keeps the path to the fault straight
        dot.edge(arrow.source, f"{label}:line:n", id=f"{label}-in", weight=weight, dir="none")
        drop = "2" if arrow.crowded else "1"
        dot.edge(f"{label}:line:s", arrow.target, id=f"{label}-out", weight=weight, minlen=drop)
    return boxes


def _room(width: float, height: float) -> str:
    """An empty label of this size, with the port "line" at its left edge."""
    cell = '<td fixedsize="true" width="{:.0f}" height="{:.0f}"{}></td>'.format
    cells = cell(2, height, ' port="line"') + cell(width, height, "")
    return f'<<table border="0" cellspacing="0" cellpadding="0"><tr>{cells}</tr></table>>'


def _command() -> list[str]:
    spec = importlib.util.find_spec("pygraphviz")
    if spec and spec.origin:
        # Isolated, so that no file in the user's folder is imported in place of a library.
        return [sys.executable, "-I", "-S", "-c", _PYGRAPHVIZ, str(Path(spec.origin).parents[1])]
    dot = shutil.which("dot")
    if dot is None:
        raise InputError(NO_ENGINE)
    return [dot, "-Tjson0"]


@functools.lru_cache(maxsize=16)  # the static report and the widget open on the same view
def _run(command: tuple[str, ...], source: str, seconds: float) -> bytes:
    """Graphviz's output. It runs in another process, since it may crash and cannot be
    interrupted."""
    try:
        done = subprocess.run(
            command,
            input=source.encode(),
            capture_output=True,
            timeout=seconds,
            close_fds=False,  # so that it is spawned: see `mx.forking`
        )
    except subprocess.TimeoutExpired:
        raise InputError(
            f"Graphviz was stopped after {seconds} seconds. Unfold fewer blocks at a time."
        ) from None
    except OSError as error:
        raise InputError(f"Graphviz could not be started: {error}") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"Graphviz failed: {said or f'exit status {done.returncode}'}")
    return done.stdout


def _read(data: dict[str, Any]) -> Placement:
    _, _, width, height = map(float, data["bb"].split(","))

    def point(text: str) -> tuple[float, float]:
        x, y = text.split(",")[-2:]
        return float(x), height - float(y)

    rects = {}
    for part in data.get("objects", ()):
        if "pos" in part:
            x, y = point(part["pos"])
            w, h = float(part["width"]) * _POINTS, float(part["height"]) * _POINTS
            rects[part["name"]] = Rect(x - w / 2, y - h / 2, w, h)
        else:
            left, bottom, right, top = map(float, part["bb"].split(","))
            rect = Rect(left, height - top, right - left, top - bottom)
            rects[part["name"][len("cluster") :]] = rect
    halves = {edge["id"]: edge.get("pos", "").split() for edge in data.get("edges", ())}
    routes = {}
    for index in range(len(halves) // 2):
        first, second = (list(map(point, halves[f"a{index}-{half}"])) for half in ("in", "out"))
        label = rects.pop(f"a{index}")
        if first and second:  # Graphviz gives up on an edge now and then
            tip, *rest = second
            routes[index] = Route([*first, first[-1], rest[0], *rest], tip, label)
    return Placement(width, height, rects, routes)
