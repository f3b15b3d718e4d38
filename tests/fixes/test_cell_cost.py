"""The cost of a fix cell names what starts over and each file at risk, and nothing else."""

from pathlib import Path

import pytest

MISMATCH = "total = (nd.ones(2) + nd.ones(2, dtype='float64')).asnumpy()"
FILES = ["best.params", "last.params", "run-0003.params", "run-symbol.json", "log.txt", "in.npy"]


def named_files(shell, later):
    for name in FILES:
        Path(name).write_text("kept")
    shell.ok("import os, pathlib, shutil\nnet = nn.Dense(1, in_units=1)\nnet.initialize()")
    cost = shell.watch(f"{MISMATCH}\n{later}").finding.fixes[0].cost
    assert {Path(name).read_text() for name in FILES} == {"kept"}
    return [name for name in FILES if name in cost]


@pytest.mark.parametrize("where", ["reached", "not reached", "with trials off"])
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("net.save_parameters('best.params')", ["best.params"]),
        ("name = 'best'; nd.save(f'{name}.params', nd.ones(1))", ["best.params"]),
        ("nd.save('run-%04d.params' % (len(total) + 1), nd.ones(1))", ["run-0003.params"]),
        ("os.replace('last.params', 'best.params')", ["best.params", "last.params"]),
        ("shutil.copy('last.params', 'best.params')", ["best.params"]),
        ("(pathlib.Path('.') / 'log.txt').write_text('new')", ["log.txt"]),
        ("open(os.path.join('.', 'log.txt'), 'w').close()", ["log.txt"]),
        ("np.save('in', total)", ["in.npy"]),
        ("open('log.txt', 'a').write('more'); open('in.npy').read()", []),
        ("net.save_parameters('new.params'); 'best.params'.replace('best', 'last')", []),
    ],
)
@pytest.mark.one_release
def test_each_file_at_risk_is_named_and_no_other(shell, monkeypatch, where, line, expected):
    if where == "with trials off":
        monkeypatch.setenv("MXDTYPE_TRIALS", "off")
    later = f"if total[0] > 5:\n    {line}" if where == "not reached" else line
    assert named_files(shell, later) == expected


def test_a_file_that_a_function_or_a_command_would_replace_is_named(shell):
    later = (
        "def finish(path):\n    net.save_parameters(path)\n"
        "!rm log.txt\nif total[0] > 5:\n    finish('best.params')"
    )
    assert named_files(shell, later) == ["best.params", "log.txt"]


def test_a_file_that_is_replaced_by_a_large_one_is_named(shell):
    with open("large.params", "wb") as file:
        file.truncate(100 << 20)
    assert named_files(shell, "os.replace('large.params', 'best.params')") == ["best.params"]


@pytest.mark.parametrize(
    ("header", "passes"),
    [
        ("for step in range(2, 20, 2):\n    row = rows[step // 2 - 1]", "after 3 passes"),
        ("for step, row in enumerate(rows):", "after 3 passes"),
        ("for row in rows:", "after 3 passes"),
        ("step = 0\nwhile True:\n    row, step = rows[step], step + 1", "after 3 passes"),
        ("for row in rows[3:]:", "from within its first pass"),
    ],
)
def test_a_loop_that_starts_over_is_named_with_its_passes(shell, header, passes):
    shell.ok("rows = [nd.ones(1)] * 3 + [nd.ones(1, dtype='float64')] * 20")
    cell = f"{header}\n    half = row / 2\n    out = half + nd.ones(1)\n    out = out * 2"
    if "while" in header:
        cell += "\n    if step == 9:\n        break"
    assert f"starts over {passes}" in shell.watch(cell).finding.fixes[0].cost


@pytest.mark.parametrize("is_watched", [True, False])
def test_a_model_inside_a_function_is_said_to_be_made_anew(shell, is_watched):
    shell.ok(
        "def experiment():\n"
        "    net = nn.Dense(1, in_units=2)\n"
        "    net.initialize()\n"
        "    trainer = gluon.Trainer(net.collect_params(), 'sgd')\n"
        "    for epoch in range(9):\n"
        "        with autograd.record():\n"
        "            loss = net(xp.ones((1, 2))).sum()\n"
        "        loss.backward()\n"
        "        trainer.step(1)\n"
        "        if epoch == 7:\n"
        "            net(xp.ones((1, 2), dtype='float64')).asnumpy()"
    )
    outcome = shell.watch("experiment()") if is_watched else shell.run("experiment()")
    cost = (outcome if is_watched else shell.ok("%mxdtype")).finding.fixes[0].cost
    assert "the loop at In[3], line 5 starts over after 7 passes" in cost
    assert "the model inside experiment() is made anew, and loses its training" in cost
    assert "weights that it had reached" not in cost
