"""Whatever the layout of the user's code, an edit parses and leaves the rest byte for byte."""

import ast
import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mxdtype_nb.source import editing
from mxdtype_nb.source.documents import Document

pytestmark = pytest.mark.one_release

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=120)

FORMS = [
    "f({})",
    "f({}, {})",
    "f({}, axis={},)",
    "f(({}), )",
    "f(\n  {},  # (a comment, é)\n  k=({}  # )\n))",
    "f(i for i in ({}))",
    "f(*[{}], **dict(k={}))",
    "({}).sum()",
    "(({})\n  .sum()\n  .astype({}))",
    "{} + {}",
    "(-{})",
    "({})[{}]",
    "{{'k': {}, **d}}",
    "{{'k': ({}),}}",
    "({} if c else {})",
    "(lambda: {})",
]
STATEMENTS = [
    "x = {}",
    "{}  # note",
    "a = '温度'; b = {}",
    "if c: y = {}",
    "if c:\n\ty = {}\nelif d:\n\tpass",
    "for i in ({}):\n    # why\n    pass",
    "@wrap\ndef g():\n    return {}",
    "z = \\\n    {}",
    "\x0cw = {}",
]
expressions = st.recursive(
    st.sampled_from(["x", "1.5", "'é)'", "温度", "f'{x}'", "f()", "{}", '"""a\n)b"""']),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=5,
)
statements = st.builds(str.format, st.sampled_from(STATEMENTS), expressions)


@st.composite
def documents(draw):
    text = "\n".join(draw(st.lists(statements, min_size=1, max_size=3)))
    text = (text + draw(st.sampled_from(["", "\n"]))).replace(
        "\n", draw(st.sampled_from(["\n", "\r\n"]))
    )
    return Document("In[1]", text, text, {})


def is_operand(spot):
    is_read = not isinstance(getattr(spot.node, "ctx", None), ast.Store)
    is_value = isinstance(spot.node, ast.expr) and not isinstance(spot.node, ast.Starred)
    return is_value and is_read and not isinstance(spot.parent.node, ast.FunctionDef)


def is_statement(spot):
    return isinstance(spot.node, ast.stmt)


ADDITIONS = {
    "call_method": (is_operand, lambda spot: editing.call_method(spot, "NEW()")),
    "set_keyword": (lambda spot: spot.is_call, lambda spot: editing.set_keyword(spot, "k2", "NEW")),
    "set_item": (
        lambda spot: isinstance(spot.node, ast.Dict),
        lambda spot: editing.set_item(spot, "k2", "NEW"),
    ),
    "insert_before": (is_statement, lambda spot: editing.insert_before(spot, "if 1:\n    NEW")),
    "insert_after": (is_statement, lambda spot: editing.insert_after(spot, "NEW")),
}
REMOVALS = {
    "delete": (is_statement, editing.delete),
    "remove_method_call": (lambda spot: spot.receiver, editing.remove_method_call),
}


def edits_of(document, applies, make):
    for spot in filter(applies, document.spots):
        with contextlib.suppress(editing.Uneditable):
            changes = make(spot)
            yield changes, editing.apply(changes)[0].after


@pytest.mark.parametrize("name", ADDITIONS)
@seeded
@given(document=documents())
def test_an_addition_parses_and_takes_nothing_away(name, document):
    ast.parse(document.text)
    for _, after in edits_of(document, *ADDITIONS[name]):
        assert "'NEW'" in ast.dump(ast.parse(after))
        remaining = iter(after)
        assert all(character in remaining for character in document.text.replace("; ", ""))


@pytest.mark.parametrize("name", REMOVALS)
@seeded
@given(document=documents())
def test_a_removal_parses_and_leaves_the_rest(name, document):
    for (change,), after in edits_of(document, *REMOVALS[name]):
        ast.parse(after)
        assert after.startswith(document.text[: change.start])
        assert after.endswith(document.text[change.end :])


def test_changes_that_overlap_are_refused():
    statement, call, *_ = Document("In[1]", "f(x)", "f(x)", {}).spots
    with pytest.raises(editing.Uneditable):
        editing.apply(editing.replace(statement, "a") + editing.replace(call, "b"))
