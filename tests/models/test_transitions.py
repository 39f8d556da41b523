"""No step of `transitions` crosses a gap in time, or goes from one member of an ensemble to another."""

import math

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import distsom
from distsom._data import table
from tests.support import refused

SOM = distsom.SOM.from_codebook([[[0.0], [1.0], [2.0]]])
WINTERS = pd.DatetimeIndex([f"{year}-{month}" for year in (2000, 2001, 2002) for month in (1, 2, 12)][2:-1])
NODES = np.array([0.0, 1, 2] * 2)  # December, January and February.
WITHIN_WINTERS = [[0, 2, 0], [0, 0, 2], [0, 0, 0]]
ACROSS_THEM = [[0, 2, 0], [0, 0, 2], [1, 0, 0]]


def field(values, **axes):
    return distsom.open_dataset(xr.DataArray(values[..., None], axes, [*axes, "cell"]), sample_dims=list(axes))


def saved(frame, path):
    (frame.to_csv if path.suffix == ".csv" else frame.to_parquet)(path, index=False)
    return path


@pytest.mark.parametrize(
    "make",
    [
        lambda _: field(NODES, time=WINTERS),
        lambda _: field(NODES, valid_time=WINTERS),
        lambda _: field(
            NODES, time=xr.date_range("0001-12", periods=15, freq="MS", calendar="360_day")[[0, 1, 2, 12, 13, 14]]
        ),
        lambda _: field(NODES, step=[9, 8, 7, 3, 2, 1]),
        lambda _: pd.DataFrame({"x": NODES}, WINTERS),
        lambda _: pd.DataFrame({"x": NODES, "when": WINTERS.tz_localize("Asia/Tokyo")}),
        lambda _: dd.from_pandas(pd.DataFrame({"x": NODES}, WINTERS), npartitions=2),
        lambda folder: saved(pd.DataFrame({"x": NODES, "date": WINTERS}), folder / "t.csv"),
        lambda folder: saved(pd.DataFrame({"x": NODES, "when": WINTERS.date}), folder / "t.parquet"),
    ],
)
def test_february_is_not_followed_by_december(make, tmp_path):
    data = make(tmp_path)
    assert SOM.transitions(data).counts.tolist() == WITHIN_WINTERS
    assert SOM.transitions(data, max_step=math.inf).counts.tolist() == ACROSS_THEM
    assert SOM.transitions(data, time=False).counts.tolist() == ACROSS_THEM


@given(st.data(), st.booleans(), st.integers(1, 9))
def test_each_member_is_followed_through_its_own_days(data, time_first, rows_per_block):
    cells = st.lists(st.sampled_from([0, 1, 2, math.nan]), min_size=3, max_size=3)
    values = np.array([[0, 1, 2], *data.draw(st.lists(cells, min_size=1, max_size=8))], float)
    expected = np.zeros((3, 3), int)
    for today, tomorrow in zip(values[:-1].ravel(), values[1:].ravel(), strict=True):
        if not np.isnan([today, tomorrow]).any():
            expected[int(today), int(tomorrow)] += 1
    days, members = pd.date_range("2000-01-01", periods=len(values)), ["c", "a", "b"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table, "_FEWEST_ROWS", rows_per_block)
        rows = field(values, time=days, member=members) if time_first else field(values.T, member=members, time=days)
    np.testing.assert_array_equal(SOM.transitions(rows).counts, expected)


def test_the_column_of_times_and_the_longest_step_may_be_named():
    data = distsom.open_dataset(pd.DataFrame({"x": NODES, "t": [0, 1, 2, 5, 6, 7], "when": WINTERS}), features="x")
    assert SOM.transitions(data, time="t").counts.tolist() == WITHIN_WINTERS
    assert SOM.transitions(data, time="t", max_step=3).counts.tolist() == ACROSS_THEM
    assert SOM.transitions(data, max_step="300D").counts.tolist() == WITHIN_WINTERS
    assert SOM.transitions(data, max_step="310D").counts.tolist() == ACROSS_THEM
    for options, words in [
        ({"max_step": 3}, 'a duration such as "3D"'),
        ({"time": "t", "max_step": "3D"}, "a number above 0"),
        ({"time": "tt"}, "no such column"),
        ({"time": False, "max_step": 3}, "no times"),
    ]:
        with refused(words):
            SOM.transitions(data, **options)


def test_rows_that_run_backward_are_refused_and_dates_of_something_else_are_no_times():
    with refused("not in the order of 'when'.*time=False"):
        SOM.transitions(pd.DataFrame({"x": NODES, "when": WINTERS[::-1]}))
    births = pd.DataFrame({"x": NODES, "born": WINTERS[[3, 0, 4, 1, 5, 2]]})
    assert SOM.transitions(births).counts.tolist() == ACROSS_THEM


DAYS = pd.date_range("2024-01-01", periods=12).append(pd.date_range("2024-03-01", periods=12))
LEVELS, TWO_NODES = pd.DataFrame({"x": [0.0, 1.0] * 12}), distsom.SOM.from_codebook([[[0.0], [1.0]]])


def saved_with_index(path):
    LEVELS.set_index(DAYS).to_csv(path)
    return path


@pytest.mark.parametrize(
    "dated",
    [
        saved_with_index,
        lambda _: pl.from_pandas(LEVELS).with_columns(when=pl.Series(list(DAYS.date))),
        lambda _: LEVELS.set_index(DAYS.to_period("D")),
        lambda _: LEVELS.assign(when=DAYS.to_period("D")),
        lambda _: LEVELS.set_index([["station"] * 24, DAYS]),
    ],
)
def test_a_gap_is_found_in_dates_of_any_kind(dated, tmp_path):
    assert TWO_NODES.transitions(dated(tmp_path / "rows.csv")).counts.sum() == 22


def test_dates_in_a_local_order_are_refused():
    rows = LEVELS.assign(date=DAYS.strftime("%m/%d/%Y"))
    with refused("'01/01/2024' can be read in several ways"):
        TWO_NODES.transitions(rows)
    assert TWO_NODES.transitions(rows, time=False).counts.sum() == 23


def test_series_that_take_turns_are_refused_until_they_are_sorted():
    rows = LEVELS.assign(date=DAYS[:12].repeat(2), station=["p", "q"] * 12)
    with refused("take turns"):
        TWO_NODES.transitions(rows, by="station")
    assert TWO_NODES.transitions(rows.sort_values(["station", "date"]), by="station").counts.sum() == 22


def test_many_series_that_take_turns_are_refused():
    with refused("take turns"):
        TWO_NODES.transitions(
            pd.DataFrame({"x": 0.0, "station": [f"s{number}" for number in range(600)] * 2}), by="station"
        )


def test_a_slower_series_is_not_taken_for_gaps():
    dates = pd.date_range("2024", periods=16, freq="h").append(DAYS[:8])
    rows = LEVELS.assign(station=["p"] * 16 + ["q"] * 8, date=dates)
    with refused("rows of 'q' lie further apart"):
        TWO_NODES.transitions(rows, by="station")
    assert TWO_NODES.transitions(rows, by="station", max_step="1D").counts.sum() == 22
