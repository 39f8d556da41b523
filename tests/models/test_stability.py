import json

import dask.dataframe as dd
import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import distsom
from distsom import SOM, KMeans
from distsom._models import stability
from tests.support import before_each_pass, bits, ragged, refused, run

ROUND = np.random.default_rng(0).normal(size=(2000, 7))
APART = ROUND + 12 * np.eye(7)[np.arange(2000) % 5]


def fitted(kind, X, k, method="ward"):
    if kind is KMeans:
        return KMeans(k, random_state=0).fit(X)
    som = SOM((6, 6), sigma_end=0.3).fit(X)
    som.cluster_nodes(k, method=method)
    return som


@pytest.mark.parametrize("kind", [KMeans, SOM])
def test_blobs_come_back_and_slices_of_one_gaussian_do_not(kind):
    apart, sliced = (fitted(kind, X, k).stability(X, random_state=0) for X, k in ((APART, 5), (ROUND, 8)))
    assert apart.jaccard.min() > 0.95
    assert apart.agreement > 0.95 > 0.7 > sliced.agreement
    assert np.sum(sliced.jaccard < 0.75) > 4


def test_the_figures_are_those_of_the_rows_labels(monkeypatch):
    seen, crossing = [], stability._Crossing
    monkeypatch.setattr(stability, "_Crossing", lambda refits: seen.extend(refits) or crossing(refits))
    model = fitted(KMeans, ROUND, 4)
    found, own = model.stability(ragged(ROUND), n_refits=2), model.labels_
    others = [refit.search.nearest(ROUND).node for refit in seen]
    overlaps = [
        [max(np.sum((own == a) & (other == b)) / np.sum((own == a) | (other == b)) for b in range(4)) for a in range(4)]
        for other in others
    ]
    np.testing.assert_allclose(found.jaccard, np.mean(overlaps, axis=0))
    assert found.agreement == pytest.approx(np.mean([adjusted_rand_score(own, other) for other in others]))


def test_six_refits_take_the_passes_of_one_fit_and_one_more():
    with before_each_pass((of_fit := []).append):
        som = SOM((3, 3), n_passes=3).fit(ragged(APART))
    som.cluster_nodes(5)
    with before_each_pass((of_refits := []).append):
        found = som.stability(ragged(APART), random_state=1)
    assert len(of_refits) == len(of_fit) + 1
    assert bits(som.stability(ragged(APART), random_state=1).to_dict()) == bits(found.to_dict())


def test_refits_are_grouped_as_the_map_was_whatever_its_groups_are_called():
    som = fitted(SOM, ROUND, 6, "average")
    som.node_groups_ = np.array(list("fedcba"))[som.node_groups_]
    found = som.stability(ROUND, n_refits=2, random_state=0)
    assert (found.method, found.groups.tolist()) == ("average", list("abcdef"))
    assert found.by_n_groups.set_index("n_groups").agreement[6] == pytest.approx(found.agreement)
    assert found.by_n_groups.n_groups.tolist() == list(range(2, 21))


def test_a_sweep_gives_the_agreement_for_each_k():
    table = distsom.sweep(KMeans(random_state=0), APART, n_clusters=[5, 9], stability=True)
    assert table.agreement[0] == 1 > 0.9 > table.agreement[1]
    with refused("sweep of k-means"):
        distsom.sweep(SOM(), APART, n_epochs=[1, 2], stability=True)


def test_the_commands(in_tmp):
    np.save("x.npy", APART[:500])
    fitted(SOM, APART[:500], 5).save("som.npz")
    assert "G4: 1.00" in run("stability", "som.npz", "x.npy", "--n-refits", 2)
    assert json.loads(run("stability", "som.npz", "x.npy", "--n-refits", 1, "--json"))["groups"] == [0, 1, 2, 3, 4]
    assert "agreement" in run("sweep", "kmeans", "x.npy", "--n-clusters", "2,5", "--stability")
    SOM((2, 2)).fit(APART).save("plain.npz")
    assert "Call cluster_nodes" in run("stability", "plain.npz", "x.npy", fails=True)


@pytest.mark.parametrize("model", [SOM((10, 10)), SOM((20, 20)), KMeans(8, random_state=0)], ids=str)
def test_about_one_new_row_in_a_hundred_is_an_outlier(model, rng):
    known, new = np.split(rng.standard_t(8, size=(30_000, 10)), [10_000])
    assert 0.006 < model.fit(known).fit_outliers(known).assign(new).outlier.mean() < 0.016


def test_small_clusters_take_their_limits_from_rows_that_they_were_not_fitted_to(rng):
    known, others, new = np.split(rng.standard_t(8, size=(28_000, 10)), [4000, 8000])
    assert 0.006 < KMeans(200, random_state=0).fit(known).fit_outliers(others).assign(new).outlier.mean() < 0.016


@pytest.mark.parametrize(
    "model",
    [
        KMeans(200, random_state=0),
        KMeans(400, distance="cosine", random_state=0),
        SOM((20, 20), sigma_end=0.2),
        SOM((20, 20), sigma_end=0.2, distance="manhattan"),
    ],
    ids=str,
)
def test_nodes_of_few_rows_mark_about_as_many_whether_or_not_the_fit_saw_the_rows(model, rng):
    shares = []
    for _ in range(3):  # Only 40 rows of a draw lie beyond the quantile, so one draw is noisy.
        known, others, new = np.split(rng.standard_t(8, size=(18_000, 10)), [4000, 8000])
        model.fit(known)
        shares.append([model.fit_outliers(rows).assign(new).outlier.mean() for rows in (known, others)])
    assert np.mean(shares, axis=0) == pytest.approx([0.0125, 0.01], rel=0.5)


def test_at_five_rows_a_cluster_few_new_rows_are_marked(rng):
    known, new = np.split(rng.standard_t(8, size=(14_000, 10)), [4000])
    model = KMeans(800, random_state=0).fit(known).fit_outliers(known)
    assert 0.005 < model.assign(new).outlier.mean() < 0.035  # The rows' own distances would mark 0.3.


@pytest.mark.parametrize(("n_bad", "size"), [(60, 50), (1, 1e9)])
@pytest.mark.parametrize("model", [KMeans(200, random_state=0), SOM((15, 15))], ids=str)
def test_glitches_among_the_training_rows_hide_no_outliers(model, n_bad, size, rng):
    known, new = np.split(rng.normal(size=(6000, 30)), [3000])
    known[:n_bad] *= size
    model.fit(known).fit_outliers(known)
    assert model.assign(new).outlier.mean() < 0.03 and model.assign(2.5 * new).outlier.mean() > 0.9


@pytest.mark.parametrize("form", [ragged, sparse.csr_array, lambda X: dd.from_array(X, chunksize=300)])
def test_the_training_rows_are_known_in_any_form(form, rng):
    X = rng.normal(size=(1000, 5))
    model = KMeans(100, random_state=0).fit(X)
    limits = model.fit_outliers(X).outlier_limits_
    assert model.fit_outliers(form(X)).outlier_limits_ == pytest.approx(limits, rel=1e-6)


@pytest.mark.parametrize("kind", [KMeans, SOM])
def test_a_given_start_does_not_make_noise_steady(kind, rng):
    X = rng.normal(size=(3000, 7))
    first = KMeans(8, random_state=0) if kind is KMeans else SOM((6, 6))
    model = first.fit(X).__sklearn_clone__().set_params(init=first).fit(X)
    if kind is SOM:
        model.cluster_nodes(8)
    assert model.stability(X, random_state=0).agreement < 0.6


def test_a_higher_quantile_marks_fewer_new_rows(rng):
    known, new = np.split(rng.normal(size=(33_000, 4)), [3000])
    som = SOM((8, 8)).fit(known)
    shares = [som.fit_outliers(known, quantile).assign(new).outlier.mean() for quantile in (0.9, 0.99, 0.999, 1)]
    assert shares == sorted(shares, reverse=True) and not som.assign(known).outlier.any()
