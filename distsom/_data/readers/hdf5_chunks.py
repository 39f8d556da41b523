"""The parts of an HDF5 array that are not there, which the library reads as the fill value."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ..._errors import InputError, listing
from ..location import Location
from .absent import SAMPLED_CHUNKS, Absent, account_for_absent
from .marks import Marks


def _lost_sources(array: Any, file: Location) -> list[str]:
    """The files of a virtual array that HDF5 does not find. It opens only local ones, and "." is the array's own."""

    def is_found(name: str) -> bool:
        folder = Path(file.path).parent
        return file.local and any(path.exists() for path in (Path(name), folder / name, folder / Path(name).name))

    names = dict.fromkeys(source.file_name for source in array.virtual_sources())
    return [name for name in names if name != "." and "%b" not in name and not is_found(name)]


def _absent(array: Any, where: str) -> Absent | None:
    if not array.chunks:
        is_unwritten = array.size and not array.is_virtual and not array.id.get_storage_size()
        return Absent(f"{where} lacks its only chunk", array.shape, []) if is_unwritten else None
    n_expected = math.prod(-(-length // side) for length, side in zip(array.shape, array.chunks, strict=True))
    if (n_written := array.id.get_num_chunks()) >= n_expected:
        return None
    numbers = range(0, n_written, n_written // SAMPLED_CHUNKS + 1)
    corners = (array.id.get_chunk_info(number).chunk_offset for number in numbers)
    written = [tuple(np.floor_divide(corner, array.chunks).tolist()) for corner in corners]
    return Absent(f"{where} lacks {n_expected - n_written:,} of its {n_expected:,} chunks", array.chunks, written)


def account_for_unwritten(array: Any, file: Location, marks: Marks, absent_chunks: str | None) -> None:
    where = f"The array {array.name.lstrip('/')!r} of {file}"
    if array.is_virtual and absent_chunks != "fill" and (lost := _lost_sources(array, file)):
        raise InputError(
            f"{where} has its cells in other files, of which {listing(lost)} cannot be found. Put them beside it on "
            'a local disk or, to read their cells as the fill value, pass absent_chunks="fill".'
        )
    if absent := _absent(array, where):
        account_for_absent(array, absent, array.fillvalue, marks, absent_chunks)
