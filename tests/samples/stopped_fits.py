"""Fits that are stopped where a checkpoint holds more than the state after a pass. `record_formats` stores them."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import distsom
from distsom._store.checkpoint import CheckpointFile
from tests.jobs.support import blocks
from tests.support import Stopped, as_if_many_centers

N_FILES, ROWS_PER_FILE, N_CLUMPS = 4, 9000, 60


def write_rows():
    """Whole numbers by a formula, so that every release of NumPy gives the same on every CPU."""
    row, feature = np.ogrid[: N_FILES * ROWS_PER_FILE, 1:41]
    cells = 10 * ((row % N_CLUMPS + 1) ** 2 * feature**3 % 127) + row * (row + feature) * feature % 40_009 % 701
    for number, part in enumerate(np.split(cells.astype("f4"), N_FILES)):
        pd.DataFrame(part).add_prefix("x").to_parquet(f"rows-{number}.parquet")


def fit_map(checkpoint):
    rows = distsom.open_dataset("rows-*.parquet", features=["x0", "x1"])
    return distsom.SOM((3, 3), n_epochs=2, n_passes=None).fit(rows, checkpoint=checkpoint)


def fit_many_centers(checkpoint):
    with as_if_many_centers(_MOST_PER_CENTER=40, _SAMPLE_BYTES=40 * N_CLUMPS * 72):
        return distsom.KMeans(N_CLUMPS, n_passes=5, tol=0, random_state=0).fit("rows-*.parquet", checkpoint=checkpoint)


@contextmanager
def once_saved(name):
    """The fit stops when its state first has this entry."""
    save = CheckpointFile.save

    def save_and_stop(file, state):
        save(file, state)
        if state.get(name):
            raise Stopped

    with mock.patch.object(CheckpointFile, "save", save_and_stop), pytest.raises(Stopped):
        yield


# For each name: a fit, and what stops it.
STOPPED = {
    "in-the-survey": (fit_map, lambda: blocks(stop_after=N_FILES - 1)),
    "in-an-epoch": (fit_map, lambda: blocks(stop_after=3 * N_FILES - 1)),
    "many-centers-on-the-sample": (fit_many_centers, lambda: once_saved("moving")),
    "many-centers-on-all-rows": (fit_many_centers, lambda: once_saved("history")),
}
