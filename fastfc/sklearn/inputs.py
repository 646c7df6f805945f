"""Rows, targets and weights, checked as scikit-learn checks them.

Its checks cost more than a step of training, so small input that is plainly right goes around
them. Everything else goes through them, and gets scikit-learn's own errors and warnings.
"""

from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import column_or_1d
from sklearn.utils.validation import validate_data

from fastfc import _validation as checks
from fastfc._typing import Array, Matrix

FEW_ROWS = 1000  # with more, scikit-learn's checks are a small share of the call


def plain_rows(estimator: Any, X: Any) -> Matrix | None:
    """Return a few rows with the columns of training as an array or CSR, and None otherwise."""
    names = getattr(estimator, "feature_names_in_", None)
    try:
        if names is not None:
            known = np.asarray(X.columns).tolist() == names.tolist()
        elif hasattr(X, "columns"):
            known = X.columns.dtype.kind == "i"  # numbers are no names
        else:
            known = type(X) is np.ndarray or type(X) is list or X.format == "csr"
        if not known or not 0 < (len(X) if type(X) is list else X.shape[0]) <= FEW_ROWS:
            return None
        rows = X if issparse(X) else np.asarray(X)
        right = rows.shape[1:] == (estimator.n_features_in_,) and rows.dtype.kind in "biuf"
    except (AttributeError, TypeError, ValueError):
        return None
    return rows if right else None


def checked_rows(estimator: Any, X: Any) -> Matrix:
    """Return rows to predict from."""
    return validate_data(estimator, _ordinary(X), accept_sparse="csr", reset=False)


def examples(estimator: Any, X: Any, y: Any, reset: bool, numeric: bool) -> tuple[Matrix, Any]:
    """Return rows and targets to train on. A single target is flat."""
    rows = None if reset else plain_rows(estimator, X)
    if rows is not None and not issparse(y):
        targets = np.asarray(y)
        kind, count = targets.dtype.kind, rows.shape[0]
        fits = targets.shape[:1] == (count,) and targets.ndim == (1 if targets.size <= count else 2)
        sound = np.isfinite(targets).all() if kind in "biuf" else kind == "U" and not numeric
        if fits and sound and np.isfinite(rows.data if issparse(rows) else rows).all():
            return rows, targets
    X, y = _ordinary(X), _ordinary(y)
    if isinstance(y, np.ndarray) and y.size > 1 and y.shape == (1, *np.shape(X)[:1]):
        y = y[0]
    X, y = validate_data(
        estimator,
        X,
        y,
        reset=reset,
        accept_sparse="csr",
        dtype=(np.float64, np.float32),
        multi_output=True,
        y_numeric=numeric,
    )
    return X, column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y


def row_weights(sample_weight: Any, rows: int) -> Array | None:
    """Return a weight for each row, or None if none are given."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(rows, sample_weight)
    return checks.sample_weights(sample_weight, rows)


def _ordinary(values: Any) -> Any:
    """Undo what scikit-learn refuses (`np.matrix`) or takes for another type (big-endian)."""
    if not isinstance(values, np.ndarray):
        return values
    return np.asarray(values, None if values.dtype.isnative else values.dtype.newbyteorder("="))
