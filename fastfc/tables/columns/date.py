"""Columns of dates and times."""

import math
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from fastfc import _validation as checks
from fastfc._typing import Array
from fastfc.storage.schema import FLOATS, NUMBER, TEXT, ListOf, Schema, require
from fastfc.tables import zones
from fastfc.tables.cells import Cells
from fastfc.tables.columns import measure
from fastfc.tables.columns.base import ColumnSurvey
from fastfc.tables.columns.measure import Measure
from fastfc.tables.dates import moments
from fastfc.tables.dates.shapes import ORDERS
from fastfc.tables.dates.survey import DateSurvey, survey_dates
from fastfc.tables.text.blanks import is_missing
from fastfc.tables.values import Form, Values, form_of, is_single

_PERIODS = {86400.0: "time of day", 86400.0 * 7: "time of week", 86400 * 365.2425: "time of year"}
_ORDER_NAMES = {"": "", "dmy": ", day first", "mdy": ", month first", "ymd": ", year first"}


@dataclass
class Date(Measure):
    """The seconds since 1970 on the clock of `zone`, and their remainders by each of `periods`.

    The zone is "" if training gave none. It is ahead of UTC by `offsets`, which change at the
    `transitions`. Text such as 01/02/2024 is read in `order`.
    """

    kind, form = "date", Form.DATE
    keys: ClassVar[dict[str, Schema]] = Measure.keys | {
        "periods": ListOf(NUMBER),
        "order": TEXT,
        "zone": TEXT,
        "transitions": FLOATS,
        "offsets": FLOATS,
    }

    periods: list[float] = field(default_factory=list)
    order: str = ""
    zone: str = ""
    transitions: Array = field(default_factory=lambda: np.empty(0))
    offsets: Array = field(default_factory=lambda: np.zeros(1))

    def __post_init__(self) -> None:
        checks.choice("order", self.order, ("", *ORDERS))
        require(all(0 < period < math.inf for period in self.periods), "a phase has no period")
        require(len(self.phases) == len(self.periods), "a phase is given twice")
        require(
            len(self.offsets) == len(self.transitions) + 1
            and (np.diff(self.transitions) > 0).all(),
            "the zone does not have an offset on each side of each transition",
        )

    @staticmethod
    def survey(cells: Cells) -> DateSurvey | None:
        """Read the dates in each order."""
        return survey_dates(cells)

    @classmethod
    def is_certain(cls, survey: ColumnSurvey) -> bool:
        """Tell whether nearly all rows are dates."""
        dates = survey.evidence.get(cls.kind)
        return dates is not None and dates.rows >= measure.CERTAIN * survey.filled

    @classmethod
    def settle(cls, survey: ColumnSurvey, linear: bool) -> Date | None:
        """Take dates, with the time of day, week and year where they cover two such periods."""
        shapes = [shape for shape in survey.shapes if moments.is_date(shape)]
        if not shapes:
            return None
        dates: DateSurvey = survey.evidence[cls.kind]
        reading = dates.readings[dates.best_orders()[0]]
        invalid = sum(survey.shapes[shape] for shape in shapes) - dates.rows
        if (strays := measure.find_strays(survey, shapes, invalid)) is None:
            odd = reading.invalid[0] if invalid > 0 else None
            measure.refuse_mixture(survey, "dates", dates.rows, shapes, odd)
            return None
        span, zone = 0 if linear else reading.high - reading.low, reading.zone()
        periods = [period for period in _PERIODS if span >= 2 * period]
        order, clock = dates.order(survey.label), zones.transitions_of(zone or "UTC")
        return cls([*strays, *reading.invalid], periods, order, zone, *clock)

    @property
    def phases(self) -> dict[str, float]:
        """The periods, each under its name."""
        return {_PERIODS.get(period, f"time in {period} s"): period for period in self.periods}

    def read_array(self, cells: Cells) -> Array:
        """Return the time on the training zone's clock, for NumPy's dates."""
        seconds = moments.array_seconds(cells.array)
        if not cells.zone:
            return seconds
        if not self.zone:
            times = seconds[None, ~np.isnan(seconds)]
            self._refuse_zone(cells, zones.offsets_at(times, *zones.transitions_of(cells.zone)))
        return self.from_export(seconds[None])[0]

    def read_values(self, cells: Cells, values: Values) -> Array:
        """Return the time on the training zone's clock, for each distinct value."""
        order = self.order if moments.needs_order(cells) else ""
        if not order and moments.needs_order(cells) and (dates := survey_dates(cells)):
            order = dates.order(cells.label)
        seconds, offsets, *_ = moments.read_moments(values, order)
        if offsets is None:
            return seconds
        if not self.zone:
            self._refuse_zone(cells, offsets[cells.used])
        return np.where(np.isnan(offsets), seconds, self.from_export(seconds[None])[0])

    def read_value(self, value: Any) -> float | None:
        """Return the time of one Python value on the training zone's clock."""
        if isinstance(value, str):
            seconds, offset = moments.moment_of_text(value, self.order)
        elif is_single(value) and is_missing(value):
            return math.nan
        elif form_of(value) is Form.DATE:
            seconds, offset = moments.moment_of(value)
        else:
            return None
        if math.isnan(seconds):
            return None
        if math.isnan(offset):
            return seconds
        if offset and not self.zone:
            return None
        transitions, offsets = self._clock
        return seconds + offsets[bisect_right(transitions, seconds)]

    def from_export(self, numbers: Array) -> Array:
        """Return the time on the training zone's clock, given a matrix of Unix seconds."""
        if len(self.transitions):
            return numbers + zones.offsets_at(numbers, self.transitions, self.offsets)
        return numbers + self.offsets[0] if self.offsets[0] else numbers

    def held(self) -> str:
        """Say what the column held in training."""
        return f"dates{_ORDER_NAMES[self.order]}{',' if self.order else ''}"

    def describe(self) -> str:
        """Say how the column is read."""
        zone = f", on the clock of {self.zone}" if self.zone else ""
        return f"dates{_ORDER_NAMES[self.order]}{zone}{self.describe_strays()}"

    def _refuse_zone(self, cells: Cells, offsets: Array) -> None:
        if (abs(offsets) > 0).any():
            raise ValueError(
                f"{cells.label} had no time zone in training, so a time with one could be taken on "
                "its own clock or in UTC: drop the zone, as with tz_localize(None) or "
                "tz_convert(None)"
            )

    @cached_property
    def _clock(self) -> tuple[list[float], list[float]]:
        return self.transitions.tolist(), self.offsets.tolist()
