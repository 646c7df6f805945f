"""Numbers, standardised, with long tails drawn in and wild values bounded."""

from dataclasses import dataclass, replace

import numpy as np

from fastfc._typing import Array
from fastfc.storage.schema import FLOATS, NUMBER, Record, require

UNBOUNDED = 1e15  # the bound of a linear model, which only keeps float32 from overflowing
_KNEE, _FAR = 3.0, 50.0  # deviations
_TAIL = 0.005  # the share of each tail that does not count toward a column's scale
_WOKEN_REACH = 3.0  # deviations from the middle to the extremes, as in normal numbers
_FEW = 10  # of fewer values, the extremes count too
_CORNER = 1e-12  # this near to a bound, only rounding tells the sides apart
_WILD = 30  # a value this many spans beyond the tails is in the wrong unit, and no long tail


@dataclass(eq=False)
class Scaling:
    """`u = (x - center) * scale`, which is 0 for a missing `x`, and is kept from `low` to `high`.

    Beyond the `knee`, the input grows only with the logarithm of `u`.
    """

    center: Array
    scale: Array
    low: Array
    high: Array
    knee: float = UNBOUNDED

    def __post_init__(self) -> None:
        lengths = {len(self.center), len(self.scale), len(self.low), len(self.high)}
        require(len(lengths) == 1 and self.knee > 0, "the scaling's parts do not fit together")

    @classmethod
    def fit(cls, ordered: Array, low: Array, high: Array, linear: bool) -> Scaling:
        """Standardise each row of sorted values, which sample a number from `low` to `high`."""
        bottom, median, top = quantiles(ordered, np.array([0, 0.5, 1])).T.copy()
        with np.errstate(all="ignore"):
            span = top - bottom
            # Of size 1, so that squares neither overflow nor vanish.
            values = (ordered - median[:, None]) / span[:, None]
            tails = ((bottom - median) / span)[:, None], ((top - median) / span)[:, None]
            tails_in = values.clip(*tails)
            values = np.where(np.abs(values) <= _WILD, values, tails_in) if linear else tails_in
            spread = _deviation(values) * span
            # A column of nearly one value has no spread between its tails: use its whole range.
            spread = np.where(spread > 0, spread, high - low)
            varies = spread > _rounding(median)
            scale = np.where(varies, 1 / spread, 0.0)
            if linear:
                return cls(median, scale, *np.outer([-1, 1], np.full(len(scale), UNBOUNDED)))
            reach = np.fmin(np.array([median - low, high - median]), _WILD * span) * scale
        below, above = np.fmax(reach, _KNEE + 1)
        return cls(median, scale, -below, above, _KNEE)

    def bounded(self) -> Scaling:
        """Return a linear scaling with bounds that only a wild value meets."""
        return replace(self, low=self.low.clip(-_FAR), high=self.high.clip(None, _FAR))

    def woken(self, table: Array) -> tuple[Scaling, Array]:
        """Scale the numbers that were constant and vary in these rows, and say which they are."""
        idle = np.flatnonzero(self.scale == 0)
        if not len(idle):
            return self, idle
        values = np.asarray(table[:, idle], np.float64)
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        # Where they do not vary among themselves, their distance from the old constant counts.
        center = np.where(high > low, low / 2 + high / 2, self.center[idle])
        reach = np.fmax(high - center, center - low)
        varies = reach > _rounding(center)
        centers, scales, woken = self.center.copy(), self.scale.copy(), idle[varies]
        centers[woken], scales[woken] = center[varies], _WOKEN_REACH / reach[varies]
        return replace(self, center=centers, scale=scales), woken

    def standardize(self, numbers: Array) -> Array:
        """Return `u`, without its bounds."""
        return (np.where(np.isnan(numbers), self.center, numbers) - self.center) * self.scale

    def apply(self, standard: Array) -> Array:
        """Return the inputs for standardised numbers."""
        bounded = np.clip(standard, self.low, self.high)
        if (self.high <= self.knee).all() and (self.low >= -self.knee).all():
            return bounded
        beyond = np.log(np.maximum(np.abs(bounded), self.knee) / self.knee)
        return np.clip(bounded, -self.knee, self.knee) * (beyond + 1)

    def slopes(self, standard: Array) -> Array:
        """Return the derivatives of `apply`."""
        within = clip_slopes(standard, self.low, self.high)
        return within * self.knee / np.maximum(np.abs(standard), self.knee)


def clip_slopes(values: Array, low: Array | float, high: Array | float) -> Array:
    """Return the derivatives of `np.clip`, and at each corner the mean of its two sides.

    Corners are not rare, since they are values of the training rows.
    """
    inside = np.minimum(values - low, high - values)
    return np.where(np.abs(inside) < _CORNER, 0.5, inside > 0)


def _rounding(values: Array) -> Array:
    """Return the spread that rounding alone could give to values of this size."""
    return np.maximum(4 * np.spacing(np.abs(values)), 1e-300)


def _deviation(values: Array) -> Array:
    """Return each row's standard deviation, without its NaNs."""
    present = values == values
    counts = np.count_nonzero(present, axis=1)
    values = values if present.all() else np.where(present, values, 0)
    mean = values.sum(axis=1) / counts
    return np.sqrt(np.einsum("ij,ij->i", values, values) / counts - mean**2)


def quantiles(ordered: Array, shares: Array) -> Array:
    """Pick order statistics of each row, never its extremes: either may be a wild value."""
    last = np.maximum(np.count_nonzero(ordered == ordered, axis=1, keepdims=True) - 1, 0)
    margin = np.where(last >= _FEW - 1, np.maximum(_TAIL * last, 1), 0)
    ranks = np.rint(np.minimum(np.maximum(shares * last, margin), last - margin)).astype(np.intp)
    picked = ordered[np.arange(len(ordered))[:, None], ranks]
    return np.where(picked == picked, picked, 0.0)


SCHEMA = Record(Scaling, center=FLOATS, scale=FLOATS, low=FLOATS, high=FLOATS, knee=NUMBER)
