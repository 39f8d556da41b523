"""Paths on any file system, and what to say when one cannot be read."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO, Any, NamedTuple, TypeAlias

import fsspec
from fsspec.implementations.local import LocalFileSystem

from .._errors import InputError, missing_extra
from .._urls import has_plain_host, safe_message, safe_url, split_query, told_apart, without_query
from .faults import fetching, hiding_secrets, patient_client
from .listing import objects_below
from .turns import safe_for_threads

PathLike: TypeAlias = str | os.PathLike[str]
StorageOptions: TypeAlias = Mapping[str, object] | None


def _with_retries(url: str, options: Mapping[str, Any]) -> Mapping[str, Any]:
    """In a chain such as `simplecache::https://…`, each file system has its options under its own name."""
    if not (web := re.search(r"(^|::)(https?)://", url)):
        return options
    patient = {"get_client": patient_client}
    return {**options, web[2]: patient | options.get(web[2], {})} if web[1] else {**patient, **options}


@dataclass(frozen=True, repr=False)
class Location:
    """A path on a file system. `path` may hold a credential. Its text, `name` and `safe_path` never do."""

    fs: fsspec.AbstractFileSystem
    path: str
    shown: str

    @classmethod
    def of(cls, url: object, storage_options: StorageOptions = None) -> "Location":
        if not isinstance(url, str | os.PathLike) or not os.fspath(url):
            raise InputError(f"Expected a path or a URL, not {safe_message(repr(url))}.")
        text = os.fspath(url)
        try:
            fs, path = fsspec.url_to_fs(text, **_with_retries(text, storage_options or {}))
        except ImportError:
            if text.startswith(("s3://", "s3a://")):
                raise missing_extra("S3", "s3") from None
            raise
        except (ValueError, OSError) as error:  # Some file systems connect at once.
            with fetching(safe_url(text)):
                if isinstance(error, OSError):
                    raise
            raise InputError(f"Cannot open {safe_url(text)}: {safe_message(error)}") from None
        shown = safe_url(text)
        if isinstance(fs, LocalFileSystem) and not os.path.lexists(path):  # It may be a URL that lacks its scheme.
            shown = without_query(shown)
        place = cls(safe_for_threads(fs), path, shown)
        if place.on_web and not has_plain_host(place.safe_path.partition("://")[2]):
            raise InputError(f"{place} has no valid host. In a password, write / as %2F, ? as %3F and # as %23.")
        return place

    @classmethod
    def of_each(cls, urls: Sequence[object], storage_options: StorageOptions = None) -> "list[Location]":
        """No two different places are shown alike."""
        places = [cls.of(url, storage_options) for url in urls]
        distinct = {place.path: place.shown for place in places}
        shown = dict(zip(distinct, told_apart(list(distinct.values())), strict=True))
        return [replace(place, shown=shown[place.path]) for place in places]

    def __repr__(self) -> str:
        return self.shown

    def _path_and_query(self) -> tuple[str, str]:
        return split_query(self.path) if self.on_web else (self.path, "")

    def __truediv__(self, name: str) -> "Location":
        path, query = self._path_and_query()
        return Location(self.fs, f"{path.rstrip('/')}/{name}{query}", f"{self.shown.rstrip('/')}/{name}")

    @property
    def query(self) -> str:
        """It may choose the rows, and it may be a credential."""
        return self._path_and_query()[1] if self.on_web else self.path[len(self.safe_path) :]

    @property
    def local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    @property
    def on_web(self) -> bool:
        return self.path.startswith(("http://", "https://"))

    @property
    def safe_path(self) -> str:
        if self.on_web:
            scheme, _, address = split_query(self.path)[0].partition("://")
            host, slash, path = address.partition("/")
            return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"
        return self.path if self.local else without_query(self.path)

    @property
    def name(self) -> str:
        return self.safe_path.rstrip("/").rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return os.path.splitext(self.name.lower())[1]

    @property
    def parent(self) -> "Location":
        path, query = self._path_and_query()
        folder = path.rstrip("/").rpartition("/")[0] or "/"
        return Location(self.fs, folder + query, self.shown.rstrip("/").rpartition("/")[0] or ".")

    @property
    def real_path(self) -> str:
        """The path with links followed, and with forward slashes on every system."""
        path = os.path.normcase(os.path.realpath(self.path)) if self.local else self.path
        return path.replace("\\", "/").rstrip("/")

    def exists(self) -> bool:
        self.fs.invalidate_cache()
        with fetching(self):
            return self.fs.exists(self.path)

    def is_file(self) -> bool:
        """A web server's page for a folder is none."""
        with fetching(self):
            if not self.fs.isfile(self.path):
                return False
            info = self.fs.info(self.path) if self.on_web else {}
        if info.get("mimetype") != "text/html":
            return True
        return self.suffix != ".zarr" and not (info["url"].endswith("/") and self.fs.isdir(self.path))

    def is_folder(self) -> bool:
        return self.exists() and self.fs.isdir(self.path)

    def names_inside(self) -> list[str]:
        """The names in this folder. An object store may list the folder's own marker among them."""
        paths = [path.rstrip("/") for path in self.fs.ls(self.path, detail=False)]
        return [path.rpartition("/")[2] for path in paths if path != self.path.rstrip("/")]

    def files_below(self) -> dict[str, Mapping[str, object]]:
        """Each file's path below this folder, links followed, with what a remote store's listing says of it."""
        root = self.path.rstrip("/")
        if not self.local:
            self.fs.invalidate_cache()
            listed = objects_below(self.fs, root).items()
            return {path[len(root) + 1 :]: info for path, info in listed if path != root and not path.endswith("/")}

        def refuse(error: OSError) -> None:
            raise InputError(f"{error.filename} cannot be listed: {error.strerror}.")

        found: dict[str, Mapping[str, object]] = {}
        for here, folders, names in os.walk(root or "/", onerror=refuse, followlinks=True):
            real = os.path.realpath(here) + os.sep
            folders[:] = [name for name in folders if not real.startswith(os.path.realpath(f"{here}/{name}") + os.sep)]
            prefix = here[len(root) + 1 :].replace(os.sep, "/")
            found |= {f"{prefix}/{name}".lstrip("/"): {} for name in names}
        return found

    def open(self, mode: str = "rb", **options: object) -> IO[Any]:
        with fetching(self):
            return self.fs.open(self.path, mode, **options)

    def absence(self) -> FileNotFoundError:
        """The error for a path that is not found. A web server may instead have refused it, which is raised here."""
        try:
            with fetching(self):
                self.fs.info(self.path)
        except (FileNotFoundError, NotADirectoryError) as error:
            if str(error).startswith(f"{self} does not exist"):
                return FileNotFoundError(str(error))
        return FileNotFoundError(f"{self} does not exist.")

    def need(self) -> "Need":
        return Need((self,), self.shown)

    def remove(self) -> None:
        if self.exists():
            with hiding_secrets():
                self.fs.rm(self.path, recursive=True)


class Unseen(InputError, FileNotFoundError):
    """A path that is there for the driver, and not for a worker."""


class Need(NamedTuple):
    """Every worker must see one of these places."""

    places: tuple[Location, ...]
    what: str
    advice: str = "Put the data on storage that all workers share."

    def unmet(self, who: str) -> Unseen:
        return Unseen(f"{who} cannot see {self.what}. {self.advice}")


def common_folder(paths: Iterable[str]) -> str:
    """The deepest folder that holds all these, which may be URLs. A path that ends in a slash is a folder itself."""
    levels = zip(*(path.split("/")[:-1] for path in paths), strict=False)
    return "/".join(names[0] for names in itertools.takewhile(lambda names: len(set(names)) == 1, levels))


@contextmanager
def reading(what: object, kind: str) -> Iterator[None]:
    """Report whatever a library raises on a damaged file as one message that names the file."""
    try:
        with fetching(what):
            yield
    except (InputError, MemoryError, ImportError):
        raise
    except FileNotFoundError as error:
        if str(error).startswith(f"{what} does not exist"):
            raise
        raise FileNotFoundError(f"{what} does not exist, or this machine cannot see it.") from None
    except Exception as error:
        reason = safe_message(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise InputError(f"{what} cannot be read as {kind}: {reason}.") from None


@contextmanager
def writing(what: object) -> Iterator[None]:
    """Name the file in an error of the storage, such as a full disk, and keep the error's number."""
    try:
        with hiding_secrets():
            yield
    except OSError as error:
        if "Cannot write " in str(error):
            raise
        reason = re.sub(r"\s+", " ", safe_message(error.strerror or error)).rstrip(".")
        message = f"Cannot write {what}: {reason}."
        kind = ConnectionError if isinstance(error, ConnectionError) else OSError
        raise (kind(error.errno, message) if error.errno else kind(message)) from None
