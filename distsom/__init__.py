"""Self-organizing maps, k-means and RBF networks for data that does not fit in memory."""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from . import plot
    from ._dataset.dataset import Dataset, open_dataset
    from ._errors import InputError
    from ._estimators.aggregate import aggregate
    from ._estimators.classification import Classification
    from ._estimators.kmeans import KMeans
    from ._estimators.loading import load_model
    from ._estimators.predicting import SOMClassifier, SOMRegressor
    from ._estimators.rbf import RBFClassifier, RBFNetwork, RBFRegressor
    from ._estimators.som import SOM
    from ._estimators.sweep import sweep
    from ._execution.connection import Connection, connect
    from ._explore import Exploration, explore
    from ._report import write_report
    from ._statistics.base import Statistic
    from ._statistics.results import (
        ClassificationQuality,
        ClusterQuality,
        MapQuality,
        NodeStatistics,
        RegressionQuality,
        Transitions,
    )

__version__ = "0.3.0"
__all__ = [
    "SOM", "Classification", "ClassificationQuality", "ClusterQuality", "Connection", "Dataset", "Exploration",
    "InputError", "KMeans", "MapQuality", "NodeStatistics", "RBFClassifier", "RBFNetwork", "RBFRegressor",
    "RegressionQuality", "SOMClassifier", "SOMRegressor", "Statistic", "Transitions", "aggregate", "connect", "explore",
    "load_model", "open_dataset", "plot", "sweep", "write_report",
]  # fmt: skip

# Each name is imported on first use, so that `distsom --help` loads no heavy library.
_HOMES = {
    "_errors": "InputError",
    "_dataset.dataset": "Dataset open_dataset",
    "_execution.connection": "Connection connect",
    "_estimators.aggregate": "aggregate",
    "_estimators.classification": "Classification",
    "_estimators.kmeans": "KMeans",
    "_estimators.loading": "load_model",
    "_estimators.rbf": "RBFClassifier RBFNetwork RBFRegressor",
    "_estimators.predicting": "SOMClassifier SOMRegressor",
    "_estimators.som": "SOM",
    "_estimators.sweep": "sweep",
    "_statistics.base": "Statistic",
    "_statistics.results": (
        "ClassificationQuality ClusterQuality MapQuality NodeStatistics RegressionQuality Transitions"
    ),
    "_explore": "Exploration explore",
    "_report": "write_report",
}


def __getattr__(name: str) -> object:
    if name == "plot":
        return _importlib.import_module(".plot", __name__)
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(_importlib.import_module(f".{module}", __name__), name)
    raise AttributeError(f"module 'distsom' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
