"""Read a file of tests/cases, and judge the product on it. docs/architecture.md has the format."""

import ast
import re
from pathlib import Path
from typing import NamedTuple

from shells import Shell, in_a_fork, in_own_process, mx

import mxdtype_nb
from mxdtype_nb.core.mode import Mode
from mxdtype_nb.sandbox import fork

FOLDER = Path(__file__).with_name("cases")
SILENT = ("overflow", "underflow", "truncation")
_MARKS = re.compile(r"\s*#@(fault|origin)")


class Case(NamedTuple):
    facts: dict
    setup: list
    cell: str
    check: str
    faults: set
    origins: set

    @property
    def mode(self):
        return Mode(self.facts["gpu"], self.facts["kind"] in SILENT or "values" in self.facts)


def read(path):
    parts, marked = [], {"fault": set(), "origin": set()}
    for line in path.read_text("utf-8").splitlines():
        if line.startswith("# %% "):
            parts.append((line[5:], []))
            continue
        parts[-1][1].append(_MARKS.sub("", line))
        for mark in _MARKS.findall(line):
            marked[mark].add(parts[-1][1][-1].strip())
    texts = [(title, "\n".join(lines).strip() + "\n") for title, lines in parts]
    single, setup = dict(texts), [text for title, text in texts if title == "setup"]
    facts = ast.literal_eval(single["case"])
    return Case(facts, setup, single["cell"], single.get("check", ""), *marked.values())


def for_this_release():
    paths = sorted(FOLDER.glob("*.py"))
    return [path for path in paths if mx.__version__ in read(path).facts["mxnet"]]


def diagnose(case):
    """Whether the cell failed, and its findings. Each verified fix must run in that shell."""
    with Shell(prelude="pass") as shell:
        for cell in case.setup:
            shell.ok(cell)
        outcome = shell.watch(case.cell, " ".join(case.mode.flags))
        if case.facts["kind"] == "clean":
            shell.ok(case.check)
        for finding in outcome.report.findings[:1]:
            for number, fix in enumerate(finding.fixes, 1):
                assert fix.cell or fix.no_cell or (fix.awaits_trial and number > 1)
                if fix.status == "verified" and fix.cell:
                    in_a_fork(_take, shell, number, case)
        return outcome.error is not None, outcome.report.findings


def in_brief(case, may_fork):
    """The first finding with its first fix."""
    if not may_fork:
        fork.is_safe = lambda uses_gpu: False
    with Shell(prelude="pass") as shell:
        for cell in case.setup:
            shell.ok(cell)
        findings = shell.watch(case.cell, " ".join(case.mode.flags)).report.findings
    return [
        (f.kind, f.op, f.dtypes, f.block, f.fault, f.origin, fix.status, fix.edits, bool(fix.cell))
        for f in findings[:1]
        for fix in f.fixes[:1]
    ]


def _take(shell, number, case):
    shell.ok(shell.take_fix(number))
    if number == 1:
        shell.ok(f"%%mxdtype {'--as-gpu' if case.facts['gpu'] else ''}\n{case.check}pass")


def run_plainly(cells, as_gpu):
    variables = {"__name__": "__main__"}
    for cell in cells:
        if as_gpu:
            with mxdtype_nb.watch(as_gpu=True):
                exec(cell, variables)
        else:
            exec(cell, variables)
        mx.nd.waitall()


def _bare(op):
    return re.sub(r"^_*((contrib|npi|npx|np)_)?", "", op or "").lower()


def judge(case):
    facts, (failed, findings) = case.facts, in_own_process(diagnose, case)
    assert failed == (facts["kind"] not in ("clean", *SILENT))
    if facts["kind"] in ("clean", "other"):
        assert findings == ()
        return
    found = findings[0]
    assert found.kind in (SILENT if facts["kind"] in SILENT else [facts["kind"]])
    assert set(found.dtypes) >= set(facts["dtypes"])
    assert not facts["ops"] or _bare(found.op) in map(_bare, facts["ops"])
    assert facts["block"] in (None, found.block)
    assert found.fault.source in case.faults
    assert found.origin.source in case.origins
    assert found.fixes[0].status == "verified", found.fixes[0].checked
    assert bool(found.fixes[0].cell) == facts.get("has_cell", True), found.fixes[0].no_cell
    for fix in (fix for fix in found.fixes if fix.status == "verified"):
        edited = {edit.before.strip(): edit.after for edit in fix.edits}
        cells = [edited.get(cell.strip(), cell) for cell in (*case.setup, case.cell)]
        checks = [case.check] * (fix is found.fixes[0])  # the others give up what it asks for
        in_own_process(run_plainly, cells + checks, facts["gpu"])
