"""Columns of dates and times."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fastfc.storage.schema import NUMBER, ListOf, Schema, require
from fastfc.tables.cells import Cells
from fastfc.tables.columns.base import Column, ColumnSurvey

_PERIODS = (86400.0, 86400.0 * 7, 86400 * 365.2425)


@dataclass
class _Span:
    low: float
    high: float

    def merge(self, other: _Span) -> _Span:
        return _Span(np.fmin(self.low, other.low), np.fmax(self.high, other.high))


@dataclass
class Date(Column):
    """Unix seconds, and their remainders by each of `periods`."""

    kind = "date"
    keys: ClassVar[dict[str, Schema]] = {"periods": ListOf(NUMBER)}

    periods: list[float]

    def __post_init__(self) -> None:
        require(all(0 < period < np.inf for period in self.periods), "a phase has no period")

    @staticmethod
    def survey(cells: Cells) -> _Span:
        """Return the first and the last time."""
        seconds = cells.read().values
        return _Span(np.fmin.reduce(seconds), np.fmax.reduce(seconds))

    @classmethod
    def settle(cls, survey: ColumnSurvey, linear: bool, room: int) -> Date:
        """Take the time of day, week and year, where the dates cover two such periods."""
        span = survey.evidence.high - survey.evidence.low
        return cls([period for period in _PERIODS if span >= 2 * period and not linear])

    def phases(self) -> list[float]:
        """Return the periods."""
        return self.periods

    def describe(self) -> str:
        """Say how the column is read."""
        return "dates"
