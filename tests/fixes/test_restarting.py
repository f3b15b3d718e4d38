"""A statement that starts over does nothing twice: it starts afresh, or there is no cell."""

from pathlib import Path

import pytest

SETUP = """\
import csv
import pandas as pd
net = nn.Dense(1, in_units=2)
net.initialize(mx.init.One())
trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.5})
x, rows, wide = xp.ones((1, 2)), [nd.ones(1), nd.ones(1) * 2], nd.ones(1, dtype="float64")
class Meter:
    def __init__(self):
        self.reset()
    def reset(self):
        self.count = 0
    def add(self):
        self.count += 1
"""
BACKWARD = "with autograd.record():\n        loss = net(x)\n    loss.backward()"
FAULT = "    (row * wide).asnumpy()"


@pytest.mark.parametrize(
    ("before", "head", "step", "result", "expected"),
    [
        ("meter = Meter()", "row in rows", "meter.add()", "meter.count", 2),
        (
            "seen = []\npairs = zip(rows, 'ab')",
            "row, c in pairs",
            "seen.append(c)",
            "seen",
            ["a", "b"],
        ),
        (
            "table = pd.DataFrame(columns=['s'])",
            "row in rows",
            "table.loc[len(table)] = [1]",
            "len(table)",
            2,
        ),
    ],
)
def test_what_a_loop_uses_up_or_fills_is_made_anew(shell, before, head, step, result, expected):
    shell.ok(SETUP)
    shell.watch(f"{before}\nfor {head}:\n    {step}\n{FAULT}")
    shell.ok(shell.take_fix())
    assert shell.ok(result).value == expected


@pytest.mark.parametrize(
    ("before", "step", "reason"),
    [
        ("out = csv.writer(open('p.csv', 'w'))", "out.writerow([1])", "out has changed"),
        ("out = open('p.txt', 'w')", "print(1, file=out)", "out has changed"),
        ("pass", "pd.DataFrame([1]).to_csv('p.csv', mode='a')", "changed the file"),
        ("pass", "net.weight.set_data(net.weight.data() * 0.5)", "net has changed"),
        ("net.weight.grad_req = 'add'", BACKWARD, "the gradients of net"),
        (
            "pass",
            f"net.initialize(force_reinit=True)\n    {BACKWARD}\n    trainer.step(1)",
            "would initialize the trained weights again",
        ),
    ],
)
def test_there_is_no_cell_for_a_loop_whose_work_would_be_done_twice(shell, before, step, reason):
    shell.ok(SETUP)
    fix = shell.watch(f"{before}\nfor row in rows:\n    {step}\n{FAULT}").finding.fixes[0]
    assert (fix.status, fix.cell) == ("verified", "")
    assert reason in fix.no_cell


def test_an_iterator_is_not_reset_past_what_earlier_code_has_taken(shell):
    shell.ok(f"{SETUP}batches = mx.io.NDArrayIter(np.ones((3, 1)), batch_size=1)\nbatches.next()")
    fix = shell.watch("(batches.next().data[0].astype('float32') * wide).asnumpy()").finding.fixes[
        0
    ]
    assert "has taken items from batches" in fix.no_cell


def test_a_file_that_was_saved_after_the_failure_is_not_replaced(shell):
    shell.ok(SETUP)
    copied = shell.watch("rows[0] * wide\nnet.save_parameters('best.params')").finding.fixes[0].cell
    shell.ok("open('best.params', 'w').write('weeks of training')")
    assert "best.params, which has been written since" in str(shell.run(copied).error)
    assert Path("best.params").read_text() == "weeks of training"


def test_a_tally_that_later_cells_have_added_to_is_not_reset(shell):
    shell.ok(f"{SETUP}history = []")
    shell.watch(f"for row in rows:\n    history.append(0)\n{FAULT}")
    shell.ok("history.append(7)")
    assert "has changed history since" in str(shell.run("%mxdtype fix").error)
