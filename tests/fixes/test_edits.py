"""Each of the four edits, with its title and the exact text after it."""

import ast

from mxdtype_nb.fixes.edits.cast_block import CastBlock, EveryLayer
from mxdtype_nb.fixes.edits.cast_expression import CastExpression, Expression, Variable
from mxdtype_nb.fixes.edits.edit import Spelling, joined
from mxdtype_nb.fixes.edits.run_in import Layer, RunCallIn, RunLayersIn
from mxdtype_nb.fixes.edits.set_argument import SetArgument
from mxdtype_nb.source import editing
from mxdtype_nb.source.documents import Document

HALF, SINGLE = Spelling("float16", '"float16"'), Spelling("float32", '"float32"')
OF_X = Spelling("float16", "x.dtype", follows=True)


def finder(text):
    """A function that gives the expression, or else the statement, with some text."""
    spots = Document("In[1]", text, text, {}).spots

    def find(wanted, kind=ast.expr):
        return next(s for s in spots if s.text == wanted and isinstance(s.node, kind))

    return find


def result(edit):
    return edit.title, editing.apply(edit.changes)[0].after


def test_a_cast_of_operands():
    find = finder("net(a + b, parts)  # the step")
    places = [Expression(find("a + b")), Expression(find("parts"), is_sequence=True)]
    assert result(CastExpression(places, "float32", OF_X)) == (
        "Cast a + b and parts to float16",
        "net((a + b).astype(x.dtype), [part.astype(x.dtype) for part in parts])  # the step",
    )


def test_a_cast_of_a_variable_in_a_one_line_loop():
    find = finder("for x, y in data: net(x)\n")
    edit = CastExpression([Variable("x", find("net(x)", ast.stmt))], "float32", HALF)
    assert result(edit) == (
        "Cast the variable x to float16",
        'for x, y in data:\n    x = x.astype("float16")\n    net(x)\n',
    )
    assert "65504" in edit.cost


def test_an_argument_is_added_changed_or_taken_with_its_cast():
    find = finder('a = make(3); b = make(3, dtype="int8"); c = d.astype("float32")')
    assert result(SetArgument(find("make(3)"), "float32", OF_X)) == (
        "Create make(3) with dtype=x.dtype",
        'a = make(3, dtype=x.dtype); b = make(3, dtype="int8"); c = d.astype("float32")',
    )
    changed = SetArgument(find('make(3, dtype="int8")'), "int8", HALF, find('"int8"'))
    removed = SetArgument(find('d.astype("float32")'), "float32", HALF, is_needless=True)
    assert result(joined([changed, removed])) == (
        'Create make(...) with dtype="float16", and remove the cast to float32',
        'a = make(3); b = make(3, dtype="float16"); c = d',
    )


def test_a_cast_of_blocks():
    before = finder("load(); net(x)\n")("net(x)", ast.stmt)
    assert result(CastBlock(before, ["net.head"], "float32", HALF)) == (
        "Cast net.head to float16",
        'load()\nnet.head.cast("float16")\nnet(x)\n',
    )
    every = CastBlock(before, list("abcde"), "float16", SINGLE, EveryLayer("net", "BatchNorm"))
    assert result(every) == (
        "Cast the 5 BatchNorm layers to float32",
        'load()\nnet.apply(lambda layer: layer.cast("float32") '
        'if type(layer).__name__ == "BatchNorm" else None)\nnet(x)\n',
    )


def test_a_call_between_casts():
    find = finder("y = nd.LRN(x, nsize=3) + 1")
    casts = CastExpression([Expression(find("x"))], "float16", SINGLE)
    call = Expression(find("nd.LRN(x, nsize=3)"))
    assert result(RunCallIn(call, "LRN", "float16", "float32", casts, outside=OF_X)) == (
        "Run LRN in float32",
        'y = nd.LRN(x.astype("float32"), nsize=3).astype(x.dtype) + 1',
    )


def test_a_layer_gets_a_class_at_the_top_of_its_cell():
    before = finder("def score(net):\n    return net(x)\n")("return net(x)", ast.stmt)
    layer = Layer("net[1]", "InstanceNorm", "nn.InstanceNorm", [True], casts_back=True)
    assert result(RunLayersIn(before, [layer], "float32", HALF)) == (
        "Run the InstanceNorm layer in float32",
        """\
class Float32InstanceNorm(nn.InstanceNorm):
    def cast(self, dtype):
        self.result_dtype = dtype
        super().cast("float32")

    def forward(self, x, *rest):
        return super().forward(x.astype("float32"), *rest).astype(self.result_dtype)

def score(net):
    net[1].__class__ = Float32InstanceNorm
    net[1].cast("float16")
    return net(x)
""",
    )


def test_a_class_that_an_earlier_edit_has_written_is_used_again():
    def widened(text, code):
        layer = Layer(code, "Dense", "nn.Dense", (), casts_back=False)
        before = finder(text)("net(x)", ast.stmt)
        return result(RunLayersIn(before, [layer], "float32", HALF, only_results=True))[1]

    assert widened(widened("net(x)\n", "net.a"), "net.b") == (
        "class DenseToFloat32(nn.Dense):\n"
        "    def forward(self, *inputs):\n"
        '        return super().forward(*inputs).astype("float32")\n\n'
        "net.a.__class__ = DenseToFloat32\nnet.b.__class__ = DenseToFloat32\nnet(x)\n"
    )
