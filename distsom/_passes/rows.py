"""What a statistic sees of one block."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from .._data import Block, Column
from .._data.values import as_labels, as_numbers
from .._errors import InputError, listing
from .._numerics import Array
from .._numerics.search import Match, Ranks, Search
from .._numerics.sparse import SparseRows, dense
from .._quantizer import Quantizer


def _read_only(array: Array) -> Array:
    """A block may be kept for the next pass, or be a view of the caller's own array."""
    view = array.view()
    view.flags.writeable = False
    return view


class _NoSuchColumn(InputError, KeyError):
    """A `KeyError` for the mapping's sake, whose message is not shown in quotes."""

    __str__ = InputError.__str__


class _Columns(Mapping[str, Array]):
    """The further columns of a block, and its features by name, all as NumPy arrays."""

    def __init__(self, block: Block, feature_names: Sequence[str]) -> None:
        self.block, self.feature_names = block, feature_names

    def __getitem__(self, name: str) -> Array:
        if name in self.block.columns:
            cells = self.block.columns[name]
            values = as_labels(cells)
            if values.dtype == object and Column(cells.dtype).number_type is not None:
                return as_numbers(cells, np.float64).reshape(values.shape)
            return _read_only(values)
        if name not in self.feature_names:
            raise _NoSuchColumn(f"The statistic has no column {name!r}. It has {listing(self, 20)}.")
        return _read_only(self.block.rows[:, self.feature_names.index(name)])

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self.feature_names, *self.block.columns]))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Rows:
    """One block, of at least one row. It is matched with the model at most once, and only if that is asked for."""

    def __init__(
        self, block: Block, quantizer: Quantizer | None = None, feature_names: Sequence[str] = (), second: bool = False
    ) -> None:
        self.block, self._quantizer, self._second = block, quantizer, second
        self.weights = _read_only(block.weights)
        self.labels = None if block.labels is None else _read_only(block.labels)
        self.columns = _Columns(block, feature_names)
        # In Python 3.11, `cached_property` has one lock for all instances, and would let only one thread work.
        self._features: Array | None = None
        self._normalized: Array | None = None
        self.known_match: Match | None = None  # The match, once it has been made.

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def features(self) -> Array:
        if self._features is None:
            self._features = _read_only(dense(self.block.rows))
        return self._features

    def serves(self, quantizer: Quantizer | None, second: bool) -> bool:
        """Whether its match is the one that a statistic under this model wants."""
        return quantizer is self._quantizer and (self._second or not second)

    def runs(self, takes_sparse: bool) -> "Iterator[Rows]":
        """These rows or, if they are sparse and may have to be made dense, runs of them that then take little room."""
        cells = self.block.rows
        if not isinstance(cells, SparseRows) or len(runs := list(cells.runs())) == 1:
            return iter([self])
        if takes_sparse and (self._quantizer is None or self._quantizer.takes_sparse(cells)):
            return iter([self])
        return (Rows(self.block.run(run), self._quantizer, self.columns.feature_names, self._second) for run in runs)

    def with_weights(self, weights: Array) -> "Rows":
        twin = Rows(replace(self.block, weights=weights), self._quantizer, self.columns.feature_names, self._second)
        twin.known_match = self.known_match
        return twin

    def with_match(self, match: Match) -> "Rows":
        twin = Rows(self.block, self._quantizer, self.columns.feature_names, self._second)
        twin.known_match = match
        return twin

    def subset(self, chosen: slice | Array) -> "Rows":
        """Some of the rows, without the further columns. There may be none."""
        some = Rows(self.block.part(chosen), self._quantizer)
        some.known_match = self.known_match and Match(*(field[chosen] for field in self.known_match))
        return some

    @property
    def quantizer(self) -> Quantizer:
        if self._quantizer is None:
            raise InputError("Rows have a node and a distance only under a model. Pass model= to aggregate.")
        return self._quantizer.skipping() if self.block.has_blanks else self._quantizer

    @property
    def normalized(self) -> Array:
        if self._normalized is None:
            rows, layer = self.quantizer.normalization(dense(self.block.rows)), self.quantizer.layer
            self._normalized = layer.joined(rows, self.labels) if layer and self.labels is not None else rows
        return self._normalized

    def searching(self) -> tuple[Search, Array]:
        """The model's search for these rows, and the rows as it takes them."""
        return self.quantizer.searching(self.block.rows, lambda: self.normalized)

    @property
    def match(self) -> Match:
        if self.known_match is None:
            search, rows = self.searching()
            hints = self.block.hints
            self.known_match = search.nearest(rows, second=True) if self._second else search.recall(rows, hints)
        return self.known_match

    def ranked(self, count: int) -> Ranks:
        """Each row's nearest few nodes. The first of them then serves as its match."""
        search, rows = self.searching()
        ranks = search.ranked(rows, count)
        self.known_match = Match(ranks.node[0], ranks.distance[0], ranks.node[min(count - 1, 1)])
        return ranks

    @property
    def node(self) -> Array:
        return _read_only(self.match.node)

    @property
    def distance(self) -> Array:
        return _read_only(self.match.distance)
