"""Several settings of a model, fitted and judged in the same passes."""

import itertools
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._data import Location, PathLike
from .._dataset import Data, Dataset, dataset_of, request_of
from .._errors import InputError, listing
from .._execution import Progress
from .._numerics.sampling import child_seed
from .._passes import Ask, Passes, Statistic, run_together
from .._passes.training import training
from .._store.checkpoint import CheckpointFile
from .base import FittedValue, Model, check_arguments, draw_seed, is_verbose, public_base, unsupervised
from .kmeans.estimator import KMeans
from .kmeans.trainer import ClusterRefitting
from .som.predicting import PredictingMap
from .stability import N_REFITS, stabilities
from .starts import STARTS

_MOST_SETTINGS = 1000


def _settings(model: Model[FittedValue], choices: Mapping[str, object]) -> list[dict[str, object]]:
    known, lists = model.get_params(deep=False), {}
    for name, values in choices.items():
        if name not in known:
            raise InputError(f"{type(model).__name__} has no argument {name!r}. It has {listing(known, 30)}.")
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable) or not (values := list(values)):
            raise InputError(f"{name} must be a list of the values to try, not {values!r}.")
        lists[name] = values
    settings = list(itertools.islice(itertools.product(*lists.values()), _MOST_SETTINGS + 1))
    if not lists or len(settings) > _MOST_SETTINGS:
        raise InputError(f"A sweep takes 1 to {_MOST_SETTINGS:,} settings, such as n_clusters=[4, 8].")
    return [dict(zip(lists, values, strict=True)) for values in settings]


def sweep(
    model: Model[FittedValue],
    X: Data,
    *,
    y: "Data | None" = None,
    sample_weight: "Data | None" = None,
    stability: bool = False,
    checkpoint: PathLike | None = None,
    **choices: Any,
) -> pd.DataFrame:
    """Fit and evaluate every combination of some arguments' values. All of them share each pass.

    The frame has a row for each: the values, the numbers of `evaluate` on the same rows, and the fitted `model`.

    Parameters
    ----------
    model
        A `SOM`, `KMeans` or RBF network, which gives all the other arguments. It is left as it is.
    X, y, sample_weight
        As for `fit` and `evaluate`.
    stability
        For k-means: add the `agreement` of `stability`, from six refits of each that share their passes too.
    checkpoint
        A file with which the same call resumes a sweep that was cut off.
    choices
        For each argument, a list of the values to try.
    """
    if not isinstance(model, Model) or isinstance(model, PredictingMap):
        raise InputError(f"A sweep takes a SOM, KMeans or RBF network, not {type(model).__name__}.")
    if stability and not isinstance(model, KMeans):
        raise InputError("stability applies to a sweep of k-means. A map's own stability has all numbers of groups.")
    settings = _settings(model, choices)
    models = [clone(model).set_params(**setting) for setting in settings]
    for each in models:
        check_arguments(each)
    data = (X if isinstance(X, Dataset) else dataset_of(X, request_of(unsupervised(y)))).counted()
    # Settings that differ in these read other blocks, and so cannot share a pass.
    kinds = [
        (getattr(each, "missing", None), getattr(each, "task", None), _starting_model(model, setting))
        for each, setting in zip(models, settings, strict=True)
    ]
    metrics: dict[int, dict[str, object]] = {}
    file = None if checkpoint is None else _checkpoint(checkpoint, models, data, (y, sample_weight))
    with file.guarding() if file else nullcontext():
        for kind in dict.fromkeys(kinds):
            places = [place for place, own in enumerate(kinds) if own == kind]
            found = _fit_and_judge([models[i] for i in places], data, (y, sample_weight), stability, file, not metrics)
            metrics |= zip(places, found, strict=True)
    table = pd.DataFrame([setting | metrics[place] for place, setting in enumerate(settings)])
    for name in (name for name in choices if any(setting[name] is None for setting in settings)):
        table[name] = pd.Series([setting[name] for setting in settings], dtype=object)  # None is not to become NaN.
    return table.assign(model=pd.Series(models, dtype=object))


def _starting_model(model: object, setting: Mapping[str, object]) -> object:
    starts = (setting.get(name, getattr(model, name, None)) for name in STARTS)
    return next((start for start in starts if isinstance(start, Model)), None)


def _checkpoint(
    path: PathLike, models: list[Model[FittedValue]], data: Dataset, beside: tuple[object, ...]
) -> CheckpointFile:
    data.inputs.check_output(at := Location.of(path))
    name, arguments = f"sweep of {public_base(type(models[0])).__name__}", [model._arguments() for model in models]
    settings = {f"{key} of setting {i}": value for i, own in enumerate(arguments) for key, value in own.items()}
    settings = {key: value for key, value in settings.items() if not key.startswith("verbose")}
    stamp = data.key(*beside) if all(isinstance(given, str | None) for given in beside) else None
    return CheckpointFile(at, name, name, {"the number of settings": len(models), **settings}, {}, stamp)


def _checking_rows(file: CheckpointFile, of_rows: Statistic, progress: Progress) -> Passes[Any]:
    file.resume((yield Ask(of_rows)), progress)


def _seed(model: Model[FittedValue], file: CheckpointFile | None, number: int) -> int:
    """One that is left to chance must be the same in each try."""
    if file is None or isinstance(model.random_state, int | np.integer):
        return draw_seed(model.random_state)
    return child_seed(file.seed, number) % 2**31


def _fit_and_judge(
    models: list[Model[FittedValue]],
    X: Data,
    beside: "tuple[Data | None, Data | None]",
    stability: bool,
    file: CheckpointFile | None,
    is_first: bool,
) -> list[dict[str, object]]:
    """`beside` has y and the weights. The first models of a sweep check the rows against its checkpoint."""
    data, journal = models[0]._training_data(X, request_of(*beside, classes="own")), file.journal if file else None
    data.warn_of_guesses()
    setups = [model._new_setup(data) for model in models]
    trainers = [model._trainer(data, setup) for model, setup in zip(models, setups, strict=True)]
    blocks = trainers[0].blocks.keep()
    with Progress(is_verbose(models[0])) as progress:
        checks = []
        if file and is_first:
            checks = [_checking_rows(file, file.begin(blocks, draw_seed(models[0].random_state))[1], progress)]
        jobs = [
            training(trainer, setup, _seed(model, file, number), None, progress)
            for number, (model, trainer, setup) in enumerate(zip(models, trainers, setups, strict=True))
        ]
        for model, outcome in zip(models, run_together(blocks, jobs + checks, progress, journal), strict=False):
            model._adopt(outcome)
        judged, judgements = zip(*(model._judging(data) for model in models), strict=True)
        qualities = run_together(judged[0], judgements, progress, journal)
    found: list[dict[str, object]] = [
        {name: value for name, value in vars(quality).items() if isinstance(value, int | float)}
        for quality in qualities
    ]
    if stability:
        fitted, seed = [ClusterRefitting(model._fitted()) for model in models], _seed(models[0], file, len(models))
        results = stabilities(fitted, blocks, N_REFITS, seed, is_verbose(models[0]), journal)
        for own, steady in zip(found, results, strict=True):
            own["agreement"] = steady.agreement
    return found
