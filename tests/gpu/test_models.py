"""Whole jobs on the GPU, against the same on the CPU."""

import gc
from contextlib import contextmanager
from unittest import mock

import cupy
import numpy as np
import pytest
import zarr

import distsom
from distsom._data.block import Assembler
from distsom._numerics.cuda.runtime import Stream
from distsom._numerics.search import EuclideanSearch
from tests.support import before_each_pass, bits, blobs, interrupted, refused, run

X, Y = blobs(50_000, 20, 7)
X = X.astype("f4")
GAPPY = np.where(np.random.default_rng(0).random(X.shape) < 0.002, np.nan, X)
WEIGHTS = np.random.default_rng(1).exponential(size=len(X))


def on_both(job):
    with distsom.connect(device="cuda"):
        return job(), on_cpu(job)


def on_cpu(job):
    with distsom.connect():
        return job()


@contextmanager
def counted(owner, name):
    with mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name)) as calls:
        yield calls


@contextmanager
def gpu_memory_of(n_bytes):
    pool = cupy.get_default_memory_pool()
    pool.free_all_blocks()
    pool.set_limit(pool.used_bytes() + n_bytes)
    try:
        yield
    finally:
        pool.set_limit(0)


@pytest.fixture
def store(tmp_path):
    zarr.create_array(tmp_path / "x.zarr", data=np.tile(X, (16, 1)), chunks=(50_000, 20))
    return tmp_path / "x.zarr"


@pytest.mark.filterwarnings("ignore:Skipped")
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (X, {}),
        (X.astype("f8"), {"normalization": "zscore", "feature_weights": np.arange(20.0)}),
        (X, {"distance": "cosine"}),
        (X, {"normalization": "l2", "n_passes": 3}),
        (GAPPY, {"missing": "skip"}),
        (GAPPY, {"missing": "skip", "distance": "cosine", "n_passes": 4}),
    ],
)
def test_maps_and_clusters_have_the_cpus_bits(rows, options):
    def job():
        som = distsom.SOM((12, 12), n_epochs=6, **options).fit(rows, sample_weight=WEIGHTS)
        kmeans = distsom.KMeans(40, max_iter=8, random_state=0, **options).fit(rows)
        exact = [som.codebook_, som.labels_, som.evaluate(rows), som.assign(rows).to_numpy()]
        exact += [kmeans.cluster_centers_, kmeans.labels_, kmeans.inertia_, kmeans.predict(rows)]
        return bits(exact), [entry["quantization_error"] for entry in som.history_]

    (exact, errors), (expected, expected_errors) = on_both(job)
    assert exact == expected
    np.testing.assert_allclose(errors, expected_errors, rtol=1e-12)


@pytest.mark.filterwarnings("error")
def test_no_block_is_searched_on_the_cpu():
    with distsom.connect(device="cuda"), counted(EuclideanSearch, "recall") as searches:
        som = distsom.SOM((5, 5)).fit(X)
        som.predict(X), som.summarize(X), distsom.sweep(distsom.KMeans(max_iter=2), X, n_clusters=[2, 3])
    assert max((len(call.args[1]) for call in searches.call_args_list), default=0) < 2000


@pytest.mark.filterwarnings("ignore:Skipped", "ignore:.*runs on the CPU")
@pytest.mark.parametrize(
    ("rows", "options"),
    [(X, {}), (GAPPY, {"missing": "skip"}), (GAPPY, {"missing": "ignore"}), (X, {"width_scaling": 1e-4, "ridge": 1.0})],
)
def test_gram_sums_are_the_cpus_but_for_rounding_and_the_same_in_each_run(rows, options):
    def job():
        settings = {"n_centers": 60, "ridge": 1e-3, "random_state": 0} | options
        classifier = distsom.RBFClassifier(**settings).fit(rows, Y, WEIGHTS)
        regressor = distsom.RBFRegressor(**settings).fit(rows, np.sin(X[:, :2]))
        return np.column_stack([classifier.predict_proba(X[:500]), regressor.predict(X[:500])])

    with counted(distsom._statistics.training, "gram_sums") as calls:
        found, expected = on_both(job)
    assert calls.called
    np.testing.assert_allclose(found, expected, atol=1e-7)
    with distsom.connect(device="cuda", n_workers=3):
        np.testing.assert_array_equal(job(), found)


def test_blocks_that_fit_only_on_the_gpu_are_read_twice_and_sent_once(store):
    def fit():
        return distsom.SOM((8, 8), n_epochs=5).fit(store).codebook_

    before = cupy.get_default_memory_pool().used_bytes()
    small = distsom.connect(device="cuda", n_workers=2, memory_limit="100MB")
    with small, counted(Assembler, "__call__") as reads, counted(Stream, "upload") as uploads:
        np.testing.assert_array_equal(fit(), codebook := fit())
    assert reads.call_count == 2 * 2 * 16
    assert sum(call.args[1].shape == (50_000, 20) for call in uploads.call_args_list) == 2 * 16
    np.testing.assert_array_equal(codebook, on_cpu(fit))
    del reads, uploads
    gc.collect()
    assert cupy.get_default_memory_pool().used_bytes() <= before + 2**20


def test_blocks_that_do_not_all_fit_pass_through(store):
    def fit():
        return distsom.SOM((8, 8), n_epochs=3).fit(store).codebook_

    with gpu_memory_of(60 * 2**20), distsom.connect(device="cuda", n_workers=1), counted(Stream, "upload") as uploads:
        codebook = fit()
    assert 16 < sum(call.args[1].shape == (50_000, 20) for call in uploads.call_args_list) < 3 * 16
    np.testing.assert_array_equal(codebook, on_cpu(fit))


def test_a_model_that_cannot_fit_is_refused_before_the_first_pass():
    large = distsom.SOM.from_codebook(np.zeros((300, 300, 20)))
    with gpu_memory_of(2**24), distsom.connect(device="cuda"), before_each_pass(pytest.fail):
        for model in (distsom.SOM((300, 300)), distsom.KMeans(20_000), distsom.RBFClassifier(2000)):
            with refused(r"with its working copies .* MiB, but the NVIDIA .* has 16.00 MiB free"):
                model.fit(X, Y)
        with refused("A model of 90,000 nodes"):
            large.predict(X)


def test_a_fit_resumes_on_the_other_device(tmp_path):
    som = distsom.SOM((6, 6), n_epochs=6)
    with distsom.connect(device="cuda"), interrupted(after=3):
        som.fit(X, checkpoint=tmp_path / "fit.ckpt")
    resumed = som.fit(X, checkpoint=tmp_path / "fit.ckpt").codebook_
    np.testing.assert_array_equal(resumed, distsom.SOM((6, 6), n_epochs=6).fit(X).codebook_)


def test_the_command_writes_the_same_map(store, in_tmp):
    for device in ("cpu", "cuda"):
        run("fit", "som", store, "--shape", "5x5", "--n-epochs", 2, "--device", device, "-o", f"{device}.npz")
        run("predict", f"{device}.npz", store, "--device", device, "-o", f"{device}.csv")
    assert (in_tmp / "cpu.csv").read_bytes() == (in_tmp / "cuda.csv").read_bytes()
