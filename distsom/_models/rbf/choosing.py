"""How a network tunes itself: one choice after another, each kept if it does better on rows that were left out."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._execution.driver import DriverThreads
from ..._numerics import Array
from ..._numerics.metric import Metric
from ..._numerics.normalize import usable_scale
from ..._numerics.ridge import softmax_calibration
from ..._numerics.scales import straighten, straightening_knees
from ..._numerics.sums import Range, divide, moments
from ..._passes import Job
from ..._quantizer import Normalization
from ..._quantizer.normalizations import Straightened, VariableZScore
from .centers import distinct_rows, moved_to_means
from .settings import RbfSettings
from .trials import Shape, Trial, Trials, downhill

TRIAL_CENTERS, _LAST_TRIAL_CENTERS = 768, 2500
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 12_000, 64, 2**23
_FEWEST_TO_JUDGE = 24  # Rows. With fewer, nothing is left out, and the first guesses stand.
_MOST_OUTPUTS = 100
_ROUNDS = 4  # Of each kind of metric.
_SKEWED, _MOST_RESCALED = 1, 4096  # More features keep the normalisation that the survey has chosen.
_MOST_MIXED = 2**16  # Features. The sample of wider rows is too small to tell more than a factor for each.
_LAPLACE, _GAUSSIAN = Shape(True, 2.0, 0.02, 5.0), Shape(False, 0.6, 0.02, 5.0)
_USUAL_TEMPERATURE = 0.2
_FREE_LINEAR_TERM = 1e-3
_AS_GOOD = 1.004  # A simpler or safer choice may have this much more error.
_CLEAR_GAIN = 0.97  # Trials have few centres, which favours smooth models. So such a one must bring the error to this.


class Choice(NamedTuple):
    normalization: Normalization
    metric: Metric
    shape: Shape
    n_centers: int
    importances: Array
    temperature: float | None  # For classes.
    offsets: Array | float  # To add to the score of each class.


def _normalizations(job: Job, rows: Array, weights: Array) -> Iterator[Normalization]:
    """Those that "auto" may stand for. The values of a column that has only two lie 2 apart, however rare one is."""
    if isinstance(job.setup.normalization, VariableZScore):
        yield job.setup.normalization
    yield Normalization()
    low, high = Range.of(rows)
    has_two_values = ((rows == low) | (rows == high) | np.isnan(rows)).all(axis=0) & (high > low)
    bent = straightening_knees(rows, _SKEWED)
    for knees in (0 * bent, bent) if bent.any() else (bent,):
        found = moments(straighten(rows, knees), weights)
        spread = np.where(has_two_values, (high - low) / 2, np.sqrt(found.variance[0]))
        yield Straightened(found.mean[0], usable_scale(found.mean[0], spread, rows.dtype), knees=knees)


def _interleaved(codes: Array) -> Array:
    """An order in which every run has its share of each class."""
    classes = pd.Series(codes).groupby(codes)
    return np.argsort(((classes.cumcount() + 0.5) / classes.transform("size")).to_numpy(), kind="stable")


def _sample(job: Job, classes: Array | None) -> tuple[Array, Array, Array]:
    """Raw rows, weights as large as real ones, and targets or the places of classes.

    Of very many classes or targets, a part stands for all.
    """
    rows, weights, labels = job.census.drawn(job.census.sample.size - 1)
    count = max(min(_MOST_ROWS, _MOST_CELLS // rows.shape[1]), _FEWEST_ROWS)
    if classes is None:
        chosen, targets = np.arange(min(count, len(rows))), labels[:count, :_MOST_OUTPUTS]
        found = moments(targets, weights[chosen])
        targets = divide(targets - found.mean, np.sqrt(found.variance), 0.0)
    else:
        codes = np.searchsorted(classes, labels)
        commonest = np.argsort(-np.bincount(codes), kind="stable")[:_MOST_OUTPUTS]
        chosen = np.flatnonzero(np.isin(codes, commonest))[:count]
        chosen = chosen[_interleaved(codes[chosen])]
        targets = codes[chosen]
    usual_weight = job.census.counts.weight / job.census.n_rows
    return rows[chosen], weights[chosen] * (usual_weight / weights[chosen].mean()), targets


class _Tuning:
    """The best trial so far under one normalisation."""

    def __init__(self, settings: RbfSettings, trials: Trials, metric: Metric, given: Array | None) -> None:
        self.settings, self.trials, self.given = settings, trials, given
        first = _GAUSSIAN if settings.basis == "gaussian" else _LAPLACE
        self.n_centers = min(settings.n_centers or TRIAL_CENTERS, TRIAL_CENTERS)
        self.centers = self._placed(metric, self.n_centers)
        self.best = trials(metric, self.centers, first._replace(ridge=first.ridge * trials.weights.mean()))

    def _placed(self, metric: Metric, count: int) -> Array:
        if self.given is not None:
            return metric.inputs(self.given[:: -(-len(self.given) // TRIAL_CENTERS)])
        inputs, weights = (part[self.trials.n_judged :] for part in (self.trials.inputs, self.trials.weights))
        n_rounds = 2 * (self.settings.centers == "kmeans" and count < len(inputs))
        return moved_to_means(distinct_rows(inputs, count), inputs, weights, metric, n_rounds, self.trials.threads)

    def _tried(self, **changes: Any) -> Trial:
        return self.trials(self.best.metric, self.centers, self.best.shape._replace(**changes))

    def learn_metric(self, step: Callable[[Metric, Array], Metric], is_forced: bool = False) -> None:
        for _ in range(_ROUNDS):
            metric = step(self.best.metric, self.trials.gradients(self.best))
            found = self.trials(metric, centers := self._placed(metric, self.n_centers), self.best.shape)
            if found.error >= self.best.error and not is_forced:
                break
            self.best, self.centers, is_forced = found, centers, False

    def free_linear_term(self, most_error: float) -> None:
        """If that leaves at most this share of the error."""
        if self.best.shape.on_linear_term != _FREE_LINEAR_TERM:
            freer = self._tried(on_linear_term=_FREE_LINEAR_TERM)
            self.best = freer if freer.error <= most_error * self.best.error else self.best

    def _with_best_width(self, start: Trial) -> Trial:
        found = {start.shape.reach: start}

        def error_at(reach: float) -> float:
            if reach not in found:
                nearest = found[min(found, key=lambda known: abs(np.log(known / reach)))]
                found[reach] = self.trials(start.metric, self.centers, nearest.shape._replace(reach=reach))
            return found[reach].error

        factor = 4 if start.shape.is_laplace else 2
        return start if self.settings.width_scaling else found[downhill(error_at, start.shape.reach, factor, 0.03, 8)]

    def choose_shape(self) -> None:
        self.best = self._with_best_width(self.best)
        if self.settings.basis == "auto":
            gaussian = self._with_best_width(self._tried(is_laplace=False, reach=_GAUSSIAN.reach))
            self.best = gaussian if gaussian.error < _CLEAR_GAIN * self.best.error else self.best
        self.free_linear_term(_AS_GOOD)  # It then carries a trend on beyond the data.

    def enough_centers(self) -> int | None:
        """Four times as many as do about as well as the trials' own."""
        enough = None
        for count in (TRIAL_CENTERS // 4, TRIAL_CENTERS // 16):
            centers = self._placed(self.best.metric, count)
            if self.trials(self.best.metric, centers, self.best.shape).error > _AS_GOOD * self.best.error:
                break
            enough = 4 * count
        return enough

    def with_centers(self, count: int) -> Trial:
        """Few centres hold a network back by themselves, so more of them need their own ridge."""
        count = min(count, _LAST_TRIAL_CENTERS)
        if self.given is not None or len(self.centers) >= min(count, len(self.trials.inputs) - self.trials.n_judged):
            return self.best
        ridge = max(self.best.shape.ridge, _LAPLACE.ridge * self.trials.weights.mean() / 16)
        return self.trials(
            self.best.metric, self._placed(self.best.metric, count), self.best.shape._replace(ridge=ridge)
        )


def choose(
    job: Job,
    settings: RbfSettings,
    classes: Array | None,
    given: Array | None,
    most_centers: int,
    threads: DriverThreads,
) -> Choice:
    """`given` are the user's centres."""
    rows, weights, targets = _sample(job, classes)
    if classes is not None:
        sampled_classes, targets = np.unique(targets, return_inverse=True)
    n_judged = len(rows) // 4 if len(rows) >= _FEWEST_TO_JUDGE else 0
    may_rescale = (
        job.setup.arguments["normalization"] == "auto"
        and given is None
        and n_judged
        and rows.shape[1] <= _MOST_RESCALED
    )

    def start(normalization: Normalization) -> tuple[Normalization, _Tuning]:
        scaled = replace(job.setup, normalization=normalization).scaling(rows)
        metric = Metric.euclidean(scaled, weights, job.setup.feature_weights)
        trials = Trials(
            metric.inputs(scaled), weights, targets, n_judged, settings.width_scaling, settings.ridge, threads
        )
        tuning = _Tuning(settings, trials, metric, given)
        tuning.free_linear_term(_CLEAR_GAIN)
        if settings.metric != "euclidean":
            tuning.learn_metric(Metric.diagonal, is_forced=settings.metric == "learnt")
        return normalization, tuning

    candidates = _normalizations(job, rows, weights) if may_rescale else [job.setup.normalization]
    normalization, tuning = min(map(start, candidates), key=lambda started: started[1].best.error)
    if settings.metric != "euclidean" and rows.shape[1] <= _MOST_MIXED:
        tuning.learn_metric(Metric.full)
    if n_judged:
        tuning.choose_shape()
    is_open = settings.n_centers is None and given is None and len(rows) > TRIAL_CENTERS
    n_centers = min((is_open and tuning.enough_centers()) or most_centers, most_centers)
    last, trials = tuning.with_centers(n_centers), tuning.trials
    importances = last.metric.importances(trials.gradients(last), trials.inputs)
    choice = Choice(normalization, last.metric, last.shape, n_centers, importances, None, 0.0)
    if classes is None:
        return choice
    temperature, offsets = _USUAL_TEMPERATURE, np.zeros(len(classes))
    if n_judged:
        judged = last.outputs, targets[:n_judged], weights[:n_judged]
        temperature, offsets[sampled_classes] = softmax_calibration(*judged, _USUAL_TEMPERATURE)
    return choice._replace(temperature=temperature, offsets=offsets)
