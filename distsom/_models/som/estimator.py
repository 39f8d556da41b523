"""The self-organizing map."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.utils import estimator_html_repr

from ..._answers.per_row import array_of
from ..._data import Cells, Location
from ..._dataset import Data, Dataset, request_of
from ..._errors import InputError, check_number, listing, warn
from ..._execution import ArrayResult, Blocks
from ..._numerics import Array
from ..._passes import Passes, matching_rows, run
from ..._passes.results import MapQuality, NodeStatistics, notebook_view
from ..._quantizer import Arguments, Setup, checked_points
from ..._quantizer.fitted import quantizer_of
from ..base import (
    FeatureWeights,
    RandomState,
    Start,
    check_arguments,
    default_arguments,
    from_fitted,
    is_verbose,
    public,
    unsupervised,
    with_init,
)
from ..unsupervised import Unsupervised
from .calibrating import calibrated_copy
from .exchange import ForeignMap, write_som_pak
from .fitted import FittedMap, parse_grid
from .groups import USUAL_METHOD, grouped
from .quality import map_quality, node_statistics
from .refits import MapRefitting
from .settings import SomSettings
from .trainer import BatchSom


@public
@with_init
class SOM(Unsupervised[FittedMap]):
    """A self-organizing map, trained by the batch rule.

    A row's results are its `node`, `row`, `column` and `distance`, after `cluster_nodes` its `group`, and after
    `fit_outliers`, `outlier`.

    Parameters
    ----------
    shape
        (rows, columns). By default a square of about 5 √N nodes, up to 40 × 40.
    n_epochs
        Steps of the schedule. Those that `n_passes` leaves no pass for run on a sample.
    n_passes
        The most times that `fit` reads the data, at least 2, or None for a pass in every epoch. "auto" is 3, or None
        if the rows are few or `init` gives the nodes.
    sigma_start, sigma_end
        The neighbourhood's radius, in nodes, in the first and last epoch. By default a quarter of the
        longer side (at least 1), and 0.7 (1 for the bubble).
    init
        "pca", "sample", "random", a codebook, or a fitted model, whose nodes, normalisation and recipe carry over.
    distance
        "euclidean", "manhattan", "chebyshev", "cosine", "correlation", "dtw" or "cross_correlation".
    dtw_band
        How many steps "dtw" may shift a point. None is no limit.
    normalization
        "none"; per column "zscore", "robust" or "01scale"; "zscore_variable", with one scale for all cells of a
        variable or vector; per row "zscore_sample", "robust_sample", "minmax_sample" or "l2". "auto" z-scores
        the columns unless they are on one scale, and first straightens those that are very skewed.
    feature_weights
        What multiplies each feature's squared difference, after normalisation: an array, a dict by name, or "area"
        for the cosine of each cell's latitude.
    topology, toroidal
        "rectangular" or "hexagonal", and whether the edges wrap.
    neighborhood
        "gaussian" or "bubble".
    missing
        "error"; "ignore" to match and learn from the cells that a row has; or "skip" to leave such a row out.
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
    node_hits_
        The number of rows at each node in the last epoch, or their weight.
    node_groups_
        The group of each node, after `cluster_nodes`. It may be assigned.
    """

    shape: tuple[int, int] | None = None
    _: KW_ONLY
    n_epochs: int = 20
    n_passes: int | str | None = "auto"
    sigma_start: float | None = None
    sigma_end: float | None = None
    init: Start = "pca"
    distance: str = "euclidean"
    dtw_band: int | None = None
    normalization: str = "none"
    feature_weights: FeatureWeights = None
    topology: str = "rectangular"
    toroidal: bool = False
    neighborhood: str = "gaussian"
    missing: str = "error"
    random_state: RandomState = None
    verbose: bool = False

    _trainer_type, _fitted_type, _refitting_type = BatchSom, FittedMap, MapRefitting

    def _parse(self, arguments: Arguments) -> SomSettings:
        return SomSettings.parse(arguments)

    def _repr_html_(self) -> str:
        """In a notebook, a fitted map shows a picture in place of scikit-learn's diagram."""
        if not self.__sklearn_is_fitted__():
            return str(estimator_html_repr(self))
        fitted = self._fitted()
        facts = [("nodes", " × ".join(map(str, fitted.grid.shape))), ("features", listing(fitted.names))]
        facts += [("training rows", f"{known[0]:,}")] if (known := fitted.setup.training_rows) else []
        facts += [] if fitted.groups is None else [("groups", str(len(set(fitted.groups.flat))))]
        return notebook_view(self, facts)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    @property
    def codebook_(self) -> Array:
        if "_codebook" not in vars(self):
            raise AttributeError("This SOM has no codebook_ yet. Call fit, or SOM.from_codebook.")
        return self._codebook

    @codebook_.setter
    def codebook_(self, codebook: ArrayLike) -> None:
        self._codebook = checked_points("A codebook", codebook, getattr(self, "n_features_in_", None), (3,))
        self.n_features_in_, self.history_ = self._codebook.shape[2], []
        setup = self._setup or self._new_setup()
        self._setup = replace(setup, empty_features=(), usual_distance=None, training_rows=None)
        for stale in [name for name in vars(self) if name.startswith(("labels_", "node_", "outlier_"))]:
            self.__dict__.pop(stale, None)

    @classmethod
    def from_codebook(cls, codebook: ArrayLike, **arguments: Any) -> Self:
        """A map with these (rows, columns, features) nodes, ready to use. `arguments` are those of `SOM`."""
        nodes = checked_points("A codebook", codebook, None, (3,))
        som = cls(**{"shape": nodes.shape[:2], **arguments})
        check_arguments(som)
        som.codebook_ = nodes
        if tuple(som.shape or ()) != som._fitted().grid.shape:
            raise InputError(f"shape={som.shape} does not match a codebook of shape {nodes.shape}.")
        return som

    def impute(self, X: Data) -> ArrayResult:
        """The features in their original units, with each missing cell filled from the row's node."""
        fitted = self._fitted()
        if fitted.missing != "allow":
            raise InputError('impute needs a map with missing="ignore".')
        if empty := [fitted.names[place] for place in fitted.setup.empty_features]:
            warn(f"These features had no value in any training row, so their cells stay NaN: {listing(empty)}.")
        return array_of(fitted, X, fitted.imputed, "impute", needs_dense=True)

    def _judging(self, data: Dataset, sigma: float | None = None) -> tuple[Blocks, Passes[MapQuality]]:
        fitted = self._fitted()
        blocks = data.blocks(fitted.missing, classes=data.classes())
        return blocks, map_quality(fitted, blocks, sigma)

    def evaluate(
        self, X: Data, y: "Data | None" = None, sample_weight: "Data | None" = None, *, sigma: float | None = None
    ) -> MapQuality:
        """The map's quality on these rows, in one pass. `sigma` is the distortion's radius: max(sigma_start, 1)."""
        fitted, sigma = self._fitted(), None if sigma is None else check_number("sigma", sigma, positive=True)
        blocks, passes = self._judging(matching_rows(fitted, X, request_of(y, sample_weight, classes="own")), sigma)
        return run(passes, blocks, is_verbose(self))

    def score(self, X: Data, y: "Data | None" = None, sample_weight: "Data | None" = None) -> float:
        """Minus the quantization error."""
        fitted = self._fitted()
        blocks = matching_rows(fitted, X, request_of(unsupervised(y), sample_weight)).blocks(fitted.missing)
        return -run(map_quality(fitted, blocks), blocks, is_verbose(self)).quantization_error

    def node_statistics(
        self,
        X: Data,
        y: "Data | None" = None,
        sample_weight: "Data | None" = None,
        *,
        values: "Sequence[str] | Data | None" = None,
    ) -> NodeStatistics:
        """Count, mean and spread of `values` at each node, and counts of the labels, in one pass.

        `values` names columns of `X`, or has a value or vector for each row. By default it is the features.
        """
        fitted, listed = self._fitted(), values if isinstance(values, list | tuple) else [values]
        names = list(map(str, listed)) if all(isinstance(name, str) for name in listed) else None
        beside = {"values": values} if names is None else {}
        data = matching_rows(fitted, X, request_of(y, sample_weight, classes="own", beside=beside))
        cells = data.beside("values") if "values" in data.tables else Cells.named(data.table, names or ()) or None
        blocks = data.blocks(fitted.missing, classes=data.classes(), values=cells)
        return run(node_statistics(fitted, blocks), blocks, is_verbose(self))

    def cluster_nodes(self, n_groups: int, *, method: str = USUAL_METHOD, weights: ArrayLike | None = None) -> Array:
        """Group the nodes by "ward", "average" linkage or "kmeans", keep the groups as `node_groups_`, and return them.

        A node without rows in `node_hits_` takes no part, and joins the group of its nearest node. `weights` make
        some nodes count for more, and then those of weight 0 take no part.
        """
        self.node_groups_ = grouped(self._fitted(), n_groups, method, weights)
        return self.node_groups_

    def _save_as_som_pak(self, target: Location, lossy: bool) -> None:
        write_som_pak(self._fitted(), target, lossy)

    def calibrate(self, X: Data, y: "Data | None" = None, *, task: str | None = None, node_model: str = "auto") -> Any:
        """A `SOMClassifier` or `SOMRegressor` with this map, whose nodes predict the labels of these rows.

        `task` is "classification" or "regression". By default text, booleans and categories are classes, and
        fractions are values. Whole numbers are classes if they are few or each is common, and else it must be given.
        `node_model` is as for `SOMRegressor`.
        """
        fitted = self._fitted()
        data = matching_rows(fitted, X, request_of(y, classes=None if task == "regression" else "own"))
        return from_fitted(calibrated_copy(fitted, data, task, node_model, is_verbose(self)))


def adopt_foreign(foreign: ForeignMap) -> SOM:
    """Another program's map as one of ours."""
    codebook = checked_points("The codebook", foreign.codebook, None, (3,))
    arguments = {**default_arguments(SOM), "shape": codebook.shape[:2], **foreign.arguments}
    setup = Setup(model="SOM", arguments=arguments, normalization=foreign.normalization)
    quantizer, grid = quantizer_of(setup, codebook), parse_grid(arguments, codebook.shape[:2])
    return from_fitted(FittedMap(setup=setup, feature_names=foreign.feature_names, quantizer=quantizer, grid=grid))
