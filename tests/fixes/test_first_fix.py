"""The first good fix is shown at once, however its code is laid out. The others wait."""

from pathlib import Path

import numpy as np
import pytest
from shells import Shell, isolated, only_v1

from mxdtype_nb.session import latest
from mxdtype_nb.trials import verify

WIDE = "net = nn.Dense(2, in_units=3)\nnet.initialize()\nnet.cast('float64')"
CALL = "out = net(xp.ones((1, 3))).asnumpy()"
HALF_RNN = """\
inward, around = nd.ones((5, 6), dtype="float16") / 8, nd.ones((6, 6), dtype="float16") / 8
def unroll(steps, memory):
    for step in steps:
        memory = nd.tanh(nd.dot(step, inward) + nd.dot(memory, around))
    return memory
"""


@pytest.fixture
def trials(monkeypatch):
    """The titles of the attempts that are tried."""
    titles, run = [], verify.run
    monkeypatch.setattr(verify, "run", lambda v, a: titles.append(a.title) or run(v, a))
    return titles


def test_another_fix_is_tried_only_when_it_is_asked_for(shell, trials):
    shell.ok(WIDE)
    first, second, *_ = shell.watch(CALL).finding.fixes
    assert set(trials) == {first.title}
    assert (second.status, second.awaits_trial, second.cell) == ("unverified", True, "")
    assert "ok  ran to the end" in shell.ok("%mxdtype fix 2").output
    kept = latest.last_failure().findings[0].fixes[1]
    assert (kept.title, kept.status, kept.awaits_trial) == (second.title, "verified", False)
    made = len(trials)
    shell.ok(shell.take_fix(2))
    assert len(trials) == made
    assert shell.variables["out"].dtype == shell.variables["net"].weight.data().dtype


def test_with_trials_off_any_fix_still_has_its_cell(shell, monkeypatch):
    monkeypatch.setenv("MXDTYPE_TRIALS", "off")
    shell.ok(WIDE)
    shell.watch(CALL)
    shell.ok(shell.take_fix(2))
    assert shell.variables["out"].dtype == shell.variables["net"].weight.data().dtype


def test_mending_one_of_two_like_calls_on_a_line_is_progress(shell):
    shell.ok(HALF_RNN)
    cell = "last = unroll(nd.ones((2, 3, 5)), nd.zeros((3, 6))).asnumpy()"
    assert shell.watch(cell, "--as-gpu").finding.fixes[0].status == "verified"
    shell.ok(shell.take_fix())
    assert shell.variables["last"].dtype == np.float16


def test_no_fix_assigns_to_a_global_inside_the_function_that_reads_it(shell, trials):
    shell.ok("table = nd.ones(2, dtype='int32')")
    shell.ok("def shifted(x):\n    return (x + table) * table")
    shell.watch("out = shifted(nd.ones(2)).asnumpy()")
    assert trials
    assert not any("the variable table" in title for title in trials)


@only_v1
@pytest.mark.parametrize("layout", ["{}; {}", "net; {}; {}", "if net: {}; {}"])
def test_a_statement_that_shares_its_line_gets_the_same_fix(shell, layout):
    shell.ok(
        "net = nn.HybridSequential()\n"
        "net.add(nn.InstanceNorm(in_channels=3), nn.Dense(3, in_units=12))\n"
        "net.initialize()\nnet.cast('float16')\nx = nd.ones((2, 3, 4), dtype='float16')"
    )
    fix = shell.watch(layout.format("out = net(x)", "out.asnumpy()"), "--as-gpu").finding.fixes[0]
    assert fix.title == "Run the InstanceNorm layer in float32; the rest stays float16"
    shell.ok(shell.take_fix())
    assert shell.variables["out"].dtype == np.float16


def test_an_untried_fix_that_leaves_no_weight_in_float16_says_so(shell):
    shell.ok(WIDE.replace("float64", "float16"))
    titles = [fix.title for fix in shell.watch(CALL, "--as-gpu").finding.fixes]
    assert [title for title in titles if "float32" in title] == titles[-1:]
    assert titles[-1].startswith("Undo the port to float16")


@only_v1
def test_one_cast_before_a_head_is_tried_before_many_inside_it(shell, trials):
    shell.watch(
        "S = mx.sym\n"
        "features = S.FullyConnected(S.Cast(S.var('data'), dtype='float16'), num_hidden=4)\n"
        "centres = S.var('w', shape=(3, 4)) * 2\n"
        "scores = S.FullyConnected(features, centres, no_bias=True, num_hidden=3)\n"
        "scores = scores + S.ones((2, 3))\nscores = scores * S.full((2, 3), 2)\n"
        "scores = scores - S.zeros((2, 3))\n"
        "scores.simple_bind(mx.cpu(), data=(2, 5)).forward()[0].asnumpy()",
        "--as-gpu",
    )
    assert set(trials) == {"Cast features to float32"}


def test_a_preview_shows_every_edit_of_its_fix(shell):
    shell.ok(
        "class Pair(nn.Block):\n    def __init__(self):\n        super().__init__()\n"
        "        self.left, self.right = nn.Dense(4, in_units=3), nn.Dense(4, in_units=2)\n"
        "    def forward(self, a, b):\n        return self.left(a) + self.right(b)\n"
        "pair = Pair()\npair.initialize()\npair.cast('float64')\n"
        "a, b = xp.ones((2, 3)), xp.ones((2, 2))"
    )
    report = shell.watch("pair(a, b).asnumpy()").report
    preview = report.findings[0].fixes[0].preview
    assert not preview.failing
    for node in report.graph.nodes[:2]:
        after = {**preview.dtypes, **preview.casts.get(node.id, {})}
        assert after[node.inputs[0].tensor] == "float64"


@only_v1
@isolated
def test_the_origin_is_the_cast_of_the_model_at_fault():
    with Shell() as shell:
        found = shell.watch(
            "mx.npx.set_np()\nsmall, large = nn.Dense(3, in_units=2), nn.Dense(9, in_units=2)\n"
            "large.initialize()\nsmall.cast('float16')\nlarge.cast('float16')\n"
            "small.initialize(mx.init.Xavier(rnd_type='gaussian'))\nmx.npx.waitall()",
            "--as-gpu",
        ).finding
    assert found.origin.source == "small.cast('float16')"


def test_a_long_error_in_a_trial_is_quoted_from_its_start(shell):
    cell = "nd.ones(3, dtype='float64') + nd.ones(3)\nraise LookupError('first ' + 'word ' * 99)"
    checked = shell.watch(cell).finding.fixes[0].checked
    assert "LookupError: first word" in checked
    assert checked.endswith("word ...")


def test_a_trial_runs_a_module_as_it_was_imported(shell, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("edited_since.py").write_text("def share(a, b):\n    return a / b\n")
    shell.ok("import edited_since")
    Path("edited_since.py").write_text("def share(a, b):\n    return b / a  # corrected\n")
    cell = "nd.ones(3, dtype='float64') + nd.ones(3)\nedited_since.share(1, 0)"
    assert "ZeroDivisionError" in shell.watch(cell).finding.fixes[0].checked
