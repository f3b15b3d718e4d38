"""An edit of a fix cell, carried over to the cells that it copies."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mxdtype_nb.errors import InputError
from mxdtype_nb.source.carrying import carry


def test_a_change_goes_to_the_cell_that_has_its_line_at_that_indentation():
    copy = "x = x.astype(dtype)\n\n# In[3], from line 2\ny = f(x)\nz = g(y)"
    edited = copy.replace("z = g(y)", "net.cast(dtype)\nz = g(y.astype(dtype))") + "\nshow(z)"
    cells = {"In[2]": "x = load()", "In[3]": "if ready:\n    y = f(x)\n    z = g(y)\nend()"}
    assert carry(copy, edited, cells) == {
        "In[2]": "x = load()",
        "In[3]": "if ready:\n    y = f(x)\n    net.cast(dtype)\n    z = g(y.astype(dtype))\n"
        "    show(z)\nend()",
    }


def test_like_lines_are_told_apart_by_their_neighbours():
    cell = "a()\nrun(x)\nb()\nrun(x)"
    assert carry("b()\nrun(x)", "b()\nrun(y)", {"c": cell}) == {"c": "a()\nrun(x)\nb()\nrun(y)"}


@pytest.mark.parametrize("cell", ["other()", "run(x)\nrun(x)"])
def test_a_line_that_is_in_no_cell_or_in_two_places_is_refused(cell):
    with pytest.raises(InputError, match=r"stands for `run\(x\)`"):
        carry("run(x)", "run(y)", {"c": cell})


@settings(max_examples=200, derandomize=True)
@given(st.integers(1, 8), st.lists(st.tuples(st.integers(0, 7), st.booleans()), max_size=4))
def test_it_gives_what_the_same_edit_of_the_whole_cell_gives(count, changes):
    lines = [f"step({i})" for i in range(count)]
    edited = list(lines)
    for row, is_insertion in changes:
        row %= count
        edited[row] = f"new()\n{edited[row]}" if is_insertion else f"{edited[row]} + 1"
    whole = {"c": "\n".join(["first()", *lines, "last()"])}
    carried = carry("\n".join(lines), "\n".join(edited), whole)
    assert carried == {"c": "\n".join(["first()", *edited, "last()"])}
