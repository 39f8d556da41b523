"""The description of one column of a table, and the limits on columns."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, overload

import numpy as np
import pandas as pd
from scipy import sparse

from .._errors import InputError, listing
from .._numerics import Array
from .._numerics.sparse import SparseRows, as_matrix

# The values of a column in some rows: a NumPy array with one or two dimensions, a pandas array, or `SparseRows`.
Values: TypeAlias = Array | pd.api.extensions.ExtensionArray
Columns: TypeAlias = dict[str, Values]

ARRAY = ""  # The name of a bare array's only column.
INDEX = "\0index"  # The name under which a frame's index is read. No file can have such a column.
ROW = "\0row"  # Where some rows were left out, each row's number in its file is read under this name.
PLACE = "\0place"  # And under this one, its number among the raw rows of all files, if those have been counted.

MAX_COLUMNS = 100_000
MAX_VECTOR = 10_000_000
MAX_CLASSES = 10_000


def twin_of(name: str, kind: Literal["spelt", "carried", "classes", "untouched"]) -> str:
    """The name of a hidden column that holds the same cells in another form. A table has one only where that differs.

    A reader offers them as they are "spelt", as they are "carried" through without loss, or as "classes" that are
    kept apart. A recipe offers them "untouched" by its steps.
    """
    return f"{name}\0{kind}"


def shown_name(name: str) -> str:
    """That of the column itself, for a twin."""
    return name if name in (INDEX, ROW, PLACE) else name.partition("\0")[0]


def is_internal(name: str) -> bool:
    return "\0" in name


class Column(NamedTuple):
    dtype: np.dtype | pd.api.extensions.ExtensionDtype
    elements: Sequence[str] | None = None  # The names in a column of vectors.
    excluded: str | None = None  # Why it is no feature unless it is asked for.
    guessed: bool = False  # Whether that reason is our guess, and not something that the format says.
    problem: str | None = None  # Why it cannot be read as numbers after all.
    problem_row: int = 0  # Where that was met, so that of several problems the first is told.
    doubt: str | None = None  # Why it cannot be read as classes until the user says what one of its words means.
    numeric_text: bool = False  # Whether a frame holds its numbers as text or as objects.
    hidden: bool = False  # Whether it appears only where it is named.
    why_empty: str | None = None  # What else than an empty cell in the file may leave it without a value.
    density: float | None = None  # For vectors that are read as `SparseRows`, the share of their cells that is stored.
    units: str | None = None  # As the file spells them.

    @property
    def number_type(self) -> np.dtype | None:
        """Its NumPy type, if it holds numbers."""
        if isinstance(self.dtype, np.dtype) and self.dtype.kind in "biuf":
            return self.dtype
        if isinstance(self.dtype, pd.CategoricalDtype):
            return Column(self.dtype.categories.dtype).number_type
        if self.numeric_text or (self.dtype.kind == "O" and str(self.dtype).startswith("decimal")):
            return np.dtype(np.float64)
        dtype = getattr(self.dtype, "numpy_dtype", getattr(self.dtype, "subtype", self.dtype))
        return dtype if isinstance(dtype, np.dtype) and dtype.kind in "biuf" else None

    @property
    def width(self) -> int:
        return 1 if self.elements is None else len(self.elements)

    @property
    def stored_cells(self) -> float:
        """How many cells' room a row takes. A stored cell of a sparse row comes with its place, and is copied often."""
        return self.width if self.density is None else 4 * self.density * self.width + 1

    def refuse_bad_cell(self) -> None:
        """For a column that is read as it is. One of text may hold anything."""
        if self.problem and self.number_type is not None:
            raise InputError(self.problem)

    def refuse_doubt(self) -> None:
        """For a column on whose words a result depends. One that is only copied stays as it is spelt."""
        if self.doubt:
            raise InputError(self.doubt)

    def empty(self) -> Values:
        if self.elements is None and not isinstance(self.dtype, np.dtype):
            return pd.array([], self.dtype)
        return np.empty((0,) if self.elements is None else (0, len(self.elements)), self.dtype)


@dataclass(frozen=True)
class Numbered(Sequence[str]):
    """The names `v[0]`, `v[1]`, … of a vector's elements. There may be millions, so each is made on request."""

    column: str
    numbers: range

    def __len__(self) -> int:
        return len(self.numbers)

    def _name(self, number: int) -> str:
        return f"{self.column}[{number}]" if self.column else str(number)

    @overload
    def __getitem__(self, place: int) -> str: ...
    @overload
    def __getitem__(self, place: slice) -> "Numbered": ...
    def __getitem__(self, place: int | slice) -> "str | Numbered":
        if isinstance(place, slice):
            return Numbered(self.column, self.numbers[place])
        return self._name(self.numbers[place])

    def __iter__(self) -> Iterator[str]:
        return map(self._name, self.numbers)

    def place_of(self, name: str) -> int | None:
        digits = name.removeprefix(f"{self.column}[").removesuffix("]") if self.column else name
        if digits.isdecimal() and len(digits) < 19 and int(digits) in self.numbers and self._name(int(digits)) == name:
            return self.numbers.index(int(digits))
        return None


def twin_column(dtype: np.dtype | pd.api.extensions.ExtensionDtype) -> Column:
    return Column(dtype, excluded="twin", hidden=True)


def variables_of(names: Sequence[str]) -> tuple[list[str], Array]:
    """The variables that these cells belong to, as `sst[lat=5]` does to `sst`, and the place of each cell's."""
    if isinstance(names, Numbered):
        return [names.column], np.zeros(len(names), np.int64)
    places, variables = pd.factorize(
        np.array([name.partition("[")[0] if name[-1:] == "]" else name for name in names], object)
    )
    return variables.tolist(), places


def check_width(width: int, where: object) -> int:
    if width > MAX_VECTOR:
        raise InputError(f"{where} has vectors of {width:,} numbers, and the limit is {MAX_VECTOR:,}.")
    return width


def array_column(name: str, shape: tuple[int, ...], dtype: np.dtype, where: object) -> Column:
    """An array with one dimension is a plain column. With more, each row is a vector."""
    if not shape:
        raise InputError(f"{where} is a single value, not an array of rows.")
    if len(shape) == 1:
        return Column(dtype)
    return Column(dtype, Numbered(name, range(check_width(int(np.prod(shape[1:])), where))))


def check_names(names: Sequence[str], where: object) -> None:
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{where} has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
    index = pd.Index(names)
    if index.has_duplicates:
        raise InputError(f"{where} has several columns named {listing(index[index.duplicated()].unique())}.")


def check_same_names(
    first: object, names: Collection[str], other: object, other_names: Collection[str], advice: str = ""
) -> None:
    own, others = set(names), set(other_names)
    if own != others:
        lacks, adds = [name for name in names if name not in others], [name for name in other_names if name not in own]
        found = f"{other} has other columns than {first}: it lacks {listing(lacks)} and adds {listing(adds)}."
        raise InputError(f"{found} {advice}".rstrip())


def concatenate(pieces: Sequence[Values]) -> Values:
    """The values of one column in several runs of rows, end to end."""
    if len(pieces) == 1:
        return pieces[0]
    if any(isinstance(piece, SparseRows) for piece in pieces):
        return SparseRows.of(sparse.vstack([as_matrix(piece) for piece in pieces]))
    if all(isinstance(piece, np.ndarray) for piece in pieces):
        return np.ma.concatenate(pieces) if any(map(np.ma.isMaskedArray, pieces)) else np.concatenate(pieces)
    return pd.concat(map(pd.Series, pieces)).array
