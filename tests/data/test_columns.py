"""Columns go by name, one that has had a role is no feature, and a fit names those that it left out by guessing."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
import zarr

import distsom
from distsom import KMeans, RBFClassifier, RBFRegressor, open_dataset
from tests.support import refused

pytestmark = pytest.mark.usefixtures("in_tmp")
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table, lambda columns: pd.DataFrame(columns).to_records(index=False)]


def test_a_column_that_has_had_a_role_stays_out(rng):
    frame = pd.DataFrame({"noise": rng.random(400), "kind": rng.integers(2, size=400), "w": 1.0, "other": 2.0})
    data = open_dataset(frame, label="kind", weight="w")
    model = RBFClassifier(5, random_state=0).fit(data, frame.kind.to_numpy(), sample_weight="other")
    assert model.feature_names_in_.tolist() == ["noise"] and model.score(data) < 0.65
    unnamed = open_dataset(frame.to_numpy(), label="1", weight="2")
    assert KMeans(2).fit(unnamed, sample_weight=np.ones(400)).n_features_in_ == 2
    data.write("t.zarr")
    assert open_dataset("t.zarr", label="other").feature_names == ["noise"]


@pytest.mark.parametrize("frame", FRAMES)
def test_every_kind_of_frame_goes_by_name(frame):
    rows, swapped = {"a": [0.0, 1, 10, 11], "b": [5.0, 5, 0, 0]}, {"b": [5.0, 0], "a": [0.0, 10]}
    model = KMeans(2, init=frame(swapped)).fit(frame(rows))
    assert model.cluster_centers_.tolist() == [[0.5, 5], [10.5, 0]] and model.predict(frame(swapped)).tolist() == [0, 1]
    assert RBFRegressor(centers=frame(swapped)).fit(frame(rows), [1, 1, 2, 2]).centers_.tolist() == [[0, 5], [10, 0]]
    som = distsom.SOM((1, 2), init=frame(swapped), sigma_start=0.01, n_epochs=1).fit(frame(rows))
    assert som.codebook_.tolist() == [[[0.5, 5], [10.5, 0]]]
    with refused("init lacks the features 'b'"):
        KMeans(2, init=frame({"a": [0.0, 1], "c": [0.0, 1]})).fit(frame(rows))


def test_a_series_of_another_library_is_a_plain_column():
    model = RBFClassifier(2).fit(pl.DataFrame({"a": [0.0, 9]}), pl.Series(["p", "q"]), pa.chunked_array([[1, 2]]))
    assert model.predict([[8.0]]).tolist() == ["q"]


def test_targets_go_by_name(rng):
    X = rng.random((60, 1))
    y = pd.DataFrame({"up": X[:, 0], "down": -5 * X[:, 0]})
    model = RBFRegressor(8, random_state=0).fit(X, y)
    assert model.score(X, y[["down", "up"]]) == model.score(X, y) > 0.99


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_zarr_field_has_one_order_of_variables():
    xr.Dataset({name: (("t", "x"), np.ones((2, 1))) for name in "hcafbgde"}).to_zarr("t.zarr")
    orders = {tuple(open_dataset("t.zarr", sample_dims="t").feature_names) for _ in range(10)}
    assert orders == {tuple(f"{name}[x=0]" for name in "abcdefgh")}


def test_a_models_patterns_are_placed_by_name(rng):
    field = xr.Dataset({name: (("t", "lat"), rng.random((9, 3))) for name in "uv"}, {"lat": [10, 20, 30]})
    data = open_dataset(field, sample_dims="t")
    changed = open_dataset(field[["v", "u"]].isel(lat=slice(None, None, -1)), sample_dims="t")
    for model in (distsom.SOM((1, 1)).fit(data), KMeans(1).fit(data)):
        xr.testing.assert_allclose(changed.unstack_features(model).squeeze().sortby("lat"), field.mean("t"))
    with refused("no cells of the field: 'u.lat=30.'"):
        open_dataset(field.isel(lat=[0, 1]), sample_dims="t").unstack_features(model)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ("1.1 1.2 1.10", ["1.1", "1.10", "1.2"]),
        ("01 1 2", ["01", "1", "2"]),
        ("01 02 03", [1, 2, 3]),
        ("3 2 1", [1, 2, 3]),
    ],
)
def test_labels_are_text_only_if_their_numbers_would_collide(labels, classes):
    Path("t.csv").write_text("x,kind\n" + "".join(f"{i},{label}\n" for i, label in enumerate(labels.split())))
    open_dataset("t.csv", label="kind").write("t.zarr")
    for arguments in (("t.csv", "kind"), (open_dataset("t.csv"), "kind"), ("t.zarr",)):
        model = RBFClassifier(3, ridge=1e-6).fit(*arguments)
        assert model.classes_.tolist() == classes
    Path("one.csv").write_text(f"x,kind\n0,{labels.split()[0]}\n")
    assert model.score("one.csv", "kind") == 1


def test_targets_that_are_spelt_in_two_ways_stay_numbers():
    Path("t.csv").write_text("x;y\n0;1,5\n1;1,50\n")
    assert RBFRegressor(2, ridge=1).fit("t.csv", "y").predict([[0.0]]) == pytest.approx(1.5)


def test_every_fit_names_what_it_left_out_by_guessing():
    Path("t.csv").write_text("id,size,x,none,kind\n1,42.5 mm,1,,a\n2,43 mm,2,,b\n")
    pq.write_table(pa.table({"features": [{"type": 1, "values": [1.0]}] * 2, "label": [0.0, 1]}), "t.parquet")
    group = zarr.open_group("t.zarr")
    group["x"], group["short"] = np.ones((2, 2)), np.ones(1)
    for data, messages in [
        (
            open_dataset("t.csv", label="kind"),
            ["not numeric were left out: 'size'.", "'id (row index)', 'none (empty)'"],
        ),
        ("t.parquet", ["not numeric were left out: 'features'"]),
        ("t.zarr", ["'short (of another length)'"]),
        (open_dataset("t.csv", features="x"), []),
    ]:
        for model in (KMeans(1), distsom.SOM((1, 1))):
            with warnings.catch_warnings(record=True, action="always") as caught:
                model.fit(data)
            assert all(text in str(found.message) for text, found in zip(messages, caught, strict=True))
            assert all(found.filename == __file__ for found in caught)
