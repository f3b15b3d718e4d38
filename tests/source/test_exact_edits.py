"""Each change to the user's text, with the exact text after it. The spot is always `at()`."""

import pytest

from mxdtype_nb.source import editing
from mxdtype_nb.source.documents import Document

pytestmark = pytest.mark.one_release


def spot_in(text, wanted="at()"):
    return next(spot for spot in Document("In[1]", text, text, {}).spots if spot.text == wanted)


def after(changes):
    return editing.apply(changes)[0].after


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("at()", "new\nat()"),
        ("at(); b", "new\nat(); b"),
        ("a; at()  # why", "a\nnew\nat()  # why"),
        ("if c: at()", "if c:\n    new\n    at()"),
        ("for x in y: a;at();b\n", "for x in y:\n    a\n    new\n    at();b\n"),
        (
            "def f():\r\n\tif c: a\r\n\telse: at()",
            "def f():\r\n\tif c: a\r\n\telse:\r\n\t\tnew\r\n\t\tat()",
        ),
        ("try: a\nexcept E: at()", "try: a\nexcept E:\n    new\n    at()"),
    ],
)
def test_a_line_before(text, expected):
    assert after(editing.insert_before(spot_in(text), "new")) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("at()  # why\nb", "at()  # why\nnew\nb"),
        ("a; at();\n", "a; at();\nnew\n"),
        ("at(); b", "at()\nnew\nb"),
        ("if c: at()\nb", "if c:\n    at()\n    new\nb"),
    ],
)
def test_a_line_after(text, expected):
    assert after(editing.insert_after(spot_in(text), "new")) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\nat()  # why\nb", "a\nb"),
        ("a; at(); b", "a; b"),
        ("at(); b", "b"),
        ("if c: at()", "if c: pass"),
    ],
)
def test_a_deleted_statement(text, expected):
    assert after(editing.delete(spot_in(text))) == expected


def test_two_insertions_share_the_line_break_that_each_needs():
    spot = spot_in("if c: at()\n")
    changes = editing.insert_before(spot, "one") + editing.insert_after(spot, "two")
    assert after(changes) == "if c:\n    one\n    at()\n    two\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [("y = x.astype(t)\nb", "y = x\nb"), ("x = x.astype(t)\nb", "b"), ("f(x.astype(t))", "f(x)")],
)
def test_a_removed_cast(text, expected):
    assert after(editing.remove_method_call(spot_in(text, "x.astype(t)"))) == expected


@pytest.mark.parametrize(
    ("wanted", "expected"), [("a", "f(a.astype(t) + b)"), ("a + b", "f((a + b).astype(t))")]
)
def test_a_cast_of_an_expression(wanted, expected):
    assert after(editing.call_method(spot_in("f(a + b)", wanted), "astype(t)")) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("f()", "f(dtype=t)"), ("f(3,)", "f(3, dtype=t,)"), ("f(dtype=u, k=1)", "f(dtype=t, k=1)")],
)
def test_an_argument_that_is_set(text, expected):
    call = spot_in(f"x = {text}", text)
    assert after(editing.set_keyword(call, "dtype", "t")) == f"x = {expected}"
