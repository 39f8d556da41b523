"""The modules under which the first release pickled its models."""

import sys

from ._estimators.kmeans import KMeans
from ._estimators.rbf import RBFClassifier, RBFNetwork, RBFRegressor
from ._estimators.som import SOM

__all__ = ["SOM", "KMeans", "RBFClassifier", "RBFNetwork", "RBFRegressor"]

for _name in ("som", "kmeans", "rbf"):
    sys.modules[f"{__name__}.{_name}"] = sys.modules[__name__]
