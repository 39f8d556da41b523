"""For `published`: gates against FlowSOM's, redshifts, labels as a layer, and widths that choose themselves."""

import warnings

import h5py
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsRegressor

import distsom
from benchmarks.measure import Figure
from benchmarks.workloads import idx_images
from distsom import SOM, RBFClassifier, RBFRegressor, SOMClassifier, SOMRegressor

FLOWSOM = {"mouse-gated": (10, 0.92, 0.97), "samusik": (40, 0.64, 0.66)}  # Groups, and the F1 and ARI of flowsom 0.2.2.
PLAIN = {"basis": "gaussian", "metric": "euclidean"}
UNGATED = ["Unlabeled", "unassigned"]
COLOURS = {f"{a}{b}": f"mag_{a}_lsst - mag_{b}_lsst" for a, b in zip("ugriz", "grizy", strict=True)}


def matched_f1(truth, found):
    counts = pd.crosstab(truth, found).to_numpy()
    f1 = 2 * counts / (counts.sum(axis=0) + counts.sum(axis=1, keepdims=True))
    return f1[linear_sum_assignment(-f1)].sum() / len(f1)


def gates(folder):
    for name, (n_groups, *peers) in FLOWSOM.items():
        cells, scores = pd.read_parquet(folder / f"{name}.parquet"), []
        for seed in range(10):
            some = cells.sample(frac=0.9, random_state=seed)
            som = SOM((10, 10), sigma_end=0.2).fit(some.drop(columns="gate"))
            som.cluster_nodes(n_groups, method="average")
            gated = some[some.gate.notna() & ~some.gate.isin(UNGATED)]
            found = som.assign(gated).group
            scores.append((matched_f1(gated.gate, found), adjusted_rand_score(gated.gate, found)))
        for metric, score, peer in zip(("F1", "ARI"), np.mean(scores, axis=0), peers, strict=True):
            yield Figure(f"{name}, {n_groups} groups: {metric}", score, least=peer, is_check=metric == "ARI")


def dc2(folder, part):
    with h5py.File(folder / f"test_dc2_{part}_9816.hdf5") as file:
        return pd.DataFrame({name: column[:] for name, column in file["photometry"].items()})


def nmad(predicted, truth):
    errors = (predicted - truth) / (1 + truth)
    return 1.4826 * np.median(np.abs(errors - np.median(errors)))


def in_colours(raw):
    frame = raw.replace(99, np.nan)
    return pd.DataFrame({name: frame.eval(text) for name, text in COLOURS.items()}).assign(i=frame.mag_i_lsst)


def redshifts(folder):
    train, test = dc2(folder, "training"), dc2(folder, "validation")
    data = distsom.open_dataset(
        train, missing_values=99, derive=COLOURS, features=[*COLOURS, "mag_i_lsst"], label="redshift"
    )
    model = SOMRegressor((30, 30), normalization="zscore", missing="ignore").fit(data)
    known, new = in_colours(train), in_colours(test)
    known, new = (((frame - known.mean()) / known.std()).fillna(0) for frame in (known, new))
    peer = nmad(KNeighborsRegressor(10).fit(known, train.redshift).predict(new), test.redshift)
    yield Figure(
        "DC2, 30 × 30: NMAD", nmad(model.predict(test), test.redshift), f"10 nearest neighbours {peer:.3f}", most=0.025
    )


def automatic_widths(folder):
    """Those of plain networks."""
    galaxies = dc2(folder / "sky", "training")
    spam, cells = (
        np.loadtxt(folder / "spambase.csv", delimiter=","),
        pd.read_parquet(folder / "cytometry" / "samusik.parquet"),
    )
    tables = {
        "DC2": (in_colours(galaxies).fillna(0).to_numpy(), galaxies.redshift.to_numpy()),
        "Spambase": (np.log1p(spam[:, :-1]), spam[:, -1]),
        "Samusik's CD44": (cells.drop(columns=["gate", "CD44"]).to_numpy(), cells.CD44.to_numpy()),
    }
    for name, (X, y) in tables.items():
        held = np.random.default_rng(0).random(len(X)) < 0.3
        for k in (100, 500):
            models = [
                RBFRegressor(k, width_scaling=w, normalization="zscore", random_state=0, **PLAIN)
                for w in ("auto", 1, 2, 3, 4, 6, 8, 16)
            ]
            auto, *grid = (model.fit(X[~held], y[~held]).score(X[held], y[held]) for model in models)
            detail = (
                f"{auto:.3f} at {models[0].width_scaling_:.2g}; the best {max(grid):.3f}; the default {grid[1]:.3f}"
            )
            yield Figure(
                f"{name}, {k} centres: R² of auto over the best of a grid",
                auto / max(grid),
                detail,
                least=0.99,
                is_check=True,
            )
    train, test = idx_images(folder / "mnist", "train"), idx_images(folder / "mnist", "t10k")
    for k in (1000, 4000):
        model = RBFClassifier(k, width_scaling="auto", n_passes=6, random_state=0, **PLAIN).fit(*train)
        yield Figure(
            f"MNIST, {k:,} centres, auto: % error",
            100 * (1 - model.score(*test)),
            f"width {model.width_scaling_:.2g}",
            is_check=True,
        )


def label_layers():
    """500 labelled spectra of Indian Pines, alone and among 10,000 unlabelled ones."""
    from tensorly.datasets import load_indian_pines

    scene = load_indian_pines()
    X, y, scores = scene.tensor.reshape(-1, 200), np.ravel(scene.ticks[0]), []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        known, tested = np.split(rng.permutation(np.flatnonzero(y)), [500])
        mixed, partly = (
            np.append(known, rng.choice(len(X), 10_000, replace=False)),
            np.append(y[known], [np.nan] * 10_000),
        )
        jobs = [(0, X[known], y[known]), (1, X[known], y[known]), (1, X[mixed], partly)]
        with warnings.catch_warnings(action="ignore"):
            fits = [SOMClassifier((12, 12), label_weight=w, normalization="zscore").fit(*data) for w, *data in jobs]
        scores.append([fit.score(X[tested], y[tested]) for fit in fits])
    plain, layered, among_unlabelled = np.mean(scores, axis=0)
    yield Figure("500 spectra: accuracy with label_weight=1", layered, f"{plain:.3f} without", least=plain)
    yield Figure(
        "The same among 10,000 unlabelled", among_unlabelled, least=plain + (layered - plain) / 2, is_check=True
    )
