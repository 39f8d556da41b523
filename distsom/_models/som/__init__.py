"""Self-organizing maps."""

from .estimator import SOM
from .predicting import SOMClassifier, SOMRegressor

__all__ = ["SOM", "SOMClassifier", "SOMRegressor"]
