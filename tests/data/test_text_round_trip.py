"""What pandas and R write as text reads back with the same rows and columns, and so does what we write."""

import csv
import datetime
import io
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import given, note
from hypothesis import strategies as st

import distsom
from distsom._data.writers.base import columns_of as frame_columns
from distsom._data.writers.csv import write_csv
from distsom._errors import InputError
from tests.data.suite import (
    FLOATS,
    INTEGERS,
    NAMES,
    TEXT,
    WORDS,
    ReaderSuite,
    Tables,
    as_frame,
    as_list,
    columns_of,
    in_new_folder,
    numbers,
)
from tests.support import rows_of

WORD_NAMES = (*(name for name in NAMES if name not in ("1960", "NA")), "mass, in kg", "a;b", "a|b", "day 1", "x\ny")
NOTES = (
    "Mar 5 2024", "March 5, 2024", "room 12", "a;5", "b|7", "c\t9", 'a 5" disk', '"quoted"', "two\nlines", "1,2\n3,4",
    "#ff0000", "it's", "Müller", "10 20 30 x", "None", "mean",
)  # fmt: skip
CELLS = {
    "float": numbers("f8") | st.floats(-100, 100).map(lambda number: round(number, 3)),
    "whole": numbers("i8") | st.integers(0, 9),
    "unsigned": numbers("u8"),
    "date": st.dates(datetime.date(1900, 1, 1), datetime.date(2100, 1, 1)).map(str),
    "time": st.datetimes(datetime.datetime(1990, 1, 1), datetime.datetime(2030, 1, 1)).map(str),
    "note": st.sampled_from(NOTES),
    "drug": st.sampled_from(["None", "Aspirin", "Statin"]),
    "country": st.sampled_from(["NA", "DE", "FR"]),
    "region": st.sampled_from(["NA", "Europe", "Asia"]),
}
NUMERIC = ("float", "whole", "unsigned")
LOOKS_MISSING = (None, "NA", "None")


@st.composite
def kinds_of_columns(draw):
    """By name. The numbers have words for names, or else years or wavelengths."""
    numeric = draw(st.lists(st.sampled_from(NUMERIC), min_size=1, max_size=4))
    others = draw(st.lists(st.sampled_from([kind for kind in CELLS if kind not in NUMERIC]), max_size=3))
    names = draw(st.permutations(WORD_NAMES))[: len(numeric) + len(others)]
    start, step = draw(st.sampled_from([(None, None), (None, None), (1960, 1), (400, 10), (400.5, 0.25)]))
    if start == 1960 or (start and len(numeric) > 2):
        names[: len(numeric)] = [str(start + step * place) for place in range(len(numeric))]
        return dict(reversed(list(zip(names, numeric + others, strict=True))))
    return dict(draw(st.permutations(list(zip(names, numeric + others, strict=True)))))


@st.composite
def tables(draw, kinds):
    """Lists of cells, with None for a hole. The last row has a plain value in each column, so it pads nothing."""
    n_rows = draw(st.integers(1, 12))
    empty_rows = draw(st.sets(st.integers(0, n_rows), max_size=2))
    table = {}
    for name, kind in kinds.items():
        is_year = kind in NUMERIC and name.isdecimal()
        values = CELLS[kind].filter(lambda cell, is_year=is_year: not (is_year and 1500 < cell < 2400))
        cells = draw(st.lists(values | values | st.none(), min_size=n_rows, max_size=n_rows))
        last = draw(values.filter(lambda cell: cell not in LOOKS_MISSING))
        table[name] = [*(None if row in empty_rows else cell for row, cell in enumerate(cells)), last]
    return table


def as_pandas_writes(table, kinds, separator, decimal, index):
    types = {"float": "float64", "whole": "Int64", "unsigned": "UInt64"}
    frame = pd.DataFrame(
        {name: pd.Series(cells, dtype=types.get(kinds[name], object)) for name, cells in table.items()}
    )
    return frame.to_csv(sep=separator, decimal=decimal, index=index, lineterminator="\n")


def as_r_writes(table, kinds, separator, decimal, index):
    """As write.csv and write.csv2 do: names and words in quotes, but no number, date or missing cell."""

    def quoted(word):
        return '"' + word.replace('"', '""') + '"'

    def spelt(cell, kind):
        if cell is None:
            return "NA"
        if kind in NUMERIC:
            return repr(cell).removesuffix(".0").replace(".", decimal)
        return cell if kind in ("date", "time") else quoted(cell)

    rows = [[quoted(name) for name in ["", *table]]]
    for number, cells in enumerate(zip(*table.values(), strict=True), 1):
        rows.append([quoted(str(number)), *(spelt(cell, kinds[name]) for name, cell in zip(table, cells, strict=True))])
    return "".join(separator.join(row if index else row[1:]) + "\n" for row in rows)


def opened_as_told(paths, truths):
    """Each refusal must name an option that has not been given yet."""
    given_options = {}
    while True:
        try:
            return distsom.open_dataset(paths, **given_options)
        except InputError as error:
            named = [option for option in truths if f"{option}=" in str(error) and option not in given_options]
            if not named:
                raise
            given_options[named[0]] = truths[named[0]]


@given(
    data=st.data(),
    write=st.sampled_from([as_pandas_writes, as_r_writes]),
    marks=st.sampled_from([",.", ",.", ";,", ";.", "\t.", "|."]),
    index=st.booleans(),
    n_files=st.integers(1, 2),
)
def test_what_pandas_and_r_write_reads_back(data, write, marks, index, n_files):
    kinds = data.draw(kinds_of_columns())
    parts = [data.draw(tables(kinds)) for _ in range(n_files)]
    expected = {name: [cell for part in parts for cell in part[name]] for name in kinds}
    paths = [Path(f"{number}.csv") for number in range(n_files)]
    with in_new_folder():
        for path, part in zip(paths, parts, strict=True):
            note(text := write(part, kinds, *marks, index))
            path.write_bytes(text.encode())
        dataset = opened_as_told(paths, {"separator": marks[0], "decimal": marks[1], "header": True, "words": "mean"})
        features = [name for name in kinds if kinds[name] in NUMERIC]
        assert dataset.feature_names == features
        np.testing.assert_array_equal(rows_of(dataset), np.array([expected[name] for name in features], float).T)
        words = [name for name in kinds if name not in features]
        assert columns_of(dataset, words) == {name: expected[name] for name in words}


class TestText(ReaderSuite):
    suffix, types = ".csv", (*INTEGERS[:-1], *FLOATS, TEXT)
    types_with_holes = (*INTEGERS[:-2], *FLOATS, TEXT)  # With holes, pandas reads whole numbers as floats.
    names = tuple(name for name in WORD_NAMES if name != "50%")  # On its own, it could be a cell.
    words = tuple(word for word in WORDS if word not in ("nan", "007", "1.10", "NA", "None"))

    def write(self, table, path, draw):
        for cells in table.values():
            cells[-1] = cells[0]  # An empty row at the end would be padding.
        quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]))
        as_frame(table).to_csv(path, index=False, quoting=quoting, lineterminator=draw(st.sampled_from(["\n", "\r\n"])))

    def read(self, path):
        return pd.read_csv(path, float_precision="round_trip")

    def cells(self, dtype):
        return st.integers(-(2**53) + 1, 2**53 - 1) if dtype == "i8" else super().cells(dtype)


class Written(Tables):
    words = (*WORDS, *NOTES, "+4930123", "-5", "-1.5e3", "-5+3", "@sum", "-")


@given(data=st.data())
def test_what_we_write_is_read_back_by_others(data):
    formulas = ("=1+1", "-5+3", "@sum", "-")
    table = Written().draw_table(data.draw, Written().draw_types(data.draw))
    write_csv(frame_columns(as_frame(table)), file := io.BytesIO())
    frame = pd.read_csv(io.BytesIO(file.getvalue()), dtype=str, keep_default_na=False, na_values="")
    assert list(frame) == list(table)
    for name, cells in table.items():
        parse = {"O": str, "b": "true".__eq__, "f": cells.dtype.type}.get(cells.dtype.kind, int)
        found = [None if cell is None else parse(cell) for cell in as_list(frame[name])]
        assert found == [f"'{cell}" if cell in formulas else cell for cell in as_list(cells)]
