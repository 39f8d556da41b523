"""The data that the benchmarks run on."""

import gzip
import importlib.util
import os
from pathlib import Path

import numpy as np
import pandas as pd
import zarr
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from sklearn.datasets import load_sample_images

FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
DICTIONARY = Path(os.environ.get("GCIDE", "/usr/share/dictd/gcide.dict.dz"))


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


def fashion_crops():
    """100,000 squares of 14 × 14, each from a random place in a Fashion-MNIST image."""
    rng = np.random.default_rng(0)
    windows = sliding_window_view(fashion().reshape(-1, 28, 28), (14, 14), axis=(1, 2))
    return windows[*(rng.integers(size, size=100_000) for size in windows.shape[:3])].reshape(-1, 196)


def public_data():
    """The folder that --data names, or None."""
    return Path(folder) if (folder := os.environ.get("DISTSOM_BENCH_DATA")) else None


def cells():
    """The 39 markers of 10,000 cells, repeated 100 times with fresh noise, and shuffled."""
    markers = pd.read_parquet(public_data() / "cytometry" / "samusik.parquet").drop(columns="gate")
    rows, rng = np.tile(markers.to_numpy(np.float32), (100, 1)), np.random.default_rng(0)
    return rng.permutation(rows + 0.1 * rng.standard_normal(rows.shape, np.float32))


def spectra():
    """The 21,025 pixels of the Indian Pines scene, in 200 bands."""
    from tensorly.datasets import load_indian_pines

    return np.ascontiguousarray(load_indian_pines().tensor.reshape(-1, 200), np.float32)


def _unit(rows):
    return np.random.default_rng(0).permutation(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def dictionary_lines():
    """The first 500,000 with four words or more."""
    text = gzip.decompress(DICTIONARY.read_bytes()).decode("latin-1")
    return [line.strip() for line in text.splitlines() if len(line.split()) >= 4][:500_000]


def lines():
    """Lines of a dictionary, each as the mean of its tokens' vectors from WordLlama."""
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    package = Path(importlib.util.find_spec("wordllama").origin).parent
    [table] = load_file(package / "weights" / "l2_supercat_256.safetensors").values()
    tokenizer = Tokenizer.from_file(str(package / "tokenizers" / "l2_supercat_tokenizer_config.json"))
    tokens = [found.ids for found in tokenizer.encode_batch_fast(dictionary_lines(), add_special_tokens=False)]
    ends, flat = np.cumsum([0, *map(len, tokens)]), np.concatenate(tokens)
    counts = sparse.csr_array((np.ones(len(flat), np.float32), flat, ends), (len(tokens), len(table)))
    return _unit(counts @ table.astype(np.float32))


def tokens():
    """The 250,002 word embeddings of XLM-RoBERTa."""
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(hf_hub_download("FacebookAI/xlm-roberta-base", "model.safetensors"), "numpy") as file:
        return _unit(file.get_tensor("roberta.embeddings.word_embeddings.weight"))


def noise(n_rows=200_000, n_features=50):
    return np.random.default_rng(0).standard_normal((n_rows, n_features), dtype=np.float32)


def warped_series(n_rows, length=128):
    """Four shapes, each shifted and stretched in time, under noise, and the shape of each row."""
    rng = np.random.default_rng(0)
    kind = rng.integers(4, size=n_rows)
    middle, half_width = rng.uniform(0.3, 0.7, (n_rows, 1)), rng.uniform(0.1, 0.3, (n_rows, 1))
    t = (np.linspace(0, 1, length) - middle) / half_width
    shapes = [np.cos(np.pi * t / 2), np.sin(np.pi * t) ** 2, (t + 1) / 2, (1 - t) / 2]
    rows = np.choose(kind[:, None], shapes) * (np.abs(t) < 1) + rng.normal(0, 0.05, t.shape)
    return rows.astype(np.float32), kind


def write_store(path, n_rows, n_features=27, chunk_rows=None, **options):
    """A Zarr array of the first features of pixels, repeated with fresh noise for as many rows as are asked for."""
    base, rng = pixels()[::2, :n_features], np.random.default_rng(0)
    chunks = (chunk_rows or len(base), n_features)
    store = zarr.create_array(path, shape=(n_rows, n_features), chunks=chunks, dtype="f4", **options)
    for start in range(0, n_rows, len(base)):
        rows = base[: n_rows - start]
        store[start : start + len(base)] = rows + rng.random(rows.shape, np.float32) / 255
    return path
