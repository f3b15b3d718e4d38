"""The tutorials and the manual's examples do what they say."""

import re
from pathlib import Path

import nbformat
import pytest
import tutorials
from nbconvert import HTMLExporter
from shells import Shell, isolated

pytestmark = pytest.mark.one_release

ROOT = Path(__file__).parents[1]
HEADLINES = {
    "01_quickstart": ["Convolution got float32 data, but its weight is float16"],
    "02_float16_training": [
        "Convolution got float32 data, but its weight is float16",
        "float16 reached SyncBatchNorm, which computes only in float32",
    ],
    "03_amp_loss_scaler": ["multi_all_finite got float32 and float16"],
    "04_module_monitor": ["sort does not support float16"],
    "05_export_to_tvm": [],
    "06_plan_float16": ["float16 reached InstanceNorm, which computes only in float32"],
    "07_silent_faults": [],
    "08_port_a_library_model": ["Convolution got float32 data, but its weight is float16"],
    "09_export_to_onnx": [],
}
ROWS = ("origin", "via", "raised")  # of a report, which the text below it may speak of
RESULTS = {  # of the last cell
    "01_quickstart": "((4, 10), numpy.float16)",
    "02_float16_training": "float16",
    "03_amp_loss_scaler": "numpy.float16",
    "04_module_monitor": "numpy.float16",
    "05_export_to_tvm": "{'mxnet': 0, 'relay': 0}",
    "06_plan_float16": "float16",
    "07_silent_faults": "gradient_peak",
    "08_port_a_library_model": "(numpy.float16, 5)",
    "09_export_to_onnx": "(dtype('float16'), True)",
}


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def fails(cell):
    return "raises-exception" in cell.metadata.get("tags", ())


def texts(cell):
    return [output.data["text/plain"] for output in cell.outputs if "data" in output]


def taken_fixes(notebook):
    """Each report that offers a fix, with the next cell of code and the text between them."""
    cells = code_cells(notebook)
    for cell, following in zip(cells, cells[1:]):
        report = next(filter(None, texts(cell)), "")
        is_fix_cell = tutorials.FIX_CELL in following.metadata.get("tags", ())
        assert is_fix_cell == ("to take it: %mxdtype fix" in report)
        if is_fix_cell:
            between = notebook.cells[
                notebook.cells.index(cell) + 1 : notebook.cells.index(following)
            ]
            yield report, following, "\n".join(text.source for text in between)


def headlines(notebook):
    reports = [next(filter(None, texts(cell))) for cell in filter(fails, code_cells(notebook))]
    return [report.splitlines()[0] for report in reports]


@pytest.mark.parametrize("path", tutorials.ALL, ids=lambda path: path.stem)
def test_a_tutorial_runs_in_a_real_kernel(path):
    notebook = nbformat.read(path, as_version=4)
    stored = [cell.source for cell in notebook.cells]
    tutorials.execute(notebook)
    assert [cell.source for cell in notebook.cells] == stored
    for report, fix_cell, prose in taken_fixes(notebook):
        assert "fix 1" in report
        assert "\n          verified\n" in report.partition("fix 2")[0]
        assert all(f"\n  {row} " in report for row in ROWS if re.search(rf"\b{row}\b", prose))
        assert not any(output.output_type == "error" for output in fix_cell.outputs)
    assert headlines(notebook) == HEADLINES[path.stem]
    assert RESULTS[path.stem] in texts(code_cells(notebook)[-1])[-1]
    for cell in filter(fails, code_cells(notebook)):
        assert cell.outputs[-1].ename == "MXNetError"
        assert len("\n".join(cell.outputs[-1].traceback).splitlines()) < 6


@pytest.mark.parametrize("path", tutorials.ALL, ids=lambda path: path.stem)
def test_a_tutorial_reads_without_a_kernel(path):
    notebook = nbformat.read(path, as_version=4)
    assert headlines(notebook) == HEADLINES[path.stem]
    assert not re.search(r"site-packages|/tmp/|/home/|widget-view", path.read_text("utf-8"))
    assert "data:image/svg+xml" in HTMLExporter().from_notebook_node(notebook)[0]


@pytest.mark.parametrize(
    "page", ["README.md", *sorted(f"docs/{p.name}" for p in ROOT.glob("docs/*.md"))]
)
@isolated
def test_the_examples_of_a_page_run_and_its_links_lead_somewhere(page):
    text = (ROOT / page).read_text("utf-8")
    with Shell(prelude="pass") as shell:
        for example in re.findall(r"^```i?python\n(.*?)^```", text, re.M | re.S):
            outcome = shell.run(example)
            assert (outcome.error is not None) == ("# fails" in example), outcome.output
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert ((ROOT / page).parent / target).exists()
