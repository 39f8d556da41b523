"""The data that the benchmarks run on."""

import gzip
import os
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.datasets import load_sample_images

FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def patches(side, step=1):
    """Square patches of scikit-learn's two sample images, scaled to [0, 1]."""
    views = [sliding_window_view(image, (side, side, 3))[::step, ::step] for image in load_sample_images().images]
    return np.concatenate([view.reshape(-1, side * side * 3) for view in views]).astype(np.float32) / 255


def pixels():
    return patches(3)


def idx_images(folder, part):
    """Images in [0, 1] and their labels, from the IDX files of MNIST or Fashion-MNIST."""

    def read(name, header):
        return np.frombuffer(gzip.decompress((Path(folder) / name).read_bytes()), np.uint8, offset=header)

    images = read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 784)
    return images.astype(np.float32) / 255, read(f"{part}-labels-idx1-ubyte.gz", 8)


def fashion():
    return idx_images(FASHION, "train")[0]


def noise(n_rows=200_000, n_features=50):
    return np.random.default_rng(0).standard_normal((n_rows, n_features), dtype=np.float32)
