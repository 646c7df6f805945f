"""Lazy prediction, a partition at a time."""

from __future__ import annotations

import copy
from typing import Any

import dask.array
import numpy as np
from dask.delayed import delayed

from fastfc.dask.partitions import require_collection, whole_rows
from fastfc.model import Model


def predict(model: Model, X: Any) -> Any:
    """Return lazy predictions: a Dask array for an array, and a series or frame for a frame."""
    return _by_partition(model, "predict", X)


def predict_proba(model: Model, X: Any) -> Any:
    """Return lazy probabilities. For a frame, the columns are named by `model.classes`."""
    return _by_partition(model, "predict_proba", X)


def _by_partition(model: Model, method: str, X: Any) -> Any:
    """Apply a method of the model, as it is now, lazily to each partition."""
    require_collection(X, f"model.{method}")
    if method == "predict_proba" and model.task == "regression":
        raise ValueError("predict_proba needs labels, but this model's task is 'regression'")
    # As a task of its own, the model travels to each worker once.
    shared = delayed(copy.deepcopy(model), traverse=False)
    if not isinstance(X, dask.array.Array):
        meta = _predict_frame(X._meta, model, method)
        return X.map_partitions(_predict_frame, shared, method, meta=meta, enforce_metadata=False)
    X, meta = whole_rows(X), _predict(np.empty(0), model, method)
    return dask.array.blockwise(
        _predict, "ik"[: meta.ndim], X, "ij"[: X.ndim], shared, None, method, None,
        new_axes=dict(zip("k", meta.shape[1:], strict=False)), concatenate=True, meta=meta,
    )  # fmt: skip


def _predict(X: Any, model: Model, method: str) -> np.ndarray:
    if X.shape[0]:
        return getattr(model, method)(X, threads=1)
    nothing = np.empty((0, model.target.width), model.recipe.dtype)
    return model.target.decode(nothing) if method == "predict" else nothing


def _predict_frame(X: Any, model: Model, method: str) -> Any:
    import pandas as pd

    values = _predict(X, model, method)
    if values.ndim == 1:
        return pd.Series(values, X.index, name="prediction")
    return pd.DataFrame(values, X.index, model.classes)
