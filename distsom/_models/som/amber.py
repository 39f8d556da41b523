"""AMBER's `Classification`, on the pass behind `SOM.evaluate`."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._answers.per_row import in_pieces
from ..._data import Block, Cells, Columns, Table
from ..._dataset import Data, dataset_of, request_of
from ..._errors import InputError, listing
from ..._execution import ArrayResult, Blocks, FrameResult
from ..._execution.per_row import map_to_array, map_to_frame
from ..._numerics import Array
from ..._numerics.sparse import dense
from ..._passes import Rows, matching_rows, run
from ..._passes.row_check import RowCheck
from ..._quantizer import Normalization
from ..base import fitted_value
from .estimator import SOM
from .exchange import amber_arguments
from .fitted import FittedMap
from .quality import map_quality

_AMBER_ATTRIBUTES = ("weights", "map_size", "neighbourhood", "distance", "dtw_band", "transform")
_OWN_COLUMNS = ("labels", "data", "x", "y", "dist")


@dataclass(frozen=True, eq=False, kw_only=True)
class _AmberNormalization(Normalization):
    transform: Callable[[Array], ArrayLike]

    def __call__(self, rows: Array) -> Array:
        if not len(rows):
            return rows
        return np.asarray(self.transform(rows.astype(np.float64)), np.float64).reshape(rows.shape)


def _from_amber(trained: Any) -> FittedMap:
    if absent := [name for name in _AMBER_ATTRIBUTES if not hasattr(trained, name)]:
        raise InputError(f"som must be a distsom SOM or a trained AMBER Map, but it has no {listing(absent)}.")
    arguments = amber_arguments(trained.distance, trained.dtw_band, trained.neighbourhood)
    fitted = fitted_value(SOM.from_codebook(trained.weights, shape=(trained.map_size,) * 2, **arguments))
    quantizer = replace(fitted.quantizer, normalization=_AmberNormalization(transform=trained.transform))
    return replace(fitted, quantizer=quantizer)


def _other_columns(table: Table) -> dict[str, Cells]:
    columns = {name or "other": Cells.whole(table, [name], "other") for name in table.columns}
    if clash := set(columns) & set(_OWN_COLUMNS):
        raise InputError(f"other has columns that classification_map needs for itself: {listing(clash)}.")
    return columns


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
        som: object,
        classification_data: Data,
        other: "Data | None" = None,
        tagged: bool = False,
        verbose: bool = False,
    ) -> None:
        self._fitted = fitted = fitted_value(som) if isinstance(som, SOM) else _from_amber(som)
        data, label = dataset_of(classification_data, request_of()), None
        if tagged and not data.roles.get("label"):
            label = Cells.whole(data.table).names[0]
        data = matching_rows(
            fitted, data, request_of(label, classes="own" if tagged else None, beside={"other": other})
        )
        blocks = data.blocks(fitted.missing, weight=None)
        columns = {} if other is None else _other_columns(data.tables["other"])
        classes = data.classes() or data.roles["label"] if tagged else None
        self._uncounted = blocks.with_parts(columns=columns, index=True, classes=classes)
        quality = run(map_quality(fitted, blocks), blocks, verbose)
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
    def _blocks(self) -> Blocks:
        """Rows without labels go by their numbers, so they must be counted."""
        return self._uncounted if self._uncounted.layout.classes else self._uncounted.counted()

    @functools.cached_property
    def classification_labels(self) -> ArrayResult:
        """The first column if `tagged`, else the rows' numbers."""
        return map_to_array(self._blocks, _labels, "classification-labels", RowCheck())

    @functools.cached_property
    def classification_data(self) -> ArrayResult:
        """The features."""
        return map_to_array(self._blocks, _rows, "classification-data", RowCheck())

    @functools.cached_property
    def classification_map(self) -> FrameResult:
        """A frame of each row's `labels`, `data`, node (`x`, `y`) and `dist`, then the columns of `other`."""
        columns = functools.partial(in_pieces, functools.partial(_columns, self._fitted), self._fitted, False)
        return map_to_frame(self._blocks, columns, "classification-map", RowCheck())

    def __repr__(self) -> str:
        return (
            f"<Classification of {self.activations_map.sum():,} rows on {self.num_activations:,} nodes: "
            f"quantization_error={self.quantization_error:.6g}, topological_error={self.topological_error:.6g}>"
        )


def _labels(block: Block) -> Array:
    return block.start + np.arange(len(block.rows)) if block.labels is None else block.labels


def _rows(block: Block) -> Array:
    return dense(block.rows)


def _columns(fitted: FittedMap, rows: Rows) -> Columns:
    node, distance, _ = rows.match
    x, y = fitted.grid.row_and_column(node)
    vectors = np.fromiter(rows.features.tolist(), object, len(node))
    return dict(zip(_OWN_COLUMNS, (_labels(rows.block), vectors, x, y, distance), strict=True)) | rows.block.columns
