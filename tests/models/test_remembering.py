"""A model applies its recipe exactly once, and recalls its columns' roles."""

import pickle
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import distsom
from distsom import SOM, KMeans, RBFClassifier, RBFNetwork, RBFRegressor, open_dataset
from distsom._cli import cli
from tests.raw import RECIPE, in_pandas, raw_table
from tests.support import bits, refused, run

pytestmark = [pytest.mark.usefixtures("in_tmp"), pytest.mark.filterwarnings("ignore:Columns")]
RAW, LEVELS = raw_table(), ["east", "north", "west"]
NEW = raw_table(200, 1).query("site != 'east'").reset_index(drop=True)
ROLES = {"label": "z", "id": "key"}
MODELS = [
    SOM((2, 3), missing="ignore"),
    KMeans(4, missing="ignore", random_state=0),
    RBFRegressor(5, normalization="none", missing="ignore", random_state=0),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_the_recipe_is_applied_once_on_every_path(model):
    expected = clone(model).fit(in_pandas(RAW), RAW.z).transform(in_pandas(NEW, levels=LEVELS))
    clone(model).fit(open_dataset(RAW, **ROLES, **RECIPE)).save("m.npz")
    NEW.to_csv("new.csv", index=False)
    alike = open_dataset("new.csv", **ROLES, **RECIPE | {"rescale": "arcsinh((x)/5.0)"})
    alike.write("new.zarr"), alike.write("new.parquet")
    paths = [
        "new.csv",
        ["new.csv"],
        open_dataset("new.csv"),
        alike,
        "new.zarr",
        "new.parquet",
        open_dataset("new.zarr", **RECIPE),
    ]
    frames = [NEW, NEW[["site", "count", "g", "u"]], dd.from_pandas(NEW, npartitions=3)]
    loaded = distsom.load_model("m.npz")
    for fitted in (loaded, pickle.loads(pickle.dumps(loaded))):
        for data in [*paths, *frames]:
            np.testing.assert_allclose(fitted.transform(data), expected, atol=1e-9)
    assert list(loaded.assign("new.csv")["id"]) == list(NEW.key)
    assert loaded.evaluate("new.csv").n_samples == len(NEW)


@pytest.mark.parametrize("path", ["t.zarr", "t.parquet"])
def test_a_model_of_a_converted_file_takes_raw_rows(path):
    open_dataset(RAW, **ROLES, **RECIPE).write(path)
    model = KMeans(3, missing="ignore").fit(path)
    np.testing.assert_allclose(model.transform(RAW), model.transform(path))
    with refused(r"has the recipe \(.*x / 5.*\), but .* has another: \(rescale='log\(x\)'\)"):
        open_dataset(path, rescale="log(x)")


def test_what_does_not_fit_the_recipe_is_refused():
    model = KMeans(3, missing="ignore").fit(open_dataset(RAW, **ROLES, **RECIPE))
    open_dataset(NEW, rescale="x / 2").write("other.parquet")
    for data in (open_dataset(NEW, rescale="x / 2"), "other.parquet"):
        with refused(r"(?=.*arcsinh\(x / 5\))(?=.*x / 2)"):
            model.predict(data)
    with refused("no column 'g'"):
        model.predict(NEW.drop(columns="g"))
    with refused("needs columns by name"):
        model.predict(in_pandas(RAW))


def test_an_unseen_level_is_ignored_like_a_missing_cell_with_a_warning():
    model = KMeans(3, missing="ignore").fit(open_dataset(NEW, **ROLES, **RECIPE))
    plain = SOM.from_codebook(model.cluster_centers_[None], missing="ignore")
    expected = plain.transform(in_pandas(RAW, levels=["north", "west"]))
    for data in (RAW, dd.from_pandas(RAW, npartitions=1)):
        with pytest.warns(UserWarning, match="'site' has levels that the fit never saw.*'east'") as caught:
            np.testing.assert_allclose(model.transform(data), expected)
        assert len(caught) == 1


def test_where_belongs_to_the_data_and_may_use_the_models_columns():
    KMeans(3, missing="ignore").fit(open_dataset(RAW, where="count == 1", **ROLES, **RECIPE)).save("m.npz")
    NEW.to_csv("new.csv", index=False)
    assert len(distsom.load_model("m.npz").predict(NEW)) == len(NEW)
    run("predict", "m.npz", "new.csv", "-o", "out.csv", "--where", "ug > 0")
    assert pd.read_csv("out.csv")["id"].tolist() == NEW.query("u != 99 and u > g").key.tolist()


def test_a_feature_is_rescaled_as_it_was_in_the_fit():
    frame = pd.DataFrame({"index": [1.0, 2], "a": [3.0, 4]})
    frame.to_parquet("t.parquet")
    for fit_on, use_on in (("t.parquet", frame), (frame, "t.parquet")):
        model = KMeans(2).fit(open_dataset(fit_on, features=["index", "a"], rescale="x * 10"))
        assert model.score(use_on) == 0


def test_a_step_that_only_made_the_label_is_not_needed_to_predict():
    frame = RAW.dropna()
    model = RBFRegressor(5).fit(open_dataset(frame, derive={"t": "log1p(abs(z))"}, label="t", features=["u", "g"]))
    np.testing.assert_array_equal(model.predict(frame[["u", "g"]]), model.predict(frame))
    assert model.score(frame) > 0.5


def test_roles_are_recalled_without_a_recipe_too():
    frame = RAW.dropna().assign(w=lambda f: f["count"] + 1.0)
    frame.to_csv("t.csv", index=False)
    data = open_dataset("t.csv", features=["u", "g"], label="site", weight="w", id="key")
    SOM((2, 2)).fit(data).save("som.npz")
    som = distsom.load_model("som.npz")
    for source in ("t.csv", frame, open_dataset("t.csv")):
        assert list(som.assign(source)["id"]) == list(frame.key)
        assert som.evaluate(source).to_dict() == som.evaluate(data).to_dict()
        assert som.summarize(source)["count"].sum() == frame.w.sum()
    som.predict_to("t.csv", "out.parquet")
    assert list(pd.read_parquet("out.parquet")["id"]) == list(frame.key)
    assert som.evaluate(frame[["u", "g"]]).hits.sum() == len(frame)
    run("report", "som.npz", "t.csv", "-o", "r.html")
    assert "Purity" in Path("r.html").read_text()
    network = RBFClassifier(5).fit(data)
    assert network.score("t.csv") == network.score(data)
    array = frame[["u", "g", "count"]].to_numpy()
    assert len(KMeans(2).fit(open_dataset(array, label="2")).predict(array)) == len(array)


def test_sample_dims_are_recalled(rng):
    field = xr.DataArray(rng.random((8, 2, 3)), dims=["time", "y", "x"], name="t")
    field.to_netcdf("t.nc")
    model = KMeans(2).fit(data := open_dataset(field, sample_dims="time"))
    assert np.array_equal(model.predict("t.nc"), model.predict(data)) and len(model.predict(field)) == 8


@pytest.mark.parametrize(
    "make",
    [
        lambda start: SOM(init=start, n_epochs=2, sigma_start=0.7, missing="ignore"),
        lambda start: KMeans(6, init=start, max_iter=1, missing="ignore"),
        lambda start: RBFRegressor(centers=start, missing="ignore"),
    ],
)
def test_a_fitted_model_is_a_start_through_clone_and_save(make):
    data = open_dataset(RAW, **ROLES, **RECIPE)
    first = SOM((2, 3), normalization="zscore", missing="ignore", feature_weights={"site": 2}).fit(data)
    second = clone(make(first)).fit(RAW[::2], checkpoint="fit.ckpt")
    if hasattr(second, "labels_"):
        assert np.mean(second.predict(RAW) == first.predict(RAW)) > 0.8
    else:
        np.testing.assert_allclose(second.prototypes(), first.prototypes().reshape(6, -1))
    second.save("m.npz")
    for twin in (distsom.load_model("m.npz"), pickle.loads(pickle.dumps(second))):
        np.testing.assert_array_equal(twin.transform(NEW), second.transform(NEW))
        np.testing.assert_array_equal(
            clone(twin).fit(RAW[::2], checkpoint="fit.ckpt").transform(NEW), second.transform(NEW)
        )
    with refused("'zscore', which carries over"):
        make(first).set_params(normalization="robust").fit(RAW)


def test_other_starts(rng):
    X = rng.normal(size=(200, 3)) * [1, 10, 100]
    first = KMeans(4, normalization="zscore", feature_weights=[1, 4, 9], random_state=0).fit(X)
    np.testing.assert_allclose(RBFNetwork(centers=first).fit(X, X[:, 0]).prototypes(), first.prototypes())
    reweighted = RBFRegressor(centers=first, feature_weights=[1, 1, 1]).fit(X, X[:, 0])
    np.testing.assert_allclose(reweighted.prototypes(), first.prototypes())
    with pytest.raises(NotFittedError):
        KMeans(4, init=KMeans(4)).fit(X)


def test_a_model_file_cannot_smuggle_in_code_or_a_step():
    KMeans(3, missing="ignore").fit(open_dataset(RAW, **ROLES, **RECIPE)).save("m.npz")
    entries = dict(np.load("m.npz"))
    for old, new, message in ((b"u - g", b"exec('1')", "no function 'exec'"), (b'"rescale"', b'"run"', "step.*'run'")):
        np.savez("bad.npz", **entries | {"header": np.frombuffer(entries["header"].tobytes().replace(old, new), "u1")})
        with refused(f"damaged.*{message}"):
            distsom.load_model("bad.npz")


def test_the_whole_job_from_the_command_line():
    RAW.drop(columns=["z", "key"]).to_csv("raw.csv", index=False)
    NEW.to_csv("other-raw.csv", index=False)
    flags = ["--missing-values", 99, "--derive", "ug=u - g", "--categorical", "site", "--rescale", "arcsinh(x / 5)"]
    model = [
        "--normalization",
        "zscore",
        "--missing",
        "ignore",
        "--random-state",
        0,
        "--feature-weights",
        "ug=2,site=0.5",
    ]
    run("fit", "kmeans", "raw.csv", "-o", "m.npz", *flags, *model)
    run("predict", "m.npz", "other-raw.csv", "-o", "clusters.csv")
    weights = [1, 1, 1, 2, 0.5, 0.5, 0.5]
    expected = KMeans(normalization="zscore", missing="ignore", random_state=0, feature_weights=weights).fit(
        in_pandas(RAW)
    )
    assert pd.read_csv("clusters.csv").cluster.tolist() == expected.predict(in_pandas(NEW, levels=LEVELS)).tolist()
    assert "u - g" in run("info", "m.npz") and "u - g" in run("info", "raw.csv", *flags)
    run("fit", "kmeans", "other-raw.csv", "raw.csv", "-o", "n.npz", "--init", "m.npz", fails=True)
    run("fit", "kmeans", "other-raw.csv", "-o", "n.npz", "--init", "m.npz", "--missing", "skip")
    assert bits(distsom.load_model("n.npz").init) == bits(distsom.load_model("m.npz"))


@pytest.mark.parametrize("kind", [["som"], ["kmeans"], ["rbf", "--label", "y"]])
def test_the_command_line_warns_of_rows_in_other_units(kind, rng):
    frame = pd.DataFrame(rng.normal(size=(2000, 3)), columns=["a", "b", "y"])
    frame.to_parquet("t.parquet"), (frame * 100).to_parquet("other.parquet")
    run("fit", kind[0], "t.parquet", "-o", "m.npz", *kind[1:])
    for name, expected in (("t.parquet", False), ("other.parquet", True)):
        printed = CliRunner().invoke(cli, ["predict", "m.npz", name, "-o", "out.csv", "-q"]).stderr
        assert ("times as far from their nodes" in printed) == expected
