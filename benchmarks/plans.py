"""How many passes `plan` needs on ResNet-50, and whether its memory grows with the batches.

python benchmarks/plans.py [SEEDS]
"""

import math
import random
import resource
import sys
import time

import mxdtype_nb
from mxdtype_nb.mx.loading import mxnet

mx = mxnet()
nd, nn = mx.nd, mx.gluon.nn


class Batches:
    """Makes each batch anew, and counts how many were read."""

    def __init__(self, count, shape=(2, 3, 32, 32)):
        self.count, self._shape, self.read = count, shape, 0

    def __iter__(self):
        for number in range(self.count):
            self.read += 1
            yield nd.sin(nd.arange(math.prod(self._shape)) * (number + 1)).reshape(self._shape)


def resnet():
    net = mx.gluon.model_zoo.vision.resnet50_v1(classes=10)
    net.initialize(mx.init.Xavier())
    net(nd.ones((1, 3, 32, 32))).wait_to_read()
    return net


def plant(net, seed):
    """A convolution's result grows past float16, and the BatchNorm after it takes that back."""
    places = [
        (stage, unit, position)
        for stage in range(4, 8)
        for unit in range(len(net.features[stage]))
        for position in (0, 3, 6)
    ]
    stage, unit, position = random.Random(seed).choice(places)
    body = net.features[stage][unit].body
    for parameter in body[position].collect_params().values():
        parameter.set_data(parameter.data() * 1e7)
    body[position + 1].running_var.set_data(body[position + 1].running_var.data() * 1e14)
    return [f"net.features[{stage}][{unit}].body[{at}]" for at in (position, position + 1)]


def measure(net, batches):
    started = time.perf_counter()
    plan = mxdtype_nb.plan(net, batches, as_gpu=True).report.plan
    passes = batches.read / batches.count
    return plan, f"{passes:.1f} passes in {time.perf_counter() - started:.1f} s"


def main(seeds):
    wide = nn.Dense(4, in_units=100_000)
    wide.initialize()
    for count in (10, 200):
        measure(wide, Batches(count, (10, 100_000)))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        print(f"{count} batches of 4 MB: {peak} MB at the peak")
    plan, took = measure(resnet(), Batches(3))
    print(f"healthy: keeps {len(plan.layers)} layers, {took}")
    for seed in range(seeds):
        net = resnet()
        pair = plant(net, seed)
        plan, took = measure(net, Batches(3))
        kept = [layer.name for layer in plan.layers]
        print(f"{pair[0]}: keeps {'just that pair' if kept == pair else kept}, {took}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
