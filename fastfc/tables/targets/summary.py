"""What is known of the targets, in a bounded form that merges across parts."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastfc.tables.cells import distinct

MAX_CLASSES = 50_000


@dataclass
class TargetSummary:
    """What is known of the targets of some rows; it merges with that of other rows.

    `counts` and `weights` go by label, and are dropped once `y` cannot be labels. The
    weighted `mean` and `spread`, and `low` and `high`, are zero unless `y` is numeric.
    `bulk` is like `low` and `high`, without the outer hundredth on each side.
    """

    dtype: np.dtype
    categorical: bool
    whole: bool
    rows: int
    weight: float
    counts: Counter[Any] | None
    weights: Counter[Any]
    mean: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray
    bulk: np.ndarray

    def merge(self, other: TargetSummary) -> TargetSummary:
        """Return the summary of both parts."""
        numeric = self.dtype.kind in "biuf"
        if len(self.mean) != len(other.mean) or numeric != (other.dtype.kind in "biuf"):
            raise ValueError("the chunks of y differ in their columns, or mix numbers and text")
        counts = None
        if self.counts is not None and other.counts is not None:
            counts = self.counts + other.counts
            counts = counts if len(counts) <= MAX_CLASSES else None
        weight = self.weight + other.weight
        ours, theirs, gap = self.weight / weight, other.weight / weight, other.mean - self.mean
        within = np.hypot(ours**0.5 * self.spread, theirs**0.5 * other.spread)
        return TargetSummary(
            np.result_type(self.dtype, other.dtype),
            self.categorical or other.categorical,
            self.whole and other.whole,
            self.rows + other.rows,
            weight,
            counts,
            self.weights + other.weights if counts else Counter(),
            self.mean + theirs * gap,
            np.hypot(within, (ours * theirs) ** 0.5 * gap),
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            np.array(
                [np.minimum(self.bulk[0], other.bulk[0]), np.maximum(self.bulk[1], other.bulk[1])]
            ),
        )


def summarize_targets(
    y: np.ndarray, weights: np.ndarray | None, task: str, categorical: bool
) -> TargetSummary:
    """Summarize at least one row of `read_targets`, whose weights are all above zero."""
    numeric = y.dtype.kind in "biuf"
    values = np.ascontiguousarray(y if numeric else np.zeros(len(y)), float).reshape(len(y), -1)
    low, high = values.min(axis=0), values.max(axis=0)
    size = np.maximum(np.maximum(-low, high), 1e-300)  # squares of 1e200 would overflow
    mean = np.average(values / size, axis=0, weights=weights)
    spread = np.average((values / size - mean) ** 2, axis=0, weights=weights) ** 0.5
    some = np.sort(values[:: len(y) // 4096 + 1], axis=0)
    tail = len(some) // 100 + (len(some) >= 10)
    whole = bool((values == np.rint(values)).all())
    weight = float(len(y) if weights is None else weights.sum())
    summary = TargetSummary(
        y.dtype, categorical, whole, len(y), weight, None, Counter(),
        mean * size, spread * size, low, high, some[[tail, -1 - tail]],
    )  # fmt: skip
    if y.ndim == 1 and (task == "classification" or (task == "auto" and (whole or categorical))):
        labels, codes = distinct("y", y)
        if len(labels) <= MAX_CLASSES:
            summary.counts = Counter(dict(zip(labels, np.bincount(codes).tolist(), strict=True)))
            totals = np.bincount(codes, weights).tolist()
            summary.weights = Counter(dict(zip(labels, totals, strict=True)))
    return summary
