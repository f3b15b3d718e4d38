"""What the inspector shows of real numbers: plans, the what-if and the plot of values."""

import re
from pathlib import Path

import pytest

SETUP = """\
%load_ext mxdtype_nb
import mxnet as mx
from mxdtype_nb import inspect, plan
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn

def stack(depth, large):
    mx.random.seed(0)
    net = nn.HybridSequential()
    net.add(*[nn.Dense(8, in_units=8, activation="relu") for _ in range(depth)])
    net.initialize(mx.init.Xavier(magnitude=6))
    net[large].weight.set_data(net[large].weight.data() * 3e4)
    net[large + 1].weight.set_data(net[large + 1].weight.data() / 3e4)
    return net

batch = nd.random.normal(0, 30, shape=(16, 8))
"""


def tab(widget, name):
    widget.get_by_role("tab", name=name).click()
    return widget.get_by_role("tabpanel", name=name)


def choose(panel, subject, dtype):
    panel.get_by_label("What to change").select_option(label=subject)
    panel.get_by_label("Its new dtype").select_option(dtype)


@pytest.fixture
def shown(lab):
    lab.run(SETUP)
    return lambda cell: lab.run(cell).locator(".mxd-live")


def test_a_plan_is_applied_below_its_own_cell(lab, shown, expect):
    widget = shown("net = stack(6, 2)\nplan(net, [batch], as_gpu=True)")
    lab.run("later = True")
    expect(widget.locator(".mxd-headline")).to_contain_text("67% of the weights can be float16")
    expect(widget.locator(".mxd-kept > b")).to_have_text(["net[2]", "net[3]"])
    expect(widget.locator(".mxd-field b.mxd-bad")).to_have_count(3)
    expect(widget.locator(".mxd-field .mxd-planned")).to_be_visible()
    widget.get_by_role("button", name="Apply").click()
    expect(widget).to_contain_text("The code is in a new cell below")
    *_, code, later = (cell["source"] for cell in lab.saved_cells())
    assert ("Float32Dense" in code, later) == (True, "later = True")
    lab.run_cell(len(lab.saved_cells()) - 2)
    dtypes = lab.text_of("print(net[1].weight.dtype, net[2].weight.dtype, later)")
    assert dtypes == "float16 float32 True"


def test_a_what_if_is_measured_planned_and_saved(lab, shown, expect):
    widget = shown("net = stack(6, 2)\ninspect(net, batch, as_gpu=True)")
    panel = tab(widget, "What if")
    choose(panel, "all parameters and float inputs", "float16")
    expect(widget.locator(".mxd-headline:visible")).to_contain_text("the outputs are inf or NaN")
    expect(panel).not_to_contain_text("No operator would fail")
    panel.get_by_role("button", name="Write and try the code").click()
    expect(panel).to_contain_text("No code is offered, because the outputs would be inf or NaN")
    panel.get_by_role("button", name="Find the layers to keep in float32").click()
    expect(panel.locator(".mxd-kept > b")).to_have_text(["net[2]", "net[3]"])
    choose(panel, "all parameters and float inputs", "float64")
    expect(panel).to_contain_text("The outputs are off by under 0.01%")
    with lab.page.expect_download() as download:
        widget.get_by_role("button", name="Save report").click()
    saved = Path(download.value.path()).read_text("utf-8")
    assert re.search(r"all parameters and float inputs → .*?float64.*off by", saved, re.S)
    assert "float64" in saved.partition('class="mxd-workspace"')[2].partition("<script")[0]
    lab.run("net = stack(3, 0)")
    panel.get_by_role("button", name="Write and try the code").click()
    expect(panel).to_contain_text("net no longer names the model")


def test_the_plot_of_values_leads_to_the_overflow(lab, shown, expect):
    widget = shown("""\
%%mxdtype --as-gpu --values
net = stack(40, 30)
net.cast("float16")
net[30].weight.set_data(nd.ones((8, 8), dtype="float16") * 3e4)
net[29].bias.set_data(nd.ones(8, dtype="float16"))
for gain in (1, 3):
    scores = net((batch * gain).astype("float16")).asnumpy()""")
    peak = re.search(r"reached ([\d,]+), and", widget.locator(".mxd-headline").inner_text())[1]
    panel = tab(widget, "Values")
    panel.evaluate("panel => panel.scrollIntoView()")
    marked = panel.locator("tr:has(.mxd-s-fault)").first
    expect(marked).to_be_in_viewport()
    expect(panel.locator("thead .mxd-track")).to_be_in_viewport()
    assert marked.locator(".mxd-of-outputs").get_attribute("title").endswith(f"to {peak}")
    expect(panel.locator("tbody tr").filter(has_text="net[32]").first).to_contain_text("inf or NaN")
    marked.get_by_role("button").click()
    expect(widget.locator(".mxd-selected.mxd-fails")).to_contain_text("FullyConnected")

    what_if = tab(widget, "What if")
    expect(what_if.get_by_role("button", name="Find the layers")).to_have_count(0)
    choose(what_if, "net[0] (Dense)", "float16")
    expect(what_if).to_contain_text("Not known, because only inspect(model, batch)")
    expect(widget.locator(".mxd-canvas")).not_to_contain_text("passes")
    expect(widget.locator(".mxd-node.mxd-fails")).to_have_count(1)

    widget.evaluate("root => { root.style.width = '480px' }")
    assert tab(widget, "Values").evaluate("panel => panel.scrollWidth <= panel.clientWidth")


def test_gradients_are_joined_to_their_layers_through_later_calls(shown, expect):
    widget = shown("""\
%%mxdtype
first, second = nn.Dense(2, in_units=8), nn.Dense(2, in_units=8, dtype="float64")
layers = [(first, "float32"), (second, "float64")]
for layer, dtype in layers:
    layer.initialize()
with autograd.record():
    losses = [first(batch), second(batch.astype("float64"))]
autograd.backward(losses)
gluon.utils.clip_global_norm([first.weight.grad(), second.weight.grad()], 1)""")
    expect(widget.locator(".mxd-canvas")).to_contain_text("FullyConnected")
    expect(widget.locator(".mxd-canvas")).to_contain_text("gradient")


def test_preview_and_the_keyboard(lab, shown, expect):
    widget = shown("""\
%%mxdtype
net = stack(3, 0)
net(batch.astype("float64")).asnumpy()""")
    preview = widget.get_by_role("button", name="Preview").first
    preview.focus()
    lab.page.keyboard.press("Enter")
    expect(widget.locator(".mxd-banner")).to_contain_text("Preview of fix 1: no conflict is left")
    assert not re.search(r"float32\s*→\s*float32", widget.locator(".mxd-canvas").text_content())
    style = "b => [getComputedStyle(b).outlineColor, getComputedStyle(b).backgroundColor]"
    assert len(set(preview.evaluate(style))) == 2
    lab.page.keyboard.press("Escape")
    assert widget.evaluate("root => !root.matches(':focus-within')")
    assert lab.page.evaluate("document.activeElement.matches('.jp-Cell')")

    with lab.answers_held():  # the table's rows then come to a panel that is hidden
        tab(widget, "Table")
        tab(widget, "Fixes")
    expect(tab(widget, "Table").locator("[data-row]").first).to_be_visible()


def test_an_input_of_the_wrong_shape_gets_no_all_clear(shown, expect):
    widget = shown("""\
net = nn.Sequential()
net.add(nn.Dense(4, in_units=8), nn.Dense(2, in_units=5))
net.initialize()
inspect(net, batch)""")
    expect(widget.locator(".mxd-headline")).to_contain_text("does not run on these inputs")
