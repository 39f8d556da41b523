"""A Zarr store, and the files of its arrays' chunks."""

import asyncio
import itertools
import math
import re
import sys
from pathlib import Path

import numpy as np
import zarr
from fsspec.archive import AbstractArchiveFileSystem
from zarr.core.sync import sync

from ..._errors import InputError
from ..._numerics import Array
from ..inputs import ZARR_MARKERS
from ..location import Location, reading
from ..notes import Notes
from ..stamps import Stamp
from .absent import Absent, account_for_absent
from .marks import Marks

_CHUNK_KEY = re.compile(r"(?:c[/.])?([0-9]+(?:[/.][0-9]+)*)")
_MOST_PROBED = 1024  # The chunks that are asked for one by one, where a store cannot be listed.
_PROBED_AT_ONCE = 16


def zarr_store(at: Location) -> "str | zarr.storage.FsspecStore":
    if at.local:
        return at.path
    fs = at.fs
    if fs.async_impl:  # Zarr would make this twin through JSON, which not all options survive.
        fs = type(fs)(*fs.storage_args, **fs.storage_options | {"asynchronous": True})
    store = zarr.storage.FsspecStore.from_mapper(fs.get_mapper(at.path))
    behind = getattr(fs, "fs", fs)  # A cache stands before another file system.
    if isinstance(behind, AbstractArchiveFileSystem):  # This is how older releases of fsspec report an absent member.
        store.allowed_exceptions += (KeyError,)
    return store


def open_zarr(at: Location) -> zarr.Array | zarr.Group:
    """Consolidated metadata may be out of date, so it serves only on a web server, which may list no folders."""
    return zarr.open(zarr_store(at), mode="r", use_consolidated=None if at.on_web else False)


def up_to_date(array: zarr.Array) -> zarr.Array:
    """The array as its own metadata describes it, and not its group's consolidated copy of that."""
    return zarr.open_array(array.store_path, zarr_format=array.metadata.zarr_format)


def check_up_to_date(array: zarr.Array, store: Location) -> None:
    if store.on_web and (shape := up_to_date(array).shape) != array.shape:
        raise InputError(
            f"The array {array.path!r} of {store} has the shape {shape}, but {array.shape} in the store's "
            "consolidated metadata. Consolidate that again, or read a copy of the store."
        )


def is_plain(array: zarr.Array) -> bool:
    """Whether each chunk is a local file that holds whole rows of numbers just as they lie in memory."""
    metadata = array.metadata.to_dict()
    if array.metadata.zarr_format == 2:
        is_raw = not metadata["compressor"] and not metadata["filters"] and metadata["order"] == "C"
    else:
        is_raw = list(metadata["codecs"]) == [{"name": "bytes", "configuration": {"endian": sys.byteorder}}]
    is_local = isinstance(array.store, zarr.storage.LocalStore)
    has_plain_rows = array.dtype.kind in "iuf" and array.dtype.isnative and array.chunks[1:] == array.shape[1:]
    return is_raw and is_local and has_plain_rows


def read_plain(array: zarr.Array, start: int, stop: int) -> Array:
    """Rows of a plain array, read straight into their place, which spares two copies of them."""
    rows, length = np.empty((stop - start, *array.shape[1:]), array.dtype), array.chunks[0]
    row_bytes = array.dtype.itemsize * math.prod(array.shape[1:])
    for number in range(start // length, -(-stop // length)):
        first, last = max(start, number * length), min(stop, (number + 1) * length)
        key = array.metadata.encode_chunk_key((number, *[0] * (array.ndim - 1)))
        path, out = Path(array.store.root, array.path, key), rows[first - start : last - start]
        if not path.is_file() or path.stat().st_size != length * row_bytes:  # Zarr knows what to make of that.
            out[:] = array[first:last]
            continue
        with path.open("rb") as file:
            file.seek((first - number * length) * row_bytes)
            if file.readinto(out.reshape(-1).data) != out.nbytes:
                raise EOFError(f"{path} has been cut short")
    return rows


def _listed(array: zarr.Array, store: Location | None) -> dict[tuple[int, ...], Stamp] | None:
    """The file of each chunk by its place, if the store can be listed."""
    if store is None and isinstance(array.store, zarr.storage.LocalStore):
        store = Location.of(array.store.root)
    if store is None or store.on_web:  # A folder's page gives no sizes.
        return None
    folder = store / array.path if array.path else store
    try:
        files = folder.files_below()
    except OSError:
        return None
    if not files.keys() & set(ZARR_MARKERS):
        return None
    keys = ((_CHUNK_KEY.fullmatch(name), name) for name in files)
    return {
        tuple(map(int, re.split("[/.]", key[1]))): Stamp.listed(folder, name, files[name]) for key, name in keys if key
    }


async def _which_exist(array: zarr.Array, places: list[tuple[int, ...]]) -> list[bool]:
    found: list[bool] = []
    for first in range(0, len(places), _PROBED_AT_ONCE):
        keys = map(array.metadata.encode_chunk_key, places[first : first + _PROBED_AT_ONCE])
        found += await asyncio.gather(*((array.store_path / key).exists() for key in keys))
    return found


class StoredChunks:
    """The files of one array: its chunks, or its shards if it has those."""

    def __init__(self, array: zarr.Array, store: Location | None) -> None:
        """`store` is where the array's store lies, if that is known."""
        self._array, self._sides, self._files = array, array.shards or array.chunks, _listed(array, store)
        self._lines: dict[int, list[Stamp]] = {}  # By their number along the first axis.
        for place, stamp in (self._files or {}).items():
            self._lines.setdefault(place[0], []).append(stamp)

    def stamps(self, start: int, stop: int) -> list[Stamp]:
        rows = max(self._sides[0], 1)
        return [stamp for line in range(start // rows, -(-stop // rows)) for stamp in self._lines.get(line, ())]

    def _absent(self, where: str) -> Absent | None:
        grid = [-(-length // max(side, 1)) for length, side in zip(self._array.shape, self._sides, strict=True)]
        n_sought = n_expected = math.prod(grid)
        if self._files is not None:
            written = [place for place in self._files if len(place) == len(grid) and all(map(int.__lt__, place, grid))]
        else:
            n_sought = min(n_expected, _MOST_PROBED)
            numbers = np.linspace(0, n_expected - 1, n_sought).round().astype(np.int64)
            places = [tuple(map(int, np.unravel_index(number, grid))) for number in numbers]
            written = list(itertools.compress(places, sync(_which_exist(self._array, places))))
        if len(written) == n_sought:
            return None
        count = f"{'at least ' * (n_sought < n_expected)}{n_sought - len(written):,} of its {n_expected:,}"
        return Absent(f"{where} lacks {count} {'shards' if self._array.shards else 'chunks'}", self._sides, written)

    def account_for_absent(self, where: str, notes: Notes, marks: Marks, absent_chunks: str | None) -> None:
        """We write every chunk now. Our first release, like most programs, left out those that are all fill value."""
        if notes.kind is not None and not notes.complete:
            return
        with reading(where, "Zarr"):
            absent = self._absent(where)
            if absent and notes.complete and absent_chunks != "fill":
                raise InputError(f"{absent.found}, which were there when it was written. Write it again.")
            if absent:
                account_for_absent(self._array, absent, self._array.fill_value, marks, absent_chunks)
