"""Categories, as an input for each level."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fastfc._typing import Array
from fastfc.encoding.statistics import DenseStatistics
from fastfc.storage.schema import FLOATS, INTEGERS, Record, require


@dataclass(eq=False)
class OneHot:
    """Each category has `sizes` levels, whose inputs lose their `shares`. An unknown one is 0."""

    sizes: Array
    shares: Array

    def __post_init__(self) -> None:
        fits = (self.sizes >= 0).all() and self.sizes.sum() == len(self.shares)
        require(fits, "the levels' arrays do not fit together")

    @classmethod
    def fit(cls, statistics: DenseStatistics) -> OneHot:
        """Find each level's share of the rows."""
        counts = statistics.level_counts
        shares = np.concatenate([[], *counts]) / statistics.rows
        return cls(np.array([len(own) for own in counts], np.int64), shares)

    def apply(self, codes: Array) -> Array:
        """Return the inputs for the categories' codes."""
        code = codes[:, np.repeat(np.arange(len(self.sizes)), self.sizes)]
        level = np.concatenate([np.arange(size) for size in self.sizes])
        return np.where(code >= 0, (code == level).astype(np.float64) - self.shares, 0.0)


SCHEMA = Record(OneHot, sizes=INTEGERS, shares=FLOATS)
