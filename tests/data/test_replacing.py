"""Every output replaces only an empty file or one of its own kind, and keeps who may read it."""

import os
import pickle
import re
import stat
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import distsom
from distsom import open_dataset
from distsom._data import scratch
from distsom._data.writers import output
from tests.data.test_outputs import assert_refused_and_untouched, everything
from tests.support import blobs, rows_of, run

pytestmark = pytest.mark.usefixtures("in_tmp")
MODEL, FRAME = distsom.SOM.from_codebook([[[0.0], [10.0]]]), pd.DataFrame({"x": [1.0, 9.0]})


def grid():
    return open_dataset(xr.DataArray(np.ones((2, 2, 1)), dims=["y", "x", "band"]), sample_dims=["y", "x"])


def cube():
    np.save(path := Path("..", f"{Path.cwd().name}.npy"), np.ones((2, 2, 1)))
    return open_dataset(path, sample_dims=[0, 1])


WRITERS = {
    "a.npz": MODEL.save,
    "a.cod": MODEL.save,
    "a.ckpt": lambda path: distsom.KMeans(1, init=[[0]]).fit(FRAME, checkpoint=path),
    "a.html": lambda path: distsom.write_report(MODEL, FRAME, path),
    "a.csv": lambda path: MODEL.predict_to(FRAME, path),
    "a.parquet": lambda path: MODEL.predict_to(FRAME, path),
    "a.nc": lambda path: MODEL.predict_to(grid(), path),
    "a.tif": lambda path: MODEL.predict_to(cube(), path),
}
FOLDERS = {name: lambda path: MODEL.predict_to(FRAME, path) for name in ("a.zarr", "parts/")}


@pytest.fixture(scope="module")
def contents(tmp_path_factory):
    """The bytes of a file of each kind, ours and the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("kinds"))
        for name, write in WRITERS.items():
            write(name)
        np.savez("own.npz", header=np.arange(3))
        Path("own.html").write_text("<!doctype html><p>Mine")
        Path("own.pickle").write_bytes(pickle.dumps(np.zeros(9)))
        return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_of_another_kind_is_kept(name, contents):
    texts = ("a.cod", "a.html", "own.html") if name == "a.csv" else ()  # Any text that is named .csv passes for one.
    for other, content in contents.items():
        if other not in (name, *texts):
            Path(name).write_bytes(content)
            assert_refused_and_untouched(re.escape(name), WRITERS[name], name)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("is_empty", [False, True])
def test_a_file_that_is_empty_or_of_the_same_kind_is_replaced_and_keeps_its_mode(name, is_empty, contents):
    Path(name).write_bytes(b"" if is_empty else contents[name])
    os.chmod(name, mode := 0o600 if is_empty else 0o664)
    before = os.stat(name).st_mtime_ns
    os.utime(name, ns=(0, before - 10**10))
    WRITERS[name](name)
    after = os.stat(name)
    is_finished_fit = name == "a.ckpt" and not is_empty  # That is resumed, and has nothing more to write.
    assert after.st_size and (is_finished_fit or after.st_mtime_ns >= before) and stat.S_IMODE(after.st_mode) == mode
    assert os.listdir() == [name]


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_and_its_files_keep_their_modes(name):
    FOLDERS[name](name)
    for path in [Path(name), *Path(name).rglob("*")]:
        path.chmod(0o700 if path.is_dir() else 0o640)
    FOLDERS[name](name)
    assert stat.S_IMODE(os.stat(name).st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in Path(name).rglob("*") if path.is_file()} == {0o640}


@pytest.mark.parametrize("name", ["a.csv", "parts/"])
def test_private_rows_are_private_while_they_are_written_too(name, monkeypatch):
    MODEL.predict_to(FRAME, name)
    os.chmod(name, 0o700)
    modes, write = [], output._write_block
    monkeypatch.setattr(
        output,
        "_write_block",
        lambda to, *rest: modes.append(os.stat(to.stage.parent.path).st_mode) or write(to, *rest),
    )
    MODEL.predict_to(FRAME, name)
    assert list(map(stat.S_IMODE, modes)) == [0o700]


def test_a_pipe_and_a_protected_file_are_kept(monkeypatch):
    os.mkfifo("pipe.csv")
    assert_refused_and_untouched("a device or a pipe", MODEL.predict_to, FRAME, "pipe.csv")
    for name in ("a.csv", "parts/"):
        MODEL.predict_to(FRAME, name)
        with monkeypatch.context() as patch:
            patch.setattr(os, "access", lambda path, right: False)  # Root may write anything.
            assert_refused_and_untouched("write-protected", MODEL.predict_to, FRAME, name)


def test_a_model_does_not_replace_its_training_file():
    FRAME.to_csv("d.csv", index=False)
    assert_refused_and_untouched(
        "d.csv exists and is not a distsom model", distsom.KMeans(1).fit("d.csv").save, "d.csv"
    )


@pytest.mark.parametrize(
    "command",
    [
        "fit kmeans d.csv --n-clusters 2 -o models/1.npz",
        "group m.npz --n-groups 2 -o models/1.npz",
        "convert m.npz -o models/1.npz",
        "report m.npz d.csv -o models/1.npz",
        "sweep kmeans d.csv --n-clusters 1,2 --models models",
        "summarize m.npz d.csv -o rbf.npz.parquet",
        "demo -o .",
    ],
)
def test_the_commands_keep_other_files_too(command):
    FRAME.to_csv("d.csv", index=False), MODEL.save("m.npz"), MODEL.save("som.npz"), os.mkdir("models")
    np.savez("models/1.npz", np.arange(3)), Path("rbf.npz.parquet").write_text("mine")
    before = everything()
    assert "exists" in run(*command.split(), fails=True) and everything() == before


TABLE = pd.DataFrame(blobs(60)[0]).add_prefix("x").assign(site=["a", "b"] * 30)


def explore(**options):
    return distsom.explore(TABLE, ".", shape=(2, 2), n_groups=2, verbose=False, **options)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("groups.csv", lambda name: pd.DataFrame({"group": [0], "count": [1], "share": [1]}).to_csv(name, index=False)),
        ("summary.csv", FRAME.to_csv),
        ("report.html", lambda name: Path(name).write_text("<!doctype html><p>Mine")),
        ("rows.parquet", FRAME.to_parquet),
        ("rows.parquet", open_dataset(FRAME).write),
        ("som.npz", MODEL.save),
    ],
)
def test_explore_keeps_the_users_files_in_its_folder(name, write):
    write(name)
    assert_refused_and_untouched(name, explore, by="site")


def test_explore_replaces_its_own_files_until_the_user_adds_to_them():
    explore(by="site")
    explore()
    assert sorted(os.listdir()) == ["groups.csv", "report.html", "rows.parquet", "som.npz"]
    head, *rows = Path("groups.csv").read_text().splitlines()
    Path("groups.csv").write_text("\n".join([head + ',"name"', *(row + ',"B cells"' for row in rows)]))
    assert_refused_and_untouched("groups.csv exists and is not a table that explore wrote", explore)


def test_the_rows_that_a_killed_job_parsed_are_removed_by_the_next():
    FRAME.to_csv(name := "t.csv", index=False)
    running = open_dataset(name, scratch="scratch")
    program = f"import os, distsom; data = distsom.open_dataset({name!r}, scratch='scratch'); os.kill(os.getpid(), 9)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == -9
    assert len(os.listdir("scratch")) == 2
    again = open_dataset(name, scratch="scratch")
    assert [folder.rpartition("-")[2] for folder in os.listdir("scratch")] == [str(os.getpid())] * 2
    assert rows_of(running).tolist() == rows_of(again).tolist() == [[1], [9]]


def test_what_another_host_left_is_removed_only_after_a_week():
    FRAME.to_csv("t.csv", index=False)
    old, recent, foreign = (
        Path("scratch", f"distsom-{name}") for name in ("0" * 8 + "-00000000-1", "1" * 8 + "-00000000-1", "demo")
    )
    for folder, days in ((old, 8), (recent, 6), (foreign, 99)):
        folder.mkdir(parents=True)
        os.utime(folder, (0, time.time() - days * 86_400))
    data = open_dataset("t.csv", scratch="scratch")
    assert (old.exists(), recent.exists(), foreign.exists(), data.n_samples) == (False, True, True, 2)


def test_a_name_with_this_process_number_that_it_did_not_make_is_abandoned():
    token, host, process = scratch.new_owner().split("-")
    assert scratch.is_running(token, host, process) and scratch.is_running("0" * 8, host, process) is False
