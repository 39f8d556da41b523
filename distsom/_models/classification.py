"""AMBER's `Classification`, on the pass behind `SOM.evaluate`."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.feed import Feed, as_dataset, join, pick_features
from .._data.source import Columns
from .._engines.progress import Progress
from .._errors import InputError, listing
from .._numerics import Array
from .._numerics.grid import Grid
from .._passes.aggregation import aggregate
from .._passes.mapping import map_to_array, map_to_frame
from .._passes.training import Codebook
from .som import SOM

_AMBER_ATTRIBUTES = ("weights", "map_size", "neighbourhood", "distance", "dtw_band", "transform")
_OWN_COLUMNS = ("labels", "data", "x", "y", "dist")


class _AmberNormalizer(NamedTuple):
    transform: Callable[[Array], Any]
    kind: str = "AMBER's"

    def __call__(self, rows: Array) -> Array:
        return (
            np.asarray(self.transform(rows.astype(np.float64)), np.float64).reshape(rows.shape) if len(rows) else rows
        )


def _from_amber(trained: Any) -> SOM:
    if absent := [name for name in _AMBER_ATTRIBUTES if not hasattr(trained, name)]:
        raise InputError(f"som must be a distsom SOM or a trained AMBER Map, but it has no {listing(absent)}.")
    som = SOM.from_codebook(
        trained.weights,
        shape=(trained.map_size,) * 2,
        distance=trained.distance,
        dtw_band=trained.dtw_band if trained.distance == "dtw" else None,
        sigma_start=max(trained.neighbourhood, 1),
    )
    som._normalizer = _AmberNormalizer(trained.transform)  # type: ignore[assignment]
    return som


class Classification:
    """AMBER's `Classification`, in one blockwise pass, with its arguments and attributes.

    Parameters
    ----------
    som
        A fitted `SOM`, or a trained AMBER `Map`.
    classification_data
        Anything that `SOM.evaluate` takes.
    other
        A frame with a row for each row, whose columns are added to `classification_map`.
    tagged
        Whether the first column holds labels.
    verbose
        Show progress on stderr.

    Attributes
    ----------
    activations_map, num_activations
        Hits per node, and the number of nodes with a hit.
    distances_map, quantization_error_map
        Per node, the sum of its rows' distances (to 5 decimals) and their mean.
    quantization_error, mean_distance_map, quantization_error_euclidean
        The mean distance of all rows (twice), and the mean Euclidean distance to the same nodes.
    topological_map, topological_error_map, topological_error
        The rows whose second node is no neighbour: their number and share per node, and their share of all.
    distortion, umatriz
        As `distortion` and `u_matrix` of `SOM.evaluate`.
    """

    def __init__(
        self,
        som: Any,
        classification_data: Any,
        other: Any = None,
        tagged: bool = False,
        verbose: bool = False,
    ) -> None:
        som = som if isinstance(som, SOM) else _from_amber(som)
        som._check_fitted()
        data = as_dataset(classification_data)
        if tagged and not data._role("label"):
            data = data._with(label=data._cells([next(iter(data._source.columns))])[0].name)
        data = pick_features(data, getattr(som, "feature_names_in_", None), som.n_features_in_, "the map")
        self._carried = {}
        if other is not None:
            joined = join(data._source, other, "other")
            data, self._carried = (
                data._with(joined),
                {old or "other": new for new, old in joined.added.items()},
            )
            if clash := set(self._carried) & set(_OWN_COLUMNS):
                raise InputError(f"other has columns that classification_map needs for itself: {listing(clash)}.")
        self._data, self._tagged, self._missing = data, tagged, som._missing
        self._codebook, self._grid = som._matcher(), som._grid()

        feed = som._feed(data)
        with Progress(verbose) as progress:
            quality = aggregate(feed, som._metrics(feed), progress)
        self.activations_map = hits = quality.hits.copy()
        self.num_activations = int(np.count_nonzero(hits))
        self.quantization_error = self.mean_distance_map = quality.quantization_error
        self.quantization_error_euclidean = quality.quantization_error_euclidean
        self.quantization_error_map = np.nan_to_num(quality.quantization_error_map)
        self.distances_map = np.round(self.quantization_error_map * hits, 5)
        self.topological_error = quality.topographic_error
        self.topological_error_map = np.nan_to_num(quality.topographic_error_map)
        self.topological_map = np.round(self.topological_error_map * hits)
        self.distortion = quality.distortion
        self.umatriz = quality.u_matrix.copy()

    @functools.cached_property
    def _feed(self) -> Feed:
        label = "classes" if self._tagged else None
        feed = Feed(self._data, label=label, carried=self._carried, missing=self._missing)
        return feed if self._tagged else feed.over(feed.source.counted())

    @functools.cached_property
    def classification_labels(self) -> Any:
        """The first column if `tagged`, else the rows' numbers."""
        return map_to_array(self._feed, _labels, "classification-labels")

    @functools.cached_property
    def classification_data(self) -> Any:
        """The features."""
        return map_to_array(self._feed, _rows, "classification-data")

    @functools.cached_property
    def classification_map(self) -> Any:
        """A frame of each row's `labels`, `data`, node (`x`, `y`) and `dist`, then the columns of `other`."""
        columns = functools.partial(_columns, self._codebook, self._grid)
        return map_to_frame(self._feed, columns, "classification-map", carry=False)

    def __repr__(self) -> str:
        return (
            f"<Classification of {self.activations_map.sum():,} rows on {self.num_activations:,} nodes: "
            f"quantization_error={self.quantization_error:.6g}, topological_error={self.topological_error:.6g}>"
        )


def _labels(block: Block) -> Array:
    return (block.start or 0) + np.arange(len(block.rows)) if block.labels is None else block.labels


def _rows(block: Block) -> Array:
    return block.rows


def _columns(codebook: Codebook, grid: Grid, block: Block) -> Columns:
    node, distance, _ = codebook.match(block)[1]
    x, y = grid.row_and_column(node)
    rows = np.fromiter(block.rows.tolist(), object, len(node))
    return dict(zip(_OWN_COLUMNS, (_labels(block), rows, x, y, distance), strict=True)) | block.carried
