"""Copies of FCS files with the results as further channels. The values and the keywords are kept."""

import math
import re
from collections.abc import Mapping
from typing import IO

import numpy as np

from ..._errors import InputError
from ..._numerics import Array
from ..location import Location, writing
from ..readers.fcs import RESULTS_KEYWORD, FcsTable
from ..readers.fcs_file import Channel, time_step
from ..readers.fcs_keywords import HEADER_BYTES, Keywords, plain_name
from ..staging import beside, move_into_place
from ..stamps import unchanged
from ..steps.files import names_below_common_folder
from ..table import Table
from .raw_rows import Results

_LARGEST_OFFSET = 99_999_999
_DELIMITERS = (b"|", b"/", b"\\", b"\f", b"\x1e", b"\x1f")
_OFFSET_DIGITS = 16  # Offsets have a fixed width, so that the length of the keywords does not depend on them.


def copies_of(raw: Table) -> dict[str, FcsTable]:
    """The path of each copy within the output folder."""
    tables = [table for table in raw.parts if isinstance(table, FcsTable)]
    if not tables:
        raise InputError(f'format="fcs" writes copies of FCS files, and {raw.name} has none.')
    paths = [
        re.sub(r"(?i)(\.fcs|\.lmd)?(\.gz|\.bz2|\.xz|\.zip)?$", ".fcs", name, count=1)
        for name in names_below_common_folder(raw.files)
    ]
    if twice := [path for path in paths if paths.count(path) > 1]:
        raise InputError(f"Several files of {raw.name} would be copied to {twice[0]}.")
    return dict(zip(paths, tables, strict=True))


def _linear_keywords(number: int, channel: Channel) -> dict[str, str]:
    """FCS 3.1 allows no logarithmic floats. An empty value takes the original's keyword away."""
    keywords = {f"$P{number}E": "0,0", f"$P{number}DATATYPE": ""}
    if channel.log:
        decades, lowest = channel.log[0], channel.log[2] / channel.gain
        keywords |= {f"$P{number}G": "", f"$P{number}D": f"Logarithmic,{decades:g},{lowest:g}"}
        keywords[f"$P{number}R"] = str(math.ceil(min(lowest * 10 ** min(decades, 38), 1e38)))
    return keywords


def _new_keywords(table: FcsTable, results: Results, dtype: np.dtype, ranges: Mapping[str, int]) -> dict[str, str]:
    n_channels, taken = len(table.channels), {*table.columns, *table.aliases}
    names = [name + "_" * sum(other.rstrip("_") == name for other in taken) for name in results.types]
    added = range(n_channels + 1, n_channels + len(names) + 1)
    earlier = table.data.keywords.get(RESULTS_KEYWORD).split(",")
    new = {RESULTS_KEYWORD.upper(): ",".join(filter(None, [*earlier, *map(str, added)]))}
    new |= dict.fromkeys(("$BEGINSTEXT", "$ENDSTEXT", "$BEGINANALYSIS", "$ENDANALYSIS", "$NEXTDATA"), "0")
    new |= {"$MODE": "L", "$BYTEORD": "1,2,3,4", "$DATATYPE": dtype.char.upper(), "$PAR": str(n_channels + len(names))}
    new |= {"$TOT": str(table.data.events.count), "$BEGINDATA": "", "$ENDDATA": ""}
    new |= {} if time_step(table.data.keywords) else {"$TIMESTEP": ""}
    new |= {f"$P{number}B": str(8 * dtype.itemsize) for number in range(1, added.stop)}
    for number, channel in enumerate(table.data.events.channels, 1):
        new |= _linear_keywords(number, channel)
    for number, name, own in zip(added, results.types, names, strict=True):
        new |= {f"$P{number}N": own.replace(",", ";"), f"$P{number}E": "0,0", f"$P{number}R": str(ranges[name])}
        new |= {f"DISTSOM_P{number}_CLASS_{code}": str(label) for code, label in enumerate(results.codes.get(name, ()))}
    return new


def _merged(new: Mapping[str, str], own: Keywords) -> dict[bytes, bytes]:
    """The new keywords, and then the original's others, in UTF-8 if their encoding is known. None may be empty."""
    merged = {keyword.encode(): value.encode() for keyword, value in new.items()}
    replaced = set(map(plain_name, merged))
    for keyword, value in own.stored.items():
        if plain_name(keyword) not in replaced:
            merged[keyword] = own.decoded(plain_name(keyword), value).encode() if own.encoding else value
    return {keyword: value for keyword, value in merged.items() if value.strip()}


def _write_head(out: IO[bytes], keywords: Mapping[bytes, bytes], data_bytes: int) -> None:
    words = [word for pair in keywords.items() for word in pair]
    mark = next((mark for mark in _DELIMITERS if not any(mark in word for word in words)), _DELIMITERS[0])

    def text(first: int, last: int) -> bytes:
        offsets = [b"$BEGINDATA", b"%0*d" % (_OFFSET_DIGITS, first), b"$ENDDATA", b"%0*d" % (_OFFSET_DIGITS, last)]
        return mark + b"".join(word.replace(mark, 2 * mark) + mark for word in [*words, *offsets])

    first = HEADER_BYTES + len(text(0, 0))
    last = first + data_bytes - 1
    offsets = (HEADER_BYTES, first - 1, *((first, last) if last <= _LARGEST_OFFSET else (0, 0)), 0, 0)
    out.write(b"FCS3.1    " + "".join(f"{offset:>8}" for offset in offsets).encode() + text(first, last))


def _copied(channel: Channel, stored: Array) -> Array:
    """A linear channel keeps its raw values and its gain. The step of a clock stays a keyword too."""
    return channel._replace(step=1.0).values(stored) if channel.log else channel.raw(stored)


def _write_copy(
    table: FcsTable, results: Results, ranges: Mapping[str, int], results_fit: bool, out: IO[bytes]
) -> None:
    events = table.data.events
    dtype = np.dtype("<f4" if results_fit and all(channel.raw_fits_float32 for channel in events.channels) else "<f8")
    width = len(events.channels) + len(results.types)
    keywords = _merged(_new_keywords(table, results, dtype, ranges), table.data.keywords)
    _write_head(out, keywords, events.count * width * dtype.itemsize)
    for partition in table.partitions:
        stored = events.read(table.file, partition.first_row, partition.first_row + (partition.n_rows or 0))
        columns = [*(_copied(channel, stored) for channel in events.channels), *results.take(len(stored)).values()]
        out.write(np.stack(columns, axis=1, dtype=dtype, casting="unsafe").data)
    out.write(b"0" * 8)  # In place of a checksum.


def write_fcs(raw: Table, results: Results, target: Location) -> None:
    """Other programs cut a channel off at its range, so that is the same in all copies, and covers every value."""
    ranges = {name: int(largest) + 1 for name, largest in results.largest().items()}
    whole_fit = all(ranges[name] <= 2**24 for name, kind in results.types.items() if kind.kind != "f")
    results_fit = whole_fit and results.kept_fit_float32()
    with beside(target) as stage:
        for path, table in copies_of(raw).items():
            with unchanged(table.stamps), writing(target):
                if stage.local:
                    stage.fs.makedirs((stage / path).parent.path, exist_ok=True)
                with (stage / path).open("wb") as out:
                    _write_copy(table, results, ranges, results_fit, out)
        move_into_place(stage, target)
