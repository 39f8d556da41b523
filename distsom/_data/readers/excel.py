"""One sheet of an Excel workbook. It is written out as text, so that titles and a header are found as in any table."""

import csv
import datetime
import itertools
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..._errors import import_extra
from ..location import Location, reading, writing
from ..request import Request
from ..scratch import StandIn
from ..stamps import Stamp
from ..table import Table
from .choice import choose_table
from .text import TextTable

_SMALL = 2**23  # Unpacked bytes. A larger workbook is streamed, which hides where cells are merged.
_LOOKED_AT = 200  # The rows by which a sheet is judged.


def _text(cell: object) -> str:
    if type(cell) in (int, float):
        return repr(cell)
    if isinstance(cell, bool):
        return str(int(cell))
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return "" if cell is None else "\n".join(str(cell).splitlines())


def _rows(sheet: Any) -> Iterator[list[object]]:
    """A cell that is merged downward has its value in each of those rows."""
    merged = getattr(sheet, "merged_cells", None)
    if merged is None:
        sheet.reset_dimensions()  # Some programs declare too few.
    spans = [span for span in (merged.ranges if merged else ()) if span.max_row > span.min_row]
    copies = {
        (row, span.min_col): sheet.cell(span.min_row, span.min_col).value
        for span in spans
        for row in range(span.min_row, span.max_row + 1)
    }
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        yield [copies.get((number, column), cell) for column, cell in enumerate(cells, 1)] if copies else list(cells)


def _fits(sheet: Any, request: Request) -> bool:
    """Data has numbers in several rows, and a sample sheet names a file."""
    rows = list(itertools.islice(_rows(sheet), _LOOKED_AT))
    if request.names_a_file:
        return any(request.names_a_file(_text(cell)) for row in rows for cell in row if cell is not None)
    return sum(any(type(cell) in (int, float) for cell in row) for row in rows) > 1


def _is_used(sheet: Any) -> bool:
    return any(cell is not None for row in itertools.islice(_rows(sheet), _LOOKED_AT) for cell in row)


def _write_text(sheet: Any, copy: Location) -> None:
    """Empty columns at the left and empty rows at the end are dropped, and short rows are filled up."""
    first, width, n_rows = 2**20, 0, 0
    with (
        writing(f"the sheet of {copy} to its scratch folder"),
        open(f"{copy.path}.raw", "w+", encoding="utf-8", newline="") as raw,
    ):
        writer = csv.writer(raw)
        for number, row in enumerate(_rows(sheet), 1):
            if filled := [place for place, cell in enumerate(row) if cell is not None]:
                first, width, n_rows = min(first, filled[0]), max(width, filled[-1] + 1), number
            writer.writerow(map(_text, row[: filled[-1] + 1 if filled else 0]))
        raw.seek(0)
        with copy.open("wt", encoding="utf-8", newline="") as out:
            rows = itertools.islice(csv.reader(raw), n_rows)
            csv.writer(out).writerows((row + [""] * (width - len(row)))[first:] for row in rows)


def _as_text_file(file: Location, request: Request) -> tuple[Location, str, list[str]]:
    """The copy, the name of its sheet, and the other sheets with anything in them, unless this one was asked for."""
    openpyxl, copy = import_extra("openpyxl", "Reading Excel", "excel"), StandIn.new(file, "sheet", request.scratch)
    with reading(file, "an Excel workbook"), warnings.catch_warnings(action="ignore"), file.open() as stream:
        is_large = sum(member.file_size for member in zipfile.ZipFile(stream).infolist()) > _SMALL
        book = openpyxl.load_workbook(stream, read_only=is_large, data_only=True)
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        shown = [name for name, sheet in sheets.items() if sheet.sheet_state == "visible"]
        fitting = shown if len(shown) == 1 else [name for name in shown if _fits(sheets[name], request)]
        name = choose_table(file, request.table, dict.fromkeys(sheets, "a sheet"), fitting)
        _write_text(sheets[name], copy)
        others = [other for other in shown if other != name and request.table is None and _is_used(sheets[other])]
    return copy, name, others


def open_excel(at: Location, files: list[Location], request: Request) -> Table:
    originals = list(map(Stamp.of, files))
    copies, names, others = zip(*(_as_text_file(file, request) for file in files), strict=True)
    request = replace(request, separator=",", decimal=".", encoding=None, unwraps_names=True)
    table = TextTable(str(at), list(copies), request)
    table.details = {"format": "Excel", "files": len(files), "table": names[0], "header": table.named}
    table.unread = dict.fromkeys(itertools.chain(*others), "another sheet")
    table.originals = originals
    return table
