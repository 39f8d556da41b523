"""What we write into our own Parquet files and Zarr stores, beside the rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from .._errors import InputError
from .columns import Column
from .location import Location
from .recipe import Recipe

KEY = "distsom"  # In Parquet's metadata, and among the attributes of a Zarr group.
# An object store cannot move a folder in one step. So there, output says which object is written last.
PARQUET_MARKER, ZARR_MARKER = "_SUCCESS", "zarr.json"
MARKER_KEY = "distsom_marker"  # Among the attributes of each Zarr array, since the group's own are the marker.
OutputKind = Literal["converted data", "results"]
_GUESSES = ("not numeric", "row index", "empty")


def part_name(number: int) -> str:
    return f"part-{number:08d}.parquet"


def where_marked(folder: Location, marker: str | None) -> tuple[Location, str | None]:
    """The folder that a file's marker lies in, and its name."""
    return (folder.parent, marker[3:]) if marker and marker.startswith("../") else (folder, marker)


def check_finished(folder: Location, marker: str | None) -> None:
    if marker and not (folder / marker).exists():
        raise InputError(
            f"{folder} is unfinished: it lacks {marker}, which is written last. Wait for its job, or write it again."
        )


def quote_name(name: str) -> str:
    """The name of a column as that of a folder."""
    return re.sub(r"[/\\%]|^(?:\.|__|zarr\.json$)", lambda found: "".join(f"%{ord(c):02X}" for c in found[0]), name)


@dataclass(frozen=True, kw_only=True)
class Notes:
    kind: OutputKind | None = None  # None stands for another program's file.
    complete: bool = False  # Whether it has checksums and every chunk. The first release's output has neither.
    n_parts: int | None = None  # The number of files in a folder of Parquet.
    marker: str | None = None  # The file without which that folder is unfinished: beside them, or after `../` above.
    columns: Sequence[str] = ()  # The order of the arrays of a Zarr group.
    named: bool = True
    roles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    excluded: Mapping[str, str] = field(default_factory=dict)
    feature_names: Sequence[str] | None = None  # For features that are stored as one column of vectors.
    recipe: Recipe = field(default_factory=Recipe)  # What the rows have been through.
    has_blanks: bool = False  # Whether its source marked whole rows as holding no data.
    job: str | None = field(default=None, compare=False)  # The key of the job that wrote it.

    @classmethod
    def decode(cls, stored: Mapping[str, Any] | None) -> "Notes":
        if stored is None:
            return cls()
        return cls(
            kind="converted data" if "roles" in stored else "results",
            complete=stored.get("complete", False),
            n_parts=stored.get("n_parts"),
            marker=stored.get("marker"),
            columns=stored.get("columns", ()),
            named=stored.get("named", True),
            roles=stored.get("roles", {}),
            excluded=stored.get("aside", {}),
            feature_names=stored.get("feature_names"),
            recipe=Recipe.decode(stored.get("recipe")),
            has_blanks=stored.get("has_blanks", False),
            job=stored.get("job"),
        )

    def encode(self) -> dict[str, object]:
        stored: dict[str, object] = {"complete": self.complete}
        if self.kind == "converted data":
            stored |= {"named": self.named, "roles": self.roles, "aside": self.excluded}
        optional = {
            name: getattr(self, name) for name in ("n_parts", "columns", "feature_names", "marker", "has_blanks", "job")
        }
        stored |= {"aside": self.excluded} if self.excluded else {}
        stored |= {"recipe": self.recipe.encode()} if self.recipe else {}
        return stored | {key: value for key, value in optional.items() if value}

    def applied(self, name: str, column: Column) -> Column:
        """The column, set aside if it was no feature in the data that it came from."""
        reason = self.excluded.get(name)
        return column._replace(excluded=reason, guessed=reason in _GUESSES) if reason else column


RESULTS = Notes(kind="results", complete=True)
