"""FITS tables, and images of two dimensions whose lines are rows."""

import functools
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._errors import import_extra
from ..._numerics import Array
from ..columns import ARRAY, Columns, array_column, check_names
from ..location import Location, reading
from ..table import Table
from .format import Format, Request, choose_table
from .hdf5 import as_rows, as_text
from .ranges import RangeTable, fill, native, stack

_RECORD = 2880  # Every part of a file is padded to a multiple of so many bytes.
_CACHED_BYTES = 2**20


def _fits() -> Any:
    return import_extra("astropy.io.fits", "Reading FITS", "fits")


def _line_bytes(header: Any) -> int:
    return int(header["NAXIS1"] * abs(header["BITPIX"]) // 8)


def _table_column(hdu: Any, name: str) -> Array:
    column, stored = hdu.columns[name], np.ndarray.view(hdu.data, np.ndarray)[name]
    cells = np.asarray(hdu.data[name])
    if cells.dtype.kind in "SU":
        return as_rows(as_text(np.char.rstrip(cells)))
    is_null = np.zeros(1, bool)
    if stored.dtype.kind == "S":  # In a table of text, an empty cell has no value either.
        is_null = np.isin(np.char.strip(stored), [b"", str(column.null or "").strip().encode()])
    elif column.null not in (None, "") and stored.dtype.kind in "iu":
        is_null = stored == column.null
    elif column.format.endswith("L"):
        is_null = stored == 0
    return as_rows(np.ma.masked_array(native(cells), is_null) if is_null.any() else native(cells))


def _decode(header_text: str, n_rows: int, data: bytes, names: Sequence[str]) -> Columns:
    """Astropy scales the cells of an HDU that is made of these rows alone."""
    fits = _fits()
    header = fits.Header.fromstring(header_text)
    header["NAXIS2"] = n_rows
    kind = {"BINTABLE": fits.BinTableHDU, "TABLE": fits.TableHDU}.get(header.get("XTENSION"))
    if kind is None:
        cells = native(
            np.frombuffer(data, {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}[header["BITPIX"]])
        )
        scale, zero = header.get("BSCALE", 1), header.get("BZERO", 0)
        values = cells if (scale, zero) == (1, 0) else cells.astype(np.float64) * scale + zero
        values = np.ma.masked_where(cells == header["BLANK"], values) if "BLANK" in header else values
        return {ARRAY: values.reshape(n_rows, header["NAXIS1"])}
    header["PCOUNT"] = 0
    header.remove("THEAP", ignore_missing=True)
    hdu = kind.fromstring(b"".join([header.tostring().encode(), data, bytes(-len(data) % _RECORD)]), uint=True)
    return {name: _table_column(hdu, name) for name in names}


def _plain_record(hdu: Any, line: int) -> np.dtype:
    """A row's bytes, with a field for each column whose numbers are stored as they are meant."""
    columns = hdu.columns if hdu.header.get("XTENSION") == "BINTABLE" else ()
    names = [
        column.name
        for column in columns
        if re.fullmatch(r"([1-9]\d*)?[BIJKED]", column.format) and {column.bscale, column.bzero, column.null} == {None}
    ]
    fields = [hdu.columns.dtype.fields[name] for name in names]
    formats, offsets = [field[0].newbyteorder(">") for field in fields], [field[1] for field in fields]
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": line})


def _read(
    header: str, offset: int, record: np.dtype, file: Location, start: int, stop: int, names: Sequence[str]
) -> Columns:
    """A few rows at a time, which stay in the cache while every plain column is taken from them."""
    plain = [name for name in names if name in (record.names or ())]
    columns = {name: np.empty(stop - start, record[name].newbyteorder("=")) for name in plain}
    others, kept = [name for name in names if name not in columns], []
    line = record.itemsize
    step = max(_CACHED_BYTES // line, 256)
    with file.open() as stream:
        for first in range(start, stop, step):
            data = fill(np.empty(min(step, stop - first) * line, np.uint8), stream, offset + first * line)
            kept += [data.data] * bool(others)
            records = data.view(record)
            for name, cells in columns.items():
                cells[first - start : first - start + step] = records[name]
    if others:
        columns |= _decode(header, stop - start, b"".join(kept), others)
    return {name: as_rows(columns[name]) for name in names}


class FitsTable(RangeTable):
    def __init__(self, file: Location, request: Request) -> None:
        super().__init__(file, "FITS")
        with reading(file, "FITS"), warnings.catch_warnings(action="ignore"), file.open() as stream:
            hdus = _fits().open(stream, memmap=False, lazy_load_hdus=False, disable_image_compression=True)
            number = self._choose(hdus, request.table)
            hdu, offset = hdus[number], hdus.fileinfo(number)["datLoc"]
            self.length, line, header = hdu.header["NAXIS2"], _line_bytes(hdu.header), hdu.header.tostring()
            if (lacking := offset + self.length * line - self.file_sizes[0]) > 0 or self.length < 0 or line <= 0:
                raise EOFError(f"it is cut short by {lacking:,} bytes")
            if line > self.file_sizes[0]:
                raise ValueError(f"it has no row, and declares rows of {line:,} bytes")
            names = [ARRAY] if hdu.is_image else hdu.columns.names
            check_names(names, file)
            varying = [] if hdu.is_image else [c.name for c in hdu.columns if re.match(r"\d*[PQ]", c.format)]
            names = [name for name in names if name not in varying]
            blank = b"0" if hdu.header.get("XTENSION") == "TABLE" else b"\0"
            for name, cells in _decode(header, 1, blank * line, names).items():
                self.columns[name] = array_column(name, cells.shape, cells.dtype, file)
        self.unread, self.named = dict.fromkeys(varying, "of varying length"), ARRAY not in self.columns
        self.reader = functools.partial(_read, header, offset, _plain_record(hdu, line))
        self.details["table"] = hdu.name or number

    def _choose(self, hdus: Any, asked: str | int | None) -> int:
        usable = {n: hdu for n, hdu in enumerate(hdus) if hdu.header.get("NAXIS") == 2 and not hdu.header.get("ZIMAGE")}
        described = {str(n): f"{hdu.name or 'unnamed'}, {hdu.header['NAXIS2']:,} rows" for n, hdu in usable.items()}
        by_name = [n for n, hdu in usable.items() if hdu.name == str(asked).upper()]
        tables = [str(n) for n, hdu in usable.items() if not hdu.is_image]
        return int(choose_table(self.file, by_name[0] if len(by_name) == 1 else asked, described, tables or None))


class Fits(Format):
    name, suffixes, magic = "FITS", (".fits", ".fit", ".fts"), re.compile(rb"SIMPLE  = ")
    options = ("table",)

    def open(self, at: Location, files: list[Location], request: Request) -> Table:
        return stack(at, [FitsTable(file, request) for file in files], request)
