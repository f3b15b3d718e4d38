"""What real notebooks do around their MXNet code: wrappers, iterators, timing and text files."""

import pytest
from shells import Shell, only_v1

PAIR = 'guess = nd.ones(4)\ntruth = nd.ones(4, dtype="int32")'


def test_on_watches_the_rest_of_its_own_cell():
    with Shell() as shell:
        finding = shell.run(f"%mxdtype on\n{PAIR}\nmiss = guess - truth").finding
        assert finding.fault.source == "miss = guess - truth"
        assert finding.fixes[0].status == "verified"


TIMED = {
    "%%timeit": "%%timeit -n1 -r1\nhalf = guess / 2\nmiss = half - truth\nmiss.wait_to_read()",
    "%timeit": "count = 1\n%timeit -n1 -r1 (guess - truth).wait_to_read()",
    "%time": "count = 1\n%time miss = abs(guess - truth)\nprint(miss)",
    "%time in a loop": "for count in range(2):\n    %time miss = guess - truth",
}


@pytest.mark.parametrize("name", TIMED)
def test_timed_code_gets_its_line_and_a_fix_that_keeps_the_magic(name):
    with Shell() as shell:
        shell.ok("%mxdtype on")
        shell.ok(PAIR)
        finding = shell.run(TIMED[name]).finding
        start, end = finding.fault.span
        assert finding.fault.source[start:end].endswith(" - truth")
        fix = finding.fixes[0]
        assert (fix.status, bool(fix.cell)) == ("verified", True), fix.no_cell or fix.checked
        shell.ok(shell.take_fix())
        edited = {edit.before: edit.after for edit in fix.edits}
        cells = [edited.get(cell, cell) for cell in (PAIR, TIMED[name])]
    assert name.split()[0] in cells[1]
    with Shell() as shell:
        for cell in cells:
            shell.ok(cell)


@only_v1
def test_an_origin_passes_through_keyword_arguments():
    with Shell() as shell:
        shell.ok("%mxdtype on")
        shell.ok("core = gluon.rnn.GRU(4, input_size=3)\ncore.initialize()")
        shell.ok("def fresh(**options):\n    return core.begin_state(**options)")
        shell.ok('state = fresh(batch_size=2, dtype="float64")')
        finding = shell.run("out, state = core(nd.ones((5, 2, 3)), state)").finding
        assert finding.origin.source == 'state = fresh(batch_size=2, dtype="float64")'


@only_v1
def test_an_origin_passes_through_the_reset_of_an_iterator():
    with Shell() as shell:
        shell.ok("%mxdtype on")
        shell.ok('rows = nd.ones((8, 3), dtype="float64")')
        shell.ok("batches = mx.io.NDArrayIter(rows, batch_size=4, shuffle=True)")
        shell.ok("net = nn.Dense(2)\nnet.initialize()\nnet.cast(rows.dtype)")
        cell = "batches.reset()\nfor batch in batches:\n    net(batch.data[0]).asnumpy()"
        assert "NDArrayIter" in shell.run(cell).finding.origin.source


READERS = {
    "a dataset of the user's": """\
class Items(gluon.data.Dataset):
    def __init__(self, lines):
        self.lines = lines

    def __len__(self):
        return len(self.lines)

    def __getitem__(self, index):
        width, label = self.lines[index].split(",")
        return np.full(2, float(width)), label

items = Items(lines)""",
    "a list": """\
labels = [line.split(",")[1] for line in lines]
items = gluon.data.ArrayDataset(np.ones((4, 2)), labels)""",
    "pairs": """\
pairs = []
for line in lines:
    fields = line.split(",")
    pairs.append((np.ones(2), fields[1]))
items = gluon.data.SimpleDataset(pairs)""",
}


@only_v1
@pytest.mark.parametrize("name", READERS)
def test_labels_that_are_still_text_are_converted_where_they_are_read(name):
    lines = 'lines = ["0.5,3", "1.5,0", "2.5,12", "1.0,7"]'
    cell = "seen = [label for _, label in gluon.data.DataLoader(items, batch_size=4)][0]"
    with Shell() as shell:
        shell.ok(lines)
        shell.ok(READERS[name])
        finding = shell.watch(cell).finding
        assert "still text" in finding.headline
        fix = finding.fixes[0]
        assert (fix.status, fix.edits[0].before) == ("verified", READERS[name])
        shell.ok(fix.edits[0].after)
        shell.ok(cell)
        assert shell.variables["seen"].asnumpy().tolist() == [3, 0, 12, 7]


SCORES = "scores = nd.array(np.random.RandomState(0).rand(60, 5) * 3)"


@pytest.mark.parametrize(
    "cell",
    [
        'best = scores.astype("int32").argmax(axis=1).asnumpy()',
        'best = np.argmax(scores.astype("int32").asnumpy(), 1)',
        'read = scores.astype("int32").asnumpy()\nbest = read.argmax(axis=1)',
    ],
)
def test_a_cast_to_integers_that_changes_an_argmax_is_a_finding(cell):
    with Shell() as shell:
        shell.ok(SCORES)
        assert shell.watch(cell, "--values").finding.kind == "truncation"
        shell.ok(shell.take_fix())
        assert shell.ok("(best == scores.asnumpy().argmax(1)).all()").value


def test_a_cast_to_integers_beside_an_argmax_is_no_finding():
    cell = (
        'cells = scores.astype("int32")\nedges = (cells.astype("float32") / 2).asnumpy()\n'
        "corners = cells.asnumpy()\nbest = scores.asnumpy().argmax(1)"
    )
    with Shell() as shell:
        shell.ok(SCORES)
        assert shell.watch(cell, "--values").report.findings == ()
        assert shell.ok("import sys\nsys.getprofile()").value is None


@only_v1
def test_only_an_error_that_came_late_is_called_late():
    block = (
        "class Net(gluon.HybridBlock):\n    def hybrid_forward(self, F, a, b):\n"
        "        return a + b\nnet = Net()\nnet.hybridize()"
    )
    with Shell() as shell:
        shell.ok(f"{PAIR}\n{block}")
        report = shell.watch("net(guess, truth)").report
        assert report.findings[0].raised.source == "net(guess, truth)"
        assert "late" not in repr(report)
        late = 'norm = nd.LRN(nd.ones((1, 2, 3, 3), dtype="float64"), nsize=1)\nnorm.asnumpy()'
        assert "reports errors late" in repr(shell.watch(late).report)
