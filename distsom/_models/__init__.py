"""The models, each in a folder of its own, and what they share."""

from .kmeans import KMeans
from .rbf import RBFClassifier, RBFNetwork, RBFRegressor
from .som import SOM, SOMClassifier, SOMRegressor

__all__ = ["SOM", "KMeans", "RBFClassifier", "RBFNetwork", "RBFRegressor", "SOMClassifier", "SOMRegressor"]
