"""Remote storage that fails, and output to it that is cut off."""

import gc
import itertools
import json
import os
import pickle
import shutil
import tarfile
from pathlib import Path

import anndata
import fsspec
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from fsspec.implementations.memory import MemoryFileSystem

import distsom
from distsom._data import faults
from distsom._data.location import Location
from distsom._data.stamps import Stamp
from tests.support import Stopped, bits, blobs, blocks_of, refused, rows_of, run
from tests.web import serving

pytestmark = pytest.mark.usefixtures("in_tmp")
X = blobs(20_000)[0]
FRAME = pd.DataFrame(X).add_prefix("x")


@pytest.fixture
def web(in_tmp, monkeypatch):
    monkeypatch.setattr(faults, "_PAUSES", (0,) * len(faults._PAUSES))
    zarr.create_array("x.zarr", data=X, chunks=(5000, 4))
    FRAME.to_parquet("x.parquet", row_group_size=5000)
    with serving(in_tmp) as server:
        yield server


def fit(data):
    return bits(distsom.SOM((3, 3), n_epochs=2).fit(data))


@pytest.mark.parametrize("url", ["{}/x.zarr", "{}/x.parquet", "simplecache::{}/x.parquet"])
@pytest.mark.parametrize("fault", [503, 429, "hang up"])
def test_passing_faults_cost_only_time(web, url, fault):
    turns = itertools.cycle([fault, fault, None])
    web.fault = lambda request: next(turns)
    with distsom.connect(n_workers=1):
        assert fit(url.format(web.url)) == fit(url.rpartition("/")[2])


def test_a_transfer_that_breaks_off_is_made_again(web):
    data, once = distsom.open_dataset(f"{web.url}/x.zarr"), iter(["break off"])
    web.fault = lambda request: next(once, None) if request.command == "GET" else None
    assert fit(data) == fit("x.zarr") and next(once, None) is None


@pytest.mark.parametrize("name", ["x.zarr", "x.parquet"])
@pytest.mark.parametrize(
    ("status", "kind", "words"),
    [
        (403, PermissionError, "403 Forbidden"),
        (503, OSError, "503 Service Unavailable, 7 times"),
        (507, OSError, "507"),
    ],
)
def test_lasting_faults_are_named_at_the_start_and_in_a_pass(web, name, status, kind, words):
    data = distsom.open_dataset(f"{web.url}/{name}?key=secret" if name == "x.parquet" else f"{web.url}/{name}")
    web.fault = lambda request: status
    for job in (lambda: fit(data), lambda: distsom.open_dataset(f"{web.url}/{name}")):
        with pytest.raises(kind, match=f"{name}.*the server answered {words}") as error:
            job()
        assert "secret" not in str(error.value)


def test_a_file_that_is_replaced_on_a_server_that_sends_only_its_time_is_refused(web):
    np.save("x.npy", X)
    data = distsom.open_dataset(f"{web.url}/x.npy")
    np.save("x.npy", X + 1)
    os.utime("x.npy", (0, os.stat("x.npy").st_mtime + 5))
    with refused("x.npy has changed"):
        fit(data)


def test_what_a_server_lacks_is_named(web):
    assert "absent.parquet does not exist: the server answered 404" in run(
        "info", f"{web.url}/absent.parquet", fails=True
    )


@pytest.mark.parametrize("has_pages", [False, True])
def test_zarr_opens_from_a_web_server_with_or_without_pages_for_folders(web, has_pages):
    web.has_pages = has_pages
    distsom.open_dataset(FRAME).write("own.zarr")
    zarr.create_array("store", data=X, chunks=(5000, 4), zarr_format=2)
    with pd.option_context("future.infer_string", False):
        anndata.AnnData(X).write_zarr("cells.zarr")
    for name in ("x.zarr", "x.zarr/", "store", "own.zarr", "own.zarr/features"):
        assert fit(f"{web.url}/{name}") == fit(name)
    np.testing.assert_array_equal(rows_of(distsom.open_dataset(f"{web.url}/cells.zarr")), X)


@pytest.mark.parametrize("name", ["rows", "rows/", "rows/*.parquet"])
def test_a_web_servers_page_for_a_folder_stands_for_its_files(web, name):
    web.has_pages = True
    distsom.open_dataset(FRAME).write("rows/")
    assert fit(f"{web.url}/{name}") == fit("rows/")


@pytest.fixture
def bucket():
    yield "memory://bucket"
    fsspec.filesystem("memory").rm("/bucket", recursive=True)


@pytest.fixture(
    params=["memory://bucket/files/{}", "tar://{}::a.tar", "simplecache::tar://{}::a.tar", "zip://{}::a.zip"]
)
def packed(request, bucket):
    """The URL of a file of one folder, which is kept in memory or in an archive."""
    Path("files").mkdir()
    np.save("files/x.npy", X)
    FRAME.to_parquet("files/x.parquet", row_group_size=5000)
    FRAME.to_csv("files/x.csv", index=False)
    zarr.create_array("files/x.zarr", data=X, chunks=(500, 4), compressors=None)
    fsspec.filesystem("memory").put("files", "/bucket/files", recursive=True)
    shutil.make_archive("a", "zip", "files")
    with tarfile.open("a.tar", "w") as archive:
        for path in Path("files").iterdir():
            archive.add(path, path.name)
    return request.param.format


def test_readers_of_one_file_do_not_move_each_other(packed):
    file, whole = pickle.loads(pickle.dumps(Location.of(packed("x.npy")))), Path("files/x.npy").read_bytes()
    with file.open() as first, file.open() as second:
        first.seek(200)
        second.seek(90_000)
        assert [first.read(50), second.read(50), first.read()] == [whole[200:250], whole[90_000:90_050], whole[250:]]


def test_threads_read_the_right_rows_from_memory_and_from_archives(packed):
    with distsom.connect(n_workers=4):
        for name in ("x.npy", "x.parquet", "x.zarr"):
            assert fit(packed(name)) == fit(f"files/{name}")
        np.testing.assert_array_equal(*(rows_of(distsom.open_dataset(at)) for at in (packed("x.csv"), "files/x.csv")))


def test_a_tar_archive_may_be_given_as_an_open_file():
    np.save("x.npy", X)
    with open(shutil.make_archive("a", "tar", base_dir="x.npy"), "rb") as archive:
        assert fit(distsom.open_dataset("tar://x.npy", storage_options={"fo": archive})) == fit("x.npy")


@pytest.mark.parametrize(("change", "words"), [("pipe_file", "has changed"), ("rm_file", "does not exist any more")])
def test_the_last_check_of_remote_chunks_asks_only_about_those_that_a_listing_shows_otherwise(
    bucket, monkeypatch, change, words
):
    zarr.create_array(f"{bucket}/x.zarr", data=X, chunks=(500, 4))
    blocks, asked, stamp_of = blocks_of(f"{bucket}/x.zarr"), [], Stamp.of
    monkeypatch.setattr(Stamp, "of", lambda file: asked.append(file.path) or stamp_of(file))
    blocks.check_unchanged()
    assert len(blocks.table.stamps) == 40 and not asked
    getattr(fsspec.filesystem("memory"), change)("/bucket/x.zarr/c/7/0", *[b"other"] * (change == "pipe_file"))
    with refused(f"c/7/0 {words}"):
        blocks.check_unchanged()
    assert asked == ["/bucket/x.zarr/c/7/0"]


@pytest.mark.parametrize("name", ["rows/", "rows.zarr"])
def test_output_that_is_cut_off_at_any_object_is_refused_and_can_be_written_again(bucket, name, monkeypatch):
    target, old, new = f"{bucket}/{name}", distsom.open_dataset(FRAME), distsom.open_dataset(FRAME + 1)

    def stopping(method, left):
        def step(self, *paths, **options):
            if "partial" not in paths[-1] and not next(left):
                raise Stopped
            return method(self, *paths, **options)

        return step

    outcomes = []
    while "new" not in outcomes:
        old.write(target)
        with monkeypatch.context() as patch:
            left = itertools.count(len(outcomes), -1)
            for method in ("cp_file", "rm_file"):
                patch.setattr(MemoryFileSystem, method, stopping(getattr(MemoryFileSystem, method), left))
            with pytest.raises(Stopped):
                new.write(target)
                raise Stopped
        try:
            rows = rows_of(distsom.open_dataset(target))
        except (ValueError, FileNotFoundError) as error:
            assert "unfinished" in str(error) or not fsspec.filesystem("memory").find(target)
            outcomes.append("refused")
        else:
            outcomes.append("old" if np.array_equal(rows, X) else "new" if np.array_equal(rows, X + 1) else "mixed")
    assert [outcome for outcome, _ in itertools.groupby(outcomes)] == ["old", "refused", "new"]


def test_a_part_of_unfinished_output_is_refused_too(bucket):
    files = fsspec.filesystem("memory")
    for name, marker, part in (
        ("rows/", "rows/_SUCCESS", "rows/*.parquet"),
        ("a.zarr", "a.zarr/zarr.json", "a.zarr/features"),
    ):
        distsom.open_dataset(FRAME).write(f"{bucket}/{name}")
        assert len(rows_of(distsom.open_dataset(f"{bucket}/{part}"))) == len(X)
        files.rm(f"{bucket}/{marker}")
        with refused(f"is unfinished: it lacks {Path(marker).name}"):
            distsom.open_dataset(f"{bucket}/{part}")


def test_output_that_declares_no_marker_opens_and_is_replaced(bucket):
    for name in ("rows/", "rows.zarr"):
        distsom.open_dataset(FRAME).write(name)
        assert "marker" not in json.dumps([path.read_text() for path in Path(name).rglob("*.json")])
        fsspec.filesystem("memory").put(name.rstrip("/"), f"{bucket}/{name.rstrip('/')}", recursive=True)
        np.testing.assert_array_equal(rows_of(distsom.open_dataset(f"{bucket}/{name}")), X)
        distsom.open_dataset(FRAME + 1).write(f"{bucket}/{name}")
        np.testing.assert_array_equal(rows_of(distsom.open_dataset(f"{bucket}/{name}")), X + 1)


def test_no_garbage_is_collected_while_hdf5_waits_for_a_server(tmp_path):
    """A collection in the thread that fetches may free an HDF5 object, and so wait for the reader's own lock."""
    xr.Dataset({"level": (("time", "x"), np.ones((4, 2)))}).to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    collecting_under_lock = []

    def note(request):
        if h5py._objects.phil.acquire(False):
            h5py._objects.phil.release()
        else:
            collecting_under_lock.append(gc.isenabled())

    with serving(tmp_path) as server:
        server.fault = note
        distsom.KMeans(1).fit(distsom.open_dataset(f"{server.url}/a.nc", sample_dims="time"))
    assert collecting_under_lock and not any(collecting_under_lock) and gc.isenabled()
