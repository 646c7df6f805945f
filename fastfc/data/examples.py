"""Prepared rows with their targets and weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastfc._matrices import stack
from fastfc._typing import Array, Matrix


class Examples(NamedTuple):
    """Prepared inputs and targets, with any sample weights.

    `keys` lie between 0 and 1, and decide which side of a split a row is on. The rows of one
    group share theirs.
    """

    X: Matrix
    y: Array
    weights: Array | None = None
    keys: Array | None = None

    def take(self, rows: Array | slice) -> Examples:
        """Return some of the rows."""
        return Examples._make(None if part is None else part[rows] for part in self)


def join(parts: Sequence[Examples]) -> Examples:
    """Return the rows of all parts. Where a part has no weights, its rows weigh 1."""
    inputs, targets, weights, keys = zip(*parts, strict=True)
    joined = Examples(stack(inputs), np.concatenate(targets))
    if any(own is not None for own in weights):
        filled = [np.ones(len(part.y)) if part.weights is None else part.weights for part in parts]
        joined = joined._replace(weights=np.concatenate(filled))
    if len({own is None for own in keys}) > 1:
        raise ValueError("only some chunks have groups")
    return joined if keys[0] is None else joined._replace(keys=np.concatenate(keys))
