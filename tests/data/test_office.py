"""Excel workbooks, as data and as sample sheets."""

import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import strategies as st

import distsom
from distsom._data.readers import excel
from tests.data.suite import NAMES, TEXT, WORDS, ReaderSuite, as_frame, columns_of
from tests.support import refused, rows_of

pytestmark = pytest.mark.usefixtures("in_tmp")
TABLE = [["a", "b"], [1, 0.1], [2, 1 / 3], [3, None], [4, 1e-30]]
ROWS = np.array(TABLE[1:], float)


def workbook(path, merged=(), hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    for span in merged:
        sheet.merge_cells(span)
    book.save(path)
    return path


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    "rows",
    [
        TABLE,
        [["Results of the trial"], [], *TABLE, [], []],
        [[], *([None, None, *row] for row in TABLE)],
        [TABLE[0], *([str(a), "#N/A" if b is None else f" {b!r}"] for a, b in TABLE[1:])],
        [[*TABLE[0], "day", "note"], *([*row, datetime.datetime(2020, 1, 2), 'x,\n"y"'] for row in TABLE[1:])],
    ],
)
def test_a_sheet_as_people_lay_it_out(rows, streamed, monkeypatch):
    monkeypatch.setattr(excel, "_SMALL", 0 if streamed else excel._SMALL)
    data = distsom.open_dataset(workbook("a.xlsx", data=rows))
    assert data.feature_names == ["a", "b"]
    np.testing.assert_allclose(rows_of(data), ROWS, rtol=1e-15)


def test_the_only_sheet_that_fits_is_taken():
    workbook("a.xlsx", hidden=["old"], notes=[["Made in"], [2020]], data=TABLE, empty=[], old=TABLE[:3])
    Path("a.xlsx").rename("a.download")
    assert distsom.open_dataset("a.download").info()["table"] == "data"
    with pytest.warns(UserWarning, match=r"left out by a guess: 'notes \(another sheet\)'\."):
        distsom.KMeans(1, missing="ignore").fit("a.download")
    assert distsom.open_dataset("a.download", table="old").n_samples == 2
    with refused(r"b\.xlsx holds several tables.*'first'.*'second'"):
        distsom.open_dataset(workbook("b.xlsx", first=TABLE, second=TABLE))


def test_errors_name_the_workbook_and_the_row():
    with refused(r"a\.xlsx, row 5 \(line 7\): column 'b' holds '#DIV/0!'"):
        distsom.SOM().fit(workbook("a.xlsx", data=[["Title"], *TABLE, [5, "#DIV/0!"]]))
    Path("b.xlsx").write_bytes(Path("a.xlsx").read_bytes()[:2000])
    with refused(r"b\.xlsx cannot be read as an Excel workbook"):
        distsom.open_dataset("b.xlsx")


def test_a_sample_sheet_beside_a_panel_with_merged_cells():
    Path("study").mkdir()
    for number in (1, 2, 3):
        np.save(f"study/{number}.npy", np.full((number, 1), float(number)))
    samples = [
        ["Samples"],
        [],
        ["tube", "condition"],
        [1, "treated"],
        ["2.npy ", None],
        [],
        [r"C:\data\3.npy", "control"],
    ]
    workbook("sheet.xlsx", merged=["A1:B1", "B4:B5"], panel=[["marker"], ["CD3"]], samples=samples)
    data = distsom.open_dataset("study", samples="sheet.xlsx")
    table = distsom.KMeans(1).fit(data).summarize(data, by="condition", statistics="max")
    assert table[["condition", "count", "0_max"]].values.tolist() == [["control", 3, 3], ["treated", 3, 2]]


def test_empty_rows_are_rows_unless_they_pad_the_sheet():
    data = distsom.open_dataset(workbook("a.xlsx", data=[["Title"], [], ["a"], [1], [], [2], [None], [None]]))
    np.testing.assert_array_equal(rows_of(data), [[1], [np.nan], [2]])


class TestExcel(ReaderSuite):
    suffix, types, most_files = ".xlsx", ("i1", "u2", "i4", "u4", "f4", "f8", "?", TEXT), 2
    types_with_holes = types
    names = tuple(name for name in NAMES if name not in ("1960", "NA", "50%"))  # On their own, they could be cells.
    words = tuple(word for word in WORDS if word not in ("nan", "007", "1.10", "=1+1", "NA", "None"))

    def write(self, table, path, draw):
        for cells in table.values():
            cells[-1] = cells[0]  # An empty row at the end would be padding.
        corner = {"startrow": draw(st.integers(0, 2)), "startcol": draw(st.integers(0, 2))}
        as_frame(table).to_excel(path, index=False, **corner)

    def read(self, path):
        sheet = openpyxl.load_workbook(path).active
        columns = sheet.iter_cols(min_row=sheet.min_row, min_col=sheet.min_column, values_only=True)
        return {name: cells for name, *cells in columns}


def test_a_line_break_stays_in_a_cell_but_not_in_a_name():
    data = distsom.open_dataset(workbook("t.xlsx", one=[["mass\nin kg", "note"], [1, "two\nlines"], [2, "one"]]))
    assert data.feature_names == ["mass in kg"]
    assert columns_of(data, ["note"]) == {"note": ["two\nlines", "one"]}
