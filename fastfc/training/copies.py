"""Rows that are copies of one another, as oversampling or a careless join leaves them.

A copy on each side of a trial's split would make the memorising of noise look like learning.
"""

import numpy as np

from fastfc._matrices import dense_part, is_sparse
from fastfc._typing import Array
from fastfc.data.examples import Examples

_MOST_DISTINCT = 0.75  # of the rows: fewer copies do little harm
_FEWEST_DISTINCT = 50
_FINE = 0.25  # a number with so many values for each distinct row does not repeat by chance
_SAME_TARGETS = 1.05  # distinct rows with their targets, over those without


def originals(sample: Examples, numbers: int) -> Array | None:
    """Return a number for each row that its copies share, or None if rows repeat only by chance.

    The first so many `numbers` of the prepared columns are not categories.
    """
    if is_sparse(sample.X) or not numbers:
        return None
    table = dense_part(sample.X)
    hashes = _hashes(table)
    distinct = _count(hashes)
    if not _FEWEST_DISTINCT <= distinct <= _MOST_DISTINCT * len(table):
        return None
    if _count(hashes + _hashes(sample.y.reshape(len(table), -1))) > _SAME_TARGETS * distinct:
        return None
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    fine = any(len(np.unique(own)) > _FINE * distinct for own in table[first, :numbers].T)
    return inverse if fine else None


def _hashes(table: Array) -> Array:
    bits = table.astype(np.float64).view(np.uint64)
    bits ^= bits >> np.uint64(32)  # round numbers differ only in their high bits
    factors = np.random.default_rng(table.shape[1]).integers(1 << 62, size=table.shape[1])
    return bits @ (2 * factors + 1).astype(np.uint64)


def _count(hashes: Array) -> int:
    return int(np.count_nonzero(np.diff(np.sort(hashes)))) + 1
