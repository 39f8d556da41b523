"""Columns that only pass through a job keep their source's type and spelling."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr

from distsom import KMeans, open_dataset

N_ROWS = 60
SPELLINGS = {
    "zip": ["00501", "10001"],
    "version": ["1.1", "1.10"],
    "account": ["12345678901234567890123", "12345678901234567890124"],
}


@pytest.fixture
def frame():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(N_ROWS, 2)), columns=["a", "b"])


@pytest.fixture
def spelt(frame, tmp_path):
    cells = {name: two * (N_ROWS // 2) for name, two in (SPELLINGS | {"price": ["1.50", "2.25"]}).items()}
    frame.assign(**cells).to_csv(tmp_path / "rows.csv", index=False)
    return open_dataset(tmp_path / "rows.csv", features=["a", "b"])


@pytest.fixture
def embedded(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(N_ROWS, 4)).astype(np.float16)
    pq.write_table(
        pa.table({"embedding": pa.FixedSizeListArray.from_arrays(vectors.ravel(), 4)}), tmp_path / "e.parquet"
    )
    return tmp_path / "e.parquet"


def fitted(data):
    return KMeans(2, random_state=0).fit(data)


@pytest.mark.parametrize("job", ["keep", "convert"])
def test_text_keeps_its_spelling_unless_a_number_loses_nothing(spelt, tmp_path, job):
    if job == "keep":
        fitted(spelt).predict_to(spelt, tmp_path / "out.parquet", keep=[*SPELLINGS, "price"])
    else:
        spelt.write(tmp_path / "out.parquet")
    written = pd.read_parquet(tmp_path / "out.parquet").head(2)
    assert written[list(SPELLINGS)].to_dict("list") == SPELLINGS
    assert written["price"].tolist() == [1.5, 2.25]


@pytest.mark.parametrize("name", SPELLINGS)
def test_groups_are_told_apart_by_their_spelling(spelt, name):
    assert fitted(spelt).summarize(spelt, by=name)[name].unique().tolist() == SPELLINGS[name]


def test_a_feature_is_a_number_however_it_is_spelt(spelt, tmp_path):
    data = open_dataset(tmp_path / "rows.csv", features=["zip", "version"])
    np.testing.assert_allclose(KMeans(1).fit(data).cluster_centers_, [[5251, 1.1]], rtol=1e-6)


def test_a_general_rescaling_leaves_carried_columns_alone(frame, tmp_path):
    data = open_dataset(frame.assign(patient=[101, 102] * (N_ROWS // 2)), features=["a", "b"], rescale="arcsinh(x / 5)")
    model = fitted(data)
    model.predict_to(data, tmp_path / "out.parquet", keep="patient")
    assert pd.read_parquet(tmp_path / "out.parquet")["patient"].head(2).tolist() == [101, 102]
    assert model.summarize(data, by="patient")["patient"].unique().tolist() == [101, 102]


def test_a_condition_on_large_whole_numbers_is_exact_beside_a_null(tmp_path):
    table = pa.table({"key": [2**60, 2**60 + 1, None], "a": [1.0, 2.0, 4.0]})
    pq.write_table(table, tmp_path / "rows.parquet")
    data = open_dataset(tmp_path / "rows.parquet", features=["a"], where=f"key == {2**60 + 1}")
    assert KMeans(1).fit(data).cluster_centers_.tolist() == [[2.0]]


@pytest.mark.parametrize("read", [pd.read_parquet, pl.read_parquet, pq.read_table, dd.read_parquet])
@pytest.mark.parametrize("kind", [pa.list_(pa.float32()), pa.list_(pa.float32(), 4)])
def test_a_list_column_gives_one_result_through_any_library(tmp_path, read, kind):
    vectors = np.random.default_rng(0).normal(size=(N_ROWS, 4)).astype(np.float32)
    pq.write_table(pa.table({"embedding": pa.array(vectors.tolist(), kind)}), path := tmp_path / "e.parquet")
    model = fitted(path)
    np.testing.assert_array_equal(np.asarray(model.predict(read(path))), np.asarray(model.predict(path)))


@pytest.mark.parametrize("job", ["keep", "convert"])
def test_a_vector_stays_one_column_of_its_own_type(embedded, tmp_path, job):
    if job == "keep":
        fitted(embedded).predict_to(embedded, tmp_path / "out.parquet", keep="embedding")
    else:
        open_dataset(embedded).write(tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["embedding"].equals(pq.read_table(embedded)["embedding"])


def test_a_batch_of_no_rows_gives_no_results(frame, embedded):
    assert len(fitted(frame).predict(frame.iloc[:0])) == 0
    assert len(fitted(embedded).predict(pd.read_parquet(embedded).iloc[:0])) == 0
    model, batches = fitted(frame), dd.from_pandas(frame, npartitions=3).query("index >= 20")
    labels = batches.map_partitions(lambda rows: pd.Series(model.predict(rows), rows.index), meta=(None, "int32"))
    assert labels.compute().tolist() == model.predict(frame.iloc[20:]).tolist()


def test_a_frame_whose_numbers_are_mostly_bounds_is_refused_as_text_is(frame):
    levels = ["<0.5" if row % 5 < 3 else str(row) for row in range(N_ROWS)]
    with pytest.raises(ValueError, match=r"<0\.5"):
        fitted(frame.assign(level=levels))


def test_whole_numbers_that_a_grid_would_round_are_refused(tmp_path):
    field = xr.Dataset(
        {"level": (("time", "x"), np.random.default_rng(0).random((8, 3))), "key": ("time", [2**60 + 1] * 8)}
    )
    data = open_dataset(field, sample_dims="time", features="level")
    with pytest.raises(ValueError, match="round the large whole numbers of the column 'key'"):
        fitted(data).predict_to(data, tmp_path / "out.nc", keep="key")


@pytest.mark.parametrize("read", [str, pl.read_parquet, pq.read_table])
def test_whole_numbers_beside_a_null_stay_exact(frame, tmp_path, read):
    keys = [None, *range(2**60, 2**60 + N_ROWS - 1)]
    pq.write_table(pa.Table.from_pandas(frame).append_column("key", [keys]), path := tmp_path / "rows.parquet")
    fitted(frame).predict_to(read(path), tmp_path / "out.parquet", keep="key")
    assert pq.read_table(tmp_path / "out.parquet")["key"].to_pylist() == keys
    assert fitted(frame).summarize(read(path), by="key")["key"].dropna().unique().tolist() == keys[1:]


@pytest.mark.parametrize("read", [str, pl.read_parquet, pd.read_parquet])
@pytest.mark.parametrize("lists", [[[]] + [[1, 2]] * (N_ROWS - 1), [["a", "b"]] * N_ROWS])
def test_lists_that_are_no_vectors_pass_through(frame, tmp_path, read, lists):
    frame.assign(tokens=lists).to_parquet(path := tmp_path / "rows.parquet")
    fitted(frame).predict_to(read(path), tmp_path / "out.parquet", keep="tokens")
    assert pq.read_table(tmp_path / "out.parquet")["tokens"].to_pylist() == lists


def test_lists_that_are_all_empty_pass_through(frame, tmp_path):
    tokens = pa.array([[]] * N_ROWS, pa.list_(pa.int64()))
    pq.write_table(pa.Table.from_pandas(frame).append_column("tokens", tokens), path := tmp_path / "rows.parquet")
    fitted(frame).predict_to(path, tmp_path / "kept.parquet", keep="tokens")
    open_dataset(path).write(tmp_path / "converted.parquet")
    for name in ("kept.parquet", "converted.parquet"):
        assert pq.read_table(tmp_path / name)["tokens"].to_pylist() == tokens.to_pylist()


def test_nested_text_from_polars_passes_through_a_condition(frame, tmp_path):
    notes = [{"tags": ["a", str(row)]} for row in range(N_ROWS)]
    data = open_dataset(pl.from_pandas(frame).with_columns(note=pl.Series(notes)), where="a > 0")
    fitted(data).predict_to(data, tmp_path / "out.parquet", keep="note")
    assert pq.read_table(tmp_path / "out.parquet")["note"].to_pylist() == [
        notes[row] for row in frame.index[frame.a > 0]
    ]
