"""Copies of FCS files with the results as further channels. The raw values and the keywords are kept."""

import re
from collections.abc import Mapping
from typing import IO

import numpy as np

from ..._errors import InputError, listing
from ..location import Location, writing
from ..readers.fcs import RESULTS_KEYWORD, FcsTable
from ..staging import beside, move_into_place
from ..stamps import unchanged
from ..steps.files import names_below_common_folder
from ..table import Table
from .raw_rows import Results

_HEADER_BYTES, _LARGEST_OFFSET = 58, 99_999_999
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


def _is_our_copy(file: Location) -> bool:
    with file.open() as stream:
        return (
            re.match(rb"FCS3\.1 {4}.{49}" + RESULTS_KEYWORD.upper().encode(), stream.read(128), re.DOTALL) is not None
        )


def check_holds_only_copies(target: Location) -> None:
    if not target.exists():
        return
    if not target.is_folder():
        raise InputError(f"{target.shown.rstrip('/')} is a file, and this output is a folder. Choose another path.")
    if others := [path for path in target.files_below() if not _is_our_copy(target / path)]:
        raise InputError(
            f"{target} is a folder with other files in it than distsom's own copies: {listing(others, 4)}. "
            "Choose another path."
        )


def _own_keywords(table: FcsTable) -> dict[str, str]:
    """As they are spelt, which FlowIO does not keep, with those of any supplement."""
    data = table.data
    found: dict[str, str] = {}
    supplement = (int(data.keywords.get(f"{end}stext", "0").strip() or 0) for end in ("begin", "end"))
    with table.file.open() as stream:
        for first, last in (tuple(supplement), data.text):
            stream.seek(data.offset + first)
            stored = stream.read(last - first + 1) if 0 < first < last <= table.file_sizes[0] else b"/"
            try:
                text = stored.decode()
            except UnicodeDecodeError:  # As FlowIO reads it.
                text = stored.decode("latin-1")
            mark = re.escape(text[0])
            words = [
                word.replace(2 * text[0], text[0])
                for word in re.findall(
                    rf"((?:[^{mark}]|{mark}{mark})+){mark}",
                    text[1:] + text[0] * (not text.rstrip("\0 ").endswith(text[0])),
                )
            ]
            found |= dict(zip(words[::2], words[1::2], strict=False))
    return found


def _keywords(table: FcsTable, results: Results, dtype: np.dtype, ranges: Mapping[str, int]) -> dict[str, str]:
    n_channels, taken = len(table.channels), {*table.columns, *table.aliases}
    names = [name + "_" * sum(other.rstrip("_") == name for other in taken) for name in results.types]
    earlier = table.data.keywords.get(RESULTS_KEYWORD, "").split(",")
    new = {
        RESULTS_KEYWORD.upper(): ",".join(
            filter(None, [*earlier, *map(str, range(n_channels + 1, n_channels + len(names) + 1))])
        )
    }
    new |= dict.fromkeys(("$BEGINSTEXT", "$ENDSTEXT", "$BEGINANALYSIS", "$ENDANALYSIS", "$NEXTDATA"), "0")
    new |= {"$MODE": "L", "$BYTEORD": "1,2,3,4", "$DATATYPE": dtype.char.upper(), "$PAR": str(n_channels + len(names))}
    new |= {f"$P{number}B": str(8 * dtype.itemsize) for number in range(1, n_channels + len(names) + 1)}
    for number, (name, own) in enumerate(zip(results.types, names, strict=True), n_channels + 1):
        new |= {f"$P{number}N": own.replace(",", ";"), f"$P{number}E": "0,0", f"$P{number}R": str(ranges[name])}
        new |= {f"DISTSOM_P{number}_CLASS_{code}": str(label) for code, label in enumerate(results.codes.get(name, ()))}
    replaced = {*new, "$BEGINDATA", "$ENDDATA"}
    return new | {key: value for key, value in _own_keywords(table).items() if key.upper() not in replaced}


def _write_head(out: IO[bytes], keywords: Mapping[str, str], data_bytes: int) -> None:
    words = [word or " " for pair in keywords.items() for word in pair]
    mark = next((mark for mark in "|/\\\f\x1e" if not any(mark in word for word in words)), "\x1f")

    def text(first: int, last: int) -> bytes:
        offsets = ["$BEGINDATA", f"{first:0{_OFFSET_DIGITS}}", "$ENDDATA", f"{last:0{_OFFSET_DIGITS}}"]
        return f"{mark}{mark.join([*words, *offsets])}{mark}".encode()

    first = _HEADER_BYTES + len(text(0, 0))
    last = first + data_bytes - 1
    offsets = (_HEADER_BYTES, first - 1, *((first, last) if last <= _LARGEST_OFFSET else (0, 0)), 0, 0)
    out.write(b"FCS3.1    " + "".join(f"{offset:>8}" for offset in offsets).encode() + text(first, last))


def _write_copy(table: FcsTable, results: Results, ranges: Mapping[str, int], out: IO[bytes]) -> None:
    events = table.data.events
    dtype = np.dtype("<f4" if all(channel.raw_fits_float32 for channel in events.channels) else "<f8")
    width = len(events.channels) + len(results.types)
    _write_head(out, _keywords(table, results, dtype, ranges), events.count * width * dtype.itemsize)
    for partition in table.partitions:
        stored = events.read(table.file, partition.first_row, partition.first_row + (partition.n_rows or 0))
        columns = [*(channel.raw(stored) for channel in events.channels), *results.take(len(stored)).values()]
        out.write(np.stack(columns, axis=1, dtype=dtype, casting="unsafe").data)
    out.write(b"0" * 8)  # In place of a checksum.


def write_fcs(raw: Table, results: Results, target: Location) -> None:
    """Other programs cut a channel off at its range, so that is the same in all copies, and covers every value."""
    ranges = {name: int(largest) + 1 for name, largest in results.largest().items()}
    with beside(target) as stage:
        for path, table in copies_of(raw).items():
            with unchanged(table.stamps), writing(target):
                if stage.local:
                    stage.fs.makedirs((stage / path).parent.path, exist_ok=True)
                with (stage / path).open("wb") as out:
                    _write_copy(table, results, ranges, out)
        move_into_place(stage, target)
