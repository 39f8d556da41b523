"""Paths on any file system, and output that appears whole or not at all."""

import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from .._errors import InputError, missing_extra, redact


@dataclass(frozen=True, repr=False)
class Location:
    """Its text, which messages and task logs show, holds no credentials."""

    fs: Any
    path: str
    shown: str

    @classmethod
    def of(cls, url: Any, storage_options: dict[str, Any] | None = None) -> "Location":
        if isinstance(url, Location):
            return url
        if not isinstance(url, str | os.PathLike) or not os.fspath(url):
            raise InputError(f"Expected a path or a URL, not {url!r}.")
        url = os.fspath(url)
        try:
            fs, path = fsspec.url_to_fs(url, **(storage_options or {}))
        except ImportError:
            if url.startswith(("s3://", "s3a://")):
                raise missing_extra("S3", "s3") from None
            raise
        except ValueError as error:
            raise InputError(redact(f"Cannot open {url}: {error}")) from None
        return cls(fs, path, redact(url))

    def __repr__(self) -> str:
        return self.shown

    def __truediv__(self, name: str) -> "Location":
        return Location(self.fs, f"{self.path.rstrip('/')}/{name}", f"{self.shown.rstrip('/')}/{name}")

    @property
    def local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    @property
    def name(self) -> str:
        return redact(self.path).rstrip("/").rpartition("/")[2]

    def exists(self) -> bool:
        self.fs.invalidate_cache()
        return self.fs.exists(self.path)

    def open(self, mode: str = "rb", **options: Any) -> Any:
        return self.fs.open(self.path, mode, **options)

    @property
    def folder(self) -> str:
        """The path, or for a glob the folder above its first wildcard."""
        fixed = re.split(r"[*?\[]", self.path)[0]
        return self.path if fixed == self.path or self.exists() else fixed.rpartition("/")[0]

    def found(self, paths: list[str]) -> list["Location"]:
        """Paths that listing or globbing this location gave, shown the way that the user wrote this one."""
        folder = self.folder
        pattern = self.path[len(folder) + 1 :]
        stem = self.shown.removesuffix(pattern) if pattern else self.shown.rstrip("/") + "/"
        return [Location(self.fs, path, redact(stem + path[len(folder) + 1 :])) for path in paths]

    def contains(self, other: "Location") -> bool:
        if type(self.fs) is not type(other.fs):
            return False
        outer, inner = (os.path.realpath(at.path) if at.local else at.path for at in (self, other))
        return f"{inner}/".startswith(outer.rstrip("/") + "/")

    def remove(self) -> None:
        if self.exists():
            self.fs.rm(self.path, recursive=True)

    def hidden_twin(self) -> "Location":
        parent = self.path.rstrip("/").rpartition("/")[0]
        return Location(self.fs, f"{parent}/.{self.name}.{uuid.uuid4().hex[:8]}.partial", self.shown)


def in_natural_order(files: list[Location]) -> list[Location]:
    """part.2 comes before part.10."""

    def key(file: Location) -> list[Any]:
        return [int(piece) if i % 2 else piece for i, piece in enumerate(re.split(r"([0-9]+)", file.path))]

    return sorted(files, key=key)


@contextmanager
def reading(what: object, kind: str) -> Iterator[None]:
    """Report whatever a library raises on a damaged file as one message that names the file."""
    try:
        yield
    except (InputError, MemoryError, ImportError):
        raise
    except FileNotFoundError:
        raise FileNotFoundError(f"{what} does not exist, or this machine cannot see it.") from None
    except Exception as error:
        reason = redact(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise InputError(f"{what} cannot be read as {kind}: {reason}.") from None


def check_target(target: Location, inputs: list[Location]) -> None:
    """Refuse, before any work, an output that would replace or join its own input."""
    for source in inputs:
        if target.contains(source) or source.contains(target):
            raise InputError(f"The output {target} would change the input {source}. Choose another path.")


def check_writable(target: Location, folder: bool) -> None:
    """Try the place now, so that hours of work do not end in an error."""
    if not folder and target.exists() and target.fs.isdir(target.path):
        raise InputError(f"{target} is a folder. Name a file.")
    probe = target.hidden_twin()
    try:
        _make_parent(target)
        target.fs.pipe_file(probe.path, b"")
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror or redact(error)}.") from None
    probe.remove()


def _make_parent(target: Location) -> None:
    if target.local:
        os.makedirs(os.path.dirname(target.path), exist_ok=True)


@contextmanager
def staged(target: Location, replaceable: Callable[[list[str]], bool] = lambda names: False) -> Iterator[Location]:
    """A path to write a file or folder to, which takes the place of `target` if all goes well.

    A folder at `target` is replaced only if `replaceable` knows the names in it as earlier output.
    """
    fs = target.fs
    if target.exists() and fs.isdir(target.path):
        names = [path.rstrip("/").rpartition("/")[2] for path in fs.ls(target.path, detail=False)]
        if names and not replaceable(names):
            raise InputError(f"{target} is a folder with other files in it. Choose another path.")
    _make_parent(target)
    stage = target.hidden_twin()
    try:
        yield stage
        if target.local:
            _rename(stage, target)
        else:
            _copy_objects(stage, target)
    finally:
        with suppress(OSError):
            stage.remove()


def _rename(stage: Location, target: Location) -> None:
    if not os.path.exists(target.path) or (os.path.isfile(stage.path) and os.path.isfile(target.path)):
        os.replace(stage.path, target.path)
        return
    old = target.hidden_twin()  # a folder cannot be renamed over another
    os.rename(target.path, old.path)
    try:
        os.rename(stage.path, target.path)
    except BaseException:
        os.rename(old.path, target.path)
        raise
    old.remove()


def _copy_objects(stage: Location, target: Location) -> None:
    """Object stores replace one object atomically, but no more. A Zarr store's root goes last."""
    fs = stage.fs
    fs.invalidate_cache()
    if not fs.isdir(stage.path):
        fs.cp_file(stage.path, target.path)
        return
    target.remove()
    names = [path.removeprefix(stage.path) for path in fs.find(stage.path)]
    for batch in ([name for name in names if name != "/zarr.json"], {"/zarr.json"}.intersection(names)):
        if batch:
            fs.copy([stage.path + name for name in batch], [target.path + name for name in batch])


@contextmanager
def written_whole(target: Location) -> Iterator[Any]:
    """A binary file that replaces `target` once it is complete and on disk."""
    with staged(target) as stage, stage.open("wb") as file:
        yield file
        if target.local:
            file.flush()
            os.fsync(file.fileno())
