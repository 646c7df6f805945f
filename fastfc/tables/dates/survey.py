"""What a column's dates show of their order, their span and their zone."""

from dataclasses import dataclass

import numpy as np

from fastfc._typing import Array
from fastfc.tables import zones
from fastfc.tables.cells import Cells
from fastfc.tables.dates.moments import array_seconds, is_date, needs_order, read_moments
from fastfc.tables.dates.shapes import ORDERS
from fastfc.tables.native._cells import Texts
from fastfc.tables.values import Values

_INSTANTS = 256  # are kept for each offset, to find a zone by
_INVALID_TEXTS = 100  # are kept, to be taken as missing
_MOST_DAYS = 20  # different days of the month, which a year of two digits seldom reaches


@dataclass
class Reading:
    """What a column's dates come to in one order.

    Attributes:
        rows: those that are valid.
        low, high: the first and the last time.
        zones: those that are named.
        instants: a few of the times that have each offset from UTC.
        days: the days of the month that occur, where the order is open.
        invalid: a few texts that have the shape of a date, and are none.
    """

    rows: int
    low: float
    high: float
    zones: frozenset[str]
    instants: dict[int, Array]
    days: frozenset[int] = frozenset()
    invalid: tuple[str, ...] = ()

    def merge(self, other: Reading) -> Reading:
        """Return the reading of both parts."""
        instants = self.instants | other.instants
        for offset in self.instants.keys() & other.instants.keys():
            instants[offset] = _thinned(np.append(self.instants[offset], other.instants[offset]))
        return Reading(
            self.rows + other.rows,
            min(self.low, other.low),
            max(self.high, other.high),
            self.zones | other.zones,
            instants,
            self.days | other.days,
            tuple(sorted({*self.invalid, *other.invalid})[:_INVALID_TEXTS]),
        )

    def zone(self) -> str:
        """Name the zone whose clock the times are on, or return "" if they give none."""
        if self.zones:
            return min(self.zones) if len(self.zones) == 1 else "UTC"
        return zones.zone_with(self.instants) if self.instants else ""


@dataclass
class DateSurvey:
    """A column's reading in each order, and the rows that are valid in any.

    If `is_open`, some dates depend on the order. `doubts` has, for a pair of orders, a text that
    is another date in each.
    """

    readings: dict[str, Reading]
    rows: int
    is_open: bool
    doubts: dict[tuple[str, str], str]

    def merge(self, other: DateSurvey) -> DateSurvey:
        """Return the survey of both parts."""
        readings = {order: own.merge(other.readings[order]) for order, own in self.readings.items()}
        is_open, doubts = self.is_open or other.is_open, other.doubts | self.doubts
        return DateSurvey(readings, self.rows + other.rows, is_open, doubts)

    def best_orders(self) -> list[str]:
        """Return the orders that the dates do not rule out."""
        most = max(reading.rows for reading in self.readings.values())
        best = [order for order in ORDERS if self.readings[order].rows == most]
        if "ymd" in best and len(best) > 1:
            # 25/03/21 fits both ways, but the days vary more than the years do.
            first, last = (len(self.readings[order].days) for order in ("ymd", best[0]))
            if max(first, last) >= max(_MOST_DAYS, 1.5 * min(first, last)):
                return ["ymd"] if first > last else best[:-1]
        return best

    def order(self, label: str) -> str:
        """Return the one order that fits, or "" if none is needed. Raise if the dates leave two."""
        if not self.is_open:
            return ""
        best = self.best_orders()
        reading = self.readings[best[0]]
        remedy = "convert it first, as pandas.to_datetime does with format="
        if reading.rows < self.rows:
            raise ValueError(
                f"{label} has dates with the day first and others with the month first, such as "
                f"{reading.invalid[0]!r}: write them in one way, or {remedy}"
            )
        for pair, text in self.doubts.items():
            if set(pair) <= set(best):
                dates = (read_moments(Values(Texts([text])), order).seconds[0] for order in pair)
                one, other = (np.datetime64(int(at), "s").astype("datetime64[D]") for at in dates)
                raise ValueError(
                    f"{label} has {text!r}, which could be {one} or {other}: {remedy}, "
                    "or name it in categorical="
                )
        return best[0]


def survey_dates(cells: Cells) -> DateSurvey | None:
    """Survey those cells that are dates, if any are."""
    if not any(map(is_date, cells.shapes[0])):
        return None
    if cells.values is None:
        times, names = array_seconds(cells.array), frozenset([cells.zone]) - {""}
        reading = Reading(cells.filled, np.nanmin(times), np.nanmax(times), names, {})
        return DateSurvey(dict.fromkeys(ORDERS, reading), cells.filled, False, {})
    if not needs_order(cells):
        reading = _reading(cells, cells.values, "")
        return DateSurvey(dict.fromkeys(ORDERS, reading), reading.rows, False, {})
    readings = {order: _reading(cells, cells.values, order) for order in ORDERS}
    seconds = {order: read_moments(cells.values, order).seconds[cells.used] for order in ORDERS}
    doubts = {}
    for one, other in (("dmy", "mdy"), ("dmy", "ymd"), ("mdy", "ymd")):
        for at in cells.used[abs(seconds[one] - seconds[other]) > 0][:1]:
            doubts[one, other] = cells.values[at]
    valid = ~np.isnan(np.fmin.reduce(list(seconds.values())))
    return DateSurvey(readings, int(cells.counts[cells.used] @ valid), True, doubts)


def _reading(cells: Cells, values: Values, order: str) -> Reading:
    moments = read_moments(values, order)
    unread, present = np.isnan(moments.seconds), cells.counts > 0
    valid = present & ~unread
    seconds = moments.seconds[valid]
    low, high = seconds.min(initial=np.inf), seconds.max(initial=-np.inf)
    reading = Reading(int(cells.counts.sum(where=valid)), low, high, moments.zones, {})
    if moments.offsets is not None:
        offsets = moments.offsets[valid]
        for offset in np.unique(offsets[~np.isnan(offsets)]):
            reading.instants[int(offset)] = _thinned(seconds[offsets == offset])
    if moments.days is not None:
        reading.days = frozenset(np.flatnonzero(np.bincount(moments.days[valid])).tolist())
    if (suspects := np.flatnonzero(present & unread)).size:
        dated = np.array([is_date(shape) for shape in values.shapes])[values.shape_codes[suspects]]
        reading.invalid = tuple(values.take(suspects[dated][:_INVALID_TEXTS]))
    return reading


def _thinned(instants: Array) -> Array:
    return np.sort(instants)[:: len(instants) // _INSTANTS + 1].copy()
