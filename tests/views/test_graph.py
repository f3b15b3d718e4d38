import base64
import dataclasses
import random
import re
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from views_samples import HOSTILE, Builder, half_model, named, unrolled

from mxdtype_nb.errors import InputError
from mxdtype_nb.records.diagram import Diagram, Outcome
from mxdtype_nb.records.finding import Finding
from mxdtype_nb.report import Report
from mxdtype_nb.views import layout
from mxdtype_nb.views.answers import Answers
from mxdtype_nb.views.composing import compose
from mxdtype_nb.views.html import to_html
from mxdtype_nb.views.index import IndexedDiagram, State
from mxdtype_nb.views.outline import MANY, Outline, span
from mxdtype_nb.views.page import to_page
from mxdtype_nb.words import printable

draws = pytest.mark.skipif("<img" not in to_html(unrolled(1)), reason=layout.NO_ENGINE)


def first_scene(report, outcome=None):
    flow = IndexedDiagram(report)
    outline = Outline(flow, next(iter(report.findings), None))
    return compose(outline, outline.first_view(), State(flow, outcome))


def titles(picture):
    return [" ".join(part.text for part in box.lines[0]) for box in picture.boxes]


def image(html):
    return ElementTree.fromstring(base64.b64decode(re.search('base64,([^"]+)', html)[1]))


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def random_report(seed):
    """Blocks that are left and entered again, skips, and ancestors missing from `blocks`."""
    choose, built = random.Random(seed), Builder()
    arrays, block = [built.tensor("x")], ()
    for _ in range(choose.randint(1, 60)):
        if choose.random() < 0.5:
            block = (*block[: choose.randint(0, 3)], *choose.choices("ab0", k=choose.randint(0, 2)))
        arrays.append(built.call("op", arrays[-1], choose.choice(arrays), block=block))
    graph = built.graph()
    fault = choose.choice(graph.nodes)
    path = (choose.choice(arrays), fault.inputs[0].tensor)
    finding = Finding("mismatch", "h", nodes=(fault.id, "not in the graph"), path=path)
    return Report((finding,), dataclasses.replace(graph, blocks=graph.blocks[::2]))


def test_the_first_view_opens_the_fault_and_folds_the_rest():
    picture = first_scene(half_model())
    assert titles(picture) == [
        "images ● origin",
        "labels",
        "net.features",
        "FullyConnected ✕ fault",
        "loss",
    ]
    assert [(arrow.dtype, arrow.lit) for arrow in picture.arrows] == [
        ("float16", True),
        ("float16", True),
        ("float32", False),
        ("int32", False),
    ]


def test_a_call_that_reads_nothing_and_feeds_nothing_is_left_out():
    built = Builder()
    built.call("zeros")
    built.call("relu", built.call("ones"))
    assert titles(first_scene(Report(graph=built.graph()))) == ["ones", "relu"]


def test_an_outcome_recolours_marks_casts_and_moves_the_fault():
    report = half_model()
    fault, last = report.graph.nodes[-3], report.graph.nodes[-1]
    casts = {fault.id: {fault.inputs[0].tensor: "float32"}}
    picture = first_scene(report, Outcome({fault.outputs[0]: "float64"}, casts, {last.id: "no"}))
    assert titles(picture)[-2:] == ["FullyConnected ✓ passes", "loss ✕ 1 fault"]
    assert [part.text for part in picture.arrows[1].label[:3]] == ["float16", "→", "float32"]
    assert picture.arrows[2].dtype == "float64"


@pytest.mark.parametrize("seed", range(40))
def test_any_folding_shows_each_node_once_and_flows_forward(seed):
    report = random_report(seed)
    flow = IndexedDiagram(report)
    outline = Outline(flow, report.findings[0])
    assert outline.fault in outline.visible(outline.first_view())
    opened = {key for key in outline.groups if random.Random(f"{seed}{key}").random() < 0.7}
    shown = [i for item in outline.visible(opened) for i in span(item)]
    assert shown == list(range(len(flow.nodes)))
    picture = compose(outline, opened, State(flow))
    order = [box.id for box in picture.boxes]
    assert len(set(order)) == len(order)
    assert all(order.index(arrow.source) < order.index(arrow.target) for arrow in picture.arrows)


@draws
@pytest.mark.parametrize("seed", range(8))
def test_graphviz_places_every_part(seed):
    flow = IndexedDiagram(random_report(seed))
    outline = Outline(flow)
    picture = compose(outline, set(outline.groups), State(flow))
    placed = layout.lay_out(picture)
    assert set(placed.rects) == {part.id for part in (*picture.boxes, *picture.frames)}
    assert len(placed.routes) == len(picture.arrows)


@pytest.mark.parametrize("fault_at", [None, 0, 7001, 9999])
def test_a_long_run_without_blocks_opens_folded_and_unfolds_in_small_steps(fault_at):
    report = unrolled(5000, fault_at)
    assert len(first_scene(report).boxes) < 50
    outline = Outline(IndexedDiagram(report), next(iter(report.findings), None))
    assert max(len(group.children) for group in outline.groups.values()) <= MANY


def test_a_view_past_the_limit_is_refused():
    with pytest.raises(InputError, match=r"1,201 boxes .* is 400 and 1,000"):
        Answers(unrolled(400), None).answer("view", {"opened": "all", "drawn": True})


@draws
def test_a_slow_layout_is_stopped(monkeypatch):
    monkeypatch.setattr(layout, "MAX_SECONDS", 0.001)
    with pytest.raises(InputError, match="Graphviz was stopped"):
        layout.lay_out(first_scene(half_model()))


@draws
def test_files_in_the_working_directory_do_not_shadow_graphviz(tmp_path, monkeypatch):
    (tmp_path / "pygraphviz.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    assert layout.lay_out(first_scene(half_model())).rects


@pytest.mark.parametrize("view", [to_html, to_page])
def test_with_no_engine_the_tree_is_shown_with_how_to_get_one(view, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    monkeypatch.setenv("PATH", "")
    shown = Parsed(view(half_model()))
    assert "img" not in shown.tags
    assert "pip install pygraphviz" in shown.text
    assert re.search(r"FullyConnected ✕ fault\s+net.head\s+weight, bias float32", shown.text)


@draws
def test_the_static_report_needs_no_script_and_holds_the_drawing_as_an_image():
    html = to_html(half_model())
    assert not {"script", "svg", "button"} & set(Parsed(html).tags)
    assert "%mxdtype fix 1" in html
    assert "FullyConnected ✕ fault" in "".join(image(html).itertext())


@pytest.mark.parametrize("view", [to_html, to_page])
@pytest.mark.parametrize("graph", [None, Diagram()])
def test_a_report_of_notes_alone(view, graph):
    shown = Parsed(view(Report(graph=graph, notes=("a shape error",))))
    assert "No dtype fault found" not in shown.text
    assert "a shape error" in shown.text


@draws
@pytest.mark.parametrize("text", [HOSTILE, "\x00\ud800\uffff", "]]></style><!--", "x" * 5000, ""])
def test_names_stay_text(text):
    report = named(text)
    html = to_html(report)
    assert "script" not in Parsed(html).tags
    assert printable(text) in Parsed(html).text
    assert printable(text) in "".join(image(html).itertext())
    assert Parsed(to_page(report)).tags.count("script") == 2
