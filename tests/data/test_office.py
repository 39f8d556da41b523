"""Excel workbooks, as data and as sample sheets, and Delta Lake tables."""

import base64
import datetime
import json
import struct
from pathlib import Path

import deltalake
import fsspec
import numpy as np
import openpyxl
import pandas as pd
import pytest

import distsom
from distsom._data.readers import excel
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
    samples = [["Samples"], [], ["tube", "condition"], [1, "treated"], ["2.npy ", None], [r"C:\data\3.npy", "control"]]
    workbook("sheet.xlsx", merged=["A1:B1", "B4:B5"], panel=[["marker"], ["CD3"]], samples=samples)
    data = distsom.open_dataset("study", samples="sheet.xlsx")
    table = distsom.KMeans(1).fit(data).summarize(data, by="condition", statistics="max")
    assert table[["condition", "count", "0_max"]].values.tolist() == [["control", 3, 3], ["treated", 3, 2]]


def test_a_delta_table_is_its_current_snapshot():
    frame = pd.DataFrame({"a": np.arange(10.0), "site": ["x y", "z/%"] * 5})
    deltalake.write_deltalake("t", frame + pd.Series({"a": 100, "site": ""}), partition_by="site")
    deltalake.write_deltalake("t", frame, mode="overwrite")
    deltalake.DeltaTable("t").delete("a < 3")
    deltalake.DeltaTable("t").create_checkpoint()
    deltalake.write_deltalake("t", frame.assign(a=frame.a + 20, b=1.5), mode="append", schema_mode="merge")
    expected = deltalake.DeltaTable("t").to_pandas().sort_values("a")
    fsspec.filesystem("memory").put("t", "/lake/t", recursive=True)
    for path in ("t", "memory://lake/t"):
        data = distsom.open_dataset(path)
        assert data.left_out == {"site": "partition key"} and data.info()["version"] == 3
        found = distsom.KMeans(1, missing="ignore").fit(data).assign(data, keep=["a", "b", "site"]).compute()
        assert found.sort_values("a").site.tolist() == expected.site.tolist()
        np.testing.assert_array_equal(found.sort_values("a")[["a", "b"]].astype(float), expected[["a", "b"]])
    with refused("is a Delta Lake table"):
        distsom.open_dataset("t/*/*.parquet")


def test_rows_that_a_deletion_vector_marks_are_left_out():
    deltalake.write_deltalake(
        "t", pd.DataFrame({"a": np.arange(8.0)}), configuration={"delta.enableDeletionVectors": "true"}
    )
    lines = Path("t/_delta_log/00000000000000000000.json").read_text().splitlines()
    [added] = [entry["add"] for entry in map(json.loads, lines) if "add" in entry]
    bitmap = struct.pack("<IQIIIHHI2H", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 2, 5)  # Roaring, with the rows 2 and 5.
    z85 = bytes.maketrans(
        b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
        b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#",
    )
    text = base64.b85encode(bitmap).translate(z85).decode()
    vector = {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": len(bitmap), "cardinality": 2}
    actions = [{"remove": {"path": added["path"], "dataChange": True}}, {"add": added | {"deletionVector": vector}}]
    Path("t/_delta_log/00000000000000000001.json").write_text("\n".join(map(json.dumps, actions)))
    data = distsom.open_dataset("t")
    assert data.n_samples == 6 and rows_of(data)[:, 0].tolist() == [0, 1, 3, 4, 6, 7]
