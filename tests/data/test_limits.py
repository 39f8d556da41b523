"""The limits of docs/data.md: what lies at an edge works under a memory cap, and what lies past it is refused."""

import numpy as np
import pytest
import zarr

import distsom
from tests import limits
from tests.support import refused


@pytest.mark.parametrize("shape", [(56, 186_480), (100, 100_000)])
def test_wide_rows_fit_in_a_gigabyte(shape, tmp_path):
    _, peak, _ = limits.measured(limits.wide_models, shape, tmp_path)
    assert peak < 1000


@pytest.mark.parametrize(("job", "size"), [(limits.predicted_rows, 500_000), (limits.wide_results, 500_000)])
def test_results_that_are_wide_on_the_way_take_little_memory(job, size, tmp_path):
    _, _, added = limits.measured(job, size, tmp_path)
    assert added < 500  # All at once they would take 4 GB and 2 GB.


def test_a_few_very_wide_rows_are_not_refused():
    X = limits.noise(20, 1_000_000)
    assert set(distsom.KMeans(2, random_state=0).fit(X).labels_) == {0, 1}


@pytest.mark.parametrize(
    ("job", "size", "message"),
    [
        (limits.text_columns, 100_001, "limit is 100,000"),
        (limits.text_line, 2**24 + 1, "limit of 16,777,216"),
        (limits.text_cell, 131_073, r"field limit \(131072\)"),
        (limits.classes, 10_001, "more than 10,000 classes"),
    ],
)
def test_past_an_edge(job, size, message, in_tmp):
    with refused(message):
        job(size)


def test_the_longest_cell(in_tmp):
    limits.text_cell(131_072)


def test_too_wide_a_vector_is_refused_unread(tmp_path):
    zarr.create_array(tmp_path / "wide.zarr", shape=(10**6, 10_000_001), dtype="f4")
    with refused("limit is 10,000,000"):
        distsom.open_dataset(tmp_path / "wide.zarr")


def test_the_largest_values():
    X = np.repeat([[-1e150, 1e150], [1e150, -1e150]], 50, axis=0)
    np.testing.assert_allclose(np.sort(distsom.KMeans(2).fit(X).cluster_centers_[:, 0]), [-1e150, 1e150])
    assert np.isfinite(distsom.SOM((2, 2)).fit(X).evaluate(X).distortion)
    with refused("within ±1e\\+150"):
        distsom.KMeans(2).fit(X * 1.01)


def test_warping_that_cannot_fit_is_refused():
    with refused("Warping series of 1,000,000 points.*dtw_band"):
        distsom.SOM((1, 2), distance="dtw").fit(limits.noise(2, 1_000_000))
