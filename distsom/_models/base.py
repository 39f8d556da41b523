"""What all models share: their arguments, their fitted value, and their file."""

import copy
import functools
import inspect
import sys
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Literal, Self, TypeAlias, TypeVar, cast, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.utils import Tags, check_random_state

from .._answers.nearest import Nearest
from .._answers.partitions import write_partitions
from .._answers.per_row import frame_of, write_results
from .._data import Location, MissingCells, PathLike, Request, StorageOptions
from .._data.readers import is_path
from .._dataset import Data, Dataset, Names, as_names, dataset_of, request_of
from .._errors import InputError, LostCluster, warn
from .._execution import Blocks, FrameResult, Progress
from .._numerics import Array
from .._passes import Outcome, Passes, Trainer, matching_rows, run, run_together
from .._passes.training import training, training_blocks
from .._quantizer import Arguments, Fitted, Setup
from .._quantizer.feature_weights import plain_weights, resolve_weights
from .._quantizer.normalizations import PerRow, parse_normalization
from .._store.archive import write_archive
from .._store.checkpoint import CheckpointFile
from .._store.model_file import encode_model, pickled_setup, unpickled_setup
from .._store.upgrade import upgrade_pickle
from .held import Held
from .planning import Plan, plan_of
from .starts import STARTS, carried_over, earlier_model, in_feature_order, with_points

RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None
FeatureWeights: TypeAlias = str | Mapping[str, float] | ArrayLike | None
Start: TypeAlias = str | ArrayLike | BaseEstimator
FittedValue = TypeVar("FittedValue", bound=Fitted)
_Class = TypeVar("_Class", bound=type)
FOREIGN_SUFFIXES = (".cod", ".json")
_FOLLOW_SET_PARAMS = ("missing", "verbose")  # These say how rows are taken in, and are no part of what was learnt.


# Beside the models and not in them, since using a model must leave its attributes as they are.
_HELD: "weakref.WeakKeyDictionary[BaseEstimator, Held]" = weakref.WeakKeyDictionary()


def public(model: _Class) -> _Class:
    """Marks a model of ours, as against a user's subclass, and has pickles name it by its public path."""
    model.__module__ = "distsom"
    return model


@dataclass_transform(eq_default=False)
def with_init(model: _Class) -> _Class:
    """Gives a model the `__init__` that a dataclass with its annotations would have.

    It must not be a dataclass itself, or Dask would take two fitted models with equal arguments for the same.
    """
    kinds = inspect.get_annotations(model)
    own = {"__annotations__": kinds, **{name: value for name, value in vars(model).items() if name in kinds}}
    arguments: type = dataclass(type(model.__name__, (getattr(model, "_argument_type", object),), own))
    model._argument_type, model.__init__ = arguments, arguments.__init__  # type: ignore[attr-defined, misc]
    return model


@functools.cache
def public_base(model: type) -> type:
    return next(base for base in model.__mro__ if base.__module__ == "distsom")


@functools.cache
def default_arguments(model: type) -> Arguments:
    return {name: found.default for name, found in sorted(inspect.signature(public_base(model)).parameters.items())}


def draw_seed(random_state: RandomState) -> int:
    try:
        if isinstance(random_state, np.random.Generator):
            return int(random_state.integers(2**31))
        return int(check_random_state(random_state).randint(2**31))
    except ValueError:
        raise InputError(
            f"random_state must be None, a whole number from 0 to 2**32 - 1 or a generator, not {random_state!r}."
        ) from None


def unsupervised(y: "Data | None") -> str | None:
    """`y` is unused, as scikit-learn's pipelines expect, but a column that it names is no feature."""
    return y if isinstance(y, str) else None


@contextmanager
def _advising_a_checkpoint() -> Iterator[None]:
    try:
        yield
    except LostCluster as error:
        raise LostCluster(f"{error} With checkpoint, a fit can resume.") from None


class Model(BaseEstimator, ABC, Generic[FittedValue]):
    """A fit leaves its arrays in public attributes, which may be changed, and all else in its frozen `_setup`."""

    _trainer_type: ClassVar[Callable[..., Trainer]]
    _fitted_type: ClassVar[type[Fitted]]
    _setup: Setup | None = None
    random_state: RandomState
    n_features_in_: int

    @abstractmethod
    def _parse(self, arguments: Arguments) -> Any:
        """The settings that these arguments stand for. Bad ones are refused."""

    @abstractmethod
    def _judging(self, data: Dataset) -> tuple[Blocks, Passes[Any]]:
        """The rows that `evaluate` reads, and its passes."""

    def _rows_to_learn(self, data: Dataset, missing: MissingCells) -> Blocks:
        return data.blocks(missing)

    def _resolved(self, arguments: Arguments) -> Arguments:
        """With one spelling for each setting, as a checkpoint has them."""
        return arguments

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = getattr(self, "missing", "error") != "error"
        tags.input_tags.sparse = True
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self._fitted().quantizer.nodes)

    def _arguments(self, data: Dataset | None = None) -> Arguments:
        """A copy of the arguments as a file can hold them, with any starting points in the order of these features."""
        arguments = {name: getattr(self, name, default) for name, default in default_arguments(type(self)).items()}
        if not isinstance(arguments["random_state"], int | np.integer):
            arguments["random_state"] = None
        for name in arguments.keys() & STARTS:
            start = arguments[name]
            arguments[name] = in_feature_order(name, start._fitted() if isinstance(start, Model) else start, data)
        if "feature_weights" in arguments:
            arguments["feature_weights"] = plain_weights(arguments["feature_weights"])
        return copy.deepcopy(arguments)

    def __sklearn_clone__(self) -> Self:
        """A model to start from stays fitted."""
        twin = super().__sklearn_clone__()
        for name in STARTS:
            if isinstance(start := getattr(self, name, None), Model):
                setattr(twin, name, copy.copy(start))
        return twin

    def _new_setup(self, data: Dataset | None = None, **instead: object) -> Setup:
        """What the arguments, and the data if there is any, settle before the first pass."""
        arguments = {**self._arguments(data), **instead}
        setup = Setup(
            model=public_base(type(self)).__name__,
            arguments=arguments,
            normalization=parse_normalization(arguments.get("normalization", "none"))(),
            feature_weights=resolve_weights(
                arguments.get("feature_weights"), data or getattr(self, "n_features_in_", 0)
            ),
        )
        if data is None:
            return setup
        dims = {"sample_dims": own} if isinstance(own := data.table.details.get("sample_dims"), list) else {}
        return carried_over(replace(setup, recipe=data.table.recipe, roles=data.role_names | dims))

    def _call(self, y: "Data | None", weight: "Data | None", options: StorageOptions = None) -> Request:
        """What a fit asks of its data."""
        tags = self.__sklearn_tags__()
        classes: Literal["own"] | None = "own" if tags.estimator_type == "classifier" else None
        return request_of(
            y if tags.target_tags.required else unsupervised(y), weight, classes=classes, storage_options=options
        )

    def _training_data(self, X: Data, call: Request) -> Dataset:
        check_arguments(self)
        earlier = earlier_model(self._arguments())
        return matching_rows(earlier, X, call) if earlier else dataset_of(X, call)

    def _trainer(self, data: Dataset, setup: Setup) -> Trainer:
        settings = self._parse(with_points(setup))
        blocks = self._rows_to_learn(data, settings.matching.missing)
        if (classes := blocks.layout.classes) and classes.argument and classes.spans[0].elements is not None:
            warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning)
        return type(self)._trainer_type(settings, training_blocks(blocks))

    def fit(
        self,
        X: Data,
        y: "Data | None" = None,
        sample_weight: "Data | None" = None,
        *,
        checkpoint: PathLike | None = None,
        storage_options: StorageOptions = None,
    ) -> Self:
        """Train the model. With a `checkpoint` path, the same call resumes a fit that was cut off."""
        if storage_options and checkpoint is None and not is_path(X):
            raise InputError("storage_options applies to a URL only, and this fit has none.")
        data = self._training_data(X, self._call(y, sample_weight, storage_options))
        setup, file = self._new_setup(data), None
        if checkpoint is not None:
            at, arguments = Location.of(checkpoint, storage_options), self._resolved(setup.arguments)
            data.inputs.check_output(at)
            defaults = default_arguments(type(self))
            file = CheckpointFile(at, setup.model, type(self).__name__, arguments, defaults, data.key())
            setup = self._new_setup(data, **file.outdated_defaults)
        trainer, seed = self._trainer(data, setup), draw_seed(self.random_state)
        data.warn_of_guesses()
        with file.guarding() if file else _advising_a_checkpoint() as journal:
            blocks = trainer.blocks.keep()
            with Progress(is_verbose(self)) as progress:
                [outcome] = run_together(blocks, [training(trainer, setup, seed, file, progress)], progress, journal)
        return self._adopt(outcome)

    def plan(self, X: Data, y: "Data | None" = None, sample_weight: "Data | None" = None) -> Plan:
        """What `fit` would cost on the current engine, from a rehearsal on a few blocks. The model stays as it is."""
        data = self._training_data(X, self._call(y, sample_weight))
        setup = self._new_setup(data)
        trainer = self._trainer(data, setup)
        data.warn_of_guesses()
        return plan_of(trainer, setup, draw_seed(copy.deepcopy(self.random_state)))

    def _adopt(self, outcome: Outcome) -> Self:
        """Attributes change only here, so a fit that fails leaves the model as it was."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        attributes = copy.deepcopy(dict(outcome.fitted.attributes()))
        if "codebook_" in attributes:  # Assigning to that name would start a new map.
            attributes["_codebook"] = attributes.pop("codebook_")
        if outcome.labels is not None:
            attributes["labels_"] = outcome.labels
        self.__dict__.update(attributes, _setup=outcome.fitted.setup)
        return self

    def _fitted(self) -> FittedValue:
        """The model as one immutable value, with whatever has been assigned to its fitted attributes."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit, or distsom.load_model.")
        attributes = {name: value for name, value in vars(self).items() if name.endswith("_") and name != "labels_"}
        attributes |= {"codebook_": self.__dict__["_codebook"]} if "_codebook" in vars(self) else {}
        live = {name: vars(self)[name] for name in _FOLLOW_SET_PARAMS if name in vars(self)}
        held = _HELD.get(self)
        if held is None or not held.is_current(self._setup, attributes | live):
            setup = self._setup or self._new_setup()  # None, if every attribute was set by hand.
            arguments = {name: live.get(name, value) for name, value in setup.arguments.items()}
            fitted = self._fitted_type.from_attributes(replace(setup, arguments=arguments), attributes)
            held = _HELD[self] = Held.of(fitted, self._setup, attributes | live)
        return cast(FittedValue, held.fitted)

    def __getstate__(self) -> dict[str, object]:
        """A pickle holds plain values alone, so that it depends on no private class."""
        state = dict(super().__getstate__())
        if (setup := state.pop("_setup", None)) is not None:
            state["_origin"] = pickled_setup(setup, _with_estimators(setup.arguments))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        name = public_base(type(self)).__name__
        state = upgrade_pickle(name, state)
        stored = state.pop("_origin", None)
        super().__setstate__(state)
        if stored is not None:
            setup = unpickled_setup(name, stored)
            starts = {key: value._fitted() for key, value in setup.arguments.items() if isinstance(value, Model)}
            self._setup = replace(setup, arguments={**setup.arguments, **starts})

    def _quality(self, X: Data, y: "Data | None", sample_weight: "Data | None") -> Any:
        fitted = self._fitted()
        blocks, passes = self._judging(
            matching_rows(fitted, X, request_of(y, sample_weight, classes=fitted.class_spelling))
        )
        return run(passes, blocks, is_verbose(self))

    def assign(self, X: Data, *, keep: Names | None = None, top: int = 1, n_probes: int | None = None) -> FrameResult:
        """A frame of each row's `id`, if the data has one, and its results. `keep` names further columns, or is "*".

        With `top=2` or more, k-means adds `cluster_2`, `distance_2` and so on, and a map `node_2`. With `n_probes`, a
        row searches only so many groups of centres, which is quicker and may miss the nearest.
        """
        return frame_of(fitted := self._fitted(), Nearest.parse(fitted, top, n_probes), X, as_names(keep))

    @property
    def _has_units(self) -> bool:
        """Whether its prototypes are in the units of its features."""
        fitted = self._fitted()
        return not (isinstance(fitted.setup.normalization, PerRow) or fitted.quantizer.matching.distance.ignores_scale)

    def prototypes(self) -> Array:
        """The nodes or centres in the data's units, after the recipe. A per-row normalisation cannot be undone."""
        return self._fitted().prototypes()

    def predict_to(
        self,
        X: Data,
        path: PathLike,
        *,
        keep: Names | None = None,
        top: int = 1,
        n_probes: int | None = None,
        partition_by: str | None = None,
        format: str | None = None,
        bands: Names | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        """Write the columns of `assign` for each row, in order, to `.parquet`, `.zarr`, `.csv` or a folder/.

        A field's results may go to `.nc`, and a scene's to `.tif`, where `bands` names those that are wanted. With
        `format="fcs"`, `path` is a folder for copies of the FCS files, with the results as further channels. With
        `partition_by="cluster"`, "node" or "group", it gets Parquet files in a folder for each, such as `cluster=17/`.
        """
        fitted, target = self._fitted(), Location.of(path, storage_options)
        call = request_of(carried=as_names(keep), storage_options=storage_options)
        nearest, bands = Nearest.parse(fitted, top, n_probes), None if bands is None else as_names(bands)
        if partition_by is None:
            write_results(fitted, nearest, X, target, call, format, bands, is_verbose(self))
        elif format is not None or bands is not None:
            raise InputError("partition_by writes Parquet files, so it takes neither format nor bands.")
        else:
            write_partitions(fitted, nearest, X, target, call, partition_by, is_verbose(self))

    def save(self, path: PathLike, *, lossy: bool = False, storage_options: StorageOptions = None) -> None:
        """Write the model to one `.npz` file, locally or at an fsspec URL, whole or not at all.

        It replaces only another model, or an empty file. A map may go to a SOM_PAK `.cod` file, and with `lossy` even
        one whose rows would match other nodes there, such as a normalised map.
        """
        fitted, target = self._fitted(), Location.of(path, storage_options)
        if target.suffix in FOREIGN_SUFFIXES:
            self._save_as_som_pak(target, lossy)
        elif lossy:
            raise InputError(f"lossy applies to a .cod file only, and {target} would hold the whole model.")
        else:
            write_archive(target, "model", encode_model(fitted))

    def _save_as_som_pak(self, target: Location, lossy: bool) -> None:
        raise InputError(f"Cannot write a {type(self).__name__} to {target}. Use .npz, or for a map .cod.")


def fitted_value(model: Model[FittedValue]) -> FittedValue:
    """What the rest of the package works with, in place of the estimator."""
    if not isinstance(model, Model):
        raise InputError(f"Expected a distsom model, not {type(model).__name__}.")
    return model._fitted()


def _with_estimators(arguments: Arguments) -> dict[str, object]:
    return {name: from_fitted(value) if isinstance(value, Fitted) else value for name, value in arguments.items()}


def model_class(name: str) -> type[Model[Any]]:
    """A public model, by the name that a file or a fitted value has for it."""
    found = getattr(sys.modules["distsom"], name, None)
    if not isinstance(found, type) or not issubclass(found, Model):
        raise InputError(f"it holds no known model, but {name!r}")
    return found


def fitted_type(name: str) -> type[Fitted]:
    return model_class(name)._fitted_type


def from_fitted(fitted: Fitted) -> Any:
    model = model_class(fitted.setup.model)(**_with_estimators(copy.deepcopy(fitted.setup.arguments)))
    check_arguments(model)
    return model._adopt(Outcome(fitted))


def check_arguments(model: Model[FittedValue]) -> None:
    """Refuse bad arguments now, before any data is opened."""
    arguments = model._arguments()
    parse_normalization(arguments.get("normalization", "none"))
    model._parse(arguments)


def setup_of_fit(model: Model[FittedValue], data: Data) -> Setup:
    """What a fit to this data settles before its first pass."""
    return model._new_setup(model._training_data(data, request_of()))


def judging(model: Model[FittedValue], data: Dataset) -> tuple[Blocks, Passes[Any]]:
    return model._judging(data)


def is_verbose(model: object) -> bool:
    return bool(getattr(model, "verbose", False))
