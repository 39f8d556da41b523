"""We replace only what we wrote, and no output replaces or joins what the job reads."""

import errno
import multiprocessing
import os
import shutil
import subprocess
import sys
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import fsspec
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from fsspec.implementations.memory import MemoryFileSystem

import distsom
from distsom import open_dataset
from distsom._data.inputs import Inputs
from distsom._data.location import Location
from tests.samples.first_release import FOLDER
from tests.support import refused, rows_of, run

pytestmark = pytest.mark.usefixtures("in_tmp")
MODEL, FRAME = distsom.SOM.from_codebook([[[0.0], [10.0]]]), pd.DataFrame({"x": [1.0, 9.0]})


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def assert_refused_and_untouched(message, write, *arguments, **options):
    before = everything()
    with refused(message):
        write(*arguments, **options)
    assert everything() == before


def test_the_users_own_stores_folders_and_files_stay():
    zarr.open_group("own.zarr")["raw"] = np.arange(3)
    Path("notes").write_text("mine"), Path("file.zarr").write_text("mine"), os.makedirs("tree/empty"), os.mkdir("own")
    FRAME.to_parquet("own/part-00000000.parquet")
    for path, message in [
        ("own.zarr", "other files.*'raw"),
        ("notes/", "notes is a file"),
        ("file.zarr", "is a file"),
        ("own/", "other files.*part-00000000"),
        ("tree/", "other files.*'empty'"),
    ]:
        assert_refused_and_untouched(message, MODEL.predict_to, FRAME, path)
        assert_refused_and_untouched(message, open_dataset(FRAME).write, path)


@pytest.mark.parametrize(
    ("path", "addition"),
    [
        ("out.zarr", lambda: zarr.open_group("out.zarr").create_array("raw", data=np.ones(2))),
        ("out.zarr", lambda: zarr.open_group("out.zarr").attrs.update(note="mine")),
        ("out.zarr", lambda: Path("out.zarr/node/notes.txt").touch()),
        ("out/", lambda: Path("out/notes.txt").touch()),
        ("out/", lambda: FRAME.to_parquet("out/part-00000007.parquet")),
    ],
)
def test_our_output_stays_once_the_user_has_added_to_it(path, addition):
    MODEL.predict_to(FRAME, path)
    addition()
    assert_refused_and_untouched("other files", MODEL.predict_to, FRAME, path)


@pytest.mark.parametrize(("ending", "first_release"), [(".zarr", False), ("-parts/", False), (".zarr", True)])
def test_only_output_of_the_same_kind_is_replaced(ending, first_release):
    writers = {"converted": open_dataset(FRAME).write, "results": lambda path: MODEL.predict_to(FRAME, path)}
    for kind, other in (("converted", "results"), ("results", "converted")):
        path = kind + ending
        shutil.copytree(FOLDER / path, path) if first_release else writers[kind](path)
        assert_refused_and_untouched(f"holds {kind}", writers[other], path)
        writers[kind](path)
        assert open_dataset(path).n_samples == 2


@pytest.mark.parametrize(
    ("path", "lazy"),
    [
        ("p.zarr", lambda: zarr.open("p.zarr")),
        ("p.zarr", lambda: open_dataset(zarr.open("p.zarr")["distance"])),
        ("p.zarr", lambda: da.from_zarr("p.zarr", "distance")[:, None] * 2),
        ("p.zarr/inner.csv", lambda: da.from_zarr("p.zarr", "distance")[:, None]),
        ("p/", lambda: dd.read_parquet("p")[["distance"]]),
        ("p/more.parquet", lambda: dd.read_parquet("p")[["distance"]]),
        ("p/more.parquet", lambda: dd.read_parquet("p/*.parquet")[["distance"]]),
        ("p.parquet", lambda: dd.read_parquet("p.parquet")[["distance"]].to_dask_array()),
        ("p.csv", lambda: dd.read_csv("p.csv")[["distance"]]),
        ("memory://lazy/p.zarr", lambda: da.from_zarr("memory://lazy/p.zarr", "distance")[:, None]),
    ],
)
def test_a_lazy_object_protects_the_files_that_it_reads(path, lazy):
    for output in ("p.zarr", "p/", "p.parquet", "p.csv", "memory://lazy/p.zarr"):
        MODEL.predict_to(FRAME, output)
    X = lazy()
    model = distsom.KMeans(1).fit(X)
    assert_refused_and_untouched("would change the input", model.predict_to, X, path)
    model.predict_to(X, "elsewhere.parquet")


def test_reports_checkpoints_and_commands_protect_every_input():
    (
        np.save("x.npy", np.ones((2, 1))),
        FRAME.to_parquet("y.parquet"),
        os.mkdir("d"),
        FRAME.to_csv("d/a.csv", index=False),
    )
    xr.DataArray(np.ones((2, 1)), dims=["t", "x"]).to_netcdf("f.nc")
    field, y = open_dataset(xr.open_dataarray("f.nc"), sample_dims="t"), dd.read_parquet("y.parquet").x
    for write, arguments, options in [
        (distsom.write_report, (MODEL, np.load("x.npy", mmap_mode="r")[:1], "x.npy"), {}),
        (distsom.write_report, (MODEL, field, "f.nc"), {}),
        (distsom.write_report, (MODEL, FRAME, "y.parquet"), {"y": y}),
        (distsom.KMeans(1).fit, ("d",), {"checkpoint": "d/run.ckpt"}),
        (open_dataset, ("d",), {"scratch": "d"}),
    ]:
        assert_refused_and_untouched("would change the input", write, *arguments, **options)
    assert "would change" in run("fit", "kmeans", "d", "--n-clusters", 2, "--init", "x.npy", "-o", "x.npy", fails=True)


def test_output_does_not_join_a_folder_or_a_glob():
    os.mkdir("d"), FRAME.to_parquet("d/a.parquet")
    for source, path in [
        ("d", "d/out.parquet"),
        ("d", "d\\out.parquet"),
        ("d", "d/more/"),
        ("d/*.parquet", "d/out.parquet"),
        ("d/**/*.parquet", "d/more/"),
    ]:
        assert_refused_and_untouched("would change the input", MODEL.predict_to, source, path)
    MODEL.predict_to("d/*.parquet", "d/out.csv")
    assert open_dataset("d/*.parquet").n_samples == 2


def test_paths_are_compared_whichever_separator_the_system_gives(monkeypatch):
    source, target = Location.of("d"), Location.of("d/out.parquet")
    monkeypatch.setattr(os.path, "realpath", lambda path: "C:" + path.replace("/", "\\"))
    with refused("would change the input"):
        Inputs((source,)).check_output(target)


@pytest.mark.parametrize("name", ["out/", "out.zarr", "out.csv", "out.npz"])
def test_output_is_written_through_a_link(name):
    real = Path("disk", name)
    os.makedirs(real if name in ("out/", "out.zarr") else "disk")
    Path(name).symlink_to(real)
    for _ in range(2):
        MODEL.save(name) if name == "out.npz" else MODEL.predict_to(FRAME, name)
    assert Path(name).is_symlink() and os.listdir("disk") == [real.name]
    assert distsom.load_model(real) if name == "out.npz" else open_dataset(real).n_samples == 2


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_leaves_the_parents_scratch_folder():
    FRAME.to_csv("t.csv", index=False)
    data = open_dataset("t.csv")
    child = multiprocessing.get_context("fork").Process(target=data.table.innermost._scratch.remove)
    child.start(), child.join()
    assert child.exitcode == 0 and rows_of(data).tolist() == [[1], [9]]


@pytest.mark.parametrize("path", ["out.zarr", "out.csv"])
def test_what_a_killed_write_left_is_removed_by_the_next(path):
    program = (
        "import os, distsom; from distsom._data.writers import output as writers"
        "\nwriters._write_block = lambda *_: os.kill(os.getpid(), 9)"
        f"\ndistsom.SOM.from_codebook([[[0.0]]]).predict_to([[1.0]], {path!r})"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == -9
    Path(f".{path}.0123abcd.partial").mkdir()  # The first release named them so.
    assert len(os.listdir()) == 2
    MODEL.predict_to(FRAME, path)
    assert os.listdir() == [path]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out/", "out.npz", "out.html", "out.ckpt"])
def test_a_full_disk_names_the_file(name, monkeypatch):
    opener = Location.open
    monkeypatch.setattr(Location, "open", lambda at, mode="rb": open("/dev/full", mode) if "w" in mode else opener(at))  # noqa: SIM115
    write = {
        "npz": lambda: MODEL.save(name),
        "html": lambda: distsom.write_report(MODEL, FRAME, name),
        "ckpt": lambda: distsom.KMeans(1).fit(FRAME, checkpoint=name),
    }.get(name[4:], lambda: MODEL.predict_to(FRAME, name))
    with pytest.raises(OSError, match=f"Cannot write {name}: No space left") as error:
        write()
    assert error.value.errno == errno.ENOSPC and os.listdir() == []


@pytest.mark.parametrize("ids", [np.array([b"=SUM(A1)", b"b"]), np.array([b"=SUM(A1)", b"b"], object)])
def test_bytes_stay_text_in_csv(ids):
    MODEL.predict_to(open_dataset(FRAME.assign(key=ids), id="key"), "out.csv")
    assert pd.read_csv("out.csv").id.tolist() == ["'=SUM(A1)", "b"]


class Locked(MemoryFileSystem):
    protocol = "locked"

    def __init__(self, key=None, **options):
        if key != "open":
            raise PermissionError("no key")
        super().__init__(**options)

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(str(path).removeprefix("locked://"))


def test_storage_options_go_wherever_a_path_is_taken():
    fsspec.register_implementation("locked", Locked, clobber=True)
    options = {"storage_options": {"key": "open"}}
    open_dataset(FRAME).write("locked://box/in.parquet", **options)
    model = distsom.KMeans(2).fit("locked://box/in.parquet", checkpoint="locked://box/run.ckpt", **options)
    model.save("locked://box/m.npz", **options)
    model.predict_to("locked://box/in.parquet", "locked://box/out.csv", **options)
    distsom.write_report(distsom.load_model("locked://box/m.npz", **options), FRAME, "locked://box/r.html", **options)
    assert len(Locked("open").ls("box")) == 5
    with pytest.raises(PermissionError):
        distsom.load_model("locked://box/m.npz")
    with refused("this fit has none"):
        model.fit(FRAME, **options)
