"""The formats, and which of them a file has: by its first bytes, else by its suffix, else it is text."""

import posixpath
import re
import shutil
import zipfile
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from fsspec.utils import infer_compression

from ..inputs import ZARR_MARKERS, is_zarr
from ..location import Location, reading, writing
from ..request import TEXT_OPTIONS, Request
from ..scratch import StandIn
from ..table import Table
from .delta import open_delta
from .excel import open_excel
from .fcs import FcsTable
from .fits import FitsTable
from .geotiff import open_geotiff
from .hdf5 import Hdf5Table, open_hdf5
from .npy import open_npy
from .parquet import open_parquet
from .ranges import open_each
from .scene import SIDECARS
from .text.table import open_text


class Format(NamedTuple):
    name: str
    # Gives one table of the files that a file, folder or glob stands for.
    open: Callable[[Location, list[Location], Request], Table]
    suffixes: tuple[str, ...] = ()
    magic: bytes | None = None  # A pattern for its first bytes.
    options: tuple[str, ...] = ()  # Which of the options that not every format has it takes.
    shares_folders: bool = False  # Whether notes and other files usually lie in its folders.
    sidecars: tuple[str, ...] = ()  # Added to a file's name, these name what its library reads along with it.


def _open_netcdf(at: Location, files: list[Location], request: Request) -> Table:
    from .field_files import open_netcdf_field  # It needs xarray, which is optional.

    return open_netcdf_field(files, request)


def _open_zarr(at: Location, files: list[Location], request: Request) -> Table:
    from .zarr import open_stores  # Zarr is slow to import.

    return open_stores(at, files, request)


def _open_anndata(at: Location, files: list[Location], request: Request) -> Table:
    from .anndata import open_anndata

    return open_anndata(at, files, request)


_OF_TABLES, _OF_ARRAYS = ("table", "encoding"), ("table", "encoding", "absent_chunks")
# A table of text may have a first column that is called PAR1.
PARQUET = Format("Parquet", open_parquet, (".parquet", ".parq", ".pq"), rb"PAR1[^\w ,;|\t\r\n]", shares_folders=True)
DELTA = Format("Delta Lake", open_delta)
ZARR = Format("Zarr", _open_zarr, (".zarr",), options=("sample_dims", "absent_chunks"))
NUMPY = Format("NumPy", open_npy, (".npy",), rb"\x93NUMPY", ("sample_dims",))
NETCDF = Format("NetCDF", _open_netcdf, (".nc", ".nc4"), rb"CDF[\x01\x02\x05]", ("sample_dims", "table"))
FCS = Format("FCS", partial(open_each, FcsTable), (".fcs", ".lmd"), rb"FCS\d\.\d    ", _OF_TABLES, shares_folders=True)
ANNDATA = Format("AnnData", _open_anndata, (".h5ad",), options=_OF_ARRAYS)
HDF5 = Format(
    "HDF5", partial(open_each, Hdf5Table), (".h5", ".hdf5", ".hdf", ".he5"), rb"\x89HDF\r\n\x1a\n", _OF_ARRAYS
)
FITS = Format("FITS", partial(open_each, FitsTable), (".fits", ".fit", ".fts"), rb"SIMPLE  = ", _OF_TABLES)
GEOTIFF = Format(
    "GeoTIFF",
    open_geotiff,
    (".tif", ".tiff"),
    rb"II[*+]\0|MM\0[*+]",
    ("table",),
    shares_folders=True,
    sidecars=SIDECARS,
)
EXCEL = Format("Excel", open_excel, (".xlsx", ".xlsm"), options=("table", "header", "words", "scratch"))
TEXT = Format("text", open_text, (".csv", ".tsv", ".txt"), options=TEXT_OPTIONS)
FORMATS = (PARQUET, ZARR, NUMPY, NETCDF, FCS, ANNDATA, HDF5, FITS, GEOTIFF, EXCEL, TEXT)

# What is not read, so that it is refused by its name.
_FOREIGN_BYTES = {
    "an Excel 97 workbook, or one with a password": rb"\xd0\xcf\x11\xe0",
    "a MATLAB file": rb"MATLAB \d",
    "an ARFF file": rb"(\xef\xbb\xbf)?(\s*%.*\n)*\s*(?i:@relation)\s",
    "a Matrix Market file": rb"%%MatrixMarket",
    "an R data file": rb"(RD[XAB]\d\n)?[XB]\n\0\0\0",
    "an SPSS file": rb"\$FL[23]@",
    "a Stata file": rb"<stata_dta>",
    "an SQLite database": rb"SQLite format 3",
    "a Feather file": rb"ARROW1\0",
    "an Avro file": rb"Obj\x01",
    "a GRIB file": rb"GRIB...[\x01\x02]",
    "an HDF4 file": rb"\x0e\x03\x13\x01",
    "a ROOT file": rb"root\0",
    "an EDF or BDF recording": rb"0 {7}[^\r\n]{160}\d\d\.\d\d\.|\xffBIOSEMI",
    "a pickle": rb"\x80[\x02-\x05]",
    "a picture": rb"\x89PNG|\xff\xd8\xff|\0\0\0\x0cjP  ",
    "a PDF": rb"%PDF-",
    "an XML or HTML page": rb"(\xef\xbb\xbf)?\s*<(\?xml|(?i:!doctype html|html))",
}
_FOREIGN_SUFFIXES = {
    ".ods": "an OpenDocument workbook", ".xlsb": "a binary Excel workbook", ".npz": "a NumPy archive or a model",
    ".json": "a JSON file", ".jsonl": "a JSON file", ".feather": "a Feather file", ".pkl": "a pickle",
    ".mat": "a MATLAB file", ".dta": "a Stata file", ".sas7bdat": "a SAS file", ".orc": "an ORC file",
}  # fmt: skip


class Recognized(NamedTuple):
    kind: Format | str  # Or what it is, if that is not read.
    packing: str | None = None  # fsspec's name for a compression that must be undone before the file can seek.


def _in_archive(file: Location) -> Recognized:
    with file.open() as stream:
        names = zipfile.ZipFile(stream).namelist()
    if "xl/workbook.xml" in names:
        return Recognized(EXCEL)
    if any(posixpath.basename(name) in ZARR_MARKERS for name in names):
        return Recognized(ZARR, "zip")
    return Recognized(_FOREIGN_SUFFIXES.get(file.suffix, TEXT))


def _in_hdf5(file: Location, by_suffix: Format | None, request: Request) -> Format:
    """NetCDF-4 and AnnData files are HDF5 with conventions."""
    if by_suffix in (NETCDF, ANNDATA) or request.sample_dims is not None:
        return by_suffix if by_suffix is ANNDATA else NETCDF
    with reading(file, "HDF5"), open_hdf5(file) as root:
        if root.attrs.get("encoding-type") == "anndata" or {"X", "obs", "var"} <= set(root):
            return ANNDATA
        return NETCDF if "_NCProperties" in root.attrs and request.table is None else HDF5


def _first_bytes(file: Location, packing: str | None = None) -> bytes:
    with reading(file, "a file"), file.open(compression=packing) as stream:
        return stream.read(4096)


def _recognize(file: Location, request: Request) -> Recognized:
    if not file.is_file() and (is_zarr(file) or file.is_folder()):
        return Recognized(ZARR)
    by_suffix = next((kind for kind in FORMATS if file.suffix in kind.suffixes), None)
    head, packing = _first_bytes(file), None
    if head.startswith(b"PK\x03\x04") and by_suffix is not EXCEL:
        with reading(file, "a zip archive"):
            if (found := _in_archive(file)).kind is not TEXT:
                return found
    by_name = infer_compression(file.name)
    if not head.startswith(b"PAR1") and (packing := by_name or ("gzip" if head.startswith(b"\x1f\x8b") else None)):
        try:
            head = _first_bytes(file, packing)
        except ValueError:  # The reader of text says what is wrong with it.
            return Recognized(TEXT)
    kind = next((kind for kind in FORMATS if kind.magic and re.match(kind.magic, head)), None)
    if kind:
        return Recognized(_in_hdf5(file, by_suffix, request) if kind is HDF5 and not packing else kind, packing)
    foreign = next((name for name, start in _FOREIGN_BYTES.items() if re.match(start, head)), None)
    if by_suffix in (HDF5, ANNDATA) and not foreign:  # An HDF5 file may begin with a block of anything.
        return Recognized(_in_hdf5(file, by_suffix, request))
    return Recognized(foreign or by_suffix or _FOREIGN_SUFFIXES.get(file.suffix, TEXT), None if by_name else packing)


def recognize(files: Sequence[Location], request: Request) -> list[Recognized]:
    """Once a file has borne out its suffix, the others with that suffix are taken on trust, which spares requests."""
    trusted: dict[str, Recognized] = {}
    found = []
    for file in files:
        found.append(own := trusted.get(file.suffix) or _recognize(file, request))
        if isinstance(own.kind, Format) and file.suffix in own.kind.suffixes and not own.packing:
            trusted[file.suffix] = own
    return found


def unpacked(file: Location, packing: str | None, kind: Format, request: Request) -> Location:
    """The file itself or, if it is packed, a copy in a scratch folder that is not."""
    if packing is None:
        return file
    copy = StandIn.new(file, posixpath.splitext(file.name)[0], request.scratch)
    with reading(file, kind.name), file.open(compression=None if kind is ZARR else packing) as stream:
        if kind is not ZARR:
            with writing(f"a copy of {file} to {copy.scratch.path}"):
                out = copy.open("wb")
            with out:
                shutil.copyfileobj(stream, out)
            return copy
        archive = zipfile.ZipFile(stream)
        archive.extractall(copy.path)
        roots = [posixpath.dirname(name) for name in archive.namelist() if posixpath.basename(name) in ZARR_MARKERS]
    return StandIn(copy.fs, f"{copy.path}/{min(roots, key=len)}".rstrip("/"), copy.shown, copy.scratch)


def once_unpacked(kind: Format, file: Location, request: Request) -> Format:
    """What can be told only from within a Zarr store, or from an HDF5 file that was packed."""
    if kind is HDF5 and isinstance(file, StandIn):
        return _in_hdf5(file, None, request)
    # Earlier models know the features of an AnnData store by their numbers.
    is_numbered = any(name.startswith("X[") for name in request.wanted or ())
    may_be_anndata = kind is ZARR and request.sample_dims is None and not is_numbered
    return ANNDATA if may_be_anndata and is_zarr(file / "obs") and is_zarr(file / "var") else kind
