"""The way from a raw row to its nearest node, which all three models share."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._data import MissingCells
from .._errors import InputError, check_choice
from .._numerics import Array
from .._numerics.jit import frozen
from .._numerics.search import Probes, Search
from .._numerics.search.missing import SkippingSearch
from .._numerics.sparse import SparseRows
from .distances import Distance, Euclidean, parse_distance
from .normalizations import Normalization

Arguments: TypeAlias = Mapping[str, Any]  # Those of a model's constructor, as the user gave them.


@dataclass(frozen=True)
class Matching:
    """How rows are compared with nodes."""

    distance: Distance = field(default_factory=Euclidean)
    missing: MissingCells = "refuse"

    @classmethod
    def parse(cls, arguments: Arguments) -> "Matching":
        """A model that lacks one of these arguments has its plainest value."""
        distance = parse_distance(arguments.get("distance", "euclidean"), arguments.get("dtw_band"))
        if arguments.get("feature_weights") is not None and not distance.takes_missing_cells:
            raise InputError(
                f"distance={distance.name!r} shifts a series along its features, so it refuses feature_weights."
            )
        if "missing" not in arguments:
            return cls(distance)
        check_choice("missing", arguments["missing"], ("error", "ignore", "skip"))
        if arguments["missing"] == "error":
            return cls(distance, "suggest" if distance.takes_missing_cells else "suggest skipping")
        if arguments["missing"] == "ignore" and not distance.takes_missing_cells:
            raise InputError(f'distance={distance.name!r} needs whole series, so it refuses missing="ignore".')
        return cls(distance, "allow" if arguments["missing"] == "ignore" else "skip")

    @property
    def has_gaps(self) -> bool:
        """Whether rows may have missing cells, and so perhaps no node."""
        return self.missing in ("allow", "skip")


@dataclass(frozen=True, eq=False)
class LabelLayer:
    """Labels as a second layer of a map's nodes, while it is trained."""

    classes: Array | None  # Each has a cell of 0 or 1. Without them, the labels are numbers.
    center: Array
    factor: Array
    emphasis: float  # What multiplies the weight of a labelled row.

    def joined(self, rows: Array, labels: Array) -> Array:
        """The normalised rows, followed by their scaled labels or by missing cells."""
        if self.classes is not None:
            places = pd.Index(self.classes).get_indexer(labels)[:, None]
            labels = np.where(places < 0, np.nan, places == np.arange(len(self.classes)))
        return np.concatenate(
            [rows, (labels - self.center) * self.factor], axis=1, dtype=rows.dtype, casting="same_kind"
        )

    def weights(self, weights: Array, labels: Array) -> Array:
        is_unlabelled = pd.isna(labels).reshape(len(labels), -1).all(axis=1)
        return np.where(is_unlabelled, weights, weights * self.emphasis)


@dataclass(frozen=True, eq=False)
class Quantizer:
    """A normalisation, a distance and nodes. It never changes, so it can go to any thread or worker."""

    normalization: Normalization
    matching: Matching
    search: Search
    layer: LabelLayer | None = None  # Only while a map is trained with its labels.

    @classmethod
    def of(cls, nodes: Array, normalization: Normalization, matching: Matching) -> "Quantizer":
        nodes, distance = frozen(np.array(nodes, np.float64)), matching.distance
        search = distance.search_with_gaps(nodes) if matching.missing == "allow" else distance.search(nodes)
        return cls(normalization, matching, SkippingSearch(search) if matching.missing == "skip" else search)

    @classmethod
    def after(
        cls, previous: Search | None, nodes: Array, normalization: Normalization, matching: Matching
    ) -> "Quantizer":
        """One of a series whose nodes move little, so that each search can build on the `previous` one."""
        if matching.has_gaps:
            return cls.of(nodes, normalization, matching)
        return cls(normalization, matching, matching.distance.search_after(nodes, previous))

    @property
    def nodes(self) -> Array:
        """(nodes, features), in normalised units."""
        return self.search.nodes

    def probing(self, probes: Probes) -> "Quantizer":
        """The same, but that a dense row meets only the nodes of so many groups."""
        return replace(self, search=self.search.probing(probes))

    def skipping(self) -> "Quantizer":
        """The same, but that a row with a missing cell has no node where it would have been refused."""
        if self.matching.has_gaps:
            return self
        return replace(self, matching=replace(self.matching, missing="skip"), search=SkippingSearch(self.search))

    @functools.cached_property
    def _sparse_search(self) -> Search | None:
        return None if self.layer else self.matching.distance.sparse_search(self.nodes)

    def takes_sparse(self, rows: SparseRows) -> bool:
        return self._sparse_search is not None and not rows.gaps().any()

    def searching(self, rows: Array, normalized: Callable[[], Array]) -> tuple[Search, Array]:
        """The search for some raw rows, and the rows for it. `normalized` gives their dense form."""
        if isinstance(rows, SparseRows) and self._sparse_search and self.takes_sparse(rows):
            return self._sparse_search, self.normalization(rows)
        return self.search, normalized()


def nearest_with(quantizer: Quantizer, has: Array) -> Array:
    """For each node, itself if it `has` something, and else the nearest node that has, in the model's own distance."""
    places, own = np.arange(len(has)), np.flatnonzero(has)
    places[~has] = own[quantizer.matching.distance.search(quantizer.nodes[own]).nearest(quantizer.nodes[~has]).node]
    return places
