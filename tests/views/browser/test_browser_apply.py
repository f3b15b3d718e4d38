"""Apply and Undo, in each front end whose cells can be reached."""

import importlib.util

import pytest
import tutorials
from front_ends import Classic, Lab, Notebook7
from jupyter_lab import Watched, require, serve

START = "%load_ext mxdtype_nb\nfrom mxnet import nd\nruns = []"
SHIFT = "def shift(x):\n    return x + nd.ones(2)  # \u00e9 <b>"
SCALE = "def scale(x):\n    return x * nd.full(2, 3)\n"
FILLER = ["1 + 1"] * 12
FAILING = """\
%%mxdtype
wide = "float64"
total = scale(shift(nd.ones(2, dtype=wide)))
runs.append(total.asnumpy().dtype.name)"""
CHECK = 'assert runs == ["float64"], runs'
BOOK = [START, SHIFT, SCALE, *FILLER, FAILING, CHECK]
AT = BOOK.index(FAILING)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    require(importlib.util.find_spec("jupyterlab"), "JupyterLab: pip install jupyterlab")
    home = tmp_path_factory.mktemp("server")
    with serve(home) as address:
        yield address, home / "notebooks"


@pytest.fixture(params=[Lab, Notebook7, Classic])
def front(request, browser, server):
    package = {Notebook7: "notebook", Classic: "nbclassic"}.get(request.param, "jupyterlab")
    require(importlib.util.find_spec(package), f"pip install {package}")
    watched = Watched(browser)
    front = request.param(watched.page, *server)
    yield front
    front.close()
    watched.check()
    watched.page.context.close()


def press(fix, label):
    """What the fix says once its button has done its work."""
    button = fix.get_by_role("button", name=label, exact=True)
    button.click()
    button = fix.locator("[data-apply]")
    fix.page.wait_for_function("button => button.ariaBusy === 'false'", arg=button.element_handle())
    return fix.get_by_role("status").inner_text()


def first_fix(front, index):
    return front.cell(index).locator(".mxd-live .mxd-fix").first


def run_all(notebook):
    """In a new kernel, which raises if a cell fails."""
    notebook.metadata.pop("kernelspec")
    return tutorials.execute(notebook)


def test_apply_go_on_and_run_the_saved_notebook_from_its_top(front, expect):
    front.open(f"story-{type(front).__name__}.ipynb", BOOK)
    front.run(0, 1, 2, AT)
    fix = first_fix(front, AT)
    expect(fix.get_by_role("button", name="Apply")).to_be_visible()
    expect(front.cell(AT).locator(".mxd-static")).to_be_hidden()
    expect(fix.get_by_text("To keep it")).to_be_hidden()

    front.type_into(2, SCALE + "# mine")
    assert press(fix, "Apply") == "Nothing was changed: In[3] has been edited since."
    assert front.sources()[1:3] == [SHIFT, SCALE + "# mine"]
    front.type_into(2, SCALE)

    assert press(fix, "Apply").startswith("Changed In[2], In[3].")
    applied = front.sources()
    assert ["dtype" in source for source in applied[1:3]] == [True, True]
    assert applied[AT + 1].startswith("%%mxdtype --resume=")
    assert press(fix, "Undo") == "Restored."
    assert front.sources() == BOOK

    press(fix, "Apply")
    front.type_into(1, applied[1] + " and more")
    assert press(fix, "Undo") == "Nothing was changed: In[2] has been edited since."
    front.type_into(1, applied[1])
    assert front.sources() == applied

    front.run(AT + 1, AT + 2)
    saved = front.saved()
    assert saved.cells[-1].execution_count
    assert saved.cells[-1].outputs == []
    assert "was skipped" in run_all(saved).cells[AT + 1].outputs[0].text


def test_of_two_cells_with_the_same_text_the_one_that_ran_is_edited(front):
    front.open(f"twins-{type(front).__name__}.ipynb", [START, SHIFT, SHIFT, SCALE, FAILING])
    front.run(0, 2, 3, 4)
    fix = first_fix(front, 4)
    press(fix, "Apply")
    assert [source == SHIFT for source in front.sources()[1:3]] == [True, False]
    press(fix, "Undo")
    if isinstance(front, Classic):  # now neither has the prompt number that the kernel knows
        front.run(1, 2)
        assert "cannot be told from another cell" in press(fix, "Apply")
    else:
        front.delete(2)
        assert press(first_fix(front, 3), "Apply") == "Nothing was changed: In[2] has been deleted."
    assert SCALE in front.sources()


@pytest.mark.parametrize("front", [Lab], indirect=True)
def test_a_second_fix_lands_in_the_cells_that_the_first_fix_cell_copies(front):
    later = (
        '\nif "MXDTYPE_IN_TRIAL" not in __import__("os").environ:\n'
        "    total = total - nd.zeros(2)\n    total.wait_to_read()"
    )
    front.open("second.ipynb", [START, SHIFT, SCALE, FAILING + later, CHECK])
    front.run(0, 1, 2, 3)
    press(first_fix(front, 3), "Apply")
    front.run(4)
    assert press(first_fix(front, 4), "Apply").startswith("Changed In[4].")
    assert "nd.zeros(2, dtype=" in front.sources()[3]
    front.run(5, 6)
    assert run_all(front.saved()).cells[-1].outputs == []


@pytest.mark.parametrize("front", [Lab], indirect=True)
def test_a_module_is_written_on_a_click_and_only_if_it_is_unchanged(front):
    module = front.folder / "shifting.py"
    module.write_text(text := f"from mxnet import nd\n\n{SHIFT}\n", "utf-8")
    front.open("module.ipynb", [START, "from shifting import shift", SCALE, FAILING])
    front.run(0, 1, 2, 3)
    fix = first_fix(front, 3)
    module.write_text(text + "# mine\n", "utf-8")
    assert "shifting.py has been edited" in press(fix, "Apply")
    assert front.sources()[2] == SCALE
    module.write_text(text, "utf-8")
    assert press(fix, "Apply").startswith("Changed In[3], shifting.py.")
    assert "dtype" in module.read_text("utf-8")
    press(fix, "Undo")
    assert (module.read_text("utf-8"), front.sources()[2]) == (text, SCALE)


@pytest.mark.parametrize("front", [Lab], indirect=True)
def test_the_code_of_a_what_if_is_applied(front):
    model = (
        "from mxnet.gluon import nn\nimport mxdtype_nb\n"
        "net = nn.Dense(2, in_units=3)\nnet.initialize()"
    )
    front.open("what-if.ipynb", [START, model, "mxdtype_nb.inspect(net, nd.ones((1, 3)))"])
    front.run(0, 1, 2)
    widget = front.cell(2).locator(".mxd-live")
    widget.get_by_role("tab", name="What if").click()
    widget.get_by_label("Its new dtype").select_option("float64")
    widget.get_by_role("button", name="Write and try the code").click()
    assert press(widget.locator('[data-slot="code"]'), "Apply").startswith("Changed In[3].")
    assert "float64" in front.sources()[2]
    assert "was skipped" in run_all(front.saved()).cells[3].outputs[0].text
