"""Estimators for scikit-learn: its two MLPs with one import changed, and `fastfc.train`."""

from .estimators import FastFCClassifier, FastFCRegressor
from .mlp import MLPClassifier, MLPRegressor

__all__ = ["FastFCClassifier", "FastFCRegressor", "MLPClassifier", "MLPRegressor"]
