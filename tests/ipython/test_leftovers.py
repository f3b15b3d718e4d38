"""Whatever of ours stays in a notebook, running all of it again passes and repeats nothing."""

import sys

from shells import Shell

SETUP = "runs = []\nwide = 'float64'"
FAILING = "%%mxdtype\ntotal = nd.ones(2) + nd.ones(2, dtype=wide)\nruns.append(total.asnumpy())"


def mended(finding):
    return "%%mxdtype\n" + finding.fixes[0].edits[0].after


def test_in_a_new_session_the_fix_cell_and_the_commands_do_nothing():
    with Shell() as shell:
        shell.ok(SETUP)
        finding = shell.run(FAILING).finding
        fix_cell = shell.take_fix()
    commands = ["%mxdtype", "%mxdtype fix", f"%mxdtype fix 1 {finding.cell}:{finding.key}"]
    with Shell() as shell:
        for cell in (SETUP, mended(finding), fix_cell, *commands):
            shell.ok(cell)
        assert (len(shell.variables["runs"]), shell.take_fix()) == (1, None)


def test_in_the_same_session_they_do_nothing_once_the_mended_cell_has_run():
    with Shell() as shell:
        shell.ok(SETUP)
        finding = shell.run(FAILING).finding
        fix_cell = shell.take_fix()
        shell.ok(mended(finding))
        assert "was skipped" in shell.ok(fix_cell).output
        assert shell.take_fix() is None
        assert "has run to its end" in shell.ok("%mxdtype").output
        assert len(shell.variables["runs"]) == 1


def test_a_fix_cell_runs_once_for_each_failure():
    with Shell() as shell:
        shell.ok(SETUP)
        shell.run(FAILING)
        fix_cell = shell.take_fix()
        shell.ok(fix_cell)
        assert "has run already" in shell.ok(fix_cell).output
        assert "has run already" in shell.ok(shell.take_fix()).output
        assert len(shell.variables["runs"]) == 1
        shell.run(FAILING)
        shell.ok(shell.take_fix())
        assert len(shell.variables["runs"]) == 2


def test_a_stored_fix_cell_runs_after_the_same_failure_in_another_session():
    with Shell() as shell:
        shell.ok(SETUP)
        fix_cell = shell.run(FAILING).finding.fixes[0].cell
    with Shell() as shell:
        shell.ok("unrelated = 1")
        shell.ok(SETUP)
        shell.run(FAILING)
        shell.ok(fix_cell)
        assert len(shell.variables["runs"]) == 1


def test_the_command_gives_way_to_its_cell_only_if_it_is_alone():
    with Shell() as shell:
        shell.ok(SETUP)
        shell.run(FAILING)
        replaces = []
        shell.ipython.set_next_input = lambda text, replace=False: replaces.append(replace)
        shell.ok("%mxdtype fix")
        shell.ok("mine = 1\n%mxdtype fix")
        assert replaces == [True, False]


def test_a_file_is_written_only_with_the_flag_and_only_if_it_is_unchanged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    module, text = (
        tmp_path / "adding.py",
        b"from mxnet import nd\r\ndef add(x):\r\n    return x + nd.ones(2)\r\n",
    )
    module.write_bytes(text)
    with Shell() as shell:
        shell.ok(f"{SETUP}\nimport adding")
        shell.watch("total = adding.add(nd.ones(2, dtype=wide))")
        shell.ok("%mxdtype fix")
        assert module.read_bytes() == text
        module.write_bytes(text + b"# mine")
        assert "has been edited" in str(shell.run("%mxdtype fix --write").error)
        module.write_bytes(text)
        shell.ok("%mxdtype fix --write")
        assert module.read_bytes() == text.replace(b"(2)", b"(2, dtype=x.dtype)")
        shell.ok(shell.ipython.rl_next_input)
        shell.ok("%mxdtype fix --undo")
        assert module.read_bytes() == text
    del sys.modules["adding"]
