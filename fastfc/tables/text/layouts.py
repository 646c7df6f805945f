"""Where the year, the hour and the other fields stand in the texts of one shape."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastfc._typing import Array
from fastfc.tables.native._cells import Texts, read_fields

YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, MICROSECOND, OFFSET = FIELDS = range(8)
MICROSECONDS = 1_000_000


class Layout(NamedTuple):
    """Each field is its constant, plus a weight times each of its `digits`: (byte, field, weight).

    `meridiem` is "a" or "p" on a clock of twelve hours. A text is `aware` if it gives its offset
    from UTC, and may name a `zone` with or without that.
    """

    constants: tuple[int, ...]
    digits: tuple[tuple[int, int, int], ...] = ()
    meridiem: str = ""
    short_year: bool = False
    aware: bool = False
    zone: str = ""


UNREAD = Layout(tuple(-1 if field == MINUTE else 0 for field in FIELDS))  # is never a valid time


def fields_of(texts: Texts, shapes: Array, layouts: Sequence[Layout]) -> Array:
    """Return a row for each field, given each text's shape and each shape's layout."""
    constants = np.array([layout.constants for layout in layouts], np.int32)
    digits = np.array([digit for layout in layouts for digit in layout.digits], np.int32)
    starts = np.cumsum([0, *(len(layout.digits) for layout in layouts)], dtype=np.intp)
    fields = read_fields(
        texts, shapes, constants.reshape(-1, len(FIELDS)), starts, digits.reshape(-1, 3)
    )
    if any(layout.meridiem for layout in layouts):
        half, hour = np.array([layout.meridiem for layout in layouts])[shapes], fields[HOUR]
        fields[HOUR] = np.where((half != "") & (hour <= 12), hour % 12 + 12 * (half == "p"), hour)
    return fields


def seconds_of(days: Array, fields: Array) -> Array:
    """Return the seconds in whole days and a time of day, or NaN where that is no time."""
    minute, second = fields[MINUTE], fields[SECOND]
    whole = 86400.0 * days + (3600 * fields[HOUR] + 60 * minute + second - fields[OFFSET])
    whole[(minute < 0) | (minute > 59) | (second > 60)] = np.nan  # 60 is a leap second
    if fields[MICROSECOND].any():
        return (whole * MICROSECONDS + fields[MICROSECOND]) / MICROSECONDS
    return whole


def byte_position(shape: str, at: int) -> int:
    """Return where a character of a shape starts in UTF-8."""
    return len(shape[:at].encode())
