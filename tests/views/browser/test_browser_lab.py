"""The inspector in JupyterLab, on real MXNet."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from views_samples import HOSTILE

from mxdtype_nb.words import printable

SETUP = """\
%load_ext mxdtype_nb
import mxdtype_nb
from mxnet import nd
from mxnet.gluon import nn

class Net(nn.Block):
    def __init__(self):
        super().__init__()
        self.features = nn.HybridSequential()
        for _ in range(3):
            stage = nn.HybridSequential()
            stage.add(nn.Dense(8), nn.BatchNorm(), nn.Activation("relu"))
            self.features.add(stage)
        self.head = nn.Dense(2)

    def forward(self, x):
        return self.head(self.features(x))
"""
FAILING = """\
%%mxdtype
net = Net()
net.initialize()
net.features.cast("float64")
batch = nd.ones((4, 5), dtype="float64")
scores = net(batch)
print("shape", scores.asnumpy().shape)
"""
HEALTHY = "net = Net()\nnet.initialize()\nmxdtype_nb.inspect(net, nd.ones((4, 5)))"
SAMPLES = f"""\
import sys
sys.path.append({str(Path(__file__).parents[2])!r})
from views_samples import *
from mxdtype_nb.views.inspector import Inspector
"""


def tab(widget, name):
    widget.get_by_role("tab", name=name).click()
    return widget.get_by_role("tabpanel", name=name)


def box(widget, name):
    return widget.locator(".mxd-canvas").get_by_role("img", name=name)


@pytest.fixture
def sample(lab):
    """Show a report that is built from the records."""
    return lambda report: lab.run(f"{SAMPLES}Inspector({report})").locator(".mxd-live")


def test_from_a_failing_cell_to_a_fix_and_a_reopened_notebook(lab, expect):
    lab.create("story.ipynb")
    lab.run(SETUP)
    cell = lab.run(FAILING)
    widget = cell.locator(".mxd-live")
    expect(widget.locator(".mxd-headline")).to_contain_text("float64")
    expect(cell.locator(".mxd-static")).to_be_hidden()
    expect(cell).to_contain_text("MXNetError")

    widget.locator(".mxd-node.mxd-fails").click()
    details = widget.get_by_role("tabpanel", name="Details")
    expect(details.locator(".mxd-title")).to_have_text("FullyConnected")
    expect(details.locator("mark")).to_contain_text("self.head(")
    expect(details.locator(":text('Runs here in') + div")).to_contain_text("float64")

    expect(box(widget, "net.features[1]")).to_have_count(0)
    box(widget, "net.features").locator(".mxd-fold").click()
    expect(box(widget, "net.features[1]")).to_have_count(1)

    table = tab(widget, "Table")
    table.get_by_label("only conflicts").check()
    expect(table.locator("[data-row] .mxd-dtype")).to_have_count(3)
    expect(table.locator('[data-row][aria-selected="true"]')).to_have_count(3)
    table.get_by_label("Filter by dtype").select_option("float32")
    expect(table.locator("[data-row] .mxd-dtype")).to_have_text(["float32", "float32"])

    what_if = tab(widget, "What if")
    what_if.get_by_label("What to change").select_option(label="net.head (Dense)")
    what_if.get_by_label("Its new dtype").select_option("float64")
    expect(what_if).to_contain_text("No operator would fail")
    what_if.get_by_role("button", name="Write and try the code").click()
    expect(what_if.locator(".mxd-verified")).to_be_visible()
    expect(what_if.locator(".mxd-added")).to_contain_text('net.head.cast("float64")')
    expect(widget.locator(".mxd-fails")).to_have_count(0)
    what_if.get_by_label("What to change").select_option("model")
    what_if.get_by_label("Its new dtype").select_option("float32")  # the cell's own batch too
    expect(widget.locator(".mxd-canvas")).not_to_contain_text("float64")
    expect(what_if).to_contain_text("No operator would fail")
    widget.get_by_role("button", name="Show as it is").click()
    expect(widget.locator(".mxd-fails")).to_have_count(1)

    fix = tab(widget, "Fixes").locator(".mxd-fix").first
    fix.get_by_role("button", name="Preview").click()
    expect(widget.locator(".mxd-canvas")).to_contain_text("passes")
    expect(tab(widget, "What if").locator(".mxd-choice")).to_have_count(2)
    what_if.get_by_role("button", name="Show in the graph").click()
    expect(widget.locator(".mxd-canvas")).not_to_contain_text("float64")
    with lab.page.expect_download() as download:
        widget.get_by_role("button", name="Save report").click()
    assert "self.head(" in Path(download.value.path()).read_text("utf-8")
    other = tab(widget, "Fixes").locator(".mxd-fix").nth(1)
    expect(other).to_contain_text("it has not been tried")
    other.get_by_role("button", name="Try it").click()
    expect(other.locator(".mxd-verified")).to_be_visible()
    expect(other.get_by_role("button", name="Copy the cell")).to_be_visible()
    fix.get_by_role("button", name="Copy").first.click()
    expect(fix).to_contain_text("Copied")
    copied = lab.page.evaluate("navigator.clipboard.readText()")
    lab.run(fix.locator(".mxd-command").inner_text())
    expect(lab.cells.last).to_contain_text("scores.asnumpy()")
    cells = lab.saved_cells()
    assert copied == cells[-1]["source"]
    expect(lab.run_cell(len(cells) - 1)).to_contain_text("shape (4, 2)")

    lab.shut_down_kernel()
    expect(cell.locator(".mxd-static img")).to_be_visible()
    expect(widget).to_have_count(0)
    lab.save()
    lab.close()
    lab.reload()  # or the widget's styles would linger in the page

    changed = json.loads((lab.folder / "story.ipynb").read_text())
    changed["metadata"]["title"] = "no longer what was signed"
    (lab.folder / "untrusted.ipynb").write_text(json.dumps(changed))
    for name, styles in (("untrusted.ipynb", 0), ("story.ipynb", 1)):
        lab.open(name, kernel=False)
        cell = lab.cells.filter(has=lab.page.locator(".mxd-static"))
        expect(cell.locator(".mxd-static style")).to_have_count(styles)
        expect(cell.locator(".mxd-static img")).to_be_visible()
        assert cell.locator(".mxd-static img").evaluate("image => image.naturalWidth") > 100
        assert "%mxdtype fix 1" in cell.inner_text()
        assert "widget" not in cell.inner_text().lower()
        lab.close()

    convert = [sys.executable, "-m", "nbconvert", "--to", "html", "--stdout", "story.ipynb"]
    html = subprocess.run(convert, cwd=lab.folder, capture_output=True, check=True).stdout
    assert b"data:image/svg+xml;base64," in html
    assert b"%mxdtype fix 1" in html


def test_can_a_healthy_model_go_to_float16(lab, expect):
    lab.run(SETUP)
    widget = lab.run(HEALTHY).locator(".mxd-live")
    expect(widget).to_contain_text("No dtype fault found")
    what_if = tab(widget, "What if")
    what_if.get_by_label("Its new dtype").select_option("float16")
    expect(what_if).to_contain_text("4 operators would fail")  # a CPU has no float16 Dense
    expect(what_if).to_contain_text("as_gpu=True")
    expect(widget.get_by_role("heading")).to_contain_text("4 operators would fail")
    what_if.get_by_role("button", name="net.head").click()
    expect(widget.locator(".mxd-selected.mxd-fails")).to_contain_text("net.head")
    expect(what_if.get_by_label("What to change").locator(":checked")).to_contain_text("net.head")
    with lab.answers_held():
        box(widget, "net.features").first.dispatch_event("click")
        what_if.get_by_label("What to change").select_option("model")
    expect(tab(widget, "Details").locator(".mxd-title")).to_contain_text("net.features")
    expect(tab(widget, "What if").get_by_label("What to change")).to_have_value("model")
    what_if.get_by_label("Its new dtype").select_option("float64")
    expect(what_if).to_contain_text("(+100%)")
    what_if.get_by_title("Undo this change").click()
    expect(widget.locator(".mxd-canvas")).not_to_contain_text("float64")
    expect(widget.get_by_role("heading")).to_contain_text("No dtype fault found")

    for text in (lab.text_of("print(net.head.name)") + " ", "features.2.1.gamma"):
        widget.get_by_placeholder("Find by name").fill(text)
        lab.page.keyboard.press("Enter")
        found = "net.features[2][1]" if "gamma" in text else "net.head"
        expect(widget.locator(".mxd-selected")).to_contain_text(found)
    tab(widget, "Table").get_by_label("Filter by name").fill("features.2.1.gamma ")
    expect(widget.locator("[data-row]")).to_have_count(1)
    assert "32" in lab.text_of("print(nd.ones(1, dtype=net.head.weight.dtype).dtype)")


def test_the_code_for_a_gpu_keeps_one_layer_in_float32(lab, expect):
    lab.run(SETUP + "net = Net()\nnet.initialize()")
    widget = lab.run("mxdtype_nb.inspect(net, nd.ones((4, 5)), as_gpu=True)").locator(".mxd-live")
    what_if = tab(widget, "What if")
    what_if.get_by_label("Its new dtype").select_option("float16")
    expect(what_if).to_contain_text("No operator would fail")
    what_if.get_by_label("What to change").select_option(label="net.head (Dense)")
    what_if.get_by_label("Its new dtype").select_option("float32 between casts")
    expect(widget.locator(".mxd-canvas")).to_contain_text("float16 → float32")
    what_if.get_by_role("button", name="Write and try the code").press("Enter")
    expect(what_if.locator(".mxd-verified")).to_be_visible()
    assert widget.evaluate("root => root.matches(':focus-within')")
    what_if.get_by_role("button", name="Copy the cell").click()
    lab.run(lab.page.evaluate("navigator.clipboard.readText()"))
    dtypes = "print(*(layer.weight.dtype for layer in (net.features[0][0], net.head)))"
    assert lab.text_of(dtypes) == "float16 float32"


def test_a_symbol_with_no_shapes_is_not_promised_to_run(lab, expect):
    lab.run(SETUP)
    name = "<script>window.hacked=1</script>\"'\\N\n模型"
    symbol = f"sym.FullyConnected(sym.var('data'), num_hidden=2, name={name!r})"
    widget = lab.run(f"from mxnet import sym\nmxdtype_nb.inspect({symbol})").locator(".mxd-live")
    expect(tab(widget, "Table")).to_contain_text(printable(name))
    what_if = tab(widget, "What if")
    what_if.get_by_label("Its new dtype").select_option("float16")
    expect(what_if).to_contain_text("a missing kernel can go unseen")
    expect(what_if).not_to_contain_text("No operator would fail")


def test_a_slow_answer_shows_work_and_a_refusal_shows_as_text(lab, expect):
    explorer = """
import pathlib, time
from mxdtype_nb.errors import InputError
class Refusing:
    has_inputs = False
    def what_if(self, changes):
        while not pathlib.Path("go on").exists():
            time.sleep(0.05)
        raise InputError("no <b>bfloat16</b> here")
Inspector(half_model(), Refusing())"""
    widget = lab.run(SAMPLES + explorer).locator(".mxd-live")
    tab(widget, "What if").get_by_label("Its new dtype").select_option("bfloat16")
    expect(widget.get_by_role("status")).not_to_be_empty()
    (lab.folder / "go on").touch()
    expect(widget.get_by_role("alert")).to_have_text("no <b>bfloat16</b> here")
    expect(widget.get_by_label("Its new dtype")).to_have_value("")


def test_rows_and_nodes_select_each_other_in_one_inspector_only(sample, expect):
    other, widget = sample("half_model()"), sample("half_model()")
    table = tab(widget, "Table")
    table.get_by_text("batchnorm4_gamma").click()
    expect(widget.locator(".mxd-selected")).to_contain_text("net.features[1][1]")
    box(widget, "Activation net.features[1][2]").click()
    expect(table.locator('[aria-selected="true"] .mxd-name')).to_have_text(["activation5_output"])
    table.get_by_role("button", name="bytes").click()
    expect(table.locator("[data-row]").first).to_contain_text("8 B")
    expect(other.locator(".mxd-box")).to_have_count(5)


def test_by_keyboard_alone(lab, sample, expect):
    widget = sample("half_model()")
    keys, selected = lab.page.keyboard, widget.locator(".mxd-selected")
    cells = lab.cells.count()
    widget.get_by_role("application").focus()
    for _ in range(3):
        keys.press("ArrowDown")
    expect(selected).to_contain_text("net.features")
    keys.press("Enter")
    expect(box(widget, "net.features[2]")).to_have_count(1)
    keys.press("Enter")
    expect(box(widget, "net.features[2]")).to_have_count(0)
    keys.press("/")
    keys.type("batchnorm")  # "b" and "a" would add cells
    for name in ("[0][1]", "[1][1]"):
        keys.press("Enter")
        expect(selected).to_contain_text(name)
    expect(widget).to_contain_text("2 of 3")
    widget.get_by_role("tab", selected=True).focus()
    keys.press("ArrowRight")
    keys.press("Tab")
    expect(widget.get_by_label("Filter by name")).to_be_focused()
    assert lab.cells.count() == cells

    before = lab.saved_cells()
    for place in (".mxd-headline", ".mxd-legend", "[role=application]"):
        widget.locator(place).first.click(position={"x": 3, "y": 3})
        keys.type("xrm00ab")
    widget.get_by_label("Filter by dtype").press("ArrowDown")
    expect(widget.get_by_label("Filter by dtype")).to_have_value("float16")
    expect(widget.get_by_label("Filter by dtype")).to_be_focused()
    tab(widget, "Fixes").get_by_role("button", name="Preview").press("Enter")
    widget.get_by_role("button", name="Show as it is").press("Enter")
    expect(widget.locator(".mxd-fails")).to_have_count(1)
    expect(widget.get_by_role("application")).to_be_focused()
    expect(lab.page.locator(".jp-Dialog")).to_have_count(0)
    assert lab.saved_cells() == before


def test_hostile_names_show_as_text_in_every_finding_and_tab(sample, expect):
    widget = sample("named(HOSTILE)")
    widget.get_by_label("Previous finding").click()
    expect(widget).to_contain_text("5 of 5")
    widget.get_by_role("button", name="Preview").press("n")  # which replaces that very button
    expect(widget).to_contain_text("1 of 5")
    expect(widget.get_by_role("tabpanel", name="Fixes")).to_be_focused()
    for name in ("Fixes", "Details", "Table"):
        expect(tab(widget, name)).to_contain_text(printable(HOSTILE))
    expect(widget.locator(".mxd-canvas")).to_contain_text("<script>")
    expect(widget.locator("script")).to_have_count(0)
    assert widget.evaluate("root => root.scrollWidth <= root.clientWidth")


def test_a_huge_graph_opens_on_the_fault_and_refuses_to_unfold_all(sample, expect):
    widget = sample("unrolled(5000, fault_at=7000)")
    widget.scroll_into_view_if_needed()
    expect(widget.locator(".mxd-fails")).to_be_in_viewport(ratio=0.99)
    widget.get_by_role("button", name="Unfold all").click()
    expect(widget.get_by_role("alert")).to_contain_text("Unfold fewer blocks")
    expect(widget.locator(".mxd-fails")).to_have_count(1)


def test_it_fits_900_pixels_and_follows_the_theme(lab, sample, expect):
    widget = sample("half_model()")
    assert widget.bounding_box()["width"] < 900
    assert widget.evaluate("root => root.scrollWidth <= root.clientWidth")
    label = widget.locator("tspan.mxd-float16").first
    expect(label).to_have_css("fill", "rgb(173, 92, 0)")
    lab.set_theme("JupyterLab Dark")
    expect(label).to_have_css("fill", "rgb(240, 173, 61)")
    lab.set_theme("JupyterLab Light")


def test_a_restart_brings_the_static_report_back(lab, sample, expect):
    expect(sample("half_model()")).to_be_visible()
    lab.do("await panel.sessionContext.restartKernel()")
    expect(lab.cells.last.locator(".mxd-static img")).to_be_visible()
    expect(lab.cells.last.locator(".mxd-inspector")).to_be_hidden()


def test_the_finding_comes_first_and_an_interrupt_keeps_it(lab, expect):
    lab.create("slow.ipynb")
    lab.run("%load_ext mxdtype_nb\nfrom mxnet import nd")
    slow = "%%mxdtype\nnd.ones(2) + nd.ones(2, dtype='float64')\nsum(range(10**12))"
    lab.do("panel.model.sharedModel.addCell({ cell_type: 'code', source: argument })", slow)
    lab.do(
        "panel.content.activeCellIndex = panel.content.widgets.length - 1;"
        "await panel.content.activeCell.ready; app.commands.execute('notebook:run-cell')"
    )
    cell = lab.cells.last
    expect(cell).to_contain_text("Trying a fix: Create nd.ones(2) with dtype=")
    expect(cell).to_contain_text("got float32 and float64")
    lab.do("await panel.sessionContext.session.kernel.interrupt()")
    expect(cell).to_contain_text("The diagnosis was interrupted")
    expect(cell).to_contain_text("MXNetError")
    expect(cell).not_to_contain_text("Trying a fix")
    lab.close()


def test_the_plot_of_values(lab, expect):
    lab.create("values.ipynb")
    lab.run(SETUP + "import mxnet as mx")
    cell = lab.run(
        """%%mxdtype --as-gpu --values
net = nn.HybridSequential()
net.add(nn.Dense(8), nn.Activation("relu"), nn.Dense(8), nn.Dense(2))
net.initialize(mx.init.Constant(60))
net.cast("float16")
scores = net(nd.ones((4, 5), dtype="float16"))"""
    )
    widget = cell.locator(".mxd-inspector")
    expect(widget).to_contain_text("FullyConnected reached 144,000, and float16 ends at 65,504")
    rows = tab(widget, "Values").locator("tbody tr")
    healthy, broken = (rows.filter(has_text=name) for name in ("net[0]", "net[2]"))
    expect(broken).to_contain_text("inf or NaN")

    def end(row, part):
        box = row.locator(part).bounding_box()
        return box["x"] + box["width"]

    assert end(healthy, "b") < end(healthy, "i") == end(broken, "i") < end(broken, "b")
    healthy.get_by_role("button").click()
    expect(widget.locator(".mxd-selected")).to_contain_text("net[0]")
    lab.close()
