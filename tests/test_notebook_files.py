"""``mxdtype run`` on a notebook's file."""

import json
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mxdtype_nb.source.ipynb import NotebookFile

CELLS = [
    "%env GREETING=1\nfrom mxnet import nd\nfrom helper import offset\nwide = 'float64'",
    "",
    "def shifted(x):\r\n    return x + nd.ones(2)  # é\r\n",
    "%%time\ntotal = shifted(nd.ones(2, dtype=wide))\ntotal.asnumpy()",
    "%mxdtype fix 1 In[3]:abcdef",
    "%%mxdtype --resume=abcdef\nraise SystemError",
    "%%mxdtype\nlater = total * nd.full(2, offset)\nassert later.asnumpy().dtype == wide\n",
]


def book(sources, **metadata):
    cells = [nbformat.v4.new_markdown_cell(sources[-1]), *map(nbformat.v4.new_code_cell, sources)]
    return nbformat.v4.new_notebook(cells=cells, metadata=metadata)


def mxdtype(folder, *words):
    command = [Path(sys.executable).with_name("mxdtype"), "run", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.one_release
def test_a_patch_mends_the_later_cells_too_and_changes_only_code(tmp_path):
    (tmp_path / "books").mkdir()
    (tmp_path / "books" / "helper.py").write_text("offset = 3")
    path, before = tmp_path / "books" / "model.ipynb", book(CELLS)
    nbformat.write(before, path)
    done = mxdtype(tmp_path, "--json", "--patch", "fix.patch", "books/model.ipynb")
    finding = json.loads(done.stdout)["findings"][0]
    assert (done.returncode, finding["fault"]["file"], finding["fault"]["line"]) == (1, "In[2]", 2)
    assert finding["fixes"][0]["status"] == "verified"
    subprocess.run(["git", "apply", "fix.patch"], cwd=tmp_path, check=True)
    after = nbformat.read(path, as_version=4)
    changed = [i for i, cell in enumerate(after.cells) if cell != before.cells[i]]
    assert changed == [3, 7]
    assert all(
        {**after.cells[i], "source": ""} == {**before.cells[i], "source": ""} for i in changed
    )
    assert mxdtype(tmp_path, "books/model.ipynb").returncode == 0


@pytest.mark.one_release
def test_another_error_exits_1_unless_its_cell_is_tagged(tmp_path):
    notebook = book(["1 / 0", "print('reached')"])
    nbformat.write(notebook, tmp_path / "a.ipynb")
    done = mxdtype(tmp_path, "a.ipynb")
    assert (done.returncode, done.stdout, "ZeroDivisionError" in done.stderr) == (1, "", True)
    notebook.cells[1].metadata["tags"] = ["raises-exception"]
    nbformat.write(notebook, tmp_path / "a.ipynb")
    done = mxdtype(tmp_path, "a.ipynb")
    assert (done.returncode, done.stdout) == (0, "reached\n")


R = {"kernelspec": {"name": "ir", "display_name": "R", "language": "R"}}
BAD = {
    "cut short": (nbformat.writes(book(["1"])).encode()[:-30], "is damaged"),
    "empty": (b"", "is damaged"),
    "a list": (b"[1]", "no notebook"),
    "other JSON": (b'{"nodes": []}', "no notebook"),
    "no cells": (b'{"nbformat": 4, "nbformat_minor": 5, "metadata": {}}', "no notebook"),
    "a later format": (b'{"nbformat": 9, "cells": []}', "no notebook"),
    "not text": (b"\xff\xfe\x00", "is damaged"),
    "R": (nbformat.writes(book(["1"], **R)).encode(), "its language is R"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_named_and_exits_2(name, tmp_path):
    data, words = BAD[name]
    (tmp_path / "bad.ipynb").write_bytes(data)
    done = mxdtype(tmp_path, "bad.ipynb")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "bad.ipynb" in done.stderr
    assert words in done.stderr


def test_a_patch_is_never_written_over_a_notebook(tmp_path):
    nbformat.write(book(["1"]), tmp_path / "a.ipynb")
    assert mxdtype(tmp_path, "--patch", "a.ipynb", "a.ipynb").returncode == 2


FORMS = {
    "as Jupyter saves it": nbformat.writes,
    "with a BOM": lambda notebook: "\ufeff" + nbformat.writes(notebook),
    "with CRLF": lambda notebook: nbformat.writes(notebook).replace("\n", "\r\n"),
    "on one line": json.dumps,
    "in format 3": lambda notebook: nbformat.writes(notebook, version=3),
}
TEXTS = st.lists(st.sampled_from(["a = 1", "é", '"source": []', "\\", "", "  b"]), min_size=1).map(
    lambda lines: "\n".join(["x", *lines, "y"])
)


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(TEXTS, min_size=1, max_size=4), TEXTS, st.integers(0, 3))
def test_new_source_changes_that_cell_alone(form, tmp_path_factory, sources, new, number):
    path = tmp_path_factory.getbasetemp() / "forms.ipynb"
    path.write_bytes(FORMS[form](book(sources)).encode())
    stored, number = NotebookFile(str(path)), number % len(sources)
    assert [cell.source for cell in stored.cells] == sources
    assert stored.with_sources({number + 1: sources[number]}) == stored.text
    path.write_bytes(stored.with_sources({number + 1: new}).encode())
    wanted = [*sources[:number], new, *sources[number + 1 :]]
    assert [cell.source for cell in NotebookFile(str(path)).cells] == wanted


@pytest.mark.one_release
def test_a_cell_can_print_what_the_terminal_cannot_show(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    nbformat.write(book(["print('größe')"]), tmp_path / "model.ipynb")
    done = mxdtype(tmp_path, "model.ipynb")
    assert (done.returncode, done.stdout) == (0, "gr\\xf6\\xdfe\n")
