"""Values such as -9999, which stand for a missing number."""

from dataclasses import dataclass

import numpy as np

from fastfc._typing import Array
from fastfc.storage.schema import FLOATS, INTEGERS, Record, require

_GAP = 5  # times the span of all other values
_OTHERS = 10  # distinct values, or the column is rather a handful of codes


@dataclass(eq=False)
class Sentinels:
    """The number in each `column` counts as missing where it has that `value`."""

    column: Array
    value: Array

    def __post_init__(self) -> None:
        require(len(self.column) == len(self.value), "the sentinels' arrays do not fit together")

    @classmethod
    def fit(cls, ordered: Array) -> Sentinels:
        """Find, in each row of sorted values, an extreme that repeats far from all the others."""
        if ordered.shape[1] < 2:
            return cls(np.empty(0, np.int64), np.empty(0))
        rows = np.arange(len(ordered))
        last = np.maximum(np.count_nonzero(ordered == ordered, axis=1) - 1, 1)
        low, high = ordered[:, 0], ordered[rows, last]
        above_low = np.minimum(np.count_nonzero(ordered == low[:, None], axis=1), last)
        below_high = np.maximum(last - np.count_nonzero(ordered == high[:, None], axis=1), 0)
        next_low, next_high = ordered[rows, above_low], ordered[rows, below_high]
        with np.errstate(over="ignore", invalid="ignore"):
            at_low = (above_low > 1) & (next_low - low > _GAP * (high - next_low))
            at_high = (below_high < last - 1) & (high - next_high > _GAP * (next_high - low))
        found = [
            j for j in np.flatnonzero(at_low | at_high) if len(np.unique(ordered[j])) > _OTHERS
        ]
        return cls(np.array(found, np.int64), np.where(at_low, low, high)[found])

    def for_each(self, count: int) -> Array:
        """Return the sentinel of each of so many numbers, or NaN."""
        values = np.full(count, np.nan)
        values[self.column] = self.value
        return values

    def apply(self, numbers: Array) -> Array:
        """Return the numbers, with NaN for each sentinel."""
        if not len(self.column):
            return numbers
        return np.where(numbers == self.for_each(numbers.shape[1]), np.nan, numbers)


SCHEMA = Record(Sentinels, column=INTEGERS, value=FLOATS)
