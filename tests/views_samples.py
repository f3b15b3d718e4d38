"""Reports built straight from the records, for the tests of the views."""

from mxdtype_nb.records.diagram import Block, Diagram, Node, Outcome, Port, Tensor
from mxdtype_nb.records.finding import EditedText, Finding, Fix, Operand
from mxdtype_nb.records.place import Place
from mxdtype_nb.report import Report

HOSTILE = "<script>window.hacked=1</script>\"'\\N\n模型&amp;{{x}}$a$\x1b[31m"


class Builder:
    """Collects a graph in the order it runs."""

    def __init__(self):
        self.nodes, self.tensors, self.blocks = [], [], {}

    def tensor(self, name, role="input", dtype="float32", shape=(8, 4), block=()):
        self.tensors.append(
            Tensor(f"a{len(self.tensors)}", name, role, dtype, shape, "cpu(0)", block)
        )
        return self.tensors[-1].id

    def call(self, op, *inputs, block=(), dtype="float32", weights=None, place=None):
        name = f"{op.lower()}{len(self.nodes)}"
        ports = [Port("data" if i == 0 else f"arg{i}", key) for i, key in enumerate(inputs)]
        for port, held in (weights or {}).items():
            ports.append(Port(port, self.tensor(f"{name}_{port}", "parameter", held, (4,), block)))
        for depth in range(1, len(block) + 1):
            self.blocks.setdefault(block[:depth], op if depth == len(block) else "Sequential")
        output = self.tensor(f"{name}_output", "activation", dtype, block=block)
        self.nodes.append(Node(name, op, name, tuple(ports), (output,), block, {}, place))
        return output

    def graph(self):
        blocks = tuple(Block(path, kind) for path, kind in self.blocks.items())
        return Diagram(tuple(self.nodes), tuple(self.tensors), blocks)


def half_model():
    """A float16 backbone of three stages under a float32 head, followed by a loss."""
    built = Builder()
    call = Place("In[2]", 4, "scores = net(images)", (9, 20))
    path = [built.tensor("images", dtype="float16")]
    for stage in "012":
        for index, op in enumerate(("Convolution", "BatchNorm", "Activation")):
            weights = [{"weight": "float16"}, {"gamma": "float32", "beta": "float32"}, {}][index]
            block = ("net", "features", stage, str(index))
            path.append(built.call(op, path[-1], block=block, dtype="float16", weights=weights))
    head = {"weight": "float32", "bias": "float32"}
    scores = built.call("FullyConnected", path[-1], block=("net", "head"), weights=head, place=call)
    fault = built.nodes[-1]
    scores = built.call("log_softmax", scores, block=("loss",))
    built.call("pick", scores, built.tensor("labels", dtype="int32", shape=(8,)), block=("loss",))
    cell = "net.head = nn.Dense(4)\nnet.head.initialize()\nscores = net(images)\n"
    fix = Fix(
        "Cast net.head to float16",
        "verified",
        "forward replayed",
        "float16 keeps about 3 digits",
        (EditedText("In[2]", cell, cell.replace("scores", 'net.head.cast("float16")\nscores'), 2),),
        preview=Outcome({port.tensor: "float16" for port in fault.inputs}),
        cell='%%mxdtype\nnet.head.cast("float16")\nscores = net(images)',
    )
    finding = Finding(
        "mismatch",
        "float16 data met float32 parameters in FullyConnected",
        ("float16", "float32"),
        op="FullyConnected",
        layer="net.head (Dense)",
        device="cpu(0)",
        operands=(
            Operand("data", "float16"),
            Operand("weight", "float32", odd=True),
            Operand("bias", "float32", odd=True),
        ),
        fault=call,
        cell="In[2]",
        key="5f0a2c",
        origin=Place("In[1]", 12, 'net.cast("float16")'),
        message="expected float16, got float32",
        meaning="the weight is float32",
        fixes=(fix,),
        nodes=(fault.id,),
        path=tuple(path),
    )
    return Report((finding,), built.graph(), mxnet="1.9.1")


def unrolled(steps, fault_at=None):
    """Two operators and an input for each step, and no blocks."""
    built = Builder()
    state = built.tensor("state")
    for step in range(steps):
        state = built.call("tanh", built.call("add", state, built.tensor(f"step{step}")))
    faults = () if fault_at is None else (built.nodes[fault_at].id,)
    findings = tuple(Finding("mismatch", "a clash", nodes=(node,)) for node in faults)
    return Report(findings, built.graph())


def named(text):
    """A report with `text` wherever a user or a file can put some."""
    place = Place(text, 1, text, (1, 3))
    tensors = (
        Tensor(text, text, "input", text, (2,), text),
        Tensor("w", text, "parameter", "float32", (2,), text, (text,)),
        Tensor("y", text, "activation", None),
        Tensor("z", text, "activation", "bool"),
    )
    ports = (Port(text, text), Port(text, "w"))
    nodes = (
        Node(text, text, text, ports, ("y",), (text, text), {text: text}, place),
        Node("last", text, text, (Port(text, "y"),), ("z",), (text,)),
    )
    edits = (EditedText("In[1]", "a", text), EditedText(f"{text}.py", "a", text))
    finding = Finding(
        "unsupported",
        text,
        layer=text,
        device=text,
        operands=(Operand(text, text, odd=True),),
        accepts=(text,),
        same_at=(text,),
        fault=place,
        origin=place,
        message=text,
        meaning=text,
        notes=(text,),
        fixes=(Fix(text, "verified", text, text, edits, text, Outcome(failing={"last": text})),),
        nodes=(text,),
        path=(text,),
    )
    return Report((finding,) * 5, Diagram(nodes, tensors, (Block((text,), text),)), (text,), text)
