"""k-means."""

from dataclasses import KW_ONLY

from sklearn.base import ClusterMixin

from ..._dataset import Data, Dataset, request_of
from ..._execution import Blocks
from ..._passes import Passes, checked_pass, matching_rows, run
from ..._passes.results import ClusterQuality
from ..._quantizer import Arguments
from ..base import FeatureWeights, RandomState, Start, is_verbose, public, unsupervised, with_init
from ..unsupervised import Unsupervised
from .fitted import FittedClusters
from .quality import cluster_quality
from .settings import KMeansSettings
from .sums import Inertia
from .trainer import BestOfRuns, ClusterRefitting


@public
@with_init
class KMeans(ClusterMixin, Unsupervised[FittedClusters]):
    """k-means: a start, on large data by mini-batches on a sample, and then Lloyd's iterations, one pass each.

    A row's results are its `cluster`, its `distance` and, after `fit_outliers`, `outlier`.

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
        goes on. None iterates on all rows until `tol` or `max_iter`. "auto" is 6, or None if the data is small or
        `init` gives the centres.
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
        (clusters, features), in normalised units. Under the cosine they have unit length, and `prototypes()` gives
        the means, whose lengths are `mean_lengths_`.
    inertia_
        The weighted sum of squared distances from the training rows to the final centres. It is an upper
        bound with `n_passes=2`, and after few passes over a file with more than 8,192 centres.
    n_iter_, history_
        The number of iterations, and for each a dict of its `iteration`, starting `inertia` and `shift`.
    labels_
        The cluster of each training row, after a fit in memory.
    """

    n_clusters: int = 8
    _: KW_ONLY
    init: Start = "k-means||"
    n_init: int | str = 1
    max_iter: int = 300
    tol: float = 1e-4
    n_passes: int | str | None = "auto"
    distance: str = "euclidean"
    normalization: str = "none"
    feature_weights: FeatureWeights = None
    missing: str = "error"
    random_state: RandomState = None
    verbose: bool = False

    _trainer_type, _fitted_type, _refitting_type = BestOfRuns, FittedClusters, ClusterRefitting
    fit_predict = Unsupervised.fit_predict  # scikit-learn's own needs the rows in memory.

    def _parse(self, arguments: Arguments) -> KMeansSettings:
        return KMeansSettings.parse(arguments)

    def _resolved(self, arguments: Arguments) -> Arguments:
        settings = self._parse(arguments)
        return {**arguments, "init": settings.init, "n_init": settings.n_init}

    def score(self, X: Data, y: "Data | None" = None, sample_weight: "Data | None" = None) -> float:
        """Minus the inertia of these rows."""
        fitted = self._fitted()
        blocks = matching_rows(fitted, X, request_of(unsupervised(y), sample_weight)).blocks(fitted.missing)
        return -float(run(checked_pass(fitted, Inertia()), blocks, is_verbose(self))[0])

    def evaluate(self, X: Data, y: "Data | None" = None, sample_weight: "Data | None" = None) -> ClusterQuality:
        """The clustering's quality on these rows. Davies–Bouldin needs the means first, so it takes two passes."""
        return self._quality(X, y, sample_weight)

    def _judging(self, data: Dataset) -> tuple[Blocks, Passes[ClusterQuality]]:
        fitted = self._fitted()
        blocks = data.blocks(fitted.missing, classes=data.classes())
        return blocks, cluster_quality(fitted, blocks)
