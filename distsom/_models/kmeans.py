"""k-means."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from .._data.blocks import Block
from .._data.feed import Feed
from .._data.source import Columns
from .._engines import require_memory
from .._errors import InputError, check_choice, check_count, check_number
from .._numerics import Array
from .._numerics.search import EuclideanSearch
from .._passes.quality import ClusterMetrics, ClusterSums, Scatter, separation
from .._passes.results import ClusterQuality
from .._passes.survey import Findings
from .._passes.training import Codebook, Inertia
from .base import Model, unsupervised
from .fitting import Fit, fitting, given_points
from .kmeans_training import Lloyd, sample_size


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Model):
    """k-means by Lloyd's iterations, one pass each.

    Parameters
    ----------
    n_clusters
        The number of centres.
    init
        "k-means||", "random" for random rows, or an array of centres.
    n_init
        The number of starts. The one that ends with the least inertia is kept.
    max_iter
        The most iterations of one start.
    tol
        Stop when the centres' squared moves add up to no more than this times the features' mean variance.
    random_state
        The seed of the start.
    verbose
        Show progress on stderr.

    Attributes
    ----------
    cluster_centers_
        (clusters, features).
    inertia_
        The weighted sum of squared distances from the training rows to the final centres.
    n_iter_, history_
        The number of iterations, and for each a dict of its `iteration`, starting `inertia` and `shift`.
    labels_
        The cluster of each training row, after a fit in memory.
    """

    _stored = ("cluster_centers_", "inertia_", "n_iter_", "history_")
    cluster_centers_: Array
    history_: list[dict[str, Any]]

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means||",
        n_init: int = 1,
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _check_arguments(self) -> None:
        for name in ("n_clusters", "n_init", "max_iter"):
            check_count(name, getattr(self, name))
        check_number("tol", self.tol)
        if isinstance(self.init, str):
            check_choice("init", self.init, ("k-means||", "random"))
        elif self.n_init != 1:
            raise InputError(f"n_init={self.n_init} would repeat the same given centres. Leave it at 1.")

    def _check_state(self) -> None:
        given_points("cluster_centers_", self.cluster_centers_, self.n_features_in_)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _matcher(self) -> Codebook:
        return Codebook(EuclideanSearch(np.array(self.cluster_centers_)))

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, checkpoint: Any = None) -> Self:
        """Find the centres. With a `checkpoint` path, the same call resumes a fit that was cut off."""
        data = self._training_data(X, unsupervised(y), sample_weight)
        feed, width, k = self._feed(data, weighted=True), len(data._features), self.n_clusters
        given = None if isinstance(self.init, str) else given_points("init", self.init, width)
        if given is not None and len(given) != k:
            raise InputError(f"init has {len(given)} centres, but n_clusters={k}.")
        size = sample_size(k) if given is None else 1
        require_memory(f"A start for {k:,} centres of {width:,} features", 8 * max(k, size) * width, "Ask for fewer.")
        with fitting(self, feed, checkpoint) as fit:
            if (fit.feed.n_rows or 0) < k:
                raise InputError(f"n_samples={fit.feed.n_rows} should be >= n_clusters={k}.")
            best, labels = self._best_run(fit, fit.survey(size, "none", spread=self.tol > 0), given)
        if (distinct := len({center.tobytes() for center in best["cluster_centers_"]})) < k:
            warnings.warn(f"The rows have only {distinct} distinct clusters, not {k}.", ConvergenceWarning, 2)
        return self._finish(
            data, _normalizer=self._normalizer, **best, **({"labels_": np.concatenate(labels)} if labels else {})
        )

    def _best_run(self, fit: Fit, findings: Findings, given: Array | None) -> tuple[dict[str, Any], list[Array]]:
        tolerance = self.tol * findings.moments.variance.mean() if findings.moments else 0.0
        state, in_memory = fit.checkpoint.state, fit.feed.source.in_memory
        best, labels = state.get("best"), []
        for run in range(state.get("runs", 0), self.n_init):
            lloyd = Lloyd(fit, findings, self._normalizer, self.n_clusters, run)
            start = lloyd.start(self.init) if given is None else given
            centers, history = lloyd.iterate(start, self.max_iter, tolerance)
            inertia, found = fit.run(Inertia(lloyd.codebook(centers), in_memory))
            if best is None or inertia < best["inertia_"]:
                best = {"cluster_centers_": centers, "inertia_": float(inertia), "history_": history}
                labels = found
            fit.checkpoint.save(best=best, runs=run + 1, centers=None, history=None)
        assert best is not None
        if in_memory and not labels:  # the best run came from the checkpoint
            labels = fit.run(Inertia(Codebook(EuclideanSearch(best["cluster_centers_"])), True))[1]
        return best | {"n_iter_": len(best["history_"])}, labels

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None, *, checkpoint: Any = None) -> Any:
        """`fit`, then `predict` on the same rows."""
        self.fit(X, y, sample_weight, checkpoint=checkpoint)
        return self.labels_ if hasattr(self, "labels_") else self.predict(X)

    def predict(self, X: Any) -> Any:
        """The index of each row's nearest centre."""
        return self._per_row(X, lambda: self._matcher().nodes_of, "kmeans-predict")

    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre."""
        return self._per_row(X, lambda: self._matcher().distances, "kmeans-transform")

    def assign(self, X: Any) -> Any:
        """A frame of each row's `id` (if the data has one), `cluster` and `distance`."""
        return self._assign(X, "kmeans-assign")

    def _row_results(self) -> Callable[[Block], Columns]:
        return functools.partial(_assignments, self._matcher())

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of these rows."""
        feed = self._feed(self._data(X, unsupervised(y), sample_weight), weighted=True)
        return -float(self._run(feed, Inertia(self._matcher(), False))[0])

    def evaluate(self, X: Any, y: Any = None, sample_weight: Any = None) -> ClusterQuality:
        """The clustering's quality on these rows. Davies–Bouldin needs the means first, so it takes two passes."""
        feed = self._judged(X, y, sample_weight)
        metrics = ClusterMetrics(feed, self._matcher())
        return self._quality(feed, metrics, self._run(feed, metrics))

    def _quality(self, feed: Feed, metrics: ClusterMetrics, total: ClusterSums) -> ClusterQuality:
        davies_bouldin, calinski_harabasz = separation(
            total, self._run(feed, Scatter(metrics.codebook, total.moments.mean))
        )
        purity, nmi = total.labels.agreement() if total.labels else (None, None)
        return ClusterQuality(
            n_samples=total.n_rows,
            inertia=float(total.inertia.sum()),
            davies_bouldin=davies_bouldin,
            calinski_harabasz=calinski_harabasz,
            purity=purity,
            nmi=nmi,
            sizes=metrics.counts(total.sizes),
            inertia_per_cluster=total.inertia,
        )


def _assignments(codebook: Codebook, block: Block) -> Columns:
    match = codebook.match(block)[1]
    return {"cluster": match.node, "distance": match.distance}
