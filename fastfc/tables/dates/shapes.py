"""Dates as text. dateutil parses each shape, and the texts of that shape follow its layout."""

import datetime
import re
from functools import cache, lru_cache

import numpy as np

from fastfc._typing import Array
from fastfc.tables import zones
from fastfc.tables.text.layouts import (
    DAY,
    FIELDS,
    HOUR,
    MONTH,
    OFFSET,
    YEAR,
    Layout,
    byte_position,
    seconds_of,
)

ORDERS = ("dmy", "mdy", "ymd")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"11?(?:st|nd|rd|th|\.)?"
# dateutil finds a date in almost anything, so it is given only what has a year and a month.
_DATE = re.compile(
    rf"""\s*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ +)?
    (?: 1111(?P<mark>[-/.])11?(?P=mark)11?
      | (?P<numeric>11?(?P<other_mark>[-/.])11?(?P=other_mark)(?:1111|11))
      | {_DAY}[-/ ]?{_MONTH},?[-/ ]?(?:1111|11)
      | {_MONTH}[-/ ]+{_DAY},?[-/ ](?:1111|11)
      | 1111[-/ ]{_MONTH}[-/ ]11?
      | 1111[-/]11 | 11/1111 | {_MONTH}[- ]1111
      | (?P<quarter>1111-?q1)
      | 1{{8}}(?=t) )
    (?: (?:t|,?\ +(?:at\ )?)
        (?:11?:11(?::11(?:[.,]1+)?)?|(?<=t)(?:11){{1,3}})
        \ *(?P<meridiem>[ap]\.?m\.?(?![a-z]))?
        \ *(?P<name>[a-z]{{1,5}}(?![a-z/]))?\ *(?P<offset>[-+](?:11?(?::11)?|1111))?
        \ *(?P<place>[\[(]?[a-z][-/\w]+[\])]?)?
      | (?P<zulu>z)
    )?\s*""",
    re.VERBOSE | re.IGNORECASE,
)
_PLAIN = str.maketrans("0年月日\xa0\N{NARROW NO-BREAK SPACE}", "1--   ")
_FIRST_OF_MONTH = datetime.datetime(2000, 1, 1)
_LAST_SHORT_YEAR = 2068  # as in POSIX, a year of 69 is 1969


@lru_cache(maxsize=1 << 13)
def orders_of(shape: str) -> tuple[str, ...]:
    """Return the orders that a shape leaves open: ("",) if it has just one, () if it is no date."""
    found = _DATE.fullmatch(shape.translate(_PLAIN))
    if found is None or not found["numeric"]:
        return () if found is None else ("",)
    return ORDERS if re.fullmatch(r"11\D.*\D11", found["numeric"]) else ORDERS[:2]


@lru_cache(maxsize=1 << 13)
def date_layout(shape: str, order: str) -> Layout | None:
    """Return the layout of a shape in one of its orders, or None if that makes no date."""
    found = _DATE.fullmatch(shape.translate(_PLAIN))
    assert found is not None
    text = found.string
    if found["quarter"]:
        return _quarter_layout(*(byte_position(shape, at) for at in found.span("quarter")))
    for start, end in map(found.span, ("meridiem", "name", "place", "zulu")):
        text = text[:start] + " " * (end - start) + text[end:] if start >= 0 else text
    try:
        constants, digits = _probe(text, order)
    except ValueError, OverflowError:
        return None
    aware, name = bool(found["offset"]), (found["place"] or found["name"] or "").strip("[]()")
    zone = name if "/" in name and zones.exists(name) else ""
    if name and not zone and not aware:
        if (offset := zones.abbreviation_offset(name)) is None:
            return None
        constants[OFFSET], aware = offset, True
    short_year = sum(field == YEAR for _, field, _ in digits) == 2
    constants[YEAR] = 2000 * short_year
    digits = [(byte_position(shape, at), field, weight) for at, field, weight in digits]
    meridiem = (found["meridiem"] or "")[:1].lower()
    return Layout(tuple(constants), tuple(digits), meridiem, short_year, aware, zone)


def date_seconds(fields: Array, short_years: Array | None) -> Array:
    """Return the Unix seconds of each date, or NaN where its fields make none."""
    year, month, day = fields[YEAR], fields[MONTH], fields[DAY]
    if short_years is not None:
        year = np.where(short_years & (year > _LAST_SHORT_YEAR), year - 100, year)
    starts, months = _month_starts(), 12 * year + month - 1
    days = starts.take(months, mode="clip") + (day - 1)
    seconds = seconds_of(days, fields)
    valid = (year > 0) & (month > 0) & (month <= 12) & (day > 0) & (fields[HOUR] <= 24)
    seconds[~valid | (days >= starts[1:].take(months, mode="clip"))] = np.nan
    return seconds


@cache
def _month_starts() -> Array:
    """The days from 1970 to the start of each month, from the year 0 to 9999."""
    months = np.arange("0000-01", "10000-02", dtype="datetime64[M]")
    return months.astype("datetime64[D]").astype(np.int32)


def _quarter_layout(start: int, end: int) -> Layout:
    """pandas writes a quarter as 2024Q1, which dateutil does not know."""
    year = [(start + at, YEAR, 10 ** (3 - at)) for at in range(4)]
    constants = {MONTH: -2, DAY: 1}
    return Layout(tuple(constants.get(field, 0) for field in FIELDS), (*year, (end - 1, MONTH, 3)))


def _probe(text: str, order: str) -> tuple[list[int], list[tuple[int, int, int]]]:
    """Parse a shape, whose ones make a valid date, and see what a change of each digit does."""
    base = _parse(text, order)
    constants, digits = base.copy(), []
    for run in re.finditer("1+", text):
        step = -1 if len(run[0]) > 1 else 1  # no day or month is 0
        for at in range(*run.span()):
            changed = _parse(f"{text[:at]}{1 + step}{text[at + 1 :]}", order)
            for field, (old, new) in enumerate(zip(base, changed, strict=True)):
                if weight := (new - old) * step:
                    digits.append((at, field, weight))
                    constants[field] -= weight
    return constants, digits


def _parse(text: str, order: str) -> list[int]:
    from dateutil.parser import parse

    moment = parse(text, default=_FIRST_OF_MONTH, dayfirst=order == "dmy", yearfirst=order == "ymd")
    offset = moment.utcoffset() or datetime.timedelta()
    return [*moment.timetuple()[:6], moment.microsecond, int(offset.total_seconds())]
