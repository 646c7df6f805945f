"""A number's place among its quantiles, as piecewise-linear inputs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fastfc._typing import Array
from fastfc.encoding.transforms.scaling import Scaling, quantiles
from fastfc.storage.schema import FLOATS, INTEGERS, Record, require

_PER_COLUMN, _IN_ALL, _ROWS_PER_BIN = 20, 144, 20
_NARROWEST = 1e-9  # deviations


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
    def fit(cls, ordered: Array, scaling: Scaling, rows: int) -> Bins:
        """Cut each row of sorted values at its quantiles, as finely as `rows` can support."""
        columns = max(int(np.count_nonzero(scaling.scale)), 1)
        count = min(_PER_COLUMN, rows // (_ROWS_PER_BIN * columns), _IN_ALL // columns)
        edges = quantiles(ordered, np.linspace(0, 1, count + 1))
        edges = (edges - scaling.center[:, None]) * scaling.scale[:, None]
        widths = np.diff(edges)
        wide = widths > _NARROWEST
        wide &= wide.sum(axis=1, keepdims=True) > 1  # a lone bin would repeat the number itself
        return cls(np.nonzero(wide)[0], edges[:, :-1][wide], 1 / widths[wide])

    def apply(self, standard: Array) -> Array:
        """Return the inputs for standardised numbers."""
        return np.clip((standard[:, self.column] - self.start) * self.slope, 0.0, 1.0)


SCHEMA = Record(Bins, column=INTEGERS, start=FLOATS, slope=FLOATS)
