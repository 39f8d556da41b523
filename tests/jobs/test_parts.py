"""A job that writes many parts goes on from those that it has finished."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import distsom
from distsom._data.packing import NotPackable, key_of, packed, unpacked
from distsom._numerics.sums import Range
from tests.jobs.support import opened, tasks
from tests.support import bits, small_tasks
from tests.web import serving

JOBS = {
    "out/": lambda model, path: model.predict_to(opened(), path, keep="*"),
    "out.parquet": lambda model, path: model.predict_to(opened(), path),
    "out.csv": lambda model, path: model.predict_to(opened(), path),
    "out.zarr": lambda model, path: model.predict_to(opened(), path),
    "by/": lambda model, path: model.predict_to(opened(), path, partition_by="cluster"),
    "pairs/": lambda model, path: model.duplicates_to(opened(where="x1 > 3.5 and key < 70000"), path, within=0.3),
    "converted/": lambda model, path: opened().write(path),
}


@pytest.fixture
def model(rows):
    return distsom.KMeans(3, random_state=0).fit(rows.filter(like="x")[:500])


def content(path):
    files = sorted(Path(path).rglob("*")) if os.path.isdir(path) else [Path(path)]
    return {str(file.relative_to(path)): file.read_bytes() for file in files if file.is_file()}


def hidden():
    return [name for name in os.listdir() if name.startswith(".")]


@pytest.mark.parametrize("share", [0.1, 0.9])
@pytest.mark.parametrize("path", JOBS)
def test_it_repeats_no_finished_task_and_gives_the_same_bytes(model, path, share):
    with small_tasks(200_000, 1000):
        with tasks() as every:
            JOBS[path](model, f"whole/{path}")
        with tasks(stop_after=max(int(share * len(every)), 1)) as first:
            JOBS[path](model, path)
        assert not os.path.exists(path) and len(hidden()) == 1
        with tasks() as second:
            JOBS[path](model, path)
    assert len(first) + len(second) == len(every) and not hidden()
    assert content(path) == content(f"whole/{path}")


@pytest.mark.parametrize("path", [path for path in JOBS if path != "out.csv"])
def test_run_again_it_checks_the_output_and_mends_only_a_damaged_one(model, path):
    JOBS[path](model, path)
    expected = content(path)
    with tasks() as again:
        JOBS[path](model, path)
    assert not again
    largest = Path(path, max(expected, key=lambda name: len(expected[name])))
    damaged = bytearray(largest.read_bytes())
    damaged[len(damaged) // 3] ^= 1
    largest.write_bytes(damaged)
    JOBS[path](model, path)
    assert content(path) == expected


def test_a_lost_partition_is_written_again(model):
    JOBS["by/"](model, "by/")
    expected = content("by/")
    os.rename("by/cluster=1", "lost")
    JOBS["by/"](model, "by/")
    assert content("by/") == expected


def other_rows(model):
    pd.read_parquet("rows/03.parquet").assign(x0=9.0).to_parquet("rows/03.parquet")
    return model, opened(), {}


def other_centers(model):
    model.cluster_centers_ = model.cluster_centers_ + 1
    return model, opened(), {}


CHANGES = {
    "rows": other_rows,
    "model": other_centers,
    "top": lambda model: (model, opened(), {"top": 2}),
    "keep": lambda model: (model, opened(), {"keep": "kind"}),
    "where": lambda model: (model, opened(where="x0 > 0"), {}),
    "id": lambda model: (model, distsom.open_dataset("rows", label="key", id="kind"), {}),
}


@pytest.mark.parametrize("is_finished", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_another_job_starts_afresh(model, change, is_finished):
    with tasks(stop_after=None if is_finished else 14):
        model.predict_to(opened(), "out/")
    model, data, options = CHANGES[change](model)
    model.predict_to(data, "out/", **options)
    expected = model.assign(data, **options).compute().reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.read_parquet("out/")[list(expected)], expected, check_dtype=False)
    assert not hidden()


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.xlsx", "a.npy", "a.zarr"])
def test_each_kind_of_file_is_known_again_until_it_changes(model, rows, name):
    def write(frame):
        {
            "npy": lambda: np.save(name, frame.to_numpy()),
            "zarr": lambda: distsom.open_dataset(frame).write(name),
            "xlsx": lambda: frame.to_excel(name, index=False),
        }.get(name.split(".")[1], lambda: frame.to_csv(name, index=False))()

    counts = []
    for start in (0, None, 50):
        if start is not None:
            write(rows.filter(like="x")[start : start + 50])
        with tasks() as done:
            model.predict_to(name, "out.parquet")
        counts.append(len(done))
    assert counts == [1, 0, 1]


def test_a_sample_sheet_is_part_of_the_input(model):
    for donor in "AB":
        sheet = pd.DataFrame({"name": os.listdir("rows"), "donor": donor})
        model.predict_to(opened(samples=sheet), "out/", keep="donor")
        assert set(pd.read_parquet("out/").donor) == {donor}


def test_a_model_that_was_only_made_anew_is_the_same(model, rows):
    model.predict_to(opened(), "out/")
    with tasks() as again:
        model.set_params(verbose=True).fit(rows.filter(like="x")[:500]).predict_to(opened(), "out/")
    assert not again


def test_rows_in_memory_and_faults_that_last_leave_nothing(model, rows):
    with tasks(stop_after=3):
        model.predict_to(rows, "out/")
    with tasks(stop_after=3, error=ValueError):
        model.predict_to(opened(), "out/")
    assert not hidden()
    with tasks(stop_after=3, error=ConnectionError):
        model.predict_to(opened(), "out/")
    assert len(hidden()) == 1


def test_a_record_that_was_cut_short_counts_for_nothing(model):
    with tasks(stop_after=5):
        model.predict_to(opened(), "out/")
    record = next(Path(hidden()[0], "records").iterdir())
    record.write_bytes(record.read_bytes()[:30])
    with tasks() as second:
        model.predict_to(opened(), "out/")
    assert len(second) == opened().n_blocks - 4


def test_packing_keeps_every_bit_and_type():
    arrays = [np.float32(0.1), np.array(["a", None, 1], object), np.array([["é"]], "T"), np.zeros(2, "u8,i4")]
    value = {("a", 1): Range(np.arange(3), None), "b": [float("nan"), 2**70, (True,), *arrays]}
    assert repr(found := unpacked(packed(value))) == repr(value) and bits(found["b"][3]) == bits(arrays[0])
    with pytest.raises(NotPackable):
        packed([print])


def test_equal_values_have_one_key_and_others_another():
    same = ["a" * 9]
    assert key_of([same, same]) == key_of([["a" * 9], ["aaaa" + "a" * 5]])
    values = [["a", "b"], [["a"], "b"], np.zeros(2), np.zeros((2, 1)), np.zeros(2, int), np.zeros(0), 1, 1.0]
    assert len(set(map(key_of, values))) == len(values)


@pytest.mark.parametrize("harm", [Path.unlink, lambda file: file.write_bytes(b"")], ids=["lost", "cut short"])
@pytest.mark.parametrize("path", ["out/", "out.csv", "out.zarr", "by/"])
def test_a_finished_part_that_has_come_to_harm_is_written_again(model, path, harm):
    with tasks() as every:
        JOBS[path](model, f"whole/{path}")
    with tasks(stop_after=len(every) - 1):
        JOBS[path](model, path)
    for file in Path(hidden()[0], "output").rglob("*"):
        if file.is_file() and file.name != "zarr.json":
            harm(file)
    JOBS[path](model, path)
    assert content(path) == content(f"whole/{path}")


def test_a_copy_that_keeps_the_time_and_the_size_is_other_input(in_tmp):
    for value in (1.0, 2.0):
        np.save("a.npy", np.full((3, 2), value))
        os.utime("a.npy", (0, 0))
        distsom.open_dataset("a.npy").write("out.parquet")
        assert (pd.read_parquet("out.parquet") == value).all(axis=None)


def test_another_query_is_other_input(in_tmp):
    pd.DataFrame({"a": [1.0]}).to_parquet("a.parquet")
    with serving(in_tmp) as server:
        assert len({distsom.open_dataset(f"{server.url}/a.parquet?day={day}").key() for day in (1, 1, 2)}) == 2
