"""Columns of numbers to rows, and the check of their values."""

from collections.abc import Callable, Iterable
from itertools import islice

import numpy as np

from fastfc._matrices import is_sparse
from fastfc._typing import Array, Matrix
from fastfc._validation import CHUNK, contiguous
from fastfc.tables.native._cells import TILE_COLUMNS, interleave


def fill_rows(out: Array, columns: Iterable[tuple[int, Array]]) -> None:
    """Write each (place, column) to the rows of `out`, which is float32 or float64."""
    remaining = iter(columns)
    while batch := list(islice(remaining, TILE_COLUMNS)):
        places = np.array([place for place, _ in batch], np.intp)
        interleave(out, places, [contiguous(column, out.dtype) for _, column in batch])


def numbers_as_rows(columns: list[Array]) -> Array:
    """Return columns of numbers as a matrix, in the least type that holds them all."""
    dtype = np.result_type(*{column.dtype for column in columns})
    if dtype.itemsize < 4:
        return np.stack(columns).T
    out = np.empty((len(columns[0]), len(columns)), np.float32 if dtype == np.float32 else float)
    fill_rows(out, enumerate(columns))
    return out


def scan_numbers(matrix: Matrix, label: Callable[[int], str]) -> bool:
    """Tell whether a matrix is without NaN. An infinite value is an error that names its place."""
    if matrix.dtype.kind != "f":
        return True
    if is_sparse(matrix):
        for at in np.flatnonzero(np.isinf(matrix.data))[:1]:
            row = np.searchsorted(matrix.indptr, at, side="right") - 1
            raise ValueError(f"{label(matrix.indices[at])} is infinite in row {row}")
        return False
    complete, step = True, CHUNK // (matrix.shape[1] + 1) + 1
    for start in range(0, len(matrix), step):
        some = matrix[start : start + step]
        if np.count_nonzero(np.isfinite(some)) < some.size:
            complete = False
            if np.count_nonzero(infinite := np.isinf(some)):
                row, column = np.argwhere(infinite)[0]
                raise ValueError(f"{label(int(column))} is infinite in row {start + row}")
    return complete
