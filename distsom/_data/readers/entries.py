"""The entries of a folder or a glob. Each is data, or a known helper file, or is named to the user."""

import re
from typing import NamedTuple

from ..._errors import InputError
from ..._urls import safe_url
from ..inputs import ZARR_MARKERS, glob_root, is_glob, is_zarr
from ..location import Location

# What Spark, Hadoop, Dask, editors, operating systems and our own unfinished writes leave beside data.
_HELPERS = re.compile(
    r"_SUCCESS|_(common_)?metadata|_started_\d+|\..*\.(crc|partial|swp)|.*_\$folder\$|\.DS_Store|\._.*|__MACOSX"
    r"|Thumbs\.db|desktop\.ini|\.git\w*|\.keep|\.ipynb_checkpoints|\.cache|(README|LICEN[CS]E)(\.(md|txt|rst))?",
    re.IGNORECASE,
)
# These keep the files of deleted rows beside the live ones, and only their log tells which is which.
_TABLE_FORMATS = {
    "Delta Lake": re.compile(r"_delta_log"),
    "Hudi": re.compile(r"\.hoodie"),
    "Spark streaming": re.compile(r"_spark_metadata"),
    "Hive transactional": re.compile(r"(delete_)?delta_\d{7}_\d{7}(_\d+)?"),
}


class Entries(NamedTuple):
    files: list[Location]  # In natural order. A Zarr store counts as one.
    passed_over: list[Location]  # Neither read nor known as a helper.


def is_helper(name: str) -> bool:
    return _HELPERS.fullmatch(name) is not None


def _matches(glob: Location, root: Location) -> tuple[list[str], list[str]]:
    """The files that a glob finds, and the folders in which it finds none, both as paths below its root."""
    found = glob.fs.glob(glob.path, detail=True)
    below = {path[len(root.path.rstrip("/")) + 1 :]: info["type"] for path, info in found.items()}
    folders = {
        path for path, kind in below.items() if kind == "directory" or (kind != "file" and (root / path).is_folder())
    }
    files = [path for path in below if path not in folders]
    covered = {path[: end.start()] for path in files for end in re.finditer("/", path)} | {""}
    return files, sorted(folders - covered)


def _table_format(folder: Location) -> str | None:
    names = folder.names_inside()
    metadata = (folder / "metadata").names_inside() if "metadata" in names else []
    if any(name.endswith(".metadata.json") for name in metadata):
        return "Iceberg"
    if {"snapshot", "manifest", "schema"} <= set(names):
        return "Paimon"
    if sum(bool(re.fullmatch(r"_committed_\d+", name)) for name in names) > 1:
        return "Databricks"
    return next((kind for kind, log in _TABLE_FORMATS.items() if any(map(log.fullmatch, names))), None)


def _refuse_table_formats(root: Location, paths: list[str]) -> None:
    """The log may lie in the folder, in one below it, or above its partitions."""
    folders = [root]
    while "=" in folders[-1].name or folders[-1].name == "data":
        folders.append(folders[-1].parent)
    inner = {path[: end.start()] for path in paths for end in re.finditer("/", path)}
    folders += [root / path for path in sorted(inner) if "=" not in path and "/" not in path]
    for folder in folders:
        try:
            kind = _table_format(folder)
        except OSError:  # A user may be allowed to list the data and not what lies above it.
            continue
        if kind == "Delta Lake":
            raise InputError(
                f"{folder} is a Delta Lake table, of which only its log tells the live files. Open it whole."
            )
        if kind:
            raise InputError(
                f"{folder} is a {kind} table, whose folder keeps the files of deleted rows too. "
                "Export its current rows to Parquet."
            )


def _as_stores(paths: list[str]) -> list[str]:
    """The paths, with all that lies in a Zarr store replaced by the store."""
    stores = {path.rpartition("/")[0] for path in paths if path.rpartition("/")[2] in ZARR_MARKERS} - {""}

    def outermost(path: str) -> str:
        return next((path[: end.start()] for end in re.finditer("/", path) if path[: end.start()] in stores), path)

    return list(dict.fromkeys(map(outermost, paths)))


def _natural_order(path: str) -> list[int | str]:
    """By this, part.2 comes before part.10."""
    return [int(piece) if i % 2 else piece for i, piece in enumerate(re.split(r"([0-9]+)", path))]


def find_entries(at: Location) -> Entries:
    """What a file, a Zarr store, a folder or a glob stands for."""
    skipped: list[str] = []
    if is_glob(at):
        folder = glob_root(at)
        pattern = at.path[len(folder) + 1 :]
        stem = at.shown.removesuffix(pattern)
        root = Location(at.fs, folder or "/", stem or ".")
        paths, skipped = _matches(at, root)
        if not paths and not skipped and not at.local:
            root.absence()  # A listing that was refused looks empty, and this raises the refusal.
        if not paths:  # The glob names folders alone, so what they hold is meant.
            paths, skipped = [f"{inner}/{path}" for inner in skipped for path in (root / inner).files_below()], []
    elif not at.exists() and not is_zarr(at):  # A web server may have no page for a folder.
        raise at.absence()
    elif (at.is_file() and at.suffix != ".zarr") or is_zarr(at):
        return Entries([at], [])
    elif at.suffix == ".zarr":
        raise InputError(
            f"{at} is no Zarr store: it has no zarr.json. distsom writes that last, so its output may be unfinished."
        )
    else:
        root, stem, paths = at, at.shown.rstrip("/") + "/", list(at.files_below())
    if paths:
        _refuse_table_formats(root, paths)

    def located(chosen: list[str]) -> list[Location]:
        kept = sorted((path for path in chosen if not any(map(is_helper, path.split("/")))), key=_natural_order)
        return [Location(at.fs, (root / path).path, safe_url(stem + path)) for path in kept]

    paths = _as_stores(paths)
    hidden = {path for path in paths if any(name[:1] in "._" and "=" not in name for name in path.split("/"))}
    return Entries(located([path for path in paths if path not in hidden]), located([*hidden, *skipped]))
