"""A user's `y` to an array of labels or of numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastfc import _validation as checks
from fastfc._matrices import is_sparse
from fastfc.tables.cells import distinct
from fastfc.tables.containers import as_array
from fastfc.tables.parsing import is_missing, read_column


def read_targets(y: Any, rows: int, task: str = "auto", name: str = "y") -> np.ndarray:
    """Return `y` flat, or with two or more columns. Labels keep their type."""
    array = y.toarray() if is_sparse(y) else as_array(y, name)
    if array.ndim == 2 and (array.shape[1] == 1 or array.shape == (1, rows)) and rows > 0:
        array = array.reshape(-1) if rows in (len(array), array.size) else array
    if array.ndim > 2 or 0 in array.shape[1:] or len(array) != rows:
        raise ValueError(f"{name} has shape {array.shape}, but X has {rows} rows")
    if array.dtype.kind == "c":
        raise TypeError(f"{name} holds complex numbers")
    if array.dtype.kind not in "biuf":
        array = _read_objects(array, task, name)
    if array.dtype.kind == "f":
        checks.every_row(name, np.isfinite(array), "be present and finite")
    return array


def _read_objects(array: np.ndarray, task: str, name: str) -> np.ndarray:
    values, codes = distinct(name, array.ravel())
    codes = codes.reshape(array.shape)
    present = np.array([not is_missing(value) for value in values], dtype=bool)
    checks.every_row(name, present[codes], "be present and finite")
    if array.dtype == object and all(isinstance(v, int | float | np.number) for v in values):
        return np.array(values)[codes]
    decimal = all(type(value).__name__ == "Decimal" for value in values)
    if task == "classification" or (task == "auto" and array.ndim == 1 and not decimal):
        return array
    column = read_column(name, array.ravel())
    if column.kind != "number":
        raise ValueError(f"{name} must hold numbers for regression or several targets")
    return column.values.reshape(array.shape)
