"""Self-organizing maps, k-means and RBF networks for data that does not fit in memory."""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from . import plot
    from ._dataset import Dataset, open_dataset
    from ._errors import InputError
    from ._execution.connection import Connection, connect
    from ._explore import Exploration, explore
    from ._models import SOM, KMeans, RBFClassifier, RBFNetwork, RBFRegressor, SOMClassifier, SOMRegressor
    from ._models.aggregate import aggregate
    from ._models.files import load_model
    from ._models.planning import Plan
    from ._models.som.amber import Classification
    from ._models.sweep import sweep
    from ._passes.results import (
        ClassificationQuality,
        ClusterQuality,
        MapClassificationQuality,
        MapQuality,
        MapRegressionQuality,
        NodeStatistics,
        RegressionQuality,
        Stability,
        Transitions,
    )
    from ._passes.statistic import Statistic
    from ._report import write_report

__version__ = "0.3.0"
__all__ = [
    "SOM", "Classification", "ClassificationQuality", "ClusterQuality", "Connection", "Dataset", "Exploration",
    "InputError", "KMeans", "MapClassificationQuality", "MapQuality", "MapRegressionQuality", "NodeStatistics",
    "Plan", "RBFClassifier", "RBFNetwork", "RBFRegressor", "RegressionQuality", "SOMClassifier", "SOMRegressor",
    "Stability", "Statistic", "Transitions", "aggregate", "connect", "explore", "load_model", "open_dataset", "plot",
    "sweep", "write_report",
]  # fmt: skip

# Each name is imported on first use, so that `distsom --help` loads no heavy library.
_HOMES = {
    "_errors": "InputError",
    "_dataset": "Dataset open_dataset",
    "_execution.connection": "Connection connect",
    "_models": "SOM SOMClassifier SOMRegressor KMeans RBFClassifier RBFNetwork RBFRegressor",
    "_models.aggregate": "aggregate",
    "_models.files": "load_model",
    "_models.planning": "Plan",
    "_models.som.amber": "Classification",
    "_models.sweep": "sweep",
    "_passes.statistic": "Statistic",
    "_passes.results": "ClassificationQuality ClusterQuality MapClassificationQuality MapQuality MapRegressionQuality "
    "NodeStatistics RegressionQuality Stability Transitions",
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
