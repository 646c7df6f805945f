"""A number's place among its quantiles, as piecewise-linear inputs."""

from dataclasses import dataclass

import numpy as np

from fastfc._typing import Array
from fastfc.encoding.transforms.scaling import Scaling, clip_slopes, quantiles
from fastfc.storage.schema import FLOATS, INTEGERS, Record, require

_ROWS_PER_BIN = 20
_NARROWEST = 1e-9  # deviations
_CROWDED = 0.5  # a value that has this share of a column would leave the others few bins


@dataclass(eq=False)
class Bins:
    """Each rises from 0 at `start`, with this `slope`, to 1, along one standardised number."""

    column: Array
    start: Array
    slope: Array

    def __post_init__(self) -> None:
        same = len(self.column) == len(self.start) == len(self.slope)
        require(same, "the bins' arrays do not fit together")

    @classmethod
    def fit(cls, ordered: Array, scaling: Scaling, count: int) -> Bins:
        """Cut each row of sorted values at its quantiles, into at most `count` bins."""
        if count < 2:
            return cls(np.empty(0, np.int64), np.empty(0), np.empty(0))
        edges = quantiles(ordered, np.arange(count + 1) / count)
        common = ordered == scaling.center[:, None]  # a value that fills most rows is the median
        crowded = np.count_nonzero(common, axis=1) > _CROWDED * ordered.shape[1]
        for j in np.flatnonzero(crowded):
            others = ordered[j][~common[j]]
            own = min(count - 1, len(others) // _ROWS_PER_BIN)
            if own:
                edges[j] = scaling.center[j]
                edges[j, : own + 1] = quantiles(others[None], np.arange(own + 1) / own)
                edges[j].sort()
        edges = (edges - scaling.center[:, None]) * scaling.scale[:, None]
        widths = np.diff(edges)
        wide = widths > _NARROWEST
        wide &= wide.sum(axis=1, keepdims=True) > 1  # a lone bin would repeat the number itself
        return cls(np.nonzero(wide)[0], edges[:, :-1][wide], 1 / widths[wide])

    def apply(self, standard: Array) -> Array:
        """Return the inputs for standardised numbers."""
        return np.clip((standard[:, self.column] - self.start) * self.slope, 0.0, 1.0)

    def slopes(self, standard: Array) -> Array:
        """Return the derivative of each of `apply`'s inputs by its own number."""
        return self.slope * clip_slopes((standard[:, self.column] - self.start) * self.slope, 0, 1)


SCHEMA = Record(Bins, column=INTEGERS, start=FLOATS, slope=FLOATS)
