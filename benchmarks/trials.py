"""Time from the start of a failing cell to its finding, and to its tried fixes, in a real kernel.

    python benchmarks/trials.py [ROUNDS]

Each figure comes from a new kernel, so it includes the imports that the first report needs.
"""

import re
import statistics
import sys
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL
from typing import NamedTuple

from jupyter_client.manager import run_kernel

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import case_files

SETUP = """\
from mxnet import autograd, gluon, nd
from mxnet.gluon.model_zoo import vision
"""
# The fault is in the last layer, so that all the network is recorded and drawn.
RESNET = """\
net = vision.resnet152_v1()
net.initialize()
net.hybridize({hybridized})
net.output.cast("float64")
scores = net(nd.ones((1, 3, 224, 224)))
scores.wait_to_read()
"""
TRAINING = """\
net = vision.resnet18_v1(classes=10)
net.initialize()
trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.001})
loss_of = gluon.loss.SoftmaxCrossEntropyLoss()
for step in range(10_000):
    images = nd.random.uniform(shape=(8, 3, 32, 32), dtype="float64")
    with autograd.record():
        loss = loss_of(net(images), nd.zeros(8))
    loss.backward()
    trainer.step(8)
    if step % 500 == 499:
        print(step, loss.mean().asscalar())
"""
# The file is gone by the time of the fault, so the history cannot build this session again.
TRAINED = """\
import os
nd.save("batch", nd.random.uniform(shape=(2, 3, 64, 64)))
(images,) = nd.load("batch")
os.remove("batch")
net = vision.resnet50_v1(classes=10)
net.initialize()
trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1e-5, "momentum": 0.9})
def step(batch):
    with autograd.record():
        loss = gluon.loss.SoftmaxCrossEntropyLoss()(net(batch), nd.zeros(2))
    loss.backward()
    trainer.step(2)
    return loss.mean().asscalar()
step(images)
"""
AS_ON_A_GPU = "from mxdtype_nb.sandbox import fork\nfork.is_safe = lambda uses_gpu: False"
EVERY_NTH_CASE = 8


class Times(NamedTuple):
    finding: float  # to the first output that is HTML
    end: float
    is_verified: bool = False
    keeps_float16: bool = False


def timed(setup, cell):
    with tempfile.TemporaryDirectory() as folder, run_kernel(cwd=folder, stderr=DEVNULL) as kernel:
        for earlier in ("%load_ext mxdtype_nb", *setup):
            kernel.execute_interactive(earlier, output_hook=lambda message: None)
        shown = []

        def note(message):
            data = message["content"].get("data", {})
            if "text/html" in data:
                shown.append((time.perf_counter() - started, data["text/plain"]))

        started = time.perf_counter()
        kernel.execute_interactive(cell, output_hook=note)
        end = time.perf_counter() - started
    if not shown:
        return Times(end, end)
    first_fix = " ".join(shown[-1][1].partition("fix 2 ")[0].split())
    return Times(
        shown[0][0], end, bool(re.search(" verified:? ", first_fix)), "weights float16" in first_fix
    )


def median_of(runs):
    return Times(*map(statistics.median, zip(*runs)))


def main(rounds):
    for hybridized in (False, True):
        cell = RESNET.format(hybridized=hybridized)
        plain = median_of(timed([SETUP], cell) for _ in range(rounds)).end
        times = median_of(timed([SETUP], f"%%mxdtype\n{cell}") for _ in range(rounds))
        assert times.is_verified
        print(
            f"ResNet-152, {'hybridized' if hybridized else 'imperative'}: plain {plain:.2f} s; "
            f"finding {times.finding:.2f} s, {times.finding / plain:.1f}x; fixes {times.end:.2f} s"
        )
    times = median_of(timed([SETUP], f"%%mxdtype\n{TRAINING}") for _ in range(rounds))
    assert times.is_verified
    print(f"10,000 steps of ResNet-18: finding {times.finding:.2f} s; fixes {times.end:.2f} s")
    cell = '%%mxdtype\nstep(images.astype("float64"))'
    forked, anew = (
        median_of(timed([SETUP, TRAINED, *more], cell) for _ in range(rounds))
        for more in ([], [AS_ON_A_GPU])
    )
    assert forked.is_verified
    assert anew.is_verified
    print(
        f"A live ResNet-50 with its Trainer: fixes {forked.end:.2f} s in a fork, "
        f"{anew.end:.2f} s in a new process, {anew.end / forked.end:.1f}x"
    )
    cases = map(case_files.read, case_files.for_this_release())
    failing = [case for case in cases if case.facts["kind"] not in ("clean", "other")]
    runs = [
        timed(case.setup, f"%%mxdtype {' '.join(case.mode.flags)}\n{case.cell}")
        for case in failing[::EVERY_NTH_CASE]
    ]
    times, slowest = median_of(runs), max(run.end for run in runs)
    print(
        f"{len(runs)} cases, {sum(run.is_verified for run in runs)} with a verified fix: median "
        f"finding {times.finding:.2f} s, fixes {times.end:.2f} s; slowest {slowest:.2f} s"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
