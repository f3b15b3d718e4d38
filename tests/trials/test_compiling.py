"""The user's modules are compiled for trials once, and always from their current text."""

import sys
import warnings
from pathlib import Path

import pytest
from shells import in_a_fork

from mxdtype_nb.source.instrumenting import MONITOR
from mxdtype_nb.trials import compiling

REPEAT = """\
def repeat(x, steps):
    for step in range(steps):
        x = x * 1
        x.wait_to_read()
    return x"""


@pytest.fixture
def module(shell, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield Path("repeating.py").resolve()
    sys.modules.pop("repeating", None)


@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
def test_a_trial_does_not_compile_a_module_again(shell, module, line_break):
    module.write_bytes(REPEAT.replace("\n", line_break).encode())
    shell.ok("import repeating")
    shell.watch("nd.ones(2) + nd.ones(2, dtype='float64')")

    def as_a_trial_does():
        compiled = []
        sys.addaudithook(lambda event, details: event == "compile" and compiled.append(details[1]))
        compiling.Loader([], []).instrument_live_functions({})
        assert MONITOR in sys.modules["repeating"].repeat.__code__.co_names
        assert str(module) not in compiled

    in_a_fork(as_a_trial_does)


def test_a_module_that_is_edited_between_two_diagnoses_is_tried_as_it_is_now(shell, module):
    cell = "out = repeating.repeat(nd.ones(2) + nd.ones(2, dtype='float64'), 10**9)"
    for blank_lines in (0, 3):
        module.write_text("\n" * blank_lines + REPEAT)
        shell.ok("import importlib, repeating\nimportlib.reload(repeating)")
        fix = shell.watch(cell).finding.fixes[0]
        assert fix.status == "verified"
        assert f"the loop at repeating.py, line {2 + blank_lines} made" in fix.checked


@pytest.mark.parametrize("text", [b"def half(", b"x = 1 is 1", b"x = '\xff'", None])
def test_a_module_that_is_now_broken_or_gone_disturbs_nothing(shell, module, text):
    module.write_text(REPEAT)
    shell.ok("import repeating")
    module.write_bytes(text) if text else module.unlink()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = shell.watch("nd.ones(2) + nd.ones(2, dtype='float64')").finding
    assert found.fixes[0].status == "verified"
    assert SyntaxWarning not in [warning.category for warning in caught]
