"""What is known of the targets, in a bounded form that merges across parts."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastfc.tables.cells import array_cells, distinct
from fastfc.tables.targets.reading import is_number, match_targets, read_quantities

MAX_CLASSES = 50_000
FEW_CLASSES = 10  # so few different values are labels, whatever they look like


@dataclass
class TargetSummary:
    """What is known of the targets of some rows; it merges with that of other rows.

    `counts` and `weights` go by label, and are dropped once `y` cannot be labels. The
    weighted `mean` and `spread`, and `low` and `high`, are zero unless `y` is numeric or is
    text that spells numbers, which `spelt_rows` counts. `bulk` is like `low` and `high`, without
    the outer hundredth on each side. Several targets may have `names`.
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
    names: list[str] | None = None
    spelt_rows: int = 0

    def merge(self, other: TargetSummary) -> TargetSummary:
        """Return the summary of both parts."""
        numeric = self.dtype.kind in "biuf"
        if len(self.mean) != len(other.mean) or numeric != (other.dtype.kind in "biuf"):
            raise ValueError("the chunks of y differ in their columns, or mix numbers and text")
        other = other._arranged(self.names)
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
            self.names or other.names,
            self.spelt_rows + other.spelt_rows,
        )

    def _arranged(self, names: list[str] | None) -> TargetSummary:
        at = match_targets(self.names, names, "a chunk of y")
        moments = {
            key: getattr(self, key)[..., at] for key in ("mean", "spread", "low", "high", "bulk")
        }
        return replace(self, **moments)


def summarize_targets(
    y: np.ndarray,
    weights: np.ndarray | None,
    task: str,
    categorical: bool,
    names: list[str] | None = None,
) -> TargetSummary:
    """Summarize at least one row of `read_targets`, whose weights are all above zero."""
    numbers, spelt_rows = y, 0
    if y.dtype.kind not in "biuf":
        numbers, spelt_rows = _spelt_numbers(y, task == "auto" and not categorical)
    values = np.ascontiguousarray(numbers, float).reshape(len(y), -1)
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
        mean * size, spread * size, low, high, some[[tail, -1 - tail]], names, spelt_rows,
    )  # fmt: skip
    may_be_labels = whole or categorical or numbers is not y
    if y.ndim == 1 and (task == "classification" or (task == "auto" and may_be_labels)):
        labels, codes = distinct("y", y)
        if len(labels) <= MAX_CLASSES:
            summary.counts = Counter(dict(zip(labels, np.bincount(codes).tolist(), strict=True)))
            totals = np.bincount(codes, weights).tolist()
            summary.weights = Counter(dict(zip(labels, totals, strict=True)))
    return summary


def _spelt_numbers(y: np.ndarray, wanted: bool) -> tuple[np.ndarray, int]:
    """Return the numbers that text spells, with zero where it spells none, and how many do."""
    cells = array_cells("y", y)
    numbers = None
    if wanted and any(map(is_number, cells.shapes[0])):
        try:
            numbers = read_quantities(cells)
        except ValueError:  # labels need no reading
            if len(cells.used) > FEW_CLASSES:
                raise
    if numbers is None:
        return np.zeros(len(y)), 0
    return np.nan_to_num(numbers), int(np.count_nonzero(np.isfinite(numbers)))
