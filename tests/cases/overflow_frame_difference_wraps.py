# %% case
{
    "story": "A motion detector subtracts uint8 video frames; a pixel that darkens by one level "
             "wraps round to 255, so sensor noise counts as motion.",
    "source": "constructed",
    "mxnet": ["1.6.0", "1.9.1", "2.0.0beta1"],
    "kind": "overflow",
    "ops": ["broadcast_sub", "elemwise_sub", "_sub", "_minus", "subtract"],
    "dtypes": ["uint8"],
    "block": None,
    "gpu": False,
    "has_cell": False,
}
# %% setup
import numpy as np
import mxnet as mx
from mxnet import nd

rng = np.random.RandomState(1)
scene = rng.randint(40, 160, size=(24, 32, 3))
video = scene + rng.randint(-2, 3, size=(6, 24, 32, 3))
video[4:, 4:12, 8:20] += 80  # something enters the picture
frames = [nd.array(frame, dtype="uint8") for frame in video]  #@origin
# %% cell
class MotionDetector:
    def __init__(self, threshold=25):
        self.threshold = threshold
        self.previous = None

    def update(self, frame):
        frame = mx.image.fixed_crop(frame, 2, 2, 28, 20)  #@origin
        previous, self.previous = self.previous, frame
        if previous is None:
            return 0.0
        change = (frame - previous).astype("float32").abs()  #@fault
        return float((change.mean(axis=2) > self.threshold).mean().asscalar())

detector = MotionDetector()
moving = [detector.update(frame) for frame in frames]
# %% check
assert np.allclose(moving, [0, 0, 0, 0, 96 / 560, 0], atol=1e-3)
