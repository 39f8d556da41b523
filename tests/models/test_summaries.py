"""`summarize`, `fit_outliers`, `transitions`, `composite` and `keep`, against pandas on ragged blocks."""

import os
from pathlib import Path
from unittest import mock

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import distsom
from distsom import SOM, KMeans, open_dataset
from distsom._passes import quantiles, series
from tests.support import blobs, ragged, refused, run

pytestmark = [pytest.mark.usefixtures("in_tmp"), pytest.mark.filterwarnings("ignore:Columns")]
ALL = ["mean", "std", "min", "max", "median", "q2.5", "q100"]


def study(n_rows=900):
    rng, (X, _) = np.random.default_rng(0), blobs(n_rows, 2, 4)
    frame = pd.DataFrame(np.where(rng.random(X.shape) < 0.1, np.nan, X), columns=["a", "b"])
    donor = rng.choice(np.array(["=x", "y", None], object), n_rows)
    return frame.assign(
        donor=donor, dose=rng.integers(2, size=n_rows), w=rng.integers(4, size=n_rows) / 2, other=rng.random(n_rows)
    )


def in_ragged_files(frame, **options):
    os.mkdir("rows")
    for number, cut in enumerate([(0, 1), (1, 1), (1, 8), (8, len(frame) // 2), (len(frame) // 2, None)]):
        frame[slice(*cut)].to_parquet(f"rows/{number}.parquet", index=False)
    return open_dataset("rows", **options)


FRAME = study()
SOM_ = SOM((3, 3), missing="ignore", normalization="zscore").fit(FRAME[["a", "b"]])
SOM_.cluster_nodes(3)


def expected_statistic(name, values, weights):
    present = ~np.isnan(values) & (weights > 0)
    values, weights = values[present], weights[present]
    if not len(values):
        return np.nan
    mean = np.average(values, weights=weights)
    plain = {
        "mean": mean,
        "std": np.sqrt(np.average((values - mean) ** 2, weights=weights)),
        "min": values.min(),
        "max": values.max(),
    }
    level = 0.5 if name == "median" else float(name[1:]) / 100 if name[0] == "q" else None
    options = {} if (weights == 1).all() and weights.dtype == int else {"weights": weights, "method": "inverted_cdf"}
    return plain[name] if level is None else np.quantile(values, level, **options)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(("by", "level"), [([], "node"), (["donor", "dose"], "group"), (["dose"], "node")])
def test_a_summary_equals_numpys(by, level, weight):
    data = in_ragged_files(FRAME, features=["a", "b"], weight=weight)
    table = SOM_.summarize(data, by=by, level=level, values=["a", "distance", "other"], statistics=ALL)
    rows = FRAME.join(SOM_.assign(FRAME)).assign(w=FRAME.w if weight else 1).fillna({"donor": "~"})
    assert len(table) == max(len(rows[by].drop_duplicates()) * bool(by), 1) * (9 if level == "node" else 3)
    assert list(table)[: len(by) + 4] == [*by, level, "count", "share", "a_mean"]
    table = table.fillna({"donor": "~"})
    assert table[[*by, level]].equals(table[[*by, level]].sort_values([*by, level]))
    for _, line in table.iterrows():
        of_key = rows[(rows[by] == line[by]).all(axis=1) & (rows.node >= 0)]
        cell = of_key[of_key[level] == line[level]]
        assert (line["count"], line["share"]) == pytest.approx((cell.w.sum(), cell.w.sum() / of_key.w.sum()))
        for column, name in ((column, name) for column in ("a", "distance", "other") for name in ALL):
            expected = expected_statistic(name, cell[column].to_numpy(), cell.w.to_numpy())
            assert line[f"{column}_{name}"] == pytest.approx(expected, nan_ok=True, abs=1e-12)


def awkward_columns(n_rows, rng):
    normal = rng.normal(size=n_rows)
    return {
        "normal": normal,
        "offset": 1e9 + normal,
        "lognormal": np.exp(3 * normal),
        "zeros": np.where(rng.random(n_rows) < 0.6, 0, np.abs(normal) ** 4),
        "inner zeros": np.where(rng.random(n_rows) < 0.3, 0, normal**3),
        "counts": rng.poisson(2, n_rows),
        "outliers": np.where(rng.random(n_rows) < 1e-3, 1e4, 10 + normal),
        "sorted": np.sort(normal),
        "constant": np.full(n_rows, 0.1),
        "sparse": np.where(rng.random(n_rows) < 0.999, np.nan, normal),
    }


def assert_near_in_rank(found, level, values, weights):
    total = weights[~np.isnan(values)].sum()
    assert weights[values < found].sum() / total - 0.005 <= level <= weights[values <= found].sum() / total + 0.005


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("hard", [False, True])
def test_large_cells_are_near_in_rank_within_three_passes(weighted, hard, rng):
    columns = awkward_columns(40_000, rng)
    if hard:  # These may take more passes.
        columns = {
            "ladder": rng.choice([-1, 1], 40_000) * 10 ** rng.uniform(-140, 140, 40_000),
            "cauchy": rng.standard_cauchy(40_000) ** 3,
        }
    frame = pd.DataFrame(columns).assign(x=0.0, w=rng.exponential(size=40_000) if weighted else 1.0)
    data, model = in_ragged_files(frame, features="x", weight="w" if weighted else None), SOM.from_codebook([[[0.0]]])
    with mock.patch.object(series, "compute", wraps=series.compute) as passes:
        table = model.summarize(data, values=list(columns), statistics=["q1", "median", "q75"])
    assert passes.call_count <= (15 if hard else 3)
    for name in columns:
        for statistic, level in (("q1", 0.01), ("median", 0.5), ("q75", 0.75)):
            assert_near_in_rank(table[f"{name}_{statistic}"][0], level, frame[name].to_numpy(), frame.w.to_numpy())


@pytest.mark.parametrize("is_sorted", [False, True])
def test_batches_change_nothing_and_read_only_their_blocks(is_sorted, monkeypatch):
    frame = study(30_000)
    data = in_ragged_files(frame.sort_values("dose") if is_sorted else frame, features=["a", "b"])
    whole = SOM_.summarize(data, by="dose", statistics="median")
    monkeypatch.setattr(quantiles, "_BATCH_BYTES", 2**15)
    monkeypatch.setattr(quantiles, "_COARSE", quantiles._FINE)
    with mock.patch.object(series, "compute", wraps=series.compute) as passes:
        pd.testing.assert_frame_equal(SOM_.summarize(data, by="dose", statistics="median"), whole)
    fewest = min(len(call.args[-2] or range(5)) for call in passes.call_args_list)
    assert passes.call_count > 5 and (fewest <= 2 if is_sorted else fewest > 2)


def test_values_come_after_the_recipe_and_names_never_clash():
    frame = FRAME.dropna().assign(count=1, distance=7.0, time=lambda f: pd.date_range("2020-01-01", periods=len(f)))
    model = KMeans(2, normalization="zscore").fit(open_dataset(frame, features=["a"], rescale={"a": "10 * x"}))
    table = model.summarize(
        dd.from_pandas(frame, npartitions=4), by=["count", "time.season"], values=["a", "distance"], statistics="median"
    )
    assert list(table) == ["count_input", "time.season", "cluster", "count", "share", "a_median", "distance_median"]
    seasons = xr.DataArray(frame.time.to_numpy()).dt.season.to_numpy()
    expected = (10 * frame.a).groupby([seasons, model.labels_]).median()
    np.testing.assert_allclose(table.a_median, expected)
    assert set(table.distance_median) == {7}


def test_bad_requests():
    for options, message in [
        ({"by": "donr"}, "The nearest name is 'donor'"),
        ({"by": "dose.year"}, "needs one time"),
        ({"level": "cluster"}, "level must be one of 'node', 'group'"),
        ({"statistics": "q101"}, "not 'q101'"),
        ({"values": "donor"}, "not a number"),
    ]:
        with refused(message):
            SOM_.summarize(FRAME, **options)
    with distsom.connect(memory_limit="2MB"), refused("at least 900 × 9 rows, but there is memory for"):
        SOM_.summarize(FRAME, by="other")


@pytest.mark.parametrize("model", [SOM((3, 3)), KMeans(4, random_state=0)])
def test_outliers_lie_beyond_their_nodes_quantile(model):
    X = blobs(900, 2, 4)[0]
    rows = model.fit(X).fit_outliers(ragged(X), 0.9).assign(X)
    distances = rows.groupby(model.labels_).distance
    has_enough = distances.transform("size") > 100  # Smaller nodes pool their distances.
    assert has_enough.mean() > 0.5
    assert rows.outlier[has_enough].equals((rows.distance > distances.transform("quantile", 0.9))[has_enough])
    model.save("m.npz")
    assert np.isfinite(model.outlier_limits_).all() and distsom.load_model("m.npz").assign(X + 100).outlier.all()
    assert "outlier" not in model.fit(X).assign(X)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("by", "weight", "where"), [(None, None, None), ("dose", "w", None), (None, None, "other > 0.3 and not 0 < n < 8")]
)
def test_transitions_cross_the_edges_of_blocks(by, weight, where, lazy):
    frame = FRAME.assign(
        n=range(len(FRAME)), dose=np.arange(len(FRAME)) // 90 % 2, other=FRAME.other.mask(FRAME.index < 9, 1)
    )
    options = {"features": ["a", "b"], "weight": weight, "where": where}
    data = (
        open_dataset(dd.from_pandas(frame, chunksize=7 * 13), **options) if lazy else in_ragged_files(frame, **options)
    )
    weights = frame.w if weight else pd.Series(1, frame.index)
    node = np.where((weights > 0) & (frame.eval(where) if where else True), SOM_.predict(frame), -1)
    counts, hits = np.zeros((9, 9)), np.bincount(node + 1, weights, 10)[1:]
    for row in range(len(frame) - 1):
        if min(node[row : row + 2]) >= 0 and (not by or frame.dose[row] == frame.dose[row + 1]):
            counts[node[row], node[row + 1]] += weights[row]
    found = SOM_.transitions(data, by=by)
    np.testing.assert_array_equal(found.counts, counts)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(found.probabilities, counts / counts.sum(axis=1, keepdims=True))
        np.testing.assert_allclose(found.mean_dwell, hits / (hits - counts.diagonal()))


def test_the_mean_dwell_is_the_mean_length_of_a_run():
    found = SOM.from_codebook([[[0], [1], [9]]]).transitions(ragged(np.array([[0.0, 0, 0, 1, 0, 1, 1]]).T))
    np.testing.assert_array_equal(found.mean_dwell, [2, 1.5, np.nan])


def test_a_composite_is_aligned_by_coordinate(rng):
    times = pd.date_range("2020-01-01", periods=60)
    heights = xr.DataArray(rng.random((60, 2, 2)), {"time": times}, ["time", "y", "x"])
    rain = xr.DataArray(rng.random((3, 60)), {"x": [5, 6, 7], "time": times}, ["x", "time"], name="rain")
    rain[0, ::2], rain[1] = np.nan, np.nan
    data = open_dataset(heights, sample_dims="time")
    som = SOM((2, 2)).fit(data)
    node = data.unstack_samples(som.predict(data)).compute().rename("node")
    found = som.composite(data, rain.isel(time=slice(None, None, -1)).chunk(time=7))
    assert found.dims == ("row", "column", "x") and found.name == "rain"
    np.testing.assert_allclose(found.to_numpy().reshape(4, 3), rain.groupby(node).mean().transpose("node", "x"))
    with pytest.warns(UserWarning, match="lacks 10 of the 60"):
        assert isinstance(som.composite(heights, rain[:, 10:].to_dataset()), xr.Dataset)
    with refused("share no value of 'time'"):
        som.composite(data, rain.assign_coords(time=times + pd.Timedelta(hours=12)))


def test_kept_columns_stand_beside_the_results_and_text_stays_text():
    data = in_ragged_files(FRAME.assign(node=5), features=["a", "b"])
    rows = SOM_.assign(data, keep=["file", "donor", "node", "a"]).compute()
    assert list(rows)[:5] == ["file", "donor", "node_input", "a", "node"] and rows.file.iloc[-1] == "4.parquet"
    np.testing.assert_array_equal(rows.a.astype(float), FRAME.a)
    SOM_.save("m.npz")
    run("predict", "m.npz", "rows", "-o", "out.csv", "--keep", "donor,dose")
    run(
        "summarize",
        "m.npz",
        "rows",
        "-o",
        "table.csv",
        "--by",
        "donor",
        "--level",
        "group",
        "--statistics",
        "median,q90",
    )
    assert "'=x" in set(pd.read_csv("out.csv").donor) & set(pd.read_csv("table.csv").donor)
    assert (
        run("summarize", "m.npz", "rows", "--by", "donor", "--level", "group", "--statistics", "median,q90")
        == Path("table.csv").read_text()
    )
