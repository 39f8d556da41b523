"""FITS tables, and images whose lines or planes are rows."""

import functools
import math
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._errors import InputError, import_extra
from ..._numerics import Array
from ..columns import ARRAY, Columns, array_column, check_names
from ..location import Location, reading
from ..request import Request
from ..values import decoded_text
from .choice import choose_table
from .marks import NO_MARKS, Marks, decode, with_fills, with_packing
from .ranges import RangeTable, apply_mask_columns, as_rows, fill, native

_RECORD = 2880  # Every part of a file is padded to a multiple of so many bytes.
_CACHED_BYTES = 2**20
_PIXEL_TYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}


def _fits() -> Any:
    return import_extra("astropy.io.fits", "Reading FITS", "fits")


def _marks(stored: np.dtype, scale: float | None, zero: float | None, null: object) -> Marks:
    """FITS has integers of one sign only. An offset of half their range stands for those of the other."""
    scale, zero, marks = 1 if scale in (None, "") else scale, zero or 0, NO_MARKS
    if stored.kind not in "iu":
        return with_packing(marks, scale, zero) if stored.kind == "f" else marks
    if isinstance(null, int):
        marks = with_fills(marks, stored, [null])
    other_sign = np.dtype(f"{'u' if stored.kind == 'i' else 'i'}{stored.itemsize}")
    if scale == 1 and zero == np.iinfo(other_sign).min - np.iinfo(stored).min:
        return with_packing(marks, 1, int(zero), other_sign.type)
    return with_packing(marks, scale, zero)


def _column_marks(column: Any, stored: np.dtype) -> Marks:
    """The standard gives TNULL as it is stored. For an unsigned column, Astropy gives it as it is meant.

    A stored null is negative or the greatest stored number. Any other would lie amid the values, so it is Astropy's.
    """
    marks = _marks(stored, column.bscale, column.bzero, column.null)
    if marks.fills and marks.decoded_type(stored).kind == "u" and 0 <= column.null != np.iinfo(stored).max:
        return marks._replace(fills=(column.null % 2 ** (8 * stored.itemsize) - marks.offset,))
    return marks


class _Layout(NamedTuple):
    header: str
    offset: int  # That of the first row in the file.
    record: np.dtype  # A row's bytes, with a field for each column of binary numbers or of text.
    fields: Mapping[str, tuple[str, Marks]]  # For each such column.
    encoding: str | None

    @classmethod
    def of_image(cls, header: Any, offset: int) -> "_Layout":
        stored = np.dtype(_PIXEL_TYPES[header["BITPIX"]])
        sides = [header[f"NAXIS{axis}"] for axis in range(1, header["NAXIS"])]
        marks = _marks(stored, header.get("BSCALE"), header.get("BZERO"), header.get("BLANK"))
        record = np.dtype([("pixels", stored, (math.prod(sides),) if sides else ())])
        return cls("", offset, record, {ARRAY: ("pixels", marks)}, None)

    @classmethod
    def of_table(cls, hdu: Any, offset: int, encoding: str | None) -> "_Layout":
        plain = r"A\d*" if hdu.header["XTENSION"] == "TABLE" else r"([1-9]\d*)?([BIJKED]|A\d*)"
        columns = [column for column in hdu.columns if re.fullmatch(plain, column.format)]
        stored = {column.name: hdu.columns.dtype.fields[column.name] for column in columns}
        formats, offsets = [own[0].newbyteorder(">") for own in stored.values()], [own[1] for own in stored.values()]
        record = np.dtype(
            {"names": list(stored), "formats": formats, "offsets": offsets, "itemsize": hdu.header["NAXIS1"]}
        )
        fields = {column.name: (column.name, _column_marks(column, record[column.name].base)) for column in columns}
        return cls(hdu.header.tostring(), offset, record, fields, encoding)

    def values(self, name: str, cells: Array, file: Location) -> Array:
        if cells.dtype.kind != "S":
            return decode(as_rows(cells), self.fields[name][1])
        cells = as_rows(np.char.rstrip(cells))
        return np.where(cells == b"", np.array(None), decoded_text(cells, self.encoding, f"Column {name!r} of {file}"))

    def parsed(self, n_rows: int, data: bytes, names: Sequence[str]) -> Columns:
        """The other columns, which Astropy parses from a table that is made of these rows alone."""
        fits = _fits()
        header = fits.Header.fromstring(self.header)
        header["NAXIS2"], header["PCOUNT"] = n_rows, 0
        header.remove("THEAP", ignore_missing=True)
        kind = fits.TableHDU if header["XTENSION"] == "TABLE" else fits.BinTableHDU
        hdu = kind.fromstring(b"".join([header.tostring().encode(), data, bytes(-len(data) % _RECORD)]))
        return {name: _parsed_column(hdu, name) for name in names}


def _parsed_column(hdu: Any, name: str) -> Array:
    column, stored = hdu.columns[name], np.ndarray.view(hdu.data, np.ndarray)[name]
    cells, is_null = native(np.asarray(hdu.data[name])), np.zeros(1, bool)
    if column.format.endswith("L"):
        is_null = stored.view(np.uint8) == 0
    elif stored.dtype.kind == "S":  # In a table of text, an empty cell has no value either.
        null = "" if column.null is None else str(column.null)
        is_null = np.isin(np.char.strip(stored), [b"", null.strip().encode()])
    return as_rows(np.ma.masked_array(cells, is_null) if is_null.any() else cells)


def _read(layout: _Layout, file: Location, start: int, stop: int, names: Sequence[str]) -> Columns:
    """A few rows at a time, which stay in the cache while every plain column is taken from them."""
    record, line = layout.record, layout.record.itemsize
    plain = {name: layout.fields[name][0] for name in names if name in layout.fields}
    stored = {name: np.empty(stop - start, record[field].newbyteorder("=")) for name, field in plain.items()}
    others, kept = [name for name in names if name not in plain], []
    step = max(_CACHED_BYTES // line, 256)
    with file.open() as stream:
        for first in range(start, stop, step):
            data = fill(np.empty(min(step, stop - first) * line, np.uint8), stream, layout.offset + first * line)
            kept += [data.data] * bool(others)
            records = data.view(record)
            for name, cells in stored.items():
                cells[first - start : first - start + step] = records[plain[name]]
    columns = {name: layout.values(name, cells, file) for name, cells in stored.items()}
    if others:
        columns |= layout.parsed(stop - start, b"".join(kept), others)
    return {name: columns[name] for name in names}


def _length(header: Any) -> int:
    return int(header[f"NAXIS{header['NAXIS']}"])


def _unreadable(hdu: Any) -> str | None:
    """What an HDU is, and the way out, if it is of a kind that is not read."""
    if hdu.header.get("ZIMAGE") or hdu.header.get("ZTABLE"):
        return "compressed in tiles, which distsom does not read. Unpack it with funpack"
    if hdu.header.get("GROUPS"):
        return "in random groups, which distsom does not read. Save it as a binary table"
    if not hdu.is_image and not hasattr(hdu, "columns"):
        return "neither an image nor a table. Name another in the option table"
    return None


class FitsTable(RangeTable):
    def __init__(self, file: Location, request: Request) -> None:
        super().__init__(file, "FITS")
        with reading(file, "FITS"), warnings.catch_warnings(action="ignore"), file.open() as stream:
            hdus = _fits().open(stream, memmap=False, lazy_load_hdus=False, disable_image_compression=True)
            number = self._choose(hdus, request.table)
            hdu, offset = hdus[number], hdus.fileinfo(number)["datLoc"]
            if reason := _unreadable(hdu):
                raise InputError(f"HDU {number} of {file} is {reason}.")
            self.length = _length(hdu.header)
            self._check_is_whole(hdu.header, offset)
            if hdu.is_image:
                layout, units = _Layout.of_image(hdu.header, offset), {ARRAY: hdu.header.get("BUNIT")}
            else:
                check_names(hdu.columns.names, file)
                varying = [column.name for column in hdu.columns if re.match(r"\d*[PQ]", column.format)]
                self.unread = dict.fromkeys(varying, "of varying length")
                layout = _Layout.of_table(hdu, offset, request.encoding)
                units = {column.name: column.unit for column in hdu.columns if column.name not in varying}
            self._describe(layout, units, b"0" if hdu.header.get("XTENSION") == "TABLE" else b"\0")
        self.reader, self.named = functools.partial(_read, layout), ARRAY not in self.columns
        self.details["table"] = hdu.name or number
        apply_mask_columns(self)

    def _choose(self, hdus: Any, asked: str | int | None) -> int:
        """Unasked, a table goes before an image of two dimensions, and that before any other."""
        held = {n: hdu for n, hdu in enumerate(hdus) if hdu.header.get("NAXIS")}
        described = {str(n): f"{hdu.name or 'unnamed'}, {_length(hdu.header):,} rows" for n, hdu in held.items()}
        by_name = [n for n, hdu in held.items() if hdu.name == str(asked).upper()]
        flat = [n for n, hdu in held.items() if hdu.header["NAXIS"] == 2 and not _unreadable(hdu)]
        fitting = [str(n) for n in [n for n in flat if not hdus[n].is_image] or flat or held]
        number = int(choose_table(self.file, by_name[0] if len(by_name) == 1 else asked, described, fitting))
        if asked is None:
            self.other_tables = [hdu.name or str(n) for n, hdu in held.items() if n != number and hdu.size]
        return number

    def _check_is_whole(self, header: Any, offset: int) -> None:
        line = math.prod(header[f"NAXIS{axis}"] for axis in range(1, header["NAXIS"])) * abs(header["BITPIX"]) // 8
        if line <= 0 or self.length < 0:
            raise ValueError("its rows hold nothing")
        if (lacking := offset + self.length * line - self.file_sizes[0]) > 0:
            raise EOFError(f"it is cut short by {lacking:,} bytes")
        if line > self.file_sizes[0]:
            raise ValueError(f"it has no row, and declares rows of {line:,} bytes")

    def _describe(self, layout: _Layout, units: Mapping[str, str | None], blank: bytes) -> None:
        """A row of zeros tells the type and the width of each column."""
        zeros = np.zeros(1, layout.record)
        found = {name: layout.values(name, native(zeros[own]), self.file) for name, (own, _) in layout.fields.items()}
        if others := [name for name in units if name not in found]:
            found |= layout.parsed(1, blank * layout.record.itemsize, others)
        for name, own in units.items():
            self.columns[name] = array_column(name, found[name].shape, found[name].dtype, self.file)._replace(units=own)
