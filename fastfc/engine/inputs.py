"""Checks of a network's inputs, in any of the forms that it takes."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastfc import _validation as checks
from fastfc._matrices import MixedRows
from fastfc._typing import Array, Matrix


def check_inputs(X: Any, width: int, dtype: DTypeLike, name: str = "X") -> Matrix:
    """Return `X` as rows of `width` numbers. A dense array keeps its type and layout."""
    if not isinstance(X, MixedRows):
        return checks.inputs(X, width, dtype, name)
    sparse_width = checks.integer(f"{name}.sparse_width", X.sparse_width, 0, width)
    dense = checks.numbers(f"{name}.dense", X.dense)
    dense = checks.inputs(dense, width - sparse_width, dtype, f"{name}.dense")
    starts = _positions(f"{name}.starts", X.starts, len(dense) + 1)
    if starts[0] != 0 or (starts[1:] < starts[:-1]).any():
        raise ValueError(f"{name}.starts must begin at 0, and never fall")
    indices = _positions(f"{name}.indices", X.indices, starts[-1])
    if ((indices < 0) | (indices >= sparse_width)).any():
        raise ValueError(f"{name}.indices must be at least 0 and below {sparse_width}")
    values = checks.numbers(f"{name}.values", X.values)
    if values.shape != indices.shape:
        raise ValueError(f"{name}.values must have shape {indices.shape}, not {values.shape}")
    rows = MixedRows(
        checks.contiguous(dense, dtype),
        checks.contiguous(starts, np.int64),
        checks.contiguous(indices, np.int32),
        checks.contiguous(values, dtype),
        sparse_width,
    )
    cells = np.sort(rows.row_numbers() * sparse_width + rows.indices)
    for cell in cells[1:][cells[1:] == cells[:-1]][:1]:
        row, index = divmod(cell, sparse_width)
        raise ValueError(f"{name}.indices must be distinct in a row, but row {row} repeats {index}")
    return rows


def _positions(name: str, values: Any, count: int) -> Array:
    array = checks.numbers(name, values)
    if array.shape != (count,) or (count and array.dtype.kind not in "iu"):
        raise ValueError(f"{name} must be {count} integers, not {array.dtype} {array.shape}")
    return array


def check_finite(name: str, X: Matrix, dtype: DTypeLike) -> None:
    """Raise, naming the first value of checked rows that is not finite in `dtype`."""
    if not isinstance(X, MixedRows):
        checks.finite(name, X, dtype)
        return
    if X.dense.size:
        checks.finite(name, X.dense, dtype)
    for at in np.flatnonzero(~np.isfinite(X.values))[:1]:
        place = f"row {X.row_numbers()[at]}, column {X.dense.shape[1] + X.indices[at]}"
        raise ValueError(
            f"{name} must be finite in {np.dtype(dtype)}, but {place} is {X.values[at]}"
        )


def dense_width(X: Matrix) -> int:
    """Return how many of the first columns are multiplied. The others are looked up."""
    if isinstance(X, np.ndarray):
        return X.shape[1]
    return X.dense.shape[1] if isinstance(X, MixedRows) else 0


def values_per_row(X: Matrix) -> float:
    """Return the mean number of values that a row holds."""
    if isinstance(X, np.ndarray):
        return X.shape[1]
    looked_up = len(X.values) if isinstance(X, MixedRows) else X.nnz
    return dense_width(X) + looked_up / X.shape[0]


def some_rows(X: Matrix, rows: slice) -> Matrix:
    """Return consecutive rows for the kernels. Those of `MixedRows` share all its values."""
    if not isinstance(X, MixedRows):
        return X[rows]
    starts = X.starts[rows.start : rows.stop + 1]
    return MixedRows(X.dense[rows], starts, X.indices, X.values, X.sparse_width)
