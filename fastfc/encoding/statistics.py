"""Exact counts and extremes of prepared rows, in a bounded form that merges across parts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastfc._matrices import dense_part, is_sparse
from fastfc._typing import Array, Matrix
from fastfc.tables.reader import Reader


@dataclass
class DenseStatistics:
    """The gaps and the extremes of each number, and the rows of each level of each category."""

    rows: int
    missing: Array
    low: Array
    high: Array
    level_counts: list[Array]

    def merge(self, other: DenseStatistics) -> DenseStatistics:
        """Return the statistics of both parts."""
        return DenseStatistics(
            self.rows + other.rows,
            self.missing + other.missing,
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
            list(map(np.add, self.level_counts, other.level_counts, strict=True)),
        )


@dataclass
class SparseStatistics:
    """For each column, its non-zeros' count and the sum of their logarithms, and their extremes."""

    rows: int
    nonzeros: Array
    log_sum: Array
    low: Array
    high: Array

    def merge(self, other: Any) -> SparseStatistics:
        """Return the statistics of both parts."""
        return SparseStatistics(
            self.rows + other.rows,
            self.nonzeros + other.nonzeros,
            self.log_sum + other.log_sum,
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
        )


Statistics = DenseStatistics | SparseStatistics


def measure(reader: Reader, prepared: Matrix) -> Statistics:
    """Return the statistics of at least one prepared row."""
    if is_sparse(prepared):
        return measure_sparse(prepared)
    count = len(reader.number_columns)
    prepared = dense_part(prepared)
    numbers, codes = prepared[:, :count], prepared[:, count:].astype(np.intp)
    has_gaps = numbers.dtype.kind == "f"
    return DenseStatistics(
        len(prepared),
        np.isnan(numbers).sum(axis=0) if has_gaps else np.zeros(count, dtype=np.int64),
        np.fmin.reduce(numbers, axis=0).astype(np.float64),
        np.fmax.reduce(numbers, axis=0).astype(np.float64),
        [
            np.bincount(own + 1, minlength=len(levels) + 1)[1:]  # without the unknown, -1
            for own, levels in zip(codes.T, reader.levels, strict=True)
        ],
    )


def measure_sparse(rows: Matrix) -> SparseStatistics:
    """Return the statistics of at least one sparse row."""
    data, width = rows.data.astype(np.float64), rows.shape[1]
    stored = data != 0
    columns = rows.indices[stored]
    log_sum = np.bincount(columns, np.log(np.abs(data[stored])), width)
    low, high = np.full((2, width), np.nan)
    np.fmin.at(low, rows.indices, data)
    np.fmax.at(high, rows.indices, data)
    nonzeros = np.bincount(columns, minlength=width)
    return SparseStatistics(rows.shape[0], nonzeros, log_sum, low, high)
