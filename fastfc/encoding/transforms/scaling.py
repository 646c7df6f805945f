"""Numbers, standardised and bounded."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fastfc._typing import Array
from fastfc.storage.schema import FLOATS, Record, require

UNBOUNDED = 1e15  # the bound of a linear model, which only keeps float32 from overflowing
_BOUND = 4.0  # deviations
_TAIL = 0.005  # the share of each tail that does not count toward a column's scale
_WILD = 10  # a value this many spans beyond the tails is in the wrong unit


@dataclass(eq=False)
class Scaling:
    """`(x - center) * scale`, which is 0 for a missing `x`, and is kept from `low` to `high`."""

    center: Array
    scale: Array
    low: Array
    high: Array

    def __post_init__(self) -> None:
        lengths = {len(self.center), len(self.scale), len(self.low), len(self.high)}
        require(len(lengths) == 1, "the scaling's arrays do not fit together")

    @classmethod
    def fit(cls, ordered: Array, ranges: Array, linear: bool) -> Scaling:
        """Standardise by the spread of each row of sorted values, with their tails pulled in."""
        bottom, median, top = quantiles(ordered, np.array([0, 0.5, 1])).T[:, :, None]
        with np.errstate(all="ignore"):
            span = top - bottom
            values = (ordered - median) / span  # of size 1, so squares neither overflow nor vanish
            tails_in = values.clip((bottom - median) / span, (top - median) / span)
            values = np.where(np.abs(values) <= _WILD, values, tails_in) if linear else tails_in
            spread = values.std(axis=1, where=~np.isnan(values) | ~(span > 0)) * span[:, 0]
            # A column of nearly one value has no spread between its tails: use its whole range.
            spread = np.where(spread > 0, spread, ranges)
            rounding = np.maximum(4 * np.spacing(np.abs(median[:, 0])), 1e-300)
            varies = spread > rounding
            scale = np.where(varies, 1 / spread, 0.0)
        bound = np.full(len(scale), UNBOUNDED if linear else _BOUND)
        return cls(np.where(varies, median[:, 0], 0.0), scale, -bound, bound)

    def standardize(self, numbers: Array) -> Array:
        """Return the standardised numbers, without their bounds."""
        return (np.where(np.isnan(numbers), self.center, numbers) - self.center) * self.scale

    def apply(self, standard: Array) -> Array:
        """Return the inputs for standardised numbers."""
        return np.clip(standard, self.low, self.high)


def quantiles(ordered: Array, shares: Array) -> Array:
    """Pick order statistics of each row, never its extremes: either may be a wild value."""
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1, keepdims=True) - 1, 0)
    margin = np.where(last >= 9, np.maximum(_TAIL * last, 1), 0)  # under ten values, all count
    ranks = np.rint(np.clip(shares * last, margin, last - margin)).astype(np.intp)
    return np.nan_to_num(np.take_along_axis(ordered, ranks, axis=1))


SCHEMA = Record(Scaling, center=FLOATS, scale=FLOATS, low=FLOATS, high=FLOATS)
