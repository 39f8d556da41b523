import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

import distsom
from distsom._answers.duplicate_cells import CellSearch
from distsom._numerics.near_pairs import first_within
from tests.support import blobs, ragged, refused, run, small_tasks


def with_copies(rng, n_rows=2000, width=8, noise=0.03):
    X = rng.normal(size=(n_rows, width))
    copies = rng.choice(n_rows, n_rows // 3, replace=False)
    X[copies] = X[rng.integers(n_rows, size=len(copies))] + noise * rng.normal(size=(len(copies), width))
    return X


def first_near(distances, within):
    """By brute force: each row's first earlier one, or -1."""
    is_near = np.tril(distances <= within, -1)
    return np.where(is_near.any(axis=1), is_near.argmax(axis=1), -1)


def found_by(model, X, folder, within):
    model.duplicates_to(X, folder / "out.parquet", within=within)
    assert [path.name for path in folder.iterdir()] == ["out.parquet"]
    found = pq.read_table(folder / "out.parquet")
    assert found["duplicate_of"].is_null().equals(found["distance"].is_null())
    return found["duplicate_of"].fill_null(-1).to_numpy(), found["distance"].to_numpy()


def check_pairs_are_true(earlier, distance, distances, within):
    rows = np.flatnonzero(earlier >= 0)
    assert (earlier[rows] < rows).all()
    assert (distance[rows] <= within).all()
    np.testing.assert_allclose(distance[rows], distances[rows, earlier[rows]], atol=1e-7)


@given(
    seed=st.integers(0, 999),
    width=st.sampled_from([1, 7, 70]),
    n_rows=st.sampled_from([1, 40, 600]),
    scale=st.sampled_from([1e-20, 1, 1e12]),
    offset=st.sampled_from([0, 1e4]),
    metric=st.sampled_from(["euclidean", "cosine"]),
    dtype=st.sampled_from(["f4", "f8"]),
)
def test_the_bounds_lose_no_pair(seed, width, n_rows, scale, offset, metric, dtype):
    rng = np.random.default_rng(seed)
    X = (with_copies(rng, n_rows, width) * 0.7 ** np.arange(width) + offset) * scale
    X[seed % n_rows] *= 1e6
    points = X.astype(dtype).astype(float)
    points /= np.linalg.norm(points, axis=1, keepdims=True) if metric == "cosine" else 1
    distances = cdist(points, points) if metric == "euclidean" else cdist(points, points, "sqeuclidean") / 2
    within = 1.000001 * np.sort(distances, axis=None)[min(2 * n_rows, n_rows**2 - 1)] + 1e-28 * (metric == "cosine")
    rows = X.astype(dtype)
    found = first_within(rows, rows, np.arange(n_rows), within, metric == "cosine")
    np.testing.assert_array_equal(found.place, first_near(distances, within))


@pytest.mark.parametrize(
    ("distance", "metric", "within"),
    [
        ("euclidean", "euclidean", 0.15),
        ("cosine", "cosine", 0.002),
        ("manhattan", "cityblock", 0.3),
        ("correlation", "correlation", 0.002),
    ],
)
def test_pairs_across_borders_are_found_and_all_are_true(distance, metric, within, rng, tmp_path):
    X = with_copies(rng)
    model, distances = distsom.SOM((5, 6), distance=distance).fit(with_copies(rng)), cdist(X, X, metric)
    (earlier, apart), expected = found_by(model, X, tmp_path, within), first_near(distances, within)
    check_pairs_are_true(earlier, apart, distances, within)
    assert np.sum((expected >= 0) & (model.predict(X) != model.predict(X[expected]))) > 15
    assert np.sum(earlier != expected) <= 2


def test_a_map_measures_after_its_normalisation_whatever_the_blocks(rng, tmp_path):
    X = with_copies(rng) * 10.0 ** np.arange(8)
    model, scaled = distsom.SOM((2, 1), normalization="zscore").fit(X), X / X.std(axis=0)
    for rows in (X, ragged(X, 3)):
        np.testing.assert_array_equal(found_by(model, rows, tmp_path, 0.15)[0], first_near(cdist(scaled, scaled), 0.15))


@pytest.fixture
def n_compared(monkeypatch):
    """For each search, the most pairs that it may have looked at."""
    counts, search = [], CellSearch._first_earlier

    def counted(self, rows, others):
        counts.append(len(rows) * len(others))
        return search(self, rows, others)

    monkeypatch.setattr(CellSearch, "_first_earlier", counted)
    return counts


def test_a_huge_cluster_is_split_and_loses_few_pairs(rng, tmp_path, n_compared):
    X = with_copies(rng, 4000)
    with small_tasks(n_compared=300):
        earlier, apart = found_by(distsom.KMeans(1).fit(X), X, tmp_path, 0.15)
    distances = cdist(X, X)
    check_pairs_are_true(earlier, apart, distances, 0.15)
    assert np.sum(earlier >= 0) >= 0.98 * np.sum(first_near(distances, 0.15) >= 0)
    assert sum(n_compared) < 500 * len(X)


@pytest.mark.parametrize("noise", [0, 1e-4])
def test_very_many_copies_of_one_row_all_point_to_the_first(noise, rng, tmp_path, n_compared):
    X = np.concatenate([rng.normal(size=(100, 8)), 0.5 + noise * rng.normal(size=(6000, 8))])
    with small_tasks(2**26, n_compared=500):
        earlier, _ = found_by(distsom.KMeans(5, random_state=0).fit(X[:110]), X, tmp_path, 0.01)
    assert earlier.tolist() == [-1] * 101 + [100] * 5999
    assert sum(n_compared) < 1000 * len(X)


@pytest.mark.parametrize("distance", ["euclidean", "cosine", "correlation", "dtw"])
def test_exact_copies_are_within_0(distance, rng, tmp_path):
    X = np.tile(rng.normal(size=(40, 5)).astype("f4"), (3, 1))
    model = distsom.SOM((2, 2), distance=distance).fit(X)
    assert found_by(model, X, tmp_path, 0)[0].tolist() == [-1] * 40 + [*range(40)] * 2


def test_ids_and_kept_columns_are_as_they_were(kmeans, documents, tmp_path):
    doubled = pa.concat_tables([documents, documents.set_column(0, "key", pa.array(range(len(documents))))])
    pq.write_table(doubled, tmp_path / "in.parquet", row_group_size=500)
    kmeans.duplicates_to(tmp_path / "in.parquet", f"{tmp_path}/out/", within=1e-6, keep="*")
    found = pq.read_table(tmp_path / "out")
    assert found.select(doubled.column_names).equals(doubled)
    assert found["duplicate_of"].to_pylist() == [None] * len(documents) + documents["key"].to_pylist()


@pytest.mark.filterwarnings("ignore:Skipped")
def test_rows_that_are_left_out_or_incomplete_have_no_pair_and_keep_the_numbers(in_tmp):
    (in_tmp / "in.csv").write_text("x,y,ok\n1,1,0\n1,1,1\n5,,1\n5,,1\n9,9,1\n1,1.5,1\n")
    run("fit", "kmeans", "in.csv", "--features", "x,y", "--missing", "ignore", "--n-clusters", 2, "-o", "m.npz")
    run("duplicates", "m.npz", "in.csv", "--within", 0.5, "--where", "ok == 1", "-o", "out.csv")
    assert (in_tmp / "out.csv").read_text().splitlines()[1:] == ["1,,", "2,,", "3,,", "4,,", "5,1,0.5"]


def test_text_ids_and_an_object_store(store):
    (url, fs), frame = store, pd.DataFrame({"name": ["007", "b", "c"], "x": [1.0, 5.0, 1.0]})
    distsom.KMeans(2).fit(distsom.open_dataset(frame, id="name")).duplicates_to(frame, f"{url}/out.csv", within=0)
    assert fs.find(url) == ["/bucket/out.csv"]
    assert pd.read_csv(f"{url}/out.csv", dtype=str).duplicate_of.fillna("").tolist() == ["", "", "007"]


def test_sparse_rows_are_refused(tmp_path):
    X = sparse.csr_array(blobs()[0])
    with refused("needs dense rows"):
        distsom.KMeans(2).fit(X).duplicates_to(X, tmp_path / "out.csv", within=1)


@pytest.mark.parametrize(("distance", "within"), [("euclidean", 0), ("euclidean", 0.5), ("cosine", 0.1)])
def test_copies_are_found_among_rows_that_are_all_equally_far_apart(distance, within, rng, tmp_path):
    tags = np.zeros((1500, 300), "f4")
    tags[np.arange(len(tags))[:, None], rng.integers(300, size=(len(tags), 3))] = 1
    X = np.tile(np.unique(tags, axis=0), (2, 1))
    with small_tasks(2**26, n_compared=500):
        earlier, _ = found_by(distsom.KMeans(2, distance=distance, random_state=0).fit(X), X, tmp_path, within)
    np.testing.assert_array_equal(earlier[len(X) // 2 :], np.arange(len(X) // 2))


def test_an_empty_id_is_refused(tmp_path):
    frame = pd.DataFrame({"name": ["a", None, "c"], "x": [5.0, 1.0, 1.0]})
    with refused("row 2: the id is empty"):
        distsom.KMeans(2).fit(distsom.open_dataset(frame, id="name")).duplicates_to(frame, tmp_path / "o.csv", within=0)
