"""RBF networks."""

from .estimators import RBFClassifier, RBFNetwork, RBFRegressor

__all__ = ["RBFClassifier", "RBFNetwork", "RBFRegressor"]
