"""In a real kernel, an error that nothing has read ends no session, and is shown to the user."""

import tempfile
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel

pytestmark = pytest.mark.one_release

EXPORT = Path(__file__).parents[1] / "data" / "relay" / "models" / "fp16_conv_fp32_bn"
SETUP = """\
%load_ext mxdtype_nb
import mxdtype_nb
from mxnet import gluon, nd
net = gluon.nn.HybridSequential()
net.add(gluon.nn.Dense(4, in_units=3), gluon.nn.Dense(2, in_units=4))
net.initialize()
rows = nd.ones((2, 3))
"""
VIEW = "view = mxdtype_nb.inspect(net, rows)"
PENDING = "unread = nd.LRN(nd.ones((1, 3, 4, 4), dtype='float16'), nsize=3)"
SHOWN = "earlier code left this error unread, and its results are not valid"
CHOICES = {"choices": [["model", "float64"]]}
CONTROLS = {
    "start": {},
    "finding": {},
    "view": {"opened": "all"},
    "details": {"selected": "n0"},
    "accepts": {"selected": "n0"},
    "table": {},
    "search": {"text": "dense"},
    "what_if": CHOICES,
    "code": CHOICES,
    "save": {},
}


class Kernel:
    def __init__(self, client):
        self.client = client

    def run(self, cell):
        """All that it prints, and the name of its error."""
        return self._outputs(self.client.execute(cell))

    def click(self, widget, topic, question):
        """The reply to a message such as the browser sends."""
        content = {"id": 1, "topic": topic, "question": question}
        data = {"comm_id": widget, "data": {"method": "custom", "content": content}}
        message = self.client.session.msg("comm_msg", data)
        self.client.shell_channel.send(message)
        return self._outputs(message["header"]["msg_id"])

    def _outputs(self, request):
        said = ""
        while True:
            message = self.client.get_iopub_msg(timeout=60)
            content = message["content"]
            if message["parent_header"].get("msg_id") == request:
                if content.get("execution_state") == "idle":
                    return said
                said += content.get("text", "") + content.get("ename", "")
                if message["msg_type"] == "comm_msg":
                    said += " ".join(content["data"].get("content", ""))


@pytest.fixture(scope="module")
def kernel():
    with tempfile.TemporaryDirectory() as folder:
        manager, client = start_new_kernel(cwd=folder)
        try:
            running = Kernel(client)
            assert "Error" not in running.run(SETUP)
            yield running
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)


def assert_it_is_shown_or_still_pending(kernel, said):
    said += kernel.run("nd.waitall()")
    assert (said.count(SHOWN), said.count("MXNetError")) in [(1, 0), (0, 1)], said
    assert kernel.run("print(net(rows).shape)") == "(2, 2)\n"


@pytest.mark.parametrize("topic", CONTROLS)
def test_a_control_of_the_inspector(kernel, topic):
    widget = kernel.run(f"{VIEW}\nprint(view.model_id)").split()[-1]
    kernel.run(PENDING)
    assert "answer" in kernel.click(widget, topic, CONTROLS[topic])
    assert_it_is_shown_or_still_pending(kernel, "")


@pytest.mark.parametrize(
    "cell",
    [
        VIEW,
        "mxdtype_nb.inspect(net, rows.astype('float64'), values=True)",
        f"mxdtype_nb.inspect({str(EXPORT)!r})",
        f"mxdtype_nb.check({str(EXPORT)!r}, dtype='float16')",
        f"mxdtype_nb.repair({str(EXPORT)!r}, 'repaired', dtype='float16', force=True)",
        "%%mxdtype\nnet(rows)",
        "%%mxdtype --values\nnet(rows)",
        "%mxdtype",
        "%mxdtype fix",
        "%mxdtype on\n%mxdtype off",
    ],
    ids=lambda cell: cell.partition("('/")[0],
)
def test_a_function_or_a_magic(kernel, cell):
    assert "MXNetError" in kernel.run("net(rows.astype('float64'))")
    kernel.run("%mxdtype")
    kernel.run(PENDING)
    assert_it_is_shown_or_still_pending(kernel, kernel.run(cell))


def test_a_watched_cell_raises_its_own_error_though_inspect_met_it(kernel):
    assert kernel.run(f"%%mxdtype\n{PENDING}\n{VIEW}").endswith("MXNetError")
    assert kernel.run("print(mxdtype_nb.last_report().findings[0].op)") == "LRN\n"
