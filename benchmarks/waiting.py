"""What the workers of `scale` run. It imports little, since dozens of processes load it."""

import os
import time

import numpy as np

SLOWNESS = 5
SUMS = (900, 27)  # A 30 × 30 map, which is also the model.


def wait(seconds, slow_worker):
    time.sleep(seconds * (SLOWNESS if os.environ["WORKER"] == slow_worker else 1))


class Epoch:
    """Its model and its sums travel at their real size, and cost the workers no arithmetic."""

    task_name = "som-epoch"

    def __init__(self):
        self.nodes = np.random.default_rng(0).random(SUMS)
        self.partial_bytes = self.nodes.nbytes

    def chunk(self, block):
        return self.nodes, 1

    def combine(self, a, b):
        return a[0], a[1] + b[1]
