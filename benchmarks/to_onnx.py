"""`repair` for ONNX on a float16 ResNet-152, against a plain export and one run of each model.

python benchmarks/to_onnx.py
"""

import os
import tempfile
import time

import numpy
import onnxruntime

import mxdtype_nb
from mxdtype_nb.mx import emulate_gpu, hooks
from mxdtype_nb.mx.loading import mxnet
from mxdtype_nb.mx.recorder import Recorder

mx = mxnet()
SHAPE = (1, 3, 224, 224)


def timed(name, work):
    started = time.perf_counter()
    work()
    print(f"{name}: {time.perf_counter() - started:.1f} s")
    return time.perf_counter() - started


def main():
    net = mx.gluon.model_zoo.vision.resnet152_v1()
    net.initialize()
    net.hybridize()
    net(mx.nd.ones(SHAPE))
    net.cast("float16")
    images = mx.nd.random.normal(shape=SHAPE).astype("float16")
    options = {"target": "onnx", "dtype": "float16", "shape": {"data": SHAPE}}

    def in_mxnet():
        with emulate_gpu.emulating(), hooks.recording(Recorder()):
            net(images).asnumpy()

    def export():
        mx.onnx.export_model("net-symbol.json", "net-0000.params", [SHAPE], numpy.float16, "a.onnx")

    def repair():
        assert mxdtype_nb.repair("net", "b", **options).achieved

    def in_onnxruntime():
        onnxruntime.InferenceSession("b.onnx").run(None, {"data": images.asnumpy()})

    plain = timed("a run in MXNet", in_mxnet)
    net.export("net")
    plain += timed("a plain export", export)
    repaired = timed("repair", repair)
    plain += timed("a run in onnxruntime", in_onnxruntime)
    print(f"repair takes {repaired / plain:.2f} times the other three")
    timed("check", lambda: mxdtype_nb.check("net", **options))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
