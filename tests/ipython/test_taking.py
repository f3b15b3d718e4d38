"""``%mxdtype fix`` takes the fix of the report that was meant, while that suits the session."""

import re

import pytest
from IPython.core.error import UsageError
from shells import Shell

ONE = "one = nd.ones(2) + nd.ones(2, dtype='float64')"
TWO = "two = nd.ones(2) + nd.ones(2, dtype='int32')"
MODEL = "net = nn.Dense(1, in_units=2)\nnet.initialize()"


def command(outcome):
    return re.search(r"to take it: %mxdtype fix (.+)", outcome.output)[1]


def refusal(outcome):
    assert type(outcome.error) is UsageError
    return str(outcome.error)


def test_each_report_has_a_command_for_its_own_fix(shell):
    first, second = shell.watch(ONE, "--as-gpu"), shell.watch(TWO)
    for words in (command(first), "1 In[3]", "In[3]"):
        assert shell.take_fix(words) == first.finding.fixes[0].cell
    assert re.match(r"%%mxdtype --as-gpu --resume=\w+\none = ", shell.take_fix(command(first)))
    assert shell.take_fix() == second.finding.fixes[0].cell
    assert "no report on In[2]" in shell.ok("%mxdtype fix 1 In[2]").output


def test_the_command_of_another_sessions_report_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Shell() as before:
        saved = command(before.watch(ONE))
    with Shell() as after:
        assert after.watch(TWO).finding.cell in saved
        assert "another session" in after.ok(f"%mxdtype fix {saved}").output
        assert after.take_fix(saved) is None


@pytest.mark.parametrize("later", ["1 / 0", "%%mxdtype\n1 / 0", "pass"])
def test_a_bare_command_names_its_cell_once_another_has_run(shell, later):
    shell.watch(ONE)
    assert "In[3]" not in shell.ok("%mxdtype fix").output
    shell.run(later)
    assert "This fix is for In[3]" in shell.ok("%mxdtype fix").output


def test_a_fix_that_is_taken_after_more_work_leaves_that_work_alone(shell):
    shell.watch(f"{MODEL}\nprobe = net(xp.ones((1, 2), dtype='float64')).asnumpy().item()")
    shell.ok("net.weight.set_data(xp.ones((1, 2)) * 3)")
    shell.ok(shell.take_fix())
    assert shell.variables["probe"] == 6


@pytest.mark.parametrize(
    ("failing", "later", "reason"),
    [
        (f"{ONE}\n{MODEL}", MODEL, "would replace net, which In[5] has used since"),
        (f"{ONE}\npixels /= 255", "pixels /= 255", "In[5] has changed pixels"),
        ("shift(nd.ones(2, dtype='float64'))", "def shift(x):\n    return x", "has changed shift"),
    ],
)
def test_a_cell_that_would_undo_or_repeat_later_work_is_refused(shell, failing, later, reason):
    shell.ok("pixels = nd.ones(2)\ndef shift(x):\n    return x + nd.ones(2)")
    copied = shell.watch(failing).finding.fixes[0].cell
    shell.ok(later)
    assert reason in refusal(shell.run("%mxdtype fix"))
    assert reason in refusal(shell.run(copied))


def test_a_cell_that_may_catch_its_error_gets_no_fix_cell(shell):
    shell.ok(
        "import mxdtype_nb\nruns = []\n"
        f"try:\n    with mxdtype_nb.watch():\n        {ONE}\nexcept Exception:\n    pass\n"
        "runs.append(1)"
    )
    assert shell.take_fix() is None
    assert "may catch this error" in shell.ok("%mxdtype fix").output


def test_an_update_of_something_unknown_is_refused(shell):
    assert "nothing is neither defined" in refusal(shell.watch("pass", "--update=nothing"))
