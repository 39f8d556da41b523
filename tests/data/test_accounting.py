"""Every row is accounted for, and data that changes under a job is refused."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
import zarr

import distsom
from distsom import open_dataset
from tests.support import before_each_pass, refused, rows_of

pytestmark = [pytest.mark.usefixtures("in_tmp"), pytest.mark.filterwarnings("error::UserWarning")]


def write(*paths, n_rows=100):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"x": np.arange(float(n_rows))}).to_parquet(path)


def touch(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("{}")


def test_parquet_is_known_in_any_case_and_without_a_suffix():
    write("d/a.parquet", "d/b.PARQUET", "d/000000_0")
    touch("d/_SUCCESS", "d/.a.parquet.crc", "d/.DS_Store", "d/README.md", "d/.ipynb_checkpoints/a.parquet")
    assert open_dataset("d").n_samples == 300
    write("d/000001_0.snappy")
    assert open_dataset("d/*").n_samples == 400


def test_links_to_files_and_folders_are_followed():
    write("d/a.parquet", "elsewhere/b.parquet", n_rows=10)
    Path("d/b.parquet").symlink_to("../elsewhere/b.parquet")
    assert open_dataset("d/*.parquet").n_samples == open_dataset("d").n_samples == 20
    Path("d/more").symlink_to("../elsewhere"), Path("d/loop").symlink_to(".")
    assert open_dataset("d").n_samples == 30
    Path("d/gone.parquet").symlink_to("nowhere")
    for source in ("d", "d/*.parquet"):
        with pytest.raises(FileNotFoundError, match=r"gone\.parquet"):
            open_dataset(source)


@pytest.mark.parametrize(
    ("other", "source", "named"),
    [
        ("d/more.csv", "d", "more.csv"),
        ("d/_2020.parquet", "d", "_2020.parquet"),
        ("d/_temporary/0/b.parquet", "d", "_temporary"),
        ("d/more/b.parquet", "d/*", "more"),
    ],
)
def test_what_is_not_read_is_named(other, source, named):
    write("d/a.parquet"), touch(other)
    with pytest.warns(UserWarning, match=f"were not read.*{named}"):
        assert open_dataset(source).n_samples == 100


def test_a_glob_reads_a_folder_that_is_named_like_its_files():
    write("d/a.parquet", "d/spark.parquet/part-0.parquet", "d/spark.parquet/part-1.parquet")
    assert open_dataset("d/*.parquet").n_samples == 300


def test_a_glob_of_folders_or_of_stores_reads_them():
    write("d/year=1/a.parquet", "d/year=2/a.parquet")
    assert open_dataset("d/year=*").n_samples == 200
    for name in "ab":
        zarr.create_array(f"z/{name}.zarr", data=np.ones((3, 2)))
    assert open_dataset("z/*.zarr").n_samples == open_dataset("z").n_samples == 6


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("t/_delta_log/00000000000000000000.json", "Delta Lake"),
        ("t/.hoodie/hoodie.properties", "Hudi"),
        ("t/metadata/v1.metadata.json", "Iceberg"),
        ("t/_spark_metadata/0", "Spark streaming"),
    ],
)
@pytest.mark.parametrize("source", ["t", "t/data", "t/data/year=1", "t/data/*/*.parquet", "."])
def test_table_formats_that_keep_dead_files_are_refused(log, kind, source):
    write("t/data/year=1/live.parquet", "t/data/year=1/dead.parquet"), touch(log)
    with refused(f"is a {kind} table|^t cannot be read as {kind}"):  # This Delta log is empty.
        open_dataset(source)


def convert(path):
    frame = pd.DataFrame({"x": np.random.default_rng(0).random(20_000), "kind": np.arange(20_000) // 15_000})
    open_dataset(frame, label="kind").write(path)


@pytest.mark.parametrize("number", [0, 1, 2])
def test_a_converted_folder_that_has_lost_a_part_is_refused(number):
    convert("d/")
    os.remove(f"d/part-0000000{number}.parquet")
    for source in ("d", "d/*.parquet"):
        with refused(f"lost 1 of its 3 parts: 'part-0000000{number}"):
            open_dataset(source)
    other = (number + 1) % 3
    assert open_dataset(f"d/part-0000000{other}.parquet").n_samples == open_dataset(f"d/*{other}.parquet").n_samples


def test_a_converted_store_that_has_lost_a_chunk_or_an_array_is_refused():
    convert("t.zarr")
    os.remove("t.zarr/kind/c/0")  # All its labels are 0, which is what an absent chunk reads as.
    with refused("'kind' of t.zarr lacks 1 of its 3 chunks"):
        open_dataset("t.zarr")
    shutil.rmtree("t.zarr/kind")
    with refused("lost the arrays 'kind'"):
        open_dataset("t.zarr")


SAVERS = {
    "t.npy": lambda rows: np.save("t.npy", rows),
    "t.parquet": lambda rows: pd.DataFrame(rows, columns=["a", "b"]).to_parquet("t.parquet"),
    "t.zarr": lambda rows: zarr.create_array("t.zarr", data=rows, overwrite=True),
    "t.nc": lambda rows: xr.DataArray(rows, dims=["t", "x"]).to_netcdf("new.nc") or os.replace("new.nc", "t.nc"),
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_file_that_is_replaced_or_deleted_after_opening_is_refused(name, rng):
    def opened():
        SAVERS[name](rng.random((50, 2)))
        return open_dataset(name, sample_dims="t" if name == "t.nc" else None)

    data, model = opened(), distsom.KMeans(2)
    lazy = model.fit(data).predict(data)
    SAVERS[name](rng.random((50, 2)))
    for job in (lambda: model.fit(data), lambda: model.predict_to(data, "out.csv"), lazy.compute):
        with refused(f"{name}.* has changed since it was opened"):
            job()
    data = opened()
    with refused(f"{name}.* has changed"), before_each_pass(lambda n: n == 2 and SAVERS[name](rng.random((9, 2)))):
        model.fit(data)
    data = opened()
    shutil.rmtree(name) if name == "t.zarr" else os.remove(name)
    with refused(f"{name}.* does not exist any more"):
        model.score(data)
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("path", "file"),
    [
        ("own.parquet", "own.parquet"),
        ("t.parquet", "t.parquet"),
        ("d/", "d/part-00000001.parquet"),
        ("t.zarr", "t.zarr/features/c/1/0"),
    ],
)
def test_a_flipped_bit_is_refused(path, file, rng):
    if path == "own.parquet":
        pq.write_table(pa.table({"x": rng.random(20_000)}), path, write_page_checksum=True, use_dictionary=False)
    else:
        convert(path)
    content = bytearray(Path(file).read_bytes())
    content[len(content) // 4] ^= 1
    Path(file).write_bytes(content)
    with refused("cannot be read as .*(checksum|CRC)"):
        distsom.KMeans(1).fit(path)


def save_field(path, days, **variables):
    times = {"time": pd.Timestamp("2000-01-01") + pd.to_timedelta(list(days), "D")}
    cells = {
        name: (("time", "x"), np.add.outer(list(days), [offset, offset + 0.5])) for name, offset in variables.items()
    }
    xr.Dataset(cells, times).to_netcdf(path)


def test_files_of_different_variables_and_times_make_whole_rows_in_time_order():
    save_field("u-a.nc", range(5, 10), u=0), save_field("u-b.nc", range(5), u=0), save_field("v.nc", range(10), v=100)
    data = open_dataset("*.nc", sample_dims="time")
    np.testing.assert_array_equal(rows_of(data), np.add.outer(range(10), [0, 0.5, 100, 100.5]))
    assert data.unstack_samples(np.zeros(10)).time.to_index().is_monotonic_increasing


def test_files_whose_times_overlap_or_do_not_match_are_refused():
    save_field("a.nc", range(5), u=0), save_field("b.nc", range(4, 9), u=0)
    with refused("a.nc and b.nc overlap: both hold the time 2000-01-05"):
        open_dataset("*.nc", sample_dims="time")
    save_field("c.nc", range(4), v=0)
    with refused("c.nc holds 'v' and a.nc holds 'u', but not for the same steps"):
        open_dataset("[ac].nc", sample_dims="time")


@pytest.mark.parametrize("chunks", [(4000, 4), (4000, 1)])
def test_chunks_that_every_block_reads_again_get_a_warning(chunks, monkeypatch):
    monkeypatch.setattr("distsom._data.readers.zarr._LARGEST_UNIT", 2**16)
    monkeypatch.setattr("distsom._data.table._MOST_BYTES", 2**12)
    zarr.create_array("t.zarr", data=np.ones((4000, 4)), chunks=chunks)
    with pytest.warns(UserWarning, match="chunks of 4,000 rows.*distsom convert"):
        open_dataset("t.zarr")


def test_converting_one_large_row_group_reads_it_once(monkeypatch):
    write("t.parquet", n_rows=100_000)
    reads, read = [], pq.ParquetFile.read_row_groups
    monkeypatch.setattr(pq.ParquetFile, "read_row_groups", lambda *a, **k: reads.append(1) or read(*a, **k))
    open_dataset("t.parquet").write("t.zarr")
    assert len(reads) == 1 and open_dataset("t.zarr").n_blocks > 10
    np.testing.assert_array_equal(rows_of(open_dataset("t.zarr")).ravel(), np.arange(100_000))
