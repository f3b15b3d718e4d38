"""``%%mxdtype`` and ``%mxdtype`` in a real IPython shell."""

import subprocess
import sys
from pathlib import Path

import pytest
from IPython.core.error import UsageError
from shells import mx

MODEL = """\
net = nn.HybridSequential()
net.add(nn.Dense(4, in_units=3), nn.Dense(2, in_units=4))
net.cast("float64")
net.initialize()
"""
MISMATCH = "batch = xp.ones((2, 3))\nscores = net(batch)\n"
DEFERRED = """\
maps = nd.ones((1, 3, 2, 2), dtype="float16")
calmed = nd.LRN(maps, nsize=3)
total = calmed.sum()
total.asnumpy()
"""


def test_a_working_cell_behaves_as_without_the_magic(shell):
    outcome = shell.watch("x = nd.ones(2)\n!echo shell\n%env MXDTYPE_STRICT\nprint('hi')\n1 + 2")
    assert (outcome.error, outcome.value) == (None, 3)
    assert outcome.output.split() == ["shell", "hi", "Out[3]:", "3"]
    assert shell.variables["x"].shape == (2,)
    assert outcome.report.findings == ()


def test_a_semicolon_hides_the_value(shell):
    assert shell.watch("1 + 2;").output == ""


def test_braces_and_dollars_stay_text(shell):
    assert shell.watch("name = 'x'\n'{name} $name'").value == "{name} $name"


def test_a_dtype_error_is_reported_and_the_cell_still_fails(shell):
    shell.ok(MODEL)
    outcome = shell.watch(MISMATCH)
    found = outcome.finding
    assert isinstance(outcome.error, mx.MXNetError)
    assert (found.kind, found.op, found.block) == ("mismatch", "FullyConnected", "0")
    assert found.dtypes == ("float32", "float64")
    assert (str(found.fault), str(found.origin)) == ("In[4], line 3", "In[4], line 2")
    assert [operand.odd for operand in found.operands] == [True, False, False]
    assert "batch" in shell.variables
    assert "site-packages" not in outcome.output


def test_tb_shows_the_whole_traceback_without_our_frames(shell):
    shell.ok(MODEL)
    shell.watch(MISMATCH)
    shown = shell.ok("%tb").output
    assert "check_call" in shown or "_ffi" in shown
    assert "mxdtype_nb" not in shown


def test_a_deferred_error_is_traced_to_the_line_that_issued_it(shell):
    found = shell.watch(DEFERRED).finding
    assert (found.kind, found.op, found.accepts) == ("unsupported", "LRN", ("float32",))
    assert (found.origin.line, found.fault.line, found.raised.line) == (2, 3, 5)


def test_an_unread_error_is_raised_at_the_end_of_its_cell(shell):
    outcome = shell.watch(DEFERRED.replace("total.asnumpy()", ""))
    assert isinstance(outcome.error, mx.MXNetError)
    assert outcome.finding.op == "LRN"


def test_an_error_pending_from_an_earlier_cell_is_named_as_such(shell):
    shell.ok(DEFERRED.replace("total.asnumpy()", ""))
    outcome = shell.watch("nd.ones(2).asnumpy();")
    assert (outcome.error, outcome.report.findings) == (None, ())
    assert "earlier code left this error unread" in outcome.output


@pytest.mark.parametrize(
    "cell", ["1 / 0", "nd.ones(2) + nd.ones(3)", "raise ValueError('Expected: 2 v.s. given 0')"]
)
def test_other_errors_come_out_untouched(shell, cell):
    plain, watched = shell.run(cell), shell.watch(cell)
    assert type(watched.error) is type(plain.error)
    assert watched.report.findings == ()
    assert "Traceback" in watched.output
    assert "mxdtype" not in watched.output


def test_the_fix_makes_a_cell_that_works(shell):
    shell.ok(MODEL)
    cell = MISMATCH.replace("\nscores", "\n# my scores\nscores")
    assert shell.watch(cell).finding.fixes[0].status == "verified"
    corrected = shell.take_fix()
    assert corrected.startswith("%%mxdtype --resume=")
    assert "\n# my scores\nscores" in corrected
    shell.ok(corrected)
    assert shell.variables["scores"].dtype == shell.variables["np"].float64


def test_a_fix_in_an_earlier_cells_class_keeps_its_comments_and_brings_nothing_unrelated(shell):
    shell.ok(
        "class Scaler:\n    def __call__(self, x):\n        return x * nd.ones(x.shape)  # gain\n"
    )
    shell.ok("scale = Scaler()")
    shell.ok("unrelated = 1")
    found = shell.watch("y = scale(nd.ones(2, dtype='float16'))").finding
    assert [edit.file for edit in found.fixes[0].edits] == ["In[3]"]
    corrected = shell.take_fix()
    assert "# gain" in corrected
    assert "unrelated" not in corrected
    shell.ok(corrected)
    assert shell.variables["y"].dtype == shell.variables["np"].float16


@pytest.mark.parametrize("how", ["import shifts\nshifts.shift(x)", "%run -i shifts.py"])
def test_a_fault_in_a_file_gets_a_patch_that_git_applies(shell, monkeypatch, how):
    source = (
        "from mxnet import nd\r\n\r\ndef shift(x):\r\n    return x + nd.ones(2)\r\n\r\n"
        "if __name__ == '__main__':\r\n    shift(x)"
    )
    file = Path("shifts.py")
    file.write_bytes(source.encode())
    monkeypatch.syspath_prepend(Path.cwd())
    outcome = shell.watch(f"x = nd.ones(2, dtype='float64')\n{how}")
    sys.modules.pop("shifts", None)
    assert isinstance(outcome.error, mx.MXNetError)
    assert str(outcome.finding.fault) == "shifts.py, line 4"
    patch = shell.ok("%mxdtype fix").output
    assert file.read_bytes() == source.encode()
    subprocess.run(["git", "apply"], input=patch.encode(), check=True)
    assert file.read_bytes() == source.replace("ones(2)", "ones(2, dtype=x.dtype)").encode()


@pytest.mark.parametrize("hybridized", [False, True])
def test_the_last_exception_is_explained_without_a_second_run(shell, hybridized):
    shell.ok(MODEL + "net.hybridize()" * hybridized)
    shell.run("runs = globals().get('runs', 0) + 1\n" + MISMATCH)
    found = shell.ok("%mxdtype").finding
    assert (found.op, found.block, found.fault.line) == ("FullyConnected", "0", 3)
    assert found.origin.source == "batch = xp.ones((2, 3))"
    assert shell.variables["runs"] == 1
    shell.ok(shell.take_fix())


def test_a_deferred_error_says_that_it_needs_watching(shell):
    shell.run(DEFERRED)
    outcome = shell.ok("%mxdtype")
    assert outcome.finding.fault is None
    assert "%%mxdtype" in outcome.output


def test_an_exception_of_another_kind_is_not_explained_away(shell):
    shell.run("nd.ones(2) + nd.ones(3)")
    outcome = shell.ok("%mxdtype")
    assert outcome.report.findings == ()
    assert "not known to be a dtype error" in outcome.output


def test_on_watches_every_cell_and_knows_origins_exactly(shell):
    shell.ok("%mxdtype on")
    shell.ok("made = {}\nfor key in 'ab':\n    made[key] = nd.ones(2, dtype='int32')")
    shell.ok("globals()['z'] = made.pop('a') * 2")
    outcome = shell.run("z + nd.ones(2)")
    assert isinstance(outcome.error, mx.MXNetError)
    assert str(outcome.finding.origin) == "In[4], line 3"
    shell.ok("%mxdtype off")
    assert "Traceback" in shell.run("z + nd.ones(2)").output


def test_on_reports_once_for_a_cell_that_also_has_the_magic(shell):
    shell.ok(MODEL)
    shell.ok("%mxdtype on")
    outcome = shell.watch(MISMATCH)
    assert outcome.output.splitlines().count(outcome.finding.headline) == 1


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("%%mxdtype --gpu\n1", "unknown option --gpu"),
        ("%%mxdtype on\n1", "cannot understand 'on'"),
        ("%%mxdtype\n", "cell body is empty"),
        ("%%mxdtype\n \n \n", "cell"),
        ("%mxdtype sideways", "cannot understand 'sideways'"),
        ("%mxdtype fix --now", "cannot understand"),
    ],
)
def test_bad_usage_names_its_cause(shell, cell, words):
    error = shell.run(cell).error
    assert isinstance(error, UsageError)
    assert words in str(error)


@pytest.mark.parametrize("number", ["0", "9", "first", "²"])
def test_a_fix_that_does_not_exist(shell, number):
    shell.ok(MODEL)
    shell.watch(MISMATCH)
    assert f"there is no fix {number}" in str(shell.run(f"%mxdtype fix {number}").error)


def test_a_syntax_error_has_the_line_that_the_user_sees_and_runs_nothing(shell):
    outcome = shell.watch("x = 1\ny = (")
    assert isinstance(outcome.error, SyntaxError)
    assert outcome.error.lineno == 3
    assert "x" not in shell.variables
    assert "mxdtype_nb" not in outcome.output


def test_the_help_names_every_form(shell):
    text = shell.ipython.find_cell_magic("mxdtype").__doc__
    assert all(word in text for word in ("--as-gpu", " on", " off", "fix [N]"))


def test_a_module_that_changed_since_its_import_is_not_edited(shell, monkeypatch):
    source = "from mxnet import nd\ndef shift(x):\n    return x + nd.ones(2)\n"
    monkeypatch.syspath_prepend(Path.cwd())
    Path("edited.py").write_text(source)
    shell.ok("import edited, sys\ndel sys.modules['edited']")
    Path("edited.py").write_text("K = 3\nL = 4\n" + source.replace("x + ", "K * x + "))
    found = shell.watch("edited.shift(nd.ones(2, dtype='float64'))").finding
    assert "edited.py has changed since it was imported" in found.notes[0]
    assert all(edit.is_cell for fix in found.fixes for edit in fix.edits)
