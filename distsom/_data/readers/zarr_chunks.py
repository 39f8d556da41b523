"""The files of a Zarr array's chunks. Zarr reads an absent one as the fill value, and says nothing."""

import math
import re
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import zarr
from fsspec.archive import AbstractArchiveFileSystem

from ..._errors import InputError, warn
from ..._numerics import Array
from ..inputs import ZARR_MARKERS
from ..location import Location
from ..notes import Notes
from ..stamps import Stamp

_CHUNK_KEY = re.compile(r"(?:c[/.])?([0-9]+)(?:[/.][0-9]+)*")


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


def is_plain(array: zarr.Array) -> bool:
    """Whether each chunk is a local file that holds whole rows of numbers just as they lie in memory."""
    metadata = array.metadata.to_dict()
    if array.metadata.zarr_format == 2:
        is_raw = not metadata["compressor"] and not metadata["filters"] and metadata["order"] == "C"
    else:
        is_raw = list(metadata["codecs"]) == [{"name": "bytes", "configuration": {"endian": sys.byteorder}}]
    is_local = isinstance(array.store, zarr.storage.LocalStore)
    return (
        is_raw
        and is_local
        and array.dtype.kind in "iuf"
        and array.dtype.isnative
        and array.chunks[1:] == array.shape[1:]
    )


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


class StoredChunks(NamedTuple):
    """The files of one array: its chunks, or its shards if it has those."""

    rows: int  # In each of them.
    lines: dict[int, list[Stamp]]  # By their number along the first axis.
    n_expected: int
    n_absent: int

    @classmethod
    def of(cls, array: zarr.Array, store: Location | None) -> "StoredChunks":
        """`store` is where the array's store lies, if that is known. One that cannot be listed lacks nothing."""
        sides = array.shards or array.chunks
        n_expected = math.prod(-(-length // max(side, 1)) for length, side in zip(array.shape, sides, strict=True))
        if store is None and isinstance(array.store, zarr.storage.LocalStore):
            store = Location.of(array.store.root)
        if store is None:
            listed = isinstance(array.store, zarr.storage.MemoryStore | zarr.storage.ZipStore) and not array.shards
            return cls(sides[0], {}, n_expected, n_expected - array.nchunks_initialized if listed else 0)
        folder = store / array.path if array.path else store
        try:
            files = {} if folder.on_web else folder.files_below()  # A folder's page gives no sizes.
        except OSError:
            files = {}
        lines: dict[int, list[Stamp]] = {}
        for name, info in files.items():
            if key := _CHUNK_KEY.fullmatch(name):
                lines.setdefault(int(key[1]), []).append(Stamp.listed(folder, name, info))
        n_absent = n_expected - sum(map(len, lines.values())) if files.keys() & set(ZARR_MARKERS) else 0
        return cls(sides[0], lines, n_expected, max(n_absent, 0))

    def stamps(self, start: int, stop: int) -> list[Stamp]:
        numbers = range(start // max(self.rows, 1), -(-stop // max(self.rows, 1)))
        return [stamp for number in numbers for stamp in self.lines.get(number, ())]

    def account_for_absent(self, where: str, array: zarr.Array, notes: Notes) -> None:
        """We write every chunk now. Our first release, like most programs, left out those that are all fill value."""
        if not self.n_absent:
            return
        found = f"{where} lacks {self.n_absent:,} of its {self.n_expected:,} {'shards' if array.shards else 'chunks'}"
        if notes.complete:
            raise InputError(f"{found}, which were there when it was written. Write it again.")
        if notes.kind is None:
            warn(
                f"{found}, whose cells are read as {array.fill_value or 0}. That is right if the writer left out "
                "chunks of that value, and wrong if the store was copied or written only in part."
            )
