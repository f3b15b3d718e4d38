"""`propagate` and `Lineage`, on a graph and on rules that are made by hand."""

from mxdtype_nb.core.graph import Call, Graph, Layout, Step, Value
from mxdtype_nb.core.lineage import Lineage
from mxdtype_nb.core.propagate import Effect, propagate
from mxdtype_nb.core.rules import Signature, Verdict


class OneDtype:
    """A call's operands must share a dtype, which its result has too. A Cast makes its own."""

    def check(self, step, dtypes, backward=False, call=None):
        if step.call.op == "Cast":
            return Verdict(outputs=(step.call.attr("dtype"),), ran=True)
        if step.call.op in ("take", "Embedding"):
            return Verdict(outputs=("float32",), ran=True)
        if len(set(dtypes)) > 1:
            return Verdict("they differ", refused=True)
        return Verdict(outputs=(dtypes[0],), ran=True)

    def signature(self, call):
        return Signature()


def call(op, *inputs, **attrs):
    step = Step(Call(op, tuple(attrs.items())), inputs, tuple(value.layout for value in inputs))
    step.outputs = (Value(attrs.get("dtype", inputs[0].dtype), step=step),)
    return step.outputs[0]


def flow_to(end, **effect):
    return propagate(Graph([end]), OneDtype(), Effect(**effect))


def test_a_new_dtype_travels_until_a_cast_and_leaves_the_graph_as_it_was():
    data = Value("float32")
    hidden = call("relu", data)
    flow = flow_to(call("tanh", call("Cast", hidden, dtype="float64")), values={data: "float16"})
    assert (flow.dtypes, flow.faults) == ({data: "float16", hidden: "float16"}, [])
    assert hidden.dtype == "float32"


def test_a_cast_where_one_call_reads_an_array_leaves_its_other_readers_alone():
    data = Value("float32")
    left, right = call("relu", data), call("tanh", data)
    total = call("elemwise_add", left, right)
    (fault,) = flow_to(total, reads={(left.step, data): "float16"}).faults
    assert (fault.step, fault.dtypes) == (total.step, ("float16", "float32"))


def test_a_step_that_an_edit_replaces_is_not_judged():
    total = call("elemwise_add", Value("float16"), Value("float32"))
    assert [fault.step for fault in flow_to(total).faults] == [total.step]
    assert flow_to(total, replaced=frozenset([total.step])).faults == []


def test_indices_are_rounded_only_if_their_new_dtype_cannot_hold_them_all():
    def rounds(rows, dtype):
        ids, table = Value("float32", Layout((4,))), Value("float32", Layout((rows, 8)))
        return flow_to(call("take", table, ids), values={ids: dtype}).rounds_indices

    assert [rounds(rows, "float16") for rows in (2049, 2050)] == [False, True]
    assert [rounds(rows, "uint8") for rows in (256, 257)] == [False, True]
    assert not rounds(100_000, "int32")


def test_a_dtype_is_followed_back_to_the_cast_that_made_it():
    narrowed = call("Cast", Value("float32"), dtype="float16")
    hidden = call("relu", narrowed)
    total = call("elemwise_add", hidden, Value("float32"))
    lineage = Lineage(Graph([total]), OneDtype())
    assert [link.value for link in lineage.follow(total.step, hidden)] == [hidden, narrowed]
    assert lineage.root(total.step, hidden) is narrowed


def test_a_result_does_not_have_its_dtype_from_an_operand_that_has_no_say():
    ids = Value("float32")
    embedded = call("Embedding", ids)
    end = call("relu", embedded)
    assert Lineage(Graph([end]), OneDtype()).root(end.step, embedded) is embedded
