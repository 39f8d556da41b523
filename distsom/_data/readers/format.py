"""What a file format must do, and what it is told."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from ..location import Location, PathLike
from ..recipe import Recipe
from ..table import Scan, Table

TEXT_OPTIONS = ("separator", "decimal", "header", "encoding", "scratch")


@dataclass(frozen=True, kw_only=True)
class Request:
    """The arguments of `open_dataset` that matter to a reader, and a way to make a pass for those that need one."""

    scan: Scan
    sources: Sequence[Location] = ()  # The files, folders and globs that were given.
    recipe: Recipe = field(default_factory=Recipe)
    needed: Sequence[str] = ()  # Further columns that will be read, if they exist.
    features: Sequence[str] | None = None
    roles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    sample_dims: Sequence[str] | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str | None = None
    scratch: PathLike | None = None


class Format(ABC):
    """A kind of file. To add one, subclass this and list it in `FORMATS`."""

    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]] = ()
    magic: ClassVar[bytes | None] = None  # The first bytes, by which a file with another suffix is known.
    options: ClassVar[tuple[str, ...]] = ()  # Which of the text options and `sample_dims` it takes.

    @abstractmethod
    def open(self, at: Location, files: list[Location], request: Request) -> Table:
        """One table of these files, which the file, folder or glob `at` stands for."""
