"""What a file format must do."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from ..._errors import InputError
from ..location import Location
from ..request import Request
from ..table import Table


class Format(ABC):
    """A kind of file. To add one, subclass this and list it in `FORMATS`."""

    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]] = ()
    magic: ClassVar[re.Pattern[bytes] | None] = None  # Its first bytes.
    options: ClassVar[tuple[str, ...]] = ()  # Which of the options that not every format has it takes.
    has_other_files_beside: ClassVar[bool] = False  # Whether notes and other files usually lie in its folders.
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
    found = "holds several tables" if fitting else "holds no plain table"
    found = found if asked is None else f"has no table {asked!r}"
    raise InputError(f"{file} {found}. Name one of these in the option table: {choices}.")
