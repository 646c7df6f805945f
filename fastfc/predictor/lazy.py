"""Lazy prediction on a Dask array or frame, a partition at a time."""

import copy
from typing import Any

import dask.array
import numpy as np
from dask.delayed import delayed

from fastfc._typing import Array
from fastfc.predictor.predictor import Predictor


def whole_rows(array: Any) -> Any:
    """Return a Dask array whose chunks hold all columns."""
    if array.ndim > 2:
        raise ValueError(f"a Dask array of shape {array.shape} must be reshaped to rows by columns")
    return array.rechunk({1: -1}) if array.numblocks[1:] > (1,) else array


def by_partition(predictor: Predictor, method: str, X: Any) -> Any:
    """Apply a method of the predictor, as it is now, lazily to each partition."""
    # As a task of its own, the predictor travels to each worker once.
    shared = delayed(copy.deepcopy(predictor), traverse=False)
    if not isinstance(X, dask.array.Array):
        meta = _predict_frame(X._meta, predictor, method)
        return X.map_partitions(_predict_frame, shared, method, meta=meta, enforce_metadata=False)
    X, meta = whole_rows(X), _predict(np.empty(0), predictor, method)
    return dask.array.blockwise(
        _predict, "ik"[: meta.ndim], X, "ij"[: X.ndim], shared, None, method, None,
        new_axes=dict(zip("k", meta.shape[1:], strict=False)), concatenate=True, meta=meta,
    )  # fmt: skip


def _predict(X: Any, predictor: Predictor, method: str) -> Array:
    if X.shape[0]:
        return getattr(predictor, method)(X, threads=1)
    # An empty partition need not have the right columns.
    finish: Any = predictor.decoder.decode if method == "predict" else np.asarray
    return predictor.run(np.empty((0, 0)), finish, threads=1)


def _predict_frame(X: Any, predictor: Predictor, method: str) -> Any:
    import pandas as pd

    values, classes = _predict(X, predictor, method), predictor.target.classes
    if values.ndim > 1:
        return pd.DataFrame(values, X.index, classes)
    # From no rows, pandas could not tell the type of text labels.
    dtype = pd.Series(classes).dtype if predictor.target.task == "classification" else None
    return pd.Series(values, X.index, dtype, "prediction")
