"""Rows, targets and weights, checked as scikit-learn checks them.

Its checks cost as much as a short fit, so input that is plainly right goes around them. Everything
else goes through them, and gets scikit-learn's own errors and warnings.
"""

from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import column_or_1d
from sklearn.utils.validation import validate_data

from fastfc import _validation as checks
from fastfc._typing import Array, Matrix

FLOAT_TYPES = (np.float64, np.float32)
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
    except AttributeError, TypeError, ValueError:
        return None
    return rows if right else None


def checked_rows(estimator: Any, X: Any) -> Matrix:
    """Return rows to predict from."""
    return validate_data(estimator, _ordinary(X), accept_sparse="csr", reset=False)


def examples(estimator: Any, X: Any, y: Any, reset: bool, numeric: bool) -> tuple[Matrix, Any]:
    """Return rows and targets to train on. A single target is flat."""
    rows = _float_matrix(X) if reset else plain_rows(estimator, X)
    if rows is not None and _are_plain_examples(rows, y, numeric):
        if reset:
            estimator.n_features_in_ = rows.shape[1]
            vars(estimator).pop("feature_names_in_", None)
        return rows, _ordinary(np.asarray(y))
    X, y = _ordinary(X), _ordinary(y)
    if isinstance(y, np.ndarray) and y.size > 1 and y.shape == (1, *np.shape(X)[:1]):
        y = y[0]
    X, y = validate_data(
        estimator,
        X,
        y,
        reset=reset,
        accept_sparse="csr",
        dtype=FLOAT_TYPES,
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


def _float_matrix(X: Any) -> Matrix | None:
    """Return X if it is an array or CSR that scikit-learn would pass on as it is."""
    plain = type(X) is np.ndarray or (issparse(X) and X.format == "csr")
    return X if plain and X.ndim == 2 and 0 not in X.shape and X.dtype in FLOAT_TYPES else None


def _are_plain_examples(rows: Matrix, y: Any, numeric: bool) -> bool:
    """Tell whether the rows are finite, and each has a finite target or a text label."""
    if issparse(y):
        return False
    targets, count = np.asarray(y), rows.shape[0]
    dimensions = 1 if targets.size <= count else 2  # a single column gets a warning
    if targets.shape[:1] != (count,) or targets.ndim != dimensions:
        return False
    kind = targets.dtype.kind
    valid = np.isfinite(targets).all() if kind in "biuf" else kind == "U" and not numeric
    return bool(valid and np.isfinite(rows.data if issparse(rows) else rows).all())


def _ordinary(values: Any) -> Any:
    """Undo what scikit-learn refuses (`np.matrix`) or takes for another type (big-endian)."""
    if not isinstance(values, np.ndarray):
        return values
    return np.asarray(values, None if values.dtype.isnative else values.dtype.newbyteorder("="))
