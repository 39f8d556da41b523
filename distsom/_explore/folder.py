"""The files of an exploration. The user names only their folder, so each may replace nothing but its like."""

import csv
import re
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from .._data import Inputs, Location
from .._data.notes import KEY
from .._data.replacing import FileKind, check_may_replace, holds_something
from .._data.staging import check_writable, written_whole
from .._data.writers.base import columns_of
from .._data.writers.csv import write_csv
from .._errors import InputError
from .._report.page import REPORT_FILE
from .._store.archive import archive_kind

_STATISTIC = re.compile(r".*_(mean|std|median)|jaccard", re.DOTALL)


def _is_table_of_groups(stream: IO[bytes]) -> bool:
    """We quote every heading, which a spreadsheet does not. A table to which the user has added a column is theirs."""
    _, found, statistics = stream.readline(2**26).partition(b'"group","count","share"')
    names = next(csv.reader([statistics.decode("latin-1").lstrip(",")]), [])
    return bool(found) and all(map(_STATISTIC.fullmatch, names))


def _has_nodes_of_rows(stream: IO[bytes]) -> bool:
    try:
        schema = pq.read_schema(stream)
    except pa.ArrowException:
        return False
    return KEY.encode() in (schema.metadata or {}) and schema.names[-2:] == ["distance", "group"]


_TABLE = FileKind("a table that explore wrote", _is_table_of_groups)
_ALWAYS = {
    "som.npz": archive_kind("model"),
    "report.html": REPORT_FILE,
    "groups.csv": _TABLE,
    "rows.parquet": FileKind("a table that explore wrote", _has_nodes_of_rows),
}


def check_folder(folder: Location, inputs: Inputs, with_summary: bool) -> None:
    for name, kind in (_ALWAYS | ({"summary.csv": _TABLE} if with_summary else {})).items():
        inputs.check_output(folder / name)
        check_may_replace(folder / name, kind, "Choose another folder for the output.")
        check_writable(folder / name)
    is_explored = any((folder / name).exists() for name in ("rows.parquet", "groups.csv"))
    if holds_something(model := folder / "som.npz") and not is_explored:
        raise InputError(f"{model} is a model that explore did not write. Choose another folder, or delete it.")


def write_table(table: pd.DataFrame, target: Location) -> None:
    with written_whole(target, _TABLE) as file:
        write_csv(columns_of(table), file)


def remove_earlier_summary(folder: Location, inputs: Inputs) -> None:
    """Its groups are those of a map that has been replaced."""
    summary = folder / "summary.csv"
    if holds_something(summary) and _TABLE.is_kind_of(summary) and not inputs.touched_by(summary):
        summary.remove()
