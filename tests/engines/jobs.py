"""One job with all three models, which every engine must finish with the same bits."""

import os
import warnings
from contextlib import contextmanager
from unittest import mock

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import zarr

import distsom
from distsom._answers import partitions
from distsom._data.table import even_partitions
from distsom._dataset.opening import request_of
from distsom._models.kmeans import starts
from distsom._passes.statistic import compute
from tests.support import Bracketing, as_if_many_centers, bits, blobs, blocks_of, refused, small_tasks, tree


def write_inputs(folder):
    X, y = blobs(40_000, 12, 5)
    frame = pd.DataFrame(X.astype("f4")).add_prefix("x").assign(kind=np.array(list("abcde"))[y], key=np.arange(len(y)))
    frame.to_parquet(folder / "data.parquet", row_group_size=3000)
    distsom.open_dataset(frame, label="kind", id="key").write(folder / "data.zarr")
    frame.assign(x3=frame.x3.where(frame.key != 30_000)).to_parquet(folder / "bad.parquet", row_group_size=3000)
    frame.to_csv(folder / "data.csv", index=False)
    zarr.create_array(folder / "many.zarr", data=X[:, :3], chunks=(100, 3))
    np.save(folder / "halves.npy", X[:9000].astype("f2"))
    return folder


def small_map(folder, **options):
    return bits(distsom.SOM((20, 20), n_epochs=6, n_passes=None).fit(folder / "data.zarr", **options))


def many_centers(data):
    with (
        as_if_many_centers(_SAMPLE_BYTES=2**17, _FEWEST_IN_BYTES=(80, 80)),
        mock.patch.object(starts, "_MOST_EPOCHS", 1),
    ):
        other, model = (distsom.KMeans(40, n_passes=n, max_iter=1, random_state=0).fit(data) for n in (2, 4))
    return bits([other, model, model.assign(data, top=2, n_probes=2).compute().to_numpy()])


def back_to_rows(folder, out):
    """The files of partitions, a sample and duplicates."""
    data = distsom.open_dataset(folder / "data.parquet", id="key", label="kind", where="x0 > 2")
    som = distsom.SOM((2, 10), n_epochs=1).fit(data)
    with small_tasks(2**17, n_compared=2000):
        som.predict_to(data, out / "nodes", partition_by="node", keep="*")
        som.sample_to(data, out / "sample.parquet", 3, by=["node", "kind"], random_state=0)
        som.duplicates_to(data, out / "duplicates.parquet", within=1.2)
    return {str(path.relative_to(out)): path.read_bytes() for path in sorted(out.rglob("*.parquet"))}


def whole_job(folder, out):
    data, results = distsom.open_dataset(folder / "data.parquet", label="kind", id="key"), []
    som = distsom.SOM((20, 20), n_epochs=3, normalization="zscore")
    for model in (
        som,
        distsom.KMeans(9, max_iter=6, n_passes=None, random_state=0),
        distsom.RBFClassifier(5, random_state=0),
    ):
        results += [model.fit(data), model.evaluate(folder / "data.zarr")]
    som.assign(data).to_parquet(out / "lazy")
    som.predict_to(data, out / "nodes.zarr")
    frame = dd.read_parquet(folder / "data.parquet", split_row_groups=True).drop(columns=["kind", "key"])
    recipe = {"derive": {"r": "log(x0)"}, "rescale": "arcsinh(x)", "categorical": "kind", "missing_values": 7}
    raw = distsom.open_dataset(folder / "data.parquet", id="key", where="x1 > 0 and file != 'x'", **recipe)
    prepared = distsom.KMeans(3, max_iter=2, missing="ignore", normalization="zscore", random_state=0)
    found = distsom.explore(folder / "data.parquet", out / "found", id="key", by="kind", shape=(2, 3), verbose=False)
    return bits([
        *results,
        found.summary.to_csv(),
        (out / "found" / "rows.parquet").read_bytes(),
        distsom.KMeans(3, max_iter=2, random_state=0).fit(frame - frame.mean()),
        distsom.SOM((2, 2), n_epochs=2).fit(blobs(20_000)[0]).labels_,
        distsom.SOM((6, 6), normalization="auto").fit(data),
        distsom.KMeans(9, n_passes=4, random_state=0).fit(data),
        many_centers(data),
        distsom.KMeans(3, max_iter=2, random_state=0).fit(folder / "halves.npy"),
        prepared.fit(raw).evaluate(folder / "data.parquet"),
        prepared.assign(folder / "data.parquet").compute().to_numpy(float),
        som.summarize(data, by="kind", values=["x0", "distance"], statistics=["std", "median"]).to_csv(),
        prepared.summarize(raw, statistics="q90").to_numpy(),
        found.model.stability(folder / "data.parquet", n_refits=1, random_state=0).to_dict(),
        som.transitions(data, by="kind"),
        som.calibrate(folder / "data.parquet", "x1").node_values_,
        list(distsom.sweep(distsom.KMeans(max_iter=2, random_state=0), data, n_clusters=[2, 3]).inertia),
        pd.read_parquet(out / "lazy").sort_values("id").distance.to_numpy(),
        zarr.open(out / "nodes.zarr")["node"][:],
        som.predict(data).compute(),
    ])  # fmt: skip


def in_many_blocks(folder, n_blocks=333):
    """The first rows of a store, one to a block, so that a task takes a run of them."""
    table = distsom.open_dataset(folder / "many.zarr").table.innermost
    return distsom.Dataset(table.with_partitions(even_partitions(n_blocks, 1, table.name)), request_of())


def check_runs_of_blocks(folder):
    """Read in each pass or kept, they meet in the fixed tree, and their results come in order."""
    data = in_many_blocks(folder)
    for blocks in (blocks_of(data), blocks_of(data).keep()):
        assert compute(blocks, Bracketing()) == tree(0, 333)
        assert compute(blocks, Bracketing(), only=[5, 70, 300]) == "((5 70) 300)"
        assert blocks.map(lambda number, block: (number, block.start), "count") == [(i, i) for i in range(333)]


def visits(folder):
    """A pass over kept blocks that tells, for each, how many passes its hints have seen, and in which process."""

    class Visits(distsom.Statistic):
        def chunk(self, rows):
            rows.block.hints.order_uses += 1
            return [rows.block.hints.order_uses], [os.getpid()]

        def combine(self, a, b):
            return a[0] + b[0], a[1] + b[1]

    blocks = blocks_of(in_many_blocks(folder, 64)).keep()
    return lambda: compute(blocks, Visits())


def check_a_rewritten_store_gives_the_new_answer(path):
    for value in range(4):
        zarr.create_array(path, data=np.full((100, 1), float(value)), chunks=(30, 1), overwrite=True)
        for X in (path, da.from_zarr(path)):
            assert distsom.SOM((1, 1), n_epochs=2).fit(X).codebook_.item() == value


def check_an_error_arrives_once(folder, scratch):
    with refused(r"^\S*bad.parquet, row 30,001: column 'x3' is empty") as error:
        distsom.SOM().fit(distsom.open_dataset(folder / "bad.parquet", id="key"))
    assert "Traceback" not in str(error.value)

    def fail(block):
        with open(os.path.join(scratch, "tries"), "a") as file:
            file.write("x")
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        distsom.SOM().fit(da.zeros((5, 1)).map_blocks(fail, meta=np.empty((0, 0))))
    assert (scratch / "tries").read_text() == "x"


@contextmanager
def on_the_warning_of_no_worker(action):
    """The job in this block must give it, and the first one has `action` called."""
    given = []

    def show(message, *_):
        if "has had no worker for" in str(message):
            given.append(given or action())

    with warnings.catch_warnings(action="always"):
        warnings.showwarning = show
        yield
    assert given


def check_rows_after_a_worker_dies_among_its_files(folder, scratch):
    """The first worker to write a partition dies of it, so that its task runs again."""
    model, driver, write = distsom.SOM((2, 2)).fit(folder / "halves.npy"), os.getpid(), partitions._write_part

    def deadly_write(*arguments):
        write(*arguments)
        if os.getpid() != driver and not (scratch / "died").exists():
            (scratch / "died").touch()
            os.kill(os.getpid(), 9)

    with mock.patch.object(partitions, "_write_part", deadly_write):
        model.predict_to(folder / "halves.npy", scratch / "out", partition_by="node")
    assert (scratch / "died").exists()
    found = pd.read_parquet(scratch / "out")
    assert sorted(found.distance) == sorted(model.assign(folder / "halves.npy").distance.compute())


def deadly(X, marker):
    """The same rows, but the first worker to read the fourth block dies of it."""
    driver = os.getpid()

    def read(block, block_id=None):
        if block_id[0] == 3 and os.getpid() != driver and not os.path.exists(marker):
            open(marker, "w").close()
            os.kill(os.getpid(), 9)
        return block

    return X.map_blocks(read, meta=X._meta)
