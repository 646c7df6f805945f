"""Durations and times of day as text: "2 days", "1 days 02:00:00", "17:30" and "5:30 PM"."""

import datetime
import re
from functools import lru_cache
from typing import Any

import numpy as np

from fastfc.tables.text import layouts
from fastfc.tables.text.layouts import Layout

_DURATION = re.compile(
    r"""\s*(?:(?P<minus>-)?(?P<days>1{1,7})\ days?,?\s*)?
    (?:\+?(?P<hours>1{1,4}):(?P<minutes>11)(?::(?P<seconds>11)(?:\.(?P<fraction>1{1,6})1*)?)?
    \s*(?:(?P<meridiem>[ap])\.?m\.?)?)?\s*""",
    re.VERBOSE | re.IGNORECASE,
)
_FIELDS = {
    "days": layouts.DAY,
    "hours": layouts.HOUR,
    "minutes": layouts.MINUTE,
    "seconds": layouts.SECOND,
    "fraction": layouts.MICROSECOND,
}


@lru_cache(maxsize=1 << 13)
def duration_layout(shape: str) -> Layout | None:
    """Return where the fields of a duration stand in a shape, or None if it is no duration."""
    found = _DURATION.fullmatch(shape.replace("0", "1"))
    if found is None or not shape.strip():
        return None
    digits = []
    for name, field in _FIELDS.items():
        start, end = found.span(name)
        last = start + 5 if name == "fraction" else end - 1  # the place of the units
        sign = -1 if name == "days" and found["minus"] else 1
        for at in range(start, end):
            digits.append((layouts.byte_position(shape, at), field, sign * 10 ** (last - at)))
    return Layout((0,) * len(layouts.FIELDS), tuple(digits), (found["meridiem"] or "").lower())


def duration_seconds(value: Any) -> float:
    """Return the seconds in a duration, or from midnight to a time of day."""
    if isinstance(value, datetime.time):
        whole = 3600 * value.hour + 60 * value.minute + value.second
        return whole + value.microsecond / layouts.MICROSECONDS
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    return value.total_seconds()
