"""k-means with many centres, made small, and the answers that go with it."""

from contextlib import suppress
from unittest import mock

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import distsom
from distsom import SOM, KMeans
from distsom._models.kmeans import many, trainer
from distsom._store.checkpoint import CheckpointFile
from tests.support import DISTANCES, Stopped, as_if_many_centers, bits, blobs, blocks_of, counting, ragged, refused, run

X, Y = blobs(10_000, 40, 60)
X = X.astype("f4")


def fit(rows=X, per_center=600, weights=None, checkpoint=None, **arguments):
    with as_if_many_centers(_MOST_PER_CENTER=per_center, _SAMPLE_BYTES=per_center * 60 * 72):
        return KMeans(**{"n_clusters": 60, "random_state": 0} | arguments).fit(
            rows, None, weights, checkpoint=checkpoint
        )


def inertia(rows, centers, weights=1):
    return (weights * cdist(rows, centers, "sqeuclidean").min(axis=1)).sum()


BEST = inertia(X, pd.DataFrame(X).groupby(Y).mean())


@pytest.mark.parametrize("arguments", [{}, {"per_center": 40}, {"init": "random", "n_init": 2}, {"n_passes": 3}])
@pytest.mark.parametrize("order", [slice(None), np.argsort(Y)], ids=["shuffled", "sorted"])
def test_every_cluster_is_found_and_the_inertia_is_exact(order, arguments):
    model = fit(X[order], **arguments)
    assert model.inertia_ == pytest.approx(inertia(X, model.cluster_centers_)) and model.inertia_ < 1.002 * BEST
    np.testing.assert_array_equal(model.labels_, cdist(X[order], model.cluster_centers_).argmin(axis=1))


@pytest.mark.parametrize("n_passes", [2, 3, 4, "auto"])
def test_the_rows_are_read_no_more_often_and_an_inexact_inertia_is_a_close_bound(n_passes):
    rows, reads = counting(X)
    with (
        mock.patch.object(distsom._execution.Blocks, "keep", lambda blocks: blocks),
        mock.patch.object(trainer, "_MOST_EXACT", 0),
    ):
        model = fit(rows, 20, n_clusters=300, n_passes=n_passes, tol=0)
    assert set(reads.values()) == {6 if n_passes == "auto" else n_passes}
    assert 1 - 1e-9 <= model.inertia_ / inertia(X, model.cluster_centers_) < 1.03


def test_it_is_as_good_as_the_exact_search_and_blocks_change_only_the_rounding():
    model = fit(n_clusters=300)
    assert model.inertia_ < 1.005 * KMeans(300, n_passes=6, random_state=0).fit(X).inertia_
    np.testing.assert_allclose(fit(ragged(X), n_clusters=300).cluster_centers_, model.cluster_centers_, atol=1e-5)


@pytest.mark.parametrize(
    ("scale", "offset", "dtype"), [(1e-30, 0, "f4"), (1e100, 0, "f8"), (1, 1e9, "f8"), (1, 1e3, "f4")]
)
def test_units_do_not_matter(scale, offset, dtype):
    assert fit(X.astype(dtype) * scale + offset).inertia_ / scale**2 < 1.002 * BEST


def test_the_other_arguments_count(rng):
    weights, stretch = np.arange(len(X)) % 4, rng.uniform(0.1, 100, 40)
    model = fit(weights=weights)
    assert model.inertia_ == pytest.approx(inertia(X, model.cluster_centers_, weights))
    assert fit(X * stretch, normalization="zscore").evaluate(X * stretch, Y).purity == 1
    assert fit(X * rng.uniform(0.1, 100, (len(X), 1)), distance="cosine").evaluate(X, Y).purity == 1
    refined = fit(init=model.cluster_centers_ + 0.5, n_passes=3).cluster_centers_
    np.testing.assert_array_equal(cdist(refined, model.cluster_centers_).argmin(axis=1), np.arange(60))


def test_a_sample_that_met_few_rows_with_weight_is_drawn_again():
    rows = np.concatenate([X, np.full((40 * len(X), 40), np.nan, "f4")])
    with pytest.warns(UserWarning, match="Skipped"):
        assert fit(rows, 40, missing="skip").inertia_ < 1.002 * BEST


def test_clumps_too_tight_for_bytes_are_still_parted(rng):
    rows = X + 1e5 * rng.normal(size=(3, 40))[Y % 3]
    assert fit(rows).inertia_ < 1.002 * BEST > fit(rows, 40).inertia_


def test_a_far_population_that_the_sample_lacks_is_found():
    rows = X.copy()
    rows[:3] += 300
    assert fit(rows, 20, n_clusters=70).assign(rows[:3]).distance.max() < 50


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "huge", [1e8 * X[::1000], 1e13 * X[::1000], 1e20, 9.97e36], ids=["far", "farther", "fill", "NetCDF"]
)
def test_a_few_huge_rows_leave_the_others_their_centres(huge):
    rows, others = X.copy(), np.delete(X, np.s_[::1000], 0)
    rows[::1000] = huge
    model = fit(rows, n_clusters=100)
    assert len(set(model.labels_)) >= 99 and inertia(others, model.cluster_centers_) < BEST
    assert model.assign(rows[::1000]).distance.max() < 1e-5 * np.max(huge)


def test_a_null_vector_is_best_skipped():
    with refused('so is the rest of its row. Fill it, or pass missing="skip"'):
        KMeans(2).fit(pd.DataFrame({"vector": [X[0], None, X[1]]}))


@pytest.mark.filterwarnings("ignore:The rows have only")
@pytest.mark.parametrize("rows", [X[:60], X[:61], X[np.arange(900) % 7], np.zeros((200, 3))])
def test_the_smallest_jobs(rows):
    assert fit(rows).inertia_ < 1e-6 + 50 * (len(rows) == 61)


def test_a_checkpoint_resumes_in_every_phase_to_the_same_bits(tmp_path):
    arguments, save = {"per_center": 40, "n_init": 2, "n_passes": 5, "tol": 0}, CheckpointFile.save

    def save_and_stop(file, state):
        save(file, state)
        if state:
            raise Stopped

    def resumed():
        with suppress(Stopped):
            return fit(checkpoint=tmp_path / "state.npz", **arguments)

    counted = mock.patch.object(many.ManyCenters, "_epoch", autospec=True, side_effect=many.ManyCenters._epoch)
    with mock.patch.object(CheckpointFile, "save", save_and_stop), counted as epochs:
        n_stops, model = next((number, model) for number in range(99) if (model := resumed()))
    assert n_stops == epochs.call_count + 3 > 6 and bits(model) == bits(fit(**arguments))


def test_a_sample_that_cannot_fit_is_refused():
    with distsom.connect(memory_limit=500_000), refused("The sample for 60 centres .* takes 703"):
        fit()


def test_each_phase_shows_progress(capsys):
    fit(verbose=True)
    tasks = [line.split()[0].rstrip(":") for line in capsys.readouterr().err.splitlines()]
    phases = ["kmeans-fetch", "kmeans-sample", "kmeans-encode", "kmeans-seed", "kmeans-step", "kmeans-inertia"]
    assert list(dict.fromkeys(tasks)) == ["survey", *phases]


def test_a_sweep_gives_the_models_of_single_fits():
    with as_if_many_centers():
        models = distsom.sweep(KMeans(random_state=0), X, n_clusters=[30, 60]).model
    assert [bits(model) for model in models] == [bits(fit(n_clusters=k)) for k in (30, 60)]


@pytest.mark.parametrize("distance", DISTANCES)
def test_top_gives_the_nearest_nodes_in_order(distance):
    som, rows = SOM((4, 5), distance=distance, n_epochs=3).fit(X[:300]), X[:200].astype(float)
    found, every = som.assign(rows, top=5), som.transform(rows)
    pd.testing.assert_frame_equal(found.iloc[:, :4], som.assign(rows))
    nodes, distances = (found.filter(regex=f"^{name}").to_numpy() for name in ("node", "distance"))
    np.testing.assert_allclose(distances, np.sort(every, axis=1)[:, :5], atol=1e-9)
    np.testing.assert_allclose(np.take_along_axis(every, nodes, axis=1), distances, atol=1e-9)
    assert list(found)[4:6] == ["node_2", "distance_2"] and all(len(set(own)) == 5 for own in nodes)


@pytest.mark.filterwarnings("ignore:Skipped")
@pytest.mark.parametrize("n_probes", [None, 2])
@pytest.mark.parametrize("missing", ["skip", "ignore"])
def test_top_and_probes_take_rows_with_missing_cells(missing, n_probes):
    model, rows = KMeans(60, missing=missing, random_state=0).fit(X[:2000]), X[:50].copy()
    rows[0], rows[1, 3] = np.nan, np.nan
    found = model.assign(rows, top=2, n_probes=n_probes)
    pd.testing.assert_frame_equal(found.iloc[:, :2], model.assign(rows))
    assert list(found.cluster_2 < 0) == list(found.cluster < 0) == list(found.distance_2.isna())


def test_top_takes_sparse_rows_and_many_rows():
    model = KMeans(200, n_passes=2, random_state=0).fit(X)
    expected = np.argsort(cdist(X, model.cluster_centers_), axis=1)[:, :6]
    for rows in (X, sparse.csr_array(X, dtype=float)):
        np.testing.assert_array_equal(model.assign(rows, top=6).filter(like="cluster"), expected)


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
def test_probes_may_miss_but_enough_are_exact(distance, in_tmp):
    X = blobs(5000, 40, 2000)[0]
    model = KMeans(400, n_passes=2, distance=distance, random_state=0).fit(X)
    exact, few = model.assign(X, top=2), model.assign(X, top=2, n_probes=1)
    assert 0.5 < np.mean(few.cluster == exact.cluster) < 1 and (few.distance >= exact.distance).all()
    pd.testing.assert_frame_equal(model.assign(X, top=2, n_probes=400), exact)
    model.save("model.npz")
    np.save("rows.npy", X)
    run("predict", "model.npz", "rows.npy", "-o", "out.parquet", "--top", 2, "--n-probes", 1)
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), few)


def test_bad_top_and_probes_are_refused():
    model = KMeans(3).fit(X[:50])
    for options, message in [({"top": 0}, "top must"), ({"top": 4}, "3 clusters"), ({"n_probes": 1.5}, "n_probes")]:
        with refused(message):
            model.assign(X, **options)
    with refused("dense rows"):
        model.assign(sparse.csr_array(X), n_probes=1)
    with refused("not 'manhattan'"):
        SOM((2, 2), distance="manhattan").fit(X[:50]).assign(X, n_probes=1)
    with refused("maps and k-means"):
        distsom.RBFRegressor(3).fit(X[:50], Y[:50]).assign(X, top=2)


def test_cosine_centres_have_unit_length_and_the_prototypes_are_the_means(tmp_path):
    rows = X[:500].astype(float)
    KMeans(5, distance="cosine", tol=0, random_state=0).fit(rows).save(tmp_path / "model.npz")
    model = distsom.load_model(tmp_path / "model.npz")
    np.testing.assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1)
    np.testing.assert_array_equal(labels := model.predict(rows), (rows @ model.cluster_centers_.T).argmax(axis=1))
    means = pd.DataFrame(rows / np.linalg.norm(rows, axis=1, keepdims=True)).groupby(labels).mean()
    np.testing.assert_allclose(model.prototypes(), means)
    for centers in (rows[:5], rows[:2]):
        model.cluster_centers_ = centers
        np.testing.assert_array_equal(model.prototypes(), centers)


@pytest.mark.parametrize("dtype", ["f2", "i1", "u1"])
@pytest.mark.parametrize("kind", ["npy", "parquet", "dask"])
def test_narrow_vectors_are_kept_so_and_give_the_model_of_floats(dtype, kind, tmp_path):
    rows = np.abs(X[:3000] * 5).astype(dtype)
    np.save(tmp_path / "rows.npy", rows)
    pd.DataFrame({"vector": list(rows)}).to_parquet(tmp_path / "rows.parquet")
    data = da.from_array(rows, (3000, -1)) if kind == "dask" else tmp_path / f"rows.{kind}"
    [[kept]] = (node.value for node in blocks_of(data).keep().kept.planner.upstream.values())
    assert kept.block.rows.dtype == dtype and kept.__sizeof__() == rows.nbytes + 8 * len(rows)
    narrow, wide = (KMeans(4, random_state=0).fit(each) for each in (data, rows.astype("f4")))
    np.testing.assert_array_equal(narrow.cluster_centers_, wide.cluster_centers_)
