"""What the report says about the figures."""

from collections.abc import Sequence

import numpy as np

from .._quantizer.fitted import Fitted
from .._quantizer.normalizations import PerColumn
from .._statistics.results import MapQuality, Result
from .._statistics.summary import FeatureSummary

_READINGS = {
    "n_samples": ("Rows", "All were read; none of these figures comes from a sample."),
    "n_unassigned": ("Rows without a node", "Rows with no value at all. The other figures leave them out."),
    "quantization_error": ("Quantization error", "The mean distance from a row to its node. Lower is a closer fit."),
    "topographic_error": (
        "Topographic error",
        "The share of rows whose two nearest nodes are not neighbours. Under about 0.1, the map is well ordered.",
    ),
    "distortion": ("Distortion", "Fit and order in one figure. Compare it between maps of equal shape and sigma."),
    "explained_variance": ("Explained variance", "The share of the rows' variance that their nodes or centres keep."),
    "inertia": ("Inertia", "The sum of squared distances to the centres. Compare it at equal numbers of clusters."),
    "davies_bouldin": ("Davies–Bouldin", "The clusters' width against their distance apart. Lower is more distinct."),
    "calinski_harabasz": ("Calinski–Harabasz", "Variance between clusters over that within. Higher is more distinct."),
    "purity": ("Purity", "The share of rows with the commonest label of their node or cluster. More nodes raise it."),
    "nmi": ("NMI", "How much the nodes or clusters and the labels say about each other, from 0 to 1."),
    "accuracy": ("Accuracy", "The share of rows classed rightly. On the training rows it is too hopeful."),
    "balanced_accuracy": ("Balanced accuracy", "The mean recall of the classes, so that rare ones count as much."),
    "precision_macro": ("Precision", "Of the rows given a class, the share that have it, averaged over classes."),
    "recall_macro": ("Recall", "Of the rows that have a class, the share given it, averaged over classes."),
    "f1_macro": ("F1", "The harmonic mean of precision and recall, averaged over classes."),
    "log_loss": ("Log loss", "The quality of the probabilities. Lower is better, and confident mistakes cost most."),
    "mse": ("Mean squared error", "In the target's units, squared. Large errors dominate it."),
    "mae": ("Mean absolute error", "The typical error, in the target's units."),
    "r2": ("R²", "The share of the target's variance that is explained: 1 is perfect, and 0 no better than its mean."),
}


def metrics(quality: Result) -> list[tuple[str, object, str]]:
    values = {name: getattr(quality, name, None) for name in _READINGS}
    values["n_unassigned"] = values["n_unassigned"] or None
    return [(_READINGS[name][0], value, _READINGS[name][1]) for name, value in values.items() if value is not None]


def warnings(fitted: Fitted, quality: Result, summary: FeatureSummary, names: Sequence[str]) -> list[str]:
    found = []
    if isinstance(quality, MapQuality):
        if (empty := np.mean(quality.hits == 0)) > 0.3:
            found.append(
                f"Many nodes are empty: {empty:.0%} have no rows. The map may be too large for this data, or the data "
                "may lie in a few tight clusters. Try a smaller shape."
            )
        if quality.topographic_error > 0.2:
            found.append(
                f"The topographic error is high: for {quality.topographic_error:.0%} of the rows, the two nearest "
                "nodes are not neighbours, so nearness on the map can mislead. Try more epochs or a larger sigma_end."
            )
    variance = fitted.origin.scaling.variance(summary.moments.variance[0])
    if len(variance) > 1 and not isinstance(fitted.origin.normalization, PerColumn):
        top = int(variance.argmax())
        if variance[top] > 0.5 * variance.sum() and variance[top] > 10 * np.delete(variance, top).mean():
            remedy = (
                'fit with normalization="zscore"' if "normalization" in fitted.origin.arguments else "scale the columns"
            )
            found.append(
                f"The column “{names[top]}” dominates the distance: it has {variance[top] / variance.sum():.0%} of all "
                f"the variance, so the others count for little. Unless that is meant, {remedy}."
            )
    return found
