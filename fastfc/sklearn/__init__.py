"""Estimators for scikit-learn: its two MLPs with one import changed, and `fastfc.train`."""

from .mlp import MLPClassifier, MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
