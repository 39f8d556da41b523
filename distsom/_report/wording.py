"""What the report says about the figures."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._drawing.common import percent
from .._errors import listing
from .._models.rbf.fitted import FittedNetwork
from .._models.som.fitted import NARROW_SIGMA, FittedMap
from .._passes.results import (
    UNSTEADY,
    ClassificationQuality,
    ClusterQuality,
    MapQuality,
    RegressionQuality,
    Result,
    unsteady_names,
)
from .._passes.survey import FeatureSummary
from .._quantizer import Fitted
from .._quantizer.normalizations import PerColumn
from .findings import Findings

_READINGS = {
    "n_samples": ("Rows", "Those that count. A figure comes from a part of them only where it says so."),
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
    "ari": ("Adjusted Rand index", "How well the clusters, groups or else nodes match the labels. Chance gives 0."),
    "accuracy": ("Accuracy", "The share of rows classed rightly. On the training rows it is too hopeful."),
    "balanced_accuracy": ("Balanced accuracy", "The mean recall of the classes, so that rare ones count as much."),
    "precision_macro": ("Precision", "Of the rows given a class, the share that have it, averaged over classes."),
    "recall_macro": ("Recall", "Of the rows that have a class, the share given it, averaged over classes."),
    "f1_macro": ("F1", "The harmonic mean of precision and recall, averaged over classes."),
    "log_loss": ("Log loss", "The quality of the probabilities. Lower is better, and confident mistakes cost most."),
    "mse": ("Mean squared error", "In the target's units, squared. Large errors dominate it."),
    "mae": ("Mean absolute error", "The typical error, in the target's units."),
    "bias": ("Bias", "The median of prediction − truth. Over 100,000 rows, it is that of a sample."),
    "nmad": ("NMAD", "The spread of the errors about that. Unlike a standard deviation, it ignores a few wild ones."),
    "r2": ("R²", "The share of the target's variance that is explained: 1 is perfect, and 0 no better than its mean."),
}

_UNSET = {"n_passes": "no limit", "dtw_band": "no limit", "feature_weights": "equal", "random_state": "not fixed"}


def number(value: object) -> str:
    """The page's one format: four significant digits, or all whole ones. A year gets no comma.

    `page.js` has the same.
    """
    if isinstance(value, bool) or not isinstance(value, int | float | np.number):
        return "" if value is None or value is pd.NA else str(value)
    size = abs(value := float(value))
    if size >= 1e15 or 0 < size < 1e-4:
        return np.format_float_scientific(value, 3, trim="-", exp_digits=1).replace(".e", "e")
    return "" if np.isnan(value) else f"{value:,.0f}" if size >= 9999.5 else f"{value + 0.0:.4g}"


def _setting(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {' × '.join(map(number, value.shape))}"
    if isinstance(value, dict):
        return "; ".join(f"{name}: {_setting(own)}" for name, own in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_setting, value))
    return number(value)


def settings(fitted: Fitted) -> dict[str, str]:
    """What the fit made of its arguments. One that played no part is left out."""
    used = {name: value for name, value in fitted.setup.arguments.items() if name != "verbose"}
    if isinstance(fitted, FittedMap):
        used["shape"] = " × ".join(map(str, fitted.grid.shape))
        if fitted.history:
            used |= {"sigma_start": fitted.history[0]["sigma"], "sigma_end": fitted.history[-1]["sigma"]}
    used |= {name: f"{number(value)} (auto)" for name, value in fitted.chosen().items()}
    if used.get("distance") != "dtw":
        used.pop("dtw_band", None)
    if used.get("random_state") is not None:
        used["random_state"] = str(used["random_state"])
    used = {name: _UNSET.get(name) if value is None else value for name, value in used.items()}
    return {
        name: _setting(value) for name, value in (used | fitted.setup.recipe.arguments()).items() if value is not None
    }


def _is_narrow(fitted: Fitted) -> bool:
    return (fitted.setup.arguments.get("sigma_end") or 1) < NARROW_SIGMA


def _what_was_fitted(fitted: Fitted) -> str:
    count = number(len(fitted.quantizer.nodes))
    features = f"{number(fitted.n_features)} feature{'s' * (fitted.n_features > 1)}"
    features += f" ({listing(fitted.names, 12)})" * (fitted.feature_names is not None and fitted.n_features <= 100)
    if isinstance(fitted, FittedNetwork):
        return f"This is an RBF network of {count} centres, which predicts a label from {features}."
    if not isinstance(fitted, FittedMap):
        return f"This is k-means with {count} clusters, fitted on {features}. Each row belongs to its nearest centre."
    text = (
        f"This is a self-organizing map of {' × '.join(map(str, fitted.grid.shape))} nodes, fitted on {features}. "
        "Each node stands for the rows that are most like it, and similar nodes lie near each other."
    )
    if fitted.groups is not None:
        n_groups = len(pd.unique(np.ravel(fitted.groups)))
        text += f" The nodes are joined into {number(n_groups)} group{'s' * (n_groups > 1)}."
    return text + " Each node also predicts a label." * bool(fitted.calibration)


def _which_rows(fitted: Fitted, found: Findings, source: str) -> str:
    n_read = getattr(found.quality, "n_samples", 0)
    text = f"It is judged here on all {number(n_read)} rows of {source}. "
    if found.n_used < n_read:
        text = f"It is judged here on {number(found.n_used)} rows of {source}. "
        lacking = "values or weight" if fitted.has_nearest else "values, a label or weight"
        text += f"The other {number(n_read - found.n_used)} lack {lacking}, and are left out. "
    if fitted.setup.training_rows is None:
        return text + "The model does not record which rows it was fitted on."
    if found.is_training:
        return text + "These are the training rows, so expect somewhat worse figures on new ones."
    return text + f"These are not the same as its {number(fitted.setup.training_rows[0])} training rows."


def _grade(share: float, words: tuple[str, str, str]) -> str:
    return words[0] if share >= 0.8 else words[1] if share >= 0.5 else words[2]


def _verdict(fitted: Fitted, quality: Result | None) -> list[str]:
    if isinstance(quality, ClassificationQuality):
        guess = quality.support.max() / quality.support.sum()
        grade = _grade((quality.accuracy - guess) / (1 - guess or 1), ("good", "fair", "weak"))
        return [
            f"The predictions are {grade}: {percent(quality.accuracy)} of the rows get their class, where always "
            f"guessing the commonest would give {percent(guess)}."
        ]
    if isinstance(quality, RegressionQuality):
        return [
            f"The predictions are {_grade(quality.r2, ('good', 'fair', 'weak'))}: they explain "
            f"{percent(max(quality.r2, 0))} of the target's variance, and miss by {number(quality.mae)} on average."
        ]
    said = []
    if isinstance(quality, MapQuality | ClusterQuality) and (kept := quality.explained_variance) is not None:
        parts, grade = (
            "nodes" if isinstance(quality, MapQuality) else "centres",
            _grade(kept, ("close", "fair", "loose")),
        )
        said.append(f"The fit is {grade}: the {parts} keep {percent(max(kept, 0))} of the rows' variance.")
    if isinstance(quality, MapQuality):
        error = quality.topographic_error
        said.append(
            f"The map is {'well' if error <= 0.1 else 'fairly well' if error <= 0.2 else 'loosely'} ordered: for "
            f"{percent(1 - error)} of the rows, the two nearest nodes are neighbours."
        )
        if error > 0.2 and _is_narrow(fitted):
            said.append("Its small last radius trades order for a close fit, so places on the map mean little.")
    if isinstance(quality, MapQuality | ClusterQuality) and quality.purity is not None:
        part = "node" if isinstance(quality, MapQuality) else "cluster"
        said.append(f"Of the labelled rows, {percent(quality.purity)} have the commonest label of their {part}.")
    return said


def _steadiness(found: Findings) -> list[str]:
    if (steady := found.stability) is None:
        return []
    parts, n_judged = f"{steady.level}s", int(np.isfinite(steady.jaccard).sum())
    rows = "the rows" if steady.n_samples == found.n_used else f"a sample of {number(steady.n_samples)} rows"
    text = f"In {steady.n_refits} refits to random 90% of {rows}, "
    shaky = unsteady_names(steady)
    if not shaky:
        least = np.nanmin(steady.jaccard)
        roughly = ", some only roughly" * bool(least < 0.75)
        return [text + f"all {parts} come back{roughly}: the least overlap is {least:.2f}."]
    named = ", ".join(shaky[:20]) + f" and {len(shaky) - 20:,} more" * (len(shaky) > 20)
    return [
        text + f"{len(shaky)} of the {n_judged} {parts} {'does' if len(shaky) == 1 else 'do'} not come back: {named}. "
        f"Their overlap with their best match is under {UNSTEADY}, so their borders are arbitrary. They have a *."
    ]


def opening(fitted: Fitted, found: Findings, source: str) -> list[str]:
    """What was fitted, on what it is judged, and whether it is good."""
    verdict = " ".join(_verdict(fitted, found.scores) + _verdict(fitted, found.quality))
    return [_what_was_fitted(fitted), _which_rows(fitted, found, source), verdict, *_steadiness(found)]


def metrics(found: Findings) -> list[tuple[str, object, str]]:
    values = {name: getattr(found.quality, name, getattr(found.scores, name, None)) for name in _READINGS}
    values["n_samples"] = found.n_used
    return [(_READINGS[name][0], value, _READINGS[name][1]) for name, value in values.items() if value is not None]


def warnings(fitted: Fitted, quality: Result, summary: FeatureSummary, names: Sequence[str]) -> list[str]:
    found = []
    if isinstance(quality, MapQuality):
        # Fewer rows than the map was fitted on leave nodes empty by chance, which says nothing against it.
        is_part = fitted.setup.training_rows is not None and quality.n_samples < fitted.setup.training_rows[0]
        by_chance = np.exp(-quality.n_samples / quality.hits.size) if is_part else 0
        if (empty := np.mean(quality.hits == 0)) > 0.3 + by_chance:
            found.append(
                f"Many nodes are empty: {percent(empty)} have no rows. The map may be too large for this data, or "
                "the data may lie in a few tight clusters. Try a smaller shape."
            )
        if quality.topographic_error > 0.2 and not _is_narrow(fitted):
            found.append(
                f"The topographic error is high: for {percent(quality.topographic_error)} of the rows, the two nearest "
                "nodes are not neighbours, so nearness on the map can mislead. Try more epochs or a larger sigma_end."
            )
    variance = fitted.setup.scaling.variance(summary.moments.variance[0])
    if len(variance) > 1 and not isinstance(fitted.setup.normalization, PerColumn):
        top = int(variance.argmax())
        if variance[top] > 0.5 * variance.sum() and variance[top] > 10 * np.delete(variance, top).mean():
            remedy = (
                'fit with normalization="zscore"' if "normalization" in fitted.setup.arguments else "scale the columns"
            )
            found.append(
                f"The column “{names[top]}” dominates the distance, with {percent(variance[top] / variance.sum())} "
                f"of all variance, so the others count for little. Unless that is meant, {remedy}."
            )
    return found
