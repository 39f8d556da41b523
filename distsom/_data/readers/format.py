"""What a file format must do, and what it is told."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from ..._errors import InputError
from ..location import Location, PathLike
from ..recipe import Recipe
from ..table import Perform, Scan, Table

TEXT_OPTIONS = ("separator", "decimal", "header", "words", "encoding", "scratch")


@dataclass(frozen=True, kw_only=True)
class Request:
    """The arguments of `open_dataset` that matter to a reader, and ways to make a pass for those that need one."""

    scan: Scan
    perform: Perform
    sources: Sequence[Location] = ()  # The files, folders and globs that were given.
    recipe: Recipe = field(default_factory=Recipe)
    needed: Sequence[str] = ()  # Further columns that will be read, if they exist.
    features: Sequence[str] | None = None
    model_features: Sequence[str] | None = None  # Those of the model that the data is opened for.
    roles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    sample_dims: Sequence[str] | None = None
    table: str | int | None = None
    names_a_file: Callable[[str], bool] | None = None  # For a sample sheet, whether a cell is the name of a data file.
    has_sheet: bool = False  # For the data, whether a sample sheet gives each of its files a row.
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    words: Sequence[str] | None = None  # Spellings of a missing cell, such as NA, that are words in this file.
    encoding: str | None = None
    absent_chunks: str | None = None
    scratch: PathLike | None = None

    @property
    def wanted(self) -> Sequence[str] | None:
        """Every column that the job names, if it names its features."""
        features = self.features or self.model_features
        return features and [*features, *self.needed, *(name for names in self.roles.values() for name in names)]


class Format(ABC):
    """A kind of file. To add one, subclass this and list it in `FORMATS`."""

    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]] = ()
    magic: ClassVar[re.Pattern[bytes] | None] = None  # Its first bytes.
    options: ClassVar[tuple[str, ...]] = ()  # Which of the options that not every format has it takes.
    has_company: ClassVar[bool] = False  # Whether notes and other files usually lie in its folders.
    sidecars: ClassVar[tuple[str, ...]] = ()  # Added to a file's name, these name what its library reads along with it.

    @abstractmethod
    def open(self, at: Location, files: list[Location], request: Request) -> Table:
        """One table of these files, which the file, folder or glob `at` stands for."""


def choose_table(
    file: object, asked: str | int | None, tables: Mapping[str, str], fitting: Sequence[str] | None = None
) -> str:
    """The one that was `asked` for, or else the only one that fits. `tables` says in a few words what each is."""
    fitting = list(tables) if fitting is None else fitting
    if asked is None and len(fitting) == 1:
        return fitting[0]
    if asked is not None and str(asked) in tables:
        return str(asked)
    if not tables:
        raise InputError(f"{file} holds no table.")
    shown = list(fitting if asked is None and fitting else tables)
    choices = "; ".join(f"{name!r} ({tables[name]})" for name in shown[:20]) + "; …" * (len(shown) > 20)
    found = (
        f"has no table {asked!r}"
        if asked is not None
        else "holds several tables"
        if fitting
        else "holds no plain table"
    )
    raise InputError(f"{file} {found}. Name one of these in the option table: {choices}.")
