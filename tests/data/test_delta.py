"""Delta Lake tables, against deltalake."""

import base64
import json
import struct
from pathlib import Path
from urllib.parse import quote, unquote

import deltalake
import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import strategies as st

import distsom
from tests.data.suite import FLOATS, TEXT, ReaderSuite
from tests.support import refused, rows_of

pytestmark = pytest.mark.usefixtures("in_tmp")
WITH_VECTORS = {"delta.enableDeletionVectors": "true"}
Z85 = bytes.maketrans(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
    b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#",
)


def logs(table):
    return sorted(Path(table, "_delta_log").glob("*.json"))


def added_files(table):
    entries = (json.loads(line) for log in logs(table) for line in log.read_text().splitlines())
    return sorted((entry["add"] for entry in entries if "add" in entry), key=lambda added: added["path"])


def replace_entry(table, added, **changes):
    actions = [{"remove": {"path": added["path"], "dataChange": True}}, {"add": added | changes}]
    Path(table, "_delta_log", f"{len(logs(table)):020}.json").write_text("\n".join(map(json.dumps, actions)))
    return added | changes


def delete_rows(table, added, rows):
    """As Spark does, with a Roaring bitmap in the log. deltalake would write the file anew."""
    bitmap = struct.pack(f"<IQIIIHHI{len(rows)}H", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16, *sorted(rows))
    text = base64.b85encode(bitmap, pad=True).translate(Z85).decode()
    vector = {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": len(bitmap), "cardinality": len(rows)}
    replace_entry(table, added, deletionVector=vector)


def as_deltalake_reads(path):
    query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(path))
    return pa.table(query.execute("select * from t").read_all()).to_pydict()


class TestDelta(ReaderSuite):
    types, most_files = ("i1", "i2", "i4", "i8", *FLOATS, "?", TEXT), 1
    types_with_holes = types

    def write(self, table, path, draw):
        """`row` puts the rows in order, since the library gives them in any."""
        n_rows = len(next(iter(table.values())))
        columns = {name: pa.array(cells.data, mask=np.ma.getmaskarray(cells)) for name, cells in table.items()}
        sites = draw(st.lists(st.sampled_from(["a", "x y", "z/%", "é=1"]), min_size=n_rows, max_size=n_rows))
        rows = pa.table(columns | {"site": sites, "row": range(n_rows)})
        options = {"partition_by": draw(st.sampled_from([None, "site"])), "configuration": WITH_VECTORS}
        cut = draw(st.integers(1, n_rows))
        for part in filter(len, (rows[:cut], rows[cut:])):
            deltalake.write_deltalake(path, part, mode="append", **options)
        files = {tuple(pq.read_table(path / unquote(f["path"]))["row"].to_pylist()): f for f in added_files(path)}
        deleted = draw(st.sets(st.integers(1, 5)))
        for own, added in files.items():
            if places := [place for place, row in enumerate(own) if row in deleted]:
                delete_rows(path, added, places)

    def read(self, path):
        return as_deltalake_reads(path)

    def compare(self, dataset, expected):
        ours = rows_of(dataset)[:, dataset.feature_names.index("row")].tolist()
        assert sorted(ours) == sorted(expected["row"])
        order = [expected["row"].index(row) for row in ours]
        super().compare(dataset, {name: [cells[place] for place in order] for name, cells in expected.items()})


def test_only_some_files_have_a_deletion_vector():
    for start in (0, 10, 20):
        rows = pd.DataFrame({"a": np.arange(start, start + 4.0)})
        deltalake.write_deltalake("t", rows, mode="append", configuration=WITH_VECTORS)
    delete_rows("t", added_files("t")[1], [0, 2])
    data = distsom.open_dataset("t")
    assert data.n_samples == 10 and sorted(rows_of(data)[:, 0]) == sorted(as_deltalake_reads("t")["a"])


@pytest.mark.parametrize("path", ["t 1", "memory://lake/t 1"])
def test_partitions_whose_files_share_a_name(path):
    frame = pd.DataFrame({"a": np.arange(9.0), "site": np.repeat(["north", "x y", "z/%"], 3)})
    deltalake.write_deltalake("t 1", frame, partition_by="site", configuration=WITH_VECTORS)
    for place, added in enumerate(added_files("t 1")):
        file = Path("t 1", unquote(added["path"]))
        file = file.rename(file.with_name("part-0.parquet"))
        added = replace_entry("t 1", added, path=quote(file.relative_to("t 1").as_posix(), "/="))
        if place:
            delete_rows("t 1", added, [place])
    if "://" in path:
        fsspec.filesystem("memory").put("t 1", "/lake/t 1", recursive=True)
    assert sorted(as_deltalake_reads("t 1")["a"]) == [0, 1, 2, 3, 5, 6, 7]
    assert sorted(rows_of(distsom.open_dataset(path))[:, 0]) == [0, 1, 2, 3, 5, 6, 7]


def test_a_delta_table_is_its_current_snapshot():
    frame = pd.DataFrame({"a": np.arange(10.0), "site": ["x y", "z/%"] * 5})
    deltalake.write_deltalake("t", frame + pd.Series({"a": 100, "site": ""}), partition_by="site")
    deltalake.write_deltalake("t", frame, mode="overwrite")
    deltalake.DeltaTable("t").delete("a < 3")
    deltalake.DeltaTable("t").create_checkpoint()
    deltalake.write_deltalake("t", frame.assign(a=frame.a + 20, b=1.5), mode="append", schema_mode="merge")
    expected = pd.DataFrame(as_deltalake_reads("t")).sort_values("a")
    fsspec.filesystem("memory").put("t", "/lake/t", recursive=True)
    for path in ("t", "memory://lake/t"):
        data = distsom.open_dataset(path)
        assert data.left_out == {"site": "partition key"} and data.info()["version"] == 3
        found = distsom.KMeans(1, missing="ignore").fit(data).assign(data, keep=["a", "b", "site"]).compute()
        assert found.sort_values("a").site.tolist() == expected.site.tolist()
        np.testing.assert_array_equal(found.sort_values("a")[["a", "b"]].astype(float), expected[["a", "b"]])
    with refused("is a Delta Lake table"):
        distsom.open_dataset("t/*/*.parquet")
