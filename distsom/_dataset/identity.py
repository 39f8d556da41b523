"""The key by which a job knows its input again, without reading it."""

from dataclasses import fields
from typing import TYPE_CHECKING

from .._data import Request, Table
from .._data.packing import key_of
from .._data.scratch import StandIn
from .._data.stamps import Stamp
from .._data.writers.base import as_arrow

if TYPE_CHECKING:
    from .._data.steps.files import Sheet

# These parts of a request change no row, or count in another form.
_LEFT_OUT = (
    "scan", "perform", "names_a_file", "storage_options", "scratch", "sources", "samples", "recipe", "where",
)  # fmt: skip


def _stamps(source: Table) -> list[Stamp] | None:
    """Of all its files as they were opened. A store's metadata has none from then, and is listed now."""
    found = [stamp for stamp in (*source.originals, *source.stamps) if not isinstance(stamp.file, StandIn)]
    known = {stamp.file.path for stamp in found}
    for file in (file for file in source.files if file.path not in known):
        if file.on_web or not file.is_folder():
            return None
        found += [Stamp.listed(file, name, info) for name, info in sorted(file.files_below().items())]
    return found if found and all(stamp.version is not None for stamp in found) else None


def key_of_rows(source: Table, request: Request, sheet: "Sheet | None") -> str | None:
    """Of all but the recipe. None for input that could change unseen: in memory, lazy, or without versions."""
    if request.beside or not source.files or (stamps := _stamps(source)) is None:
        return None
    return key_of(
        [(own.file.safe_path, own.file.query, own.size, str(own.version), own.touched) for own in stamps],
        source.details.get("version"),  # Delta Lake can delete rows and leave its files as they are.
        {own.name: getattr(request, own.name) for own in fields(request) if own.name not in _LEFT_OUT},
        request.where and request.where.text,
        sheet and {name: as_arrow(cells).to_pylist() for name, cells in sheet.columns.items()},
    )
