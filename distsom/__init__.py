"""Self-organizing maps, k-means and RBF networks for data that does not fit in memory."""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from . import plot
    from ._data.dataset import Dataset, open_dataset
    from ._engines import Connection, connect
    from ._models.classification import Classification
    from ._models.kmeans import KMeans
    from ._models.loading import load_model
    from ._models.rbf import RBFClassifier, RBFNetwork, RBFRegressor
    from ._models.som import SOM
    from ._passes.results import (
        ClassificationQuality,
        ClusterQuality,
        MapQuality,
        NodeStatistics,
        RegressionQuality,
    )
    from ._report import write_report

__version__ = "0.1.0"
__all__ = [
    "SOM", "Classification", "ClassificationQuality", "ClusterQuality", "Connection", "Dataset", "KMeans",
    "MapQuality", "NodeStatistics", "RBFClassifier", "RBFNetwork", "RBFRegressor", "RegressionQuality",
    "connect", "load_model", "open_dataset", "plot", "write_report",
]  # fmt: skip

# Each name is imported on first use, so that `distsom --help` loads no heavy library.
_HOMES = {
    "_data.dataset": "Dataset open_dataset",
    "_engines": "Connection connect",
    "_models.classification": "Classification",
    "_models.kmeans": "KMeans",
    "_models.loading": "load_model",
    "_models.rbf": "RBFClassifier RBFNetwork RBFRegressor",
    "_models.som": "SOM",
    "_passes.results": "ClassificationQuality ClusterQuality MapQuality NodeStatistics RegressionQuality",
    "_report": "write_report",
}


def __getattr__(name: str) -> _typing.Any:
    if name == "plot":
        return _importlib.import_module(".plot", __name__)
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(_importlib.import_module(f".{module}", __name__), name)
    raise AttributeError(f"module 'distsom' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
