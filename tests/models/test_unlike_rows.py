"""New rows that are unlike those of the fit: in other units, with other levels, or thinned out by `where`."""

import tracemalloc
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import distsom
from distsom import KMeans, open_dataset
from tests.support import blobs, refused, run

pytestmark = pytest.mark.usefixtures("in_tmp")
RAW = pd.DataFrame(np.exp(blobs(600)[0] / 3) * 100, columns=list("abcd"))


@pytest.mark.parametrize("rescale", ["arcsinh(x / 5)", "x * 1000", "x / 50", {"a": "x * 5"}])
@pytest.mark.parametrize("model", [KMeans(8, random_state=0), distsom.SOM((3, 3))], ids=["kmeans", "som"])
def test_rescaled_rows_are_refused_by_a_model_of_raw_ones_and_taken_by_one_of_rows_prepared_by_hand(model, rescale):
    rescaled = open_dataset(RAW, rescale=rescale)
    with refused("without a recipe, but these rows are rescaled.*prepared_alike=True"):
        model.fit(RAW).predict(rescaled)
    with warnings.catch_warnings(action="ignore"):
        assert len(model.predict(open_dataset(RAW, rescale=rescale, prepared_alike=True))) == len(RAW)
    rescaled.write("rescaled.parquet")
    by_hand = pd.read_parquet("rescaled.parquet")
    expected = model.fit(by_hand).predict(by_hand)
    with warnings.catch_warnings(action="error"):
        np.testing.assert_array_equal(model.predict(rescaled), expected)
        np.testing.assert_array_equal(model.predict("rescaled.parquet"), expected)
        np.testing.assert_array_equal(model.predict(open_dataset(RAW[:1], rescale=rescale)), expected[:1])


@pytest.mark.parametrize("rescale", ["arcsinh(x / 5)", "x * 1000"])
def test_so_is_a_file_that_was_converted_with_a_rescaling(rescale):
    open_dataset(RAW, rescale=rescale).write("rescaled.zarr")
    with refused("without a recipe, but these rows are rescaled"):
        KMeans(8, random_state=0).fit(RAW).predict("rescaled.zarr")


def test_raw_rows_that_crowd_near_a_node_do_not_pass_for_the_models_own(rng):
    small = pd.DataFrame(rng.normal(size=(500, 2)) / 100, columns=["a", "b"])
    model = distsom.SOM((5, 5)).fit(small * 100)
    np.testing.assert_array_equal(model.predict(open_dataset(small, rescale="x * 100")), model.labels_)


@pytest.mark.parametrize(
    "use",
    [
        KMeans.predict,
        KMeans.transform,
        KMeans.assign,
        KMeans.score,
        KMeans.evaluate,
        KMeans.summarize,
        lambda model, rows: model.predict_to(rows, "out.csv"),
        lambda model, rows: model.predict(dd.from_pandas(rows, npartitions=3)).compute(),
    ],
)
def test_far_rows_draw_one_warning_in_python_too(use):
    model = KMeans(8, random_state=0).fit(RAW)
    with pytest.warns(UserWarning, match=r"These rows lie [\d,]+ times as far") as found:
        use(model, RAW * 1000)
    assert len(found) == 1
    with warnings.catch_warnings(action="error"):
        use(model, RAW)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.filterwarnings("ignore:.*never saw")
def test_a_level_that_the_fit_never_saw_is_a_missing_cell(lazy):
    sites = pd.DataFrame({"x": [0.0, 0, 1, 1], "site": ["north", "north", "south", "south"]})
    model, new = KMeans(2, random_state=0).fit(open_dataset(sites, categorical="site")), sites.replace("south", "South")
    new = dd.from_pandas(new, npartitions=1) if lazy else new
    with refused(r'row 3: .*level that the fit never saw.*missing="ignore"'):
        np.asarray(model.predict(new))
    np.testing.assert_array_equal(model.set_params(missing="ignore").predict(new), model.labels_)
    assert np.asarray(model.set_params(missing="skip").predict(new)).tolist()[2:] == [-1, -1]


def test_results_under_where_say_which_rows_they_are_of():
    frame = pd.DataFrame({"x": [1.0, 5, 2, 7, 3, 9, 4, 0, 1, 2], "key": list("abcdefghij")})
    model, kept = distsom.SOM.from_codebook([[[0.0], [9.0]]]), np.flatnonzero(frame.x < 5).tolist()
    for number in (0, 1):
        frame[5 * number :][:5].to_csv(f"part{number}.csv", index=False)
    for source in ("part*.csv", frame, dd.from_pandas(frame, npartitions=3)):
        model.predict_to(open_dataset(source, where="x < 5"), "out.parquet")
        assert pd.read_parquet("out.parquet").source_row.tolist() == kept
    assert model.assign(open_dataset("part*.csv", where="x < 5")).compute().source_row.tolist() == kept
    run("explore", "part*.csv", "--where", "x < 5", "-o", "found")
    assert pd.read_parquet("found/rows.parquet").source_row.tolist() == kept
    for data in (frame, open_dataset(frame, where="x < 5", id="key")):
        assert "source_row" not in model.assign(data)


def test_the_memory_of_an_evaluation_grows_in_proportion_to_the_classes():
    peaks = []
    for n_classes in (500, 5000):
        rows, labels = np.arange(n_classes, dtype=float)[:, None], np.arange(n_classes)
        model = distsom.SOM.from_codebook([[[0.0], [9.0]]]).calibrate(rows, labels, task="classification")
        tracemalloc.start()
        quality = model.evaluate(rows[:200], labels[:200])
        assert f"array of {n_classes} × {n_classes}" in repr(quality)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 12 * peaks[0]
