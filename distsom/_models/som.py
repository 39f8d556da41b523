"""The self-organizing map."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._data.blocks import Block
from .._data.feed import Feed, join
from .._data.source import Columns
from .._engines import require_memory
from .._errors import InputError, check_choice, check_count, check_number
from .._numerics import Array
from .._numerics.condense import condense
from .._numerics.grid import Grid
from .._numerics.normalize import ALIASES, NORMALIZATIONS, PER_COLUMN, Normalizer
from .._numerics.search import DISTANCES, SERIES_DISTANCES, EuclideanSearch, build_search
from .._numerics.search.angular import directions
from .._numerics.ward import ward_groups
from .._passes.mapping import map_to_array
from .._passes.quality import MapMetrics, NodeMoments
from .._passes.results import MapQuality, NodeStatistics
from .._passes.training import Codebook
from . import som_training as training
from .base import Model, unsupervised
from .fitting import fitting, given_points


class SOM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Model):
    """A self-organizing map, trained by the batch rule.

    Parameters
    ----------
    shape
        (rows, columns). By default a square of about 5 √N nodes, up to 40 × 40.
    n_epochs
        Passes over the data.
    sigma_start, sigma_end
        The neighbourhood's radius, in nodes, in the first and last epoch. By default a quarter of the
        longer side (at least 1), and 0.7 (1 for the bubble).
    init
        "pca", "sample", "random", or a codebook.
    distance
        "euclidean", "manhattan", "chebyshev", "cosine", "correlation", "dtw" or "cross_correlation".
    dtw_band
        How many steps "dtw" may shift a point. None is no limit.
    normalization
        "none"; per column "zscore", "robust" or "01scale"; per row "zscore_sample", "robust_sample",
        "minmax_sample" or "l2".
    topology, toroidal
        "rectangular" or "hexagonal", and whether the edges wrap.
    neighborhood
        "gaussian" or "bubble".
    missing
        "error", or "ignore" to match and learn from the cells that a row has.
    random_state
        The seed of the "sample" and "random" starts.
    verbose
        Show progress on stderr.

    Attributes
    ----------
    codebook_
        (rows, columns, features), in normalised units. It may be assigned.
    history_
        For each epoch, a dict of its `epoch`, `sigma` and the `quantization_error` at its start.
    labels_
        The node of each training row, after a fit in memory.
    node_groups_
        The group of each node, after `cluster_nodes`. It may be assigned.
    """

    _stored = ("codebook_", "history_", "node_groups_")
    history_: list[dict[str, Any]]

    def __init__(
        self,
        shape: tuple[int, int] | None = None,
        *,
        n_epochs: int = 20,
        sigma_start: float | None = None,
        sigma_end: float | None = None,
        init: Any = "pca",
        distance: str = "euclidean",
        dtw_band: int | None = None,
        normalization: str = "none",
        topology: str = "rectangular",
        toroidal: bool = False,
        neighborhood: str = "gaussian",
        missing: str = "error",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.shape = shape
        self.n_epochs = n_epochs
        self.sigma_start = sigma_start
        self.sigma_end = sigma_end
        self.init = init
        self.distance = distance
        self.dtw_band = dtw_band
        self.normalization = normalization
        self.topology = topology
        self.toroidal = toroidal
        self.neighborhood = neighborhood
        self.missing = missing
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "ignore"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _check_arguments(self) -> None:
        if self.shape is not None:
            if np.shape(self.shape) != (2,):
                raise InputError(f"shape must be (rows, columns), not {self.shape!r}.")
            for side in self.shape:
                check_count("Each side of shape", side)
        check_count("n_epochs", self.n_epochs)
        for name, sigma in (("sigma_start", self.sigma_start), ("sigma_end", self.sigma_end)):
            if sigma is not None:
                check_number(name, sigma, positive=True)
        if (self.sigma_end or 0) > (self.sigma_start or np.inf):
            raise InputError(f"sigma_end={self.sigma_end} must not exceed sigma_start={self.sigma_start}.")
        if isinstance(self.init, str):
            check_choice("init", self.init, ("pca", "sample", "random"))
        check_choice("distance", self.distance, DISTANCES)
        check_choice("normalization", self.normalization, NORMALIZATIONS)
        check_choice("topology", self.topology, ("rectangular", "hexagonal"))
        check_choice("toroidal", self.toroidal, (False, True))
        check_choice("neighborhood", self.neighborhood, ("gaussian", "bubble"))
        check_choice("missing", self.missing, ("error", "ignore"))
        if self.dtw_band is not None:
            check_count("dtw_band", self.dtw_band, 0)
            if self.distance != "dtw":
                raise InputError(f'dtw_band needs distance="dtw", not {self.distance!r}.')
        if self.missing == "ignore" and self.distance in SERIES_DISTANCES:
            raise InputError(f'distance={self.distance!r} needs whole series, so it refuses missing="ignore".')

    def _check_state(self) -> None:
        shape = self._grid().shape
        if self._normalizer.kind in PER_COLUMN and not len(self._normalizer.center):
            raise InputError(
                f"normalization={self.normalization!r} is learnt from data, so it cannot come with a codebook alone. "
                "Pass the codebook as init, and fit."
            )
        if self.codebook_.shape[2] != self.n_features_in_:
            raise InputError(f"codebook_ has {self.codebook_.shape[2]} features, not {self.n_features_in_}.")
        if np.shape(getattr(self, "node_groups_", np.empty(shape))) not in (shape, (shape[0] * shape[1],)):
            raise InputError(f"node_groups_ must have the shape {shape}, not {np.shape(self.node_groups_)}.")

    @property
    def _missing(self) -> str:
        return self.missing if self.missing == "ignore" or self.distance in SERIES_DISTANCES else "offer"

    @property
    def _n_features_out(self) -> int:
        return self._grid().size

    def _grid(self, shape: Sequence[int] | None = None) -> Grid:
        rows, columns = map(int, self.codebook_.shape[:2] if shape is None else shape)
        hexagonal = self.topology == "hexagonal"
        if hexagonal and self.toroidal and rows > 1 and rows % 2:
            raise InputError(f"A hexagonal, toroidal grid needs an even number of rows, not {rows}.")
        return Grid((rows, columns), hexagonal, self.toroidal)

    def _matcher(self, nodes: Array | None = None, normalizer: Normalizer | None = None) -> Codebook:
        nodes = self.codebook_.reshape(-1, self.n_features_in_).copy() if nodes is None else nodes
        search = build_search(nodes, self.distance, band=self.dtw_band, missing=self.missing == "ignore")
        return Codebook(search, normalizer or self._normalizer)

    def _schedule(self, shape: tuple[int, int]) -> Array:
        first = self.sigma_start or max(training.default_sigma(shape), self.sigma_end or 0)
        last = self.sigma_end or min(first, 1.0 if self.neighborhood == "bubble" else 0.7)
        return np.geomspace(first, last, self.n_epochs) if first != last else np.full(self.n_epochs, float(first))

    @property
    def codebook_(self) -> Array:
        if "_codebook" not in vars(self):
            raise AttributeError("This SOM has no codebook_ yet. Call fit, or SOM.from_codebook.")
        return self._codebook

    @codebook_.setter
    def codebook_(self, codebook: Any) -> None:
        if not self.__sklearn_is_fitted__():
            kind = ALIASES.get(self.normalization, self.normalization)
            self._normalizer = Normalizer(kind)
        self._codebook = given_points("A codebook", codebook, getattr(self, "n_features_in_", None), (3,))
        self.n_features_in_, self.history_ = self._codebook.shape[2], []
        for stale in ("labels_", "node_groups_"):
            self.__dict__.pop(stale, None)

    @classmethod
    def from_codebook(cls, codebook: Any, **arguments: Any) -> Self:
        """A map with these (rows, columns, features) nodes, ready to use. `arguments` are those of `SOM`."""
        arguments.setdefault("shape", np.shape(codebook)[:2] if np.ndim(codebook) == 3 else None)
        som = cls(**arguments)
        som.codebook_ = codebook
        som._check_fitted()
        if tuple(som.shape or ()) != som.codebook_.shape[:2]:
            raise InputError(f"shape={som.shape} does not match a codebook of shape {som.codebook_.shape}.")
        return som

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, checkpoint: Any = None) -> Self:
        """Train the map. With a `checkpoint` path, the same call resumes a fit that was cut off."""
        data = self._training_data(X, unsupervised(y), sample_weight)
        feed, width = self._feed(data, weighted=True), len(data._features)
        given = None if isinstance(self.init, str) else given_points("init", self.init, width, (2, 3))
        shape = self.shape if self.shape is not None or given is None or given.ndim == 2 else given.shape[:2]
        if shape is None:
            feed = feed.over(feed.source.counted())
        grid = self._grid(training.default_shape(feed.n_rows or 0) if shape is None else shape)
        if given is not None and given.shape[:-1] not in (grid.shape, (grid.size,)):
            raise InputError(f"init has the shape {given.shape}, but the map's shape is {grid.shape}.")
        described = f"A codebook of {grid.shape[0]:,} × {grid.shape[1]:,} nodes and {width:,} features"
        require_memory(described, 8 * (grid.size * width + max(grid.shape) ** 2), "Choose a smaller shape.")

        with fitting(self, feed, checkpoint) as fit:
            kind, random = (
                ALIASES.get(self.normalization, self.normalization),
                given is None and self.init != "pca",
            )
            size = max(training.sample_size(width), grid.size * random) if given is None else 1
            findings = fit.survey(size, kind, seeded=random)
            normalizer = findings.normalizer(kind)
            if given is None:
                rows, weights = findings.drawn(size)
                rows = directions(normalizer(rows)) if self.distance == "cosine" else normalizer(rows)
                given = training.start(self.init, grid, rows, weights, np.random.default_rng(fit.seed(1)))
            matcher = functools.partial(self._matcher, normalizer=normalizer)
            bubble, schedule = self.neighborhood == "bubble", self._schedule(grid.shape)
            nodes, history = training.train(fit, given.reshape(-1, width), grid, schedule, bubble, matcher)
            fitted = {"_codebook": nodes.reshape(*grid.shape, width), "history_": history}
            if feed.source.in_memory:
                fitted["labels_"] = map_to_array(fit.feed, matcher(nodes).nodes_of, "som-predict")
        return self._finish(data, _normalizer=normalizer, **fitted)

    def predict(self, X: Any) -> Any:
        """The row-major index of each row's nearest node, or -1 for a row with no value."""
        return self._per_row(X, lambda: self._matcher().nodes_of, "som-predict")

    def transform(self, X: Any) -> Any:
        """The distance from each row to each node."""
        return self._per_row(X, lambda: self._matcher().distances, "som-transform")

    def assign(self, X: Any) -> Any:
        """A frame of each row's `id` (if the data has one), `node`, `row`, `column`, `distance` and `group`."""
        return self._assign(X, "som-assign")

    def _row_results(self) -> Callable[[Block], Columns]:
        groups = np.array(self.node_groups_).ravel() if hasattr(self, "node_groups_") else None
        return functools.partial(_assignments, self._matcher(), self._grid(), groups)

    def impute(self, X: Any) -> Any:
        """The features in their original units, with each missing cell filled from the row's node."""
        if self.missing != "ignore":
            raise InputError('impute needs a map with missing="ignore".')
        return self._per_row(X, lambda: functools.partial(_imputed, self._matcher()), "som-impute")

    def prototypes(self) -> Array:
        """The codebook in the original units. After a per-row normalisation there are none, and it is as is."""
        self._check_fitted()
        return self._normalizer.invert(self.codebook_)

    def _metrics(self, feed: Feed, sigma: float | None = None) -> MapMetrics:
        grid = self._grid()
        if sigma is None:
            sigma = max(self.sigma_start or training.default_sigma(grid.shape), 1)
        return MapMetrics(feed, self._matcher(), grid, check_number("sigma", sigma, positive=True))

    def evaluate(self, X: Any, y: Any = None, sample_weight: Any = None, *, sigma: float | None = None) -> MapQuality:
        """The map's quality on these rows, in one pass. `sigma` is the distortion's radius: max(sigma_start, 1)."""
        feed = self._judged(X, y, sample_weight)
        return self._run(feed, self._metrics(feed, sigma))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the quantization error."""
        return -self.evaluate(X, unsupervised(y), sample_weight).quantization_error

    def node_statistics(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, values: Any = None
    ) -> NodeStatistics:
        """Count, mean and spread of `values` at each node, and counts of the labels, in one pass.

        `values` names columns of `X`, or has a value or vector for each row. By default it is the features.
        """
        data = self._data(X, y, sample_weight)
        names = [values] if isinstance(values, str) else values
        if names is not None and not (isinstance(names, list | tuple) and all(isinstance(n, str) for n in names)):
            joined = join(data._source, values, "values")
            data, names = data._with(joined), list(joined.added)
        feed = self._feed(data, label="classes", weighted=True, values=names or ())
        return self._run(feed, NodeMoments(feed, self._matcher(), self._grid().shape))

    def cluster_nodes(self, n_groups: int, *, method: str = "ward", weights: Any = None) -> Array:
        """Group the nodes by "ward" or "kmeans", keep the groups as `node_groups_`, and return them.

        `weights`, such as the hits, make some nodes count for more.
        """
        self._check_fitted()
        check_choice("method", method, ("ward", "kmeans"))
        grid, nodes = self._grid(), self.codebook_.reshape(-1, self.n_features_in_)
        if check_count("n_groups", n_groups) > grid.size:
            raise InputError(f"n_groups={n_groups} exceeds the map's {grid.size} nodes.")
        weights = np.ones(grid.size) if weights is None else np.asarray(weights, np.float64).ravel()
        if len(weights) != grid.size or not np.isfinite(weights).all() or weights.min() < 0 or not weights.any():
            raise InputError(f"weights must be {grid.size} numbers of at least 0, one for each node, and not all 0.")
        weights = np.maximum(weights / weights.max(), 1e-12)
        if method == "ward":
            groups = ward_groups(nodes, weights, n_groups)
        else:
            groups = EuclideanSearch(condense(nodes, weights, n_groups, np.random.default_rng(0))).nearest(nodes).node
        self.node_groups_ = groups.reshape(grid.shape)
        return self.node_groups_


def _assignments(codebook: Codebook, grid: Grid, groups: Array | None, block: Block) -> Columns:
    node, distance, _ = codebook.match(block)[1]
    row, column = grid.row_and_column(node)
    results = {"node": node, "row": row, "column": column, "distance": distance}
    if groups is not None:
        no_group = np.array(-1 if groups.dtype.kind in "iuf" else None)
        results["group"] = np.append(groups, no_group)[node]
    return results


def _imputed(codebook: Codebook, block: Block) -> Array:
    rows, match = codebook.match(block)
    estimates = codebook.normalize.invert(codebook.search.estimate(rows, match.node), block.rows)
    return np.where(np.isnan(block.rows) & (match.node >= 0)[:, None], estimates, block.rows).astype(rows.dtype)
