"""The page that Report.save writes, and a notebook converted to HTML."""

from xml.etree import ElementTree

import pytest
from views_samples import HOSTILE, Builder, half_model, named

from mxdtype_nb.report import Report
from mxdtype_nb.views.diff import to_patch
from mxdtype_nb.words import printable


@pytest.fixture
def visit(page, tmp_path):
    def visit(report):
        report.save(tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())

    return visit


def test_details_and_unfolding(page, visit, expect):
    visit(half_model())
    details = page.locator('[data-panel="details"]')
    expect(details.locator("mark")).to_have_text("net(images)")
    page.get_by_role("img", name="net.features").click()
    expect(details).to_contain_text("BatchNorm ×3")  # noqa: RUF001
    page.get_by_role("button", name="Unfold").click()
    page.get_by_role("img", name="Convolution net.features[0][0]").click()
    expect(details).to_contain_text("convolution0_weight")


def test_pan_zoom_and_fit(page, visit):
    visit(half_model())
    fault = page.locator(".mxd-fails")
    start = fault.bounding_box()
    page.mouse.move(start["x"] + 20, start["y"] + 20)
    page.mouse.down()
    page.mouse.move(start["x"] + 70, start["y"] - 10, steps=3)
    page.mouse.up()
    assert fault.bounding_box() == pytest.approx(
        {**start, "x": start["x"] + 50, "y": start["y"] - 30}, abs=1
    )
    page.get_by_label("Zoom in").click()
    assert fault.bounding_box()["width"] == pytest.approx(start["width"] * 1.25, abs=1)
    page.get_by_label("Fit the whole graph").click()
    assert fault.bounding_box() == pytest.approx(start, abs=1)


def test_a_deep_network_stays_visible_when_fitted_and_lists_all_its_parameters(page, visit, expect):
    built = Builder()
    array = built.tensor("x")
    for layer in range(120):
        array = built.call("Dense", array, block=("net", str(layer)), weights={"w": "float32"})
    visit(Report(graph=built.graph()))
    expect(page.locator('[data-panel="details"]')).to_contain_text("dense119_w")
    page.get_by_role("button", name="Unfold").click()
    page.get_by_label("Fit the whole graph").click()
    expect(page.get_by_text("drag for the rest")).to_be_visible()
    assert page.locator(".mxd-node").first.bounding_box()["height"] > 15


def test_without_scripts_the_page_has_its_drawing_and_asks_for_no_magic(browser, tmp_path, expect):
    half_model().save(tmp_path / "report.html")
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto((tmp_path / "report.html").as_uri())
        expect(page.locator(".mxd-fails")).to_be_visible()
        expect(page.locator('[data-panel="details"]')).to_contain_text("odd one out")
        expect(page.get_by_role("button")).to_have_count(0)
        assert "%mxdtype fix" not in page.content()


def test_the_saved_svg_carries_its_colours(page, visit):
    visit(half_model())
    with page.expect_download() as download:
        page.get_by_label("Save as SVG").click()
    labels = ElementTree.parse(download.value.path()).findall(".//{*}tspan")
    fills = {label.text.strip(): label.get("fill") for label in labels}
    assert fills["float16"].startswith("rgb(")
    assert len({fills["float16"], fills["float32"], fills["int32"], fills["images"]}) == 4


@pytest.mark.parametrize("text", [HOSTILE, "模型的第一层" * 4, "WWW_mmm_LSTM_0", "il.tj[1]"])
def test_text_stays_inside_its_box(page, visit, text):
    visit(named(text))
    spare = page.eval_on_selector_all(
        ".mxd-box text",
        """texts => texts.map(text => {
          const inner = text.getBBox(), outer = text.parentNode.querySelector("rect").getBBox();
          return outer.x + outer.width - inner.x - inner.width;
        })""",
    )
    assert min(spare) > 0


@pytest.mark.parametrize("plain_http", [False, True])
def test_hostile_names_show_and_copy_as_text(page, visit, expect, plain_http):
    report = named(HOSTILE)
    visit(report)
    for place in (".mxd-headline", ".mxd-title", ".mxd-fails title"):
        expect(page.locator(place).first).to_contain_text(printable(HOSTILE))
    if plain_http:
        page.evaluate("navigator.clipboard.writeText = undefined")
    page.get_by_title("Copy the patch").first.click()
    expect(page.get_by_text("Copied")).to_be_visible()
    patch = to_patch(report.findings[0].fixes[0].edits[1])
    assert page.evaluate("navigator.clipboard.readText()") == patch
