"""k-means."""

from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.base import ClusterMixin

from ..._answers.outliers import outliers
from ..._data.block import Block
from ..._data.columns import Columns
from ..._data.layout import Layout
from ..._data.selection import Selection
from ..._dataset.arguments import Call
from ..._dataset.dataset import Data
from ..._dataset.opening import Names
from ..._execution.blocks import Blocks
from ..._execution.per_row import FrameResult
from ..._numerics import Array
from ..._passes.evaluation import Judging, one_pass, weighted_rows
from ..._passes.recall import matching_rows
from ..._passes.results import ClusterQuality
from ..._passes.statistic import Statistic
from ..._passes.training import training_blocks
from ..._quantizer.fitted import Setup
from ..._quantizer.quantizer import Arguments
from ..base import FeatureWeights, RandomState, Start, is_verbose, public, unsupervised
from ..starts import with_points
from ..unsupervised import Unsupervised
from .fitted import FittedClusters
from .quality import judging_clusters
from .settings import KMeansSettings
from .sums import Inertia
from .trainer import BestOfRuns


@public
class KMeans(ClusterMixin, Unsupervised[FittedClusters]):
    """k-means by Lloyd's iterations, one pass each.

    Parameters
    ----------
    n_clusters
        The number of centres.
    init
        "k-means||", "random" for random rows, centres in normalised units, or a fitted model, as for `SOM`.
        "k-means++" is another name for its scalable form, the first.
    n_init
        The number of starts. The one that ends with the least inertia is kept. "auto" is 10 for "random", else 1.
    max_iter
        The most iterations of one start.
    tol
        Stop when the centres' squared moves add up to no more than this times the features' mean variance.
    n_passes
        The most times that `fit` reads the data, at least 2. The starts then run on a sample, and only the best
        goes on. 6 is as a rule enough.
    distance
        "euclidean", or "cosine" to cluster directions.
    normalization, feature_weights, missing
        As for `SOM`.
    random_state
        The seed of the start.
    verbose
        Show progress on stderr.

    Attributes
    ----------
    cluster_centers_
        (clusters, features), in normalised units.
    inertia_
        The weighted sum of squared distances from the training rows to the final centres. With `n_passes=2` no
        pass is left to measure it, and it is a close upper bound.
    n_iter_, history_
        The number of iterations, and for each a dict of its `iteration`, starting `inertia` and `shift`.
    labels_
        The cluster of each training row, after a fit in memory.
    """

    _task_prefix, _fitted_type = "kmeans", FittedClusters
    fit_predict = Unsupervised.fit_predict  # scikit-learn's own needs the rows in memory.
    cluster_centers_: Array
    history_: list[Mapping[str, float]]

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Start = "k-means||",
        n_init: int | str = 1,
        max_iter: int = 300,
        tol: float = 1e-4,
        n_passes: int | None = None,
        distance: str = "euclidean",
        normalization: str = "none",
        feature_weights: FeatureWeights = None,
        missing: str = "error",
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.n_passes = n_passes
        self.distance = distance
        self.normalization = normalization
        self.feature_weights = feature_weights
        self.missing = missing
        self.random_state = random_state
        self.verbose = verbose

    def _parse(self, arguments: Arguments) -> KMeansSettings:
        return KMeansSettings.parse(arguments)

    def _resolved(self, arguments: Arguments) -> Arguments:
        settings = self._parse(arguments)
        return {**arguments, "init": settings.init, "n_init": settings.n_init}

    def _trainer(self, selection: Selection, setup: Setup) -> tuple[BestOfRuns, Blocks]:
        settings = KMeansSettings.parse(with_points(setup))
        blocks = training_blocks(Layout.weighted(selection, settings.matching.missing))
        return BestOfRuns(settings, blocks), blocks

    def assign(self, X: Data, *, keep: Names | None = None) -> FrameResult:
        """A frame of each row's `id` (if the data has one), `cluster`, `distance` and, after `fit_outliers`, `outlier`.

        `keep` names further columns of `X` to add.
        """
        return self._assign(X, keep)

    @staticmethod
    def _row_results(fitted: FittedClusters, block: Block) -> Columns:
        match = fitted.quantizer.match(block)
        return {"cluster": match.node, "distance": match.distance} | outliers(fitted, match.node, match.distance)

    def score(self, X: Data, y: "Data | None" = None, sample_weight: "Data | None" = None) -> float:
        """Minus the inertia of these rows."""
        fitted = self._fitted()
        layout = weighted_rows(fitted, matching_rows(fitted, X, Call(unsupervised(y), sample_weight)))
        return -float(one_pass(fitted, layout, [Inertia()], is_verbose(self))[0])

    def evaluate(self, X: Data, y: "Data | None" = None, sample_weight: "Data | None" = None) -> ClusterQuality:
        """The clustering's quality on these rows. Davies–Bouldin needs the means first, so it takes two passes."""
        return self._quality(X, y, sample_weight)

    @staticmethod
    def _judging(fitted: FittedClusters, selection: Selection, others: Sequence[Statistic] = ()) -> Judging[Any]:
        return judging_clusters(fitted, weighted_rows(fitted, selection).with_any_labels(), others)
