"""What the encoding needs to know of a table, in a bounded form that merges across parts."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from fastfc._matrices import is_sparse
from fastfc.tables.table import Table, column_label

_SAMPLE_CELLS = 1 << 21
_COUNTED_LEVELS = 1 << 13


@dataclass
class DenseSummary:
    """Exact counts and extremes of each column, and a uniform sample of the rows.

    Each row draws a random key and the sample holds the rows with the smallest keys, so
    the sample of two merged parts is as uniform as that of the whole.
    """

    names: list[str] | None
    kinds: list[str]
    rows: int
    missing: np.ndarray
    low: np.ndarray
    high: np.ndarray
    counts: dict[int, Counter[str]]
    sample: np.ndarray
    keys: np.ndarray

    def merge(self, other: Summary) -> DenseSummary:
        """Return the summary of both parts."""
        if not isinstance(other, DenseSummary):
            raise TypeError("X is sparse in some chunks and dense in others")
        other = other.arranged_like(self)
        keys = np.concatenate([self.keys, other.keys])
        kept = _smallest(keys, len(self.kinds))
        counts = {
            j: _commonest(self.counts.get(j, Counter()) + other.counts.get(j, Counter()))
            for j in self.counts | other.counts
        }
        return DenseSummary(
            self.names,
            [self._common_kind(other, j) for j in range(len(self.kinds))],
            self.rows + other.rows,
            self.missing + other.missing,
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
            counts,
            np.concatenate([self.sample, other.sample])[kept],
            keys[kept],
        )

    def arranged_like(self, first: DenseSummary) -> DenseSummary:
        """Put the columns in the order that they have in `first`."""
        if len(self.kinds) != len(first.kinds):
            raise ValueError(f"X has chunks of {len(first.kinds)} and {len(self.kinds)} columns")
        if self.names is None or first.names is None or self.names == first.names:
            return self
        if odd := set(self.names) ^ set(first.names):
            raise ValueError(f"only some chunks of X have the columns {sorted(odd)[:10]}")
        position = {name: j for j, name in enumerate(self.names)}
        order = [position[name] for name in first.names]
        return DenseSummary(
            first.names,
            [self.kinds[j] for j in order],
            self.rows,
            self.missing[order],
            self.low[order],
            self.high[order],
            {new: self.counts[old] for new, old in enumerate(order) if old in self.counts},
            self.sample[:, order],
            self.keys,
        )

    def _common_kind(self, other: DenseSummary, j: int) -> str:
        ours, theirs = self.kinds[j], other.kinds[j]
        if ours == theirs or other.missing[j] == other.rows:
            return ours
        if self.missing[j] == self.rows:
            return theirs
        raise ValueError(
            f"{column_label(self.names, j)} is a {ours} in some chunks and a {theirs} in "
            "others; tell the reader the column's type"
        )


@dataclass
class SparseSummary:
    """For each column, its non-zeros' count and the sum of their logarithms, and their extremes."""

    rows: int
    nonzeros: np.ndarray
    log_sum: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def merge(self, other: Summary) -> SparseSummary:
        """Return the summary of both parts."""
        if not isinstance(other, SparseSummary):
            raise TypeError("X is sparse in some chunks and dense in others")
        if len(self.nonzeros) != len(other.nonzeros):
            raise ValueError(
                f"X has chunks of {len(self.nonzeros)} and {len(other.nonzeros)} columns"
            )
        return SparseSummary(
            self.rows + other.rows,
            self.nonzeros + other.nonzeros,
            self.log_sum + other.log_sum,
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
        )


Summary = DenseSummary | SparseSummary


def summarize(table: Table, part: int | tuple[int, int] = 0) -> Summary:
    """Summarize a table of at least one row. Give each part of one data set its own `part`."""
    values = table.values
    if is_sparse(values):
        data = values.data.astype(np.float64)
        sizes = np.abs(data)
        columns, width = values.indices[sizes > 0], values.shape[1]
        log_sum = np.bincount(columns, np.log(sizes[sizes > 0]), width)
        low, high = np.full((2, width), np.nan)
        np.fmin.at(low, values.indices, data)
        np.fmax.at(high, values.indices, data)
        return SparseSummary(len(table), np.bincount(columns, minlength=width), log_sum, low, high)
    keys = np.random.default_rng(part).random(len(table))
    kept = _smallest(keys, values.shape[1])
    has_gaps = values.dtype.kind == "f"
    return DenseSummary(
        table.names,
        table.kinds,
        len(table),
        np.isnan(values).sum(axis=0) if has_gaps else np.zeros(values.shape[1], dtype=np.int64),
        np.fmin.reduce(values, axis=0).astype(np.float64),
        np.fmax.reduce(values, axis=0).astype(np.float64),
        {j: _count_levels(values[:, j], levels) for j, levels in table.levels.items()},
        values[kept],
        keys[kept],
    )


def _smallest(keys: np.ndarray, width: int) -> np.ndarray:
    size = min(max(_SAMPLE_CELLS // width, 1000), 1 << 14)
    if len(keys) <= size:
        return np.arange(len(keys))
    return np.flatnonzero(keys <= np.partition(keys, size - 1)[size - 1])


def _count_levels(codes: np.ndarray, levels: list[str]) -> Counter[str]:
    found, counts = np.unique(codes[~np.isnan(codes)].astype(np.intp), return_counts=True)
    top = np.argsort(-counts, kind="stable")[:_COUNTED_LEVELS]
    return Counter({levels[found[i]]: int(counts[i]) for i in top})


def _commonest(counts: Counter[str]) -> Counter[str]:
    return Counter(dict(counts.most_common(_COUNTED_LEVELS)))
