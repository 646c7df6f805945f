"""Whether a number is missing."""

from dataclasses import dataclass

import numpy as np

from fastfc._typing import Array
from fastfc.encoding.statistics import DenseStatistics
from fastfc.encoding.transforms.sentinels import Sentinels
from fastfc.storage.schema import INTEGERS, Record


@dataclass(eq=False)
class Flags:
    """An input for each number in `column`, which is 1 where that number is missing."""

    column: Array

    @classmethod
    def fit(cls, statistics: DenseStatistics, sources: Array, sentinels: Sentinels) -> Flags:
        """Flag each of the user's columns that has gaps once, and each number with a sentinel."""
        firsts = np.unique(sources, return_index=True)[1]
        missing = statistics.missing[firsts]
        return cls(
            np.union1d(firsts[(missing > 0) & (missing < statistics.rows)], sentinels.column)
        )

    def apply(self, numbers: Array) -> Array:
        """Return the inputs for numbers as they were read."""
        return np.isnan(numbers[:, self.column]).astype(np.float64)


SCHEMA = Record(Flags, column=INTEGERS)
