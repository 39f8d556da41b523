import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import distsom
from distsom._data.writers.hive import HiveWriter
from distsom._data.writers.spills import Spills
from tests.support import blobs, counting, ragged, refused, rows_of, run, small_tasks


def read(folder):
    return ds.dataset(folder, partitioning="hive").to_table()


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("n_bytes", [3000, 2**26])
def test_every_row_lands_once_in_its_order_with_its_columns_as_they_were(n_bytes, kmeans, file, documents, tmp_path):
    with small_tasks(n_bytes):
        kmeans.predict_to(file, tmp_path / "out", partition_by="cluster", keep="*")
    expected = kmeans.assign(file).compute()
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    for cluster, own in expected.groupby("cluster"):
        parts = sorted((tmp_path / "out" / f"cluster={cluster}").iterdir())
        found = pa.concat_tables(pq.ParquetFile(part).read() for part in parts)
        assert found.select(documents.column_names).equals(documents.take(own.index.to_numpy()))
        assert found["distance"].to_pylist() == own.distance.tolist()
        assert len(parts) == 1 or n_bytes == 3000
    assert len(read(tmp_path / "out")) == len(documents)


def test_four_libraries_read_it(kmeans, file, tmp_path):
    with small_tasks(3000):
        kmeans.predict_to(file, tmp_path, partition_by="cluster", keep=["vector", "text"])
    expected, data = kmeans.assign(file).compute(), distsom.open_dataset(tmp_path, features="vector", id="id")
    for frame in (
        read(tmp_path).to_pandas(),
        dd.read_parquet(tmp_path).compute(),
        pl.read_parquet(tmp_path).to_pandas(),
        kmeans.assign(data).compute(),
        kmeans.assign(data, keep="cluster")
        .compute()
        .drop(columns="cluster")
        .rename(columns={"cluster_input": "cluster"}),
    ):
        assert frame.sort_values("id").cluster.astype(int).tolist() == expected.cluster.tolist()
    assert len(rows_of(distsom.open_dataset(tmp_path / "cluster=3", features="vector"))) == sum(expected.cluster == 3)


@pytest.mark.parametrize("level", ["node", "group"])
def test_a_map_is_cut_by_its_nodes_or_groups(level, som, file, tmp_path):
    som.predict_to(file, tmp_path, partition_by=level)
    expected = som.assign(file).compute()
    found = read(tmp_path).sort_by("id").to_pandas()[expected.columns]
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(f"{level}={n}" for n in set(expected[level]))


@pytest.mark.filterwarnings("ignore:Skipped")
def test_rows_without_a_cluster_land_too_and_a_bare_array_is_kept(tmp_path):
    X = blobs()[0]
    X[::10, 1] = np.nan
    model = distsom.KMeans(3, missing="skip", random_state=0).fit(X)
    model.predict_to(ragged(X), tmp_path, partition_by="cluster", keep="*")
    found = read(tmp_path).to_pandas()
    np.testing.assert_array_equal(np.stack(found.features[found.cluster == -1]), X[::10])
    assert len(found) == len(X)


def test_no_task_holds_a_cluster_that_has_half_the_rows(tmp_path, monkeypatch):
    X = np.random.default_rng(0).normal(size=(20_000, 4))
    X[::2] = 100
    model, sizes, read_spills = distsom.KMeans(50, random_state=0).fit(X), [], Spills.read
    monkeypatch.setattr(Spills, "read", lambda *given: sizes.append(len(found := read_spills(*given))) or found)
    with small_tasks(40_000):
        model.predict_to(X, tmp_path, partition_by="cluster", keep="*")
    assert max(sizes) <= 40_000 / 48
    assert np.bincount(read(tmp_path)["cluster"]).tolist() == np.bincount(model.labels_).tolist()
    assert len(files(tmp_path)) <= 52


def test_a_failure_leaves_the_earlier_output_and_success_replaces_it(kmeans, som, file, tmp_path, monkeypatch):
    som.predict_to(file, tmp_path / "out", partition_by="group")
    before, path_of = files(tmp_path), HiveWriter._file
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(HiveWriter, "_file", lambda self, value, n: 1 / (int(value) - 17) and path_of(self, value, n))
        kmeans.predict_to(file, tmp_path / "out", partition_by="cluster")
    assert files(tmp_path) == before
    kmeans.predict_to(file, tmp_path / "out", partition_by="cluster")
    assert len(files(tmp_path)) == 20


def test_a_lost_part_of_a_cluster_is_noticed(kmeans, file, tmp_path):
    with small_tasks(1000):
        kmeans.predict_to(file, tmp_path, partition_by="cluster", keep="*")
    next(tmp_path.rglob("part-00000001.parquet")).unlink()
    with refused("part-00000001.parquet"):
        distsom.open_dataset(tmp_path, features="vector")


def test_an_object_store_gets_a_marker_without_which_it_is_unfinished(kmeans, file, store):
    url, fs = store
    kmeans.predict_to(file, f"{url}/out", partition_by="cluster", keep="vector")
    assert len(fs.find(url)) == 21
    assert len(rows_of(distsom.open_dataset(f"{url}/out", features="vector"))) == 3000
    fs.rm(f"{url}/out/_SUCCESS")
    with refused("_SUCCESS"):
        distsom.open_dataset(f"{url}/out", features="vector")


def test_bad_input_is_refused_before_any_row_is_read(tmp_path):
    X, y = blobs()
    model, network = distsom.KMeans(3).fit(X), distsom.RBFClassifier(3).fit(X, y)
    (lazy, reads), out = counting(X), tmp_path / "out"
    (tmp_path / "mine").mkdir(), (tmp_path / "mine" / "notes.txt").write_text("mine")
    for message, call in {
        "partition_by.*'cluster'": lambda: model.predict_to(lazy, out, partition_by="node"),
        "no column.*'title'": lambda: model.predict_to(lazy, out, partition_by="cluster", keep="title"),
        "Name a folder": lambda: model.predict_to(lazy, tmp_path / "out.csv", partition_by="cluster"),
        "notes.txt": lambda: model.predict_to(lazy, tmp_path / "mine", partition_by="cluster"),
        "neither format": lambda: model.predict_to(lazy, out, partition_by="cluster", format="fcs"),
        "no cluster": lambda: network.predict_to(lazy, out, partition_by="cluster"),
        "by names 'name'": lambda: model.sample(lazy, 1, by="name"),
        "no column.*'text'": lambda: model.sample_to(lazy, tmp_path / "out.csv", 1, keep="text"),
        "n must": lambda: model.sample(lazy, 0),
        "pick must": lambda: model.sample(lazy, 1, pick="best"),
        "only lists '3'": lambda: model.sample(lazy, 1, only=[1, 3]),
        "within must": lambda: model.duplicates_to(lazy, tmp_path / "out.csv", within=-1),
        "no column.*'url'": lambda: model.duplicates_to(lazy, tmp_path / "out.csv", within=1, keep="url"),
        "out.zarr": lambda: model.duplicates_to(lazy, tmp_path / "out.zarr", within=1),
    }.items():
        with refused(message):
            call()
    assert not reads
    assert list(files(tmp_path)) == ["mine/notes.txt"]


def test_an_output_inside_the_input_is_refused(kmeans, documents, tmp_path):
    pq.write_table(documents, tmp_path / "a.parquet")
    for call in (
        lambda: kmeans.predict_to(tmp_path, tmp_path / "out", partition_by="cluster"),
        lambda: kmeans.sample_to(tmp_path, tmp_path / "out.parquet", 1),
        lambda: kmeans.duplicates_to(tmp_path, tmp_path / "out.parquet", within=1),
    ):
        with refused("input"):
            call()
    assert list(files(tmp_path)) == ["a.parquet"]


def test_a_star_keeps_every_column_of_text_as_it_is_spelt(in_tmp):
    (in_tmp / "in.csv").write_text("zip,x,cluster,note\n007,1.50,a,=1+1\n010,2.0,b,\n020,9,c,NA\n")
    run("fit", "kmeans", "in.csv", "--features", "x", "--id", "zip", "--n-clusters", 2, "-o", "m.npz")
    run("predict", "m.npz", "in.csv", "--keep", "*", "--partition-by", "cluster", "-o", "out")
    run("predict", "m.npz", "in.csv", "--keep", "*", "-o", "flat.parquet")
    found, flat = read("out").sort_by("id"), pq.read_table("flat.parquet")
    assert flat.column_names == ["id", "zip", "x", "cluster_input", "note", "cluster", "distance"]
    assert found.select(flat.column_names).to_pylist() == flat.to_pylist()
    assert (flat["zip"].to_pylist(), flat["x"].to_pylist()) == (["007", "010", "020"], [1.5, 2, 9])


@pytest.mark.filterwarnings("ignore:Skipped")
@pytest.mark.parametrize("groups", [[-1, 0, 1, 1], ["a", None, "b/c", "-1"], ["a", "b", "c", "d"]])
def test_no_group_shares_a_file_with_the_rows_that_have_no_node(groups, tmp_path):
    X = blobs()[0]
    X[:5, 0] = np.nan
    som = distsom.SOM((2, 2), missing="skip").fit(X)
    som.node_groups_ = np.reshape(groups, (2, 2))
    som.predict_to(X, tmp_path, partition_by="group")
    expected = ["-1" if pd.isna(group) else str(group) for group in som.assign(X).group]
    for frame in (pd.read_parquet(tmp_path), dd.read_parquet(tmp_path).compute()):
        assert frame.sort_values("source_row").group.astype(str).tolist() == expected
    som.node_groups_ = np.array([["b", "B"], ["c", "c"]])
    with refused("differ only in case"):
        som.predict_to(X, tmp_path, partition_by="group")


def test_a_copy_of_all_columns_has_the_features_of_its_source(in_tmp):
    X = blobs()[0]
    model = distsom.KMeans(3).fit(X)
    model.predict_to(X, "flat.parquet", keep="*")
    model.predict_to(X, "parts", keep="*", partition_by="cluster")
    model.sample_to(X, "sample.parquet", len(X))
    model.duplicates_to(X, "marked.parquet", within=0, keep="*")
    for path in in_tmp.iterdir():
        np.testing.assert_array_equal(np.sort(rows_of(path), axis=0), np.sort(X, axis=0))
    assert pd.read_parquet("sample.parquet").source_row.tolist() == list(range(len(X)))
