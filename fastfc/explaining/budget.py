"""How much work an explanation gets, and which references each copy of an ensemble takes.

The figures were tuned for a correlation of over 0.95 with exact Shapley values on small tables.
"""

from typing import NamedTuple

import numpy as np

from fastfc._typing import Array
from fastfc.predictor.predictor import Predictor

# Counts are for all copies together.
_WALK_WORK, _MIXED_ROWS = 1_200_000, (384, 640)  # multiply-adds and rows, for each output
_OUTPUTS_PAID = 12  # more outputs than these earn no more work
_WALKED_FOR_VALUES, _WALKED_FOR_LABELS, _WALKED_PER_LABEL = 16, 36, 6  # probabilities are steeper
_LEAST_WALKED = 12  # with fewer references than these, secants from more of them come nearer
_SECANT_TERMS, _SECANT_REFERENCES = 2048, (8, 48)
_BACKGROUND_ROWS, _BACKGROUND_COLUMNS = 128, 64  # the most that are taken, and that are walked
_MOST_TERMS = 1 << 17  # of all members' references together, which bounds their memory


class Budget(NamedTuple):
    """So many `references`, which are `walked` from or else give secants."""

    references: int
    walked: bool

    def deal(self, available: int, copies: int) -> Array:
        """Return a row of references for each copy, in which each comes about as often."""
        if available * copies > self.references:
            return np.arange(-(-available // copies) * copies).reshape(-1, copies).T % available
        # Walks gain from meeting a reference again, in another order.
        times = self.references // (available * copies) if self.walked else 1
        return np.tile(np.arange(available), (copies, times))


def budget(predictor: Predictor, columns: int, has_background: bool) -> Budget:
    """Return the budget of a model that uses so many columns."""
    combiner, sizes = predictor.combiner, predictor.networks[0].sizes
    affordable = max(_MOST_TERMS // (combiner.heads * max(columns, 1)), 2)
    if has_background:
        walked = 0 < columns <= _BACKGROUND_COLUMNS and affordable >= _BACKGROUND_ROWS
        few = predictor.reader.sparse  # of the columns are in any one row
        return Budget(_BACKGROUND_ROWS if few else min(_BACKGROUND_ROWS, affordable), walked)
    mixed_rows = np.clip(_WALK_WORK // max(work(sizes), 1), *_MIXED_ROWS)
    paid = min(combiner.heads * combiner.outputs, _OUTPUTS_PAID)
    enough = max(_WALKED_FOR_LABELS, _WALKED_PER_LABEL * paid)
    if predictor.target.task == "regression":
        enough = _WALKED_FOR_VALUES
    count = min(mixed_rows * paid // (2 * max(columns - 1, 1)), enough)
    walked = columns > 0 and min(count, affordable) >= _LEAST_WALKED
    if not walked:
        count = np.clip(_SECANT_TERMS // max(columns, 1), *_SECANT_REFERENCES)
    return Budget(int(-(-min(count, affordable) // combiner.copies) * combiner.copies), walked)


def work(sizes: tuple[int, ...]) -> int:
    """Return the multiply-adds of a row in the layers after the first."""
    return int(np.dot(sizes[1:-1], sizes[2:]))
