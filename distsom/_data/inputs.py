"""What a job reads, and the rule that no output may replace or join it."""

import io
import os
import pickle
import re
import types
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from fsspec.utils import glob_translate

from .._errors import InputError
from .location import Location
from .notes import part_name

ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")


def is_zarr(folder: Location) -> bool:
    return any((folder / marker).exists() for marker in ZARR_MARKERS)


def is_glob(at: Location) -> bool:
    """On the web, a question mark begins the query, and brackets may hold the host's address."""
    path = at.safe_path.partition("://")[2].partition("/")[2] if at.on_web else at.path
    return any(sign in path for sign in "*?[") and not at.exists()


def glob_root(at: Location) -> str:
    """The path itself, or for a glob the folder above its first wildcard."""
    if not is_glob(at):
        return at.path.rstrip("/")
    start = at.path.index("/", len("https://")) if at.on_web else 0
    return (at.path[:start] + re.split(r"[*?\[]", at.path[start:])[0]).rpartition("/")[0]


def _inside(inner: str, outer: str) -> bool:
    return f"{inner}/".startswith(f"{outer}/")


def matches_glob(place: Location, glob: Location) -> bool:
    """Whether a glob would find this place, or a folder above it."""
    path, root = place.real_path, glob_root(glob)
    real_root = Location(glob.fs, root or "/", root).real_path
    if not _inside(path, real_root):
        return False
    pattern, names = glob_translate(glob.path[len(root) + 1 :]), path[len(real_root) + 1 :].split("/")
    return any(re.match(pattern, "/".join(names[:depth])) for depth in range(1, len(names) + 1))


def _touches(target: Location, source: Location) -> bool:
    if type(target.fs) is not type(source.fs):
        return False
    path = target.real_path
    if is_glob(source):
        return matches_glob(target, source) or matches_glob(target / part_name(0), source)
    if _inside(path, source.real_path) or _inside(source.real_path, path):
        return True
    # On a disk that ignores case, two spellings can be one file.
    return target.local and target.exists() and source.exists() and os.path.samefile(target.path, source.path)


class _PathFinder(pickle.Pickler):
    """Collects every text and path in an object, by walking it the way that pickle does."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.found: set[str] = set()

    def persistent_id(self, value: object) -> int | None:
        if isinstance(value, np.ndarray):
            while not isinstance(value, np.memmap) and isinstance(value.base, np.ndarray):  # It may be a map's view.
                value = value.base
            value = getattr(value, "filename", None) or b""
        if isinstance(value, str | os.PathLike):
            self.found.add(os.fspath(value))
            return 0
        if type(value).__module__.startswith("h5py") and hasattr(value, "file"):
            self.found.add(value.file.filename)
            return 0
        # Code is no data, and neither pandas' objects nor Arrow's arrays have a file behind them.
        passed_over = isinstance(value, bytes | type | types.FunctionType | types.ModuleType)
        return 0 if passed_over or type(value).__module__.startswith(("pandas", "pyarrow.lib", "pyarrow._fs")) else None


def _read_by(data: object, like: Location) -> list[Location]:
    """The places that a lazy object reads, on the file system of `like`.

    Zarr, Dask, xarray and NumPy each keep their paths in their own way, so every text in the object is a candidate.
    A file counts if it exists. A folder or a glob counts if it is a Zarr store or covers one of those files.
    """
    finder = _PathFinder()
    # What was found up to an object that cannot be pickled still counts.
    with suppress(pickle.PicklingError, TypeError, AttributeError, RuntimeError):
        finder.dump(data)
    texts = [text for text in finder.found if len(text) < 4096 and "\0" not in text and re.search(r"\w", text)]
    places = [Location(like.fs, like.fs._strip_protocol(text), text) for text in texts]  # noqa: SLF001
    near = [place for place in places if (like.local or "/" in place.shown) and _touches(like, place)]
    return [place for place in near if _holds_data(place, places)]


def _holds_data(place: Location, candidates: list[Location]) -> bool:
    if place.fs.isfile(place.path) or (not is_glob(place) and is_zarr(place)):
        return True
    return any(_touches(other, place) and other.fs.isfile(other.path) for other in candidates)


@dataclass(frozen=True)
class Inputs:
    places: tuple[Location, ...] = ()  # Files, folders and globs.
    objects: tuple[object, ...] = ()  # The caller's own arrays and frames, which may read files.

    def __add__(self, other: "Inputs") -> "Inputs":
        return Inputs(self.places + other.places, self.objects + other.objects)

    def touched_by(self, target: Location) -> Location | None:
        """The first of these that an output would replace or join."""
        sources = [*self.places, *(place for data in self.objects for place in _read_by(data, target))]
        return next((source for source in sources if _touches(target, source)), None)

    def check_output(self, target: Location) -> None:
        """Refuse such an output before any work."""
        if source := self.touched_by(target):
            raise InputError(f"The output {target} would change the input {source}. Choose another path.")
