"""Time zones, by the names that `zoneinfo` and Arrow give them: "Europe/Paris" or "+01:00"."""

import datetime
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import pairwise

import numpy as np

from fastfc._typing import Array

# Where several zones fit an abbreviation or some offsets, the first of these is taken.
_LIKELIEST = (
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("Europe/London", "Europe/Paris", "Europe/Athens"),
    *("Asia/Kolkata", "Asia/Tokyo", "Australia/Sydney", "Pacific/Auckland"),
)
_YEARS = (1900, 2100)  # a zone's changes are listed between these
_WEEK = 7 * 86400  # an offset that lasts less long may be missed
_SEASONS = (datetime.datetime(2024, 1, 15), datetime.datetime(2024, 7, 15))
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


def exists(name: str) -> bool:
    """Tell whether there is a zone of this name."""
    try:
        zone_named(name)
    except ValueError, LookupError, OSError:
        return False
    return True


def zone_named(name: str) -> datetime.tzinfo:
    """Return the zone of a name."""
    import zoneinfo

    if name.startswith(("+", "-")):
        return datetime.datetime.strptime(name, "%z").tzinfo or datetime.UTC
    return datetime.UTC if name == "UTC" else zoneinfo.ZoneInfo(name)


def name_of(zone: datetime.tzinfo) -> str:
    """Return the name of a zone, or "" if it does not tell."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)  # zoneinfo's, or pytz's
    fixed = zone.utcoffset(None)
    return name or ("" if fixed is None else _fixed_name(int(fixed.total_seconds())))


@cache
def abbreviation_offset(abbreviation: str) -> int | None:
    """Return the seconds by which a time such as CEST is ahead of UTC, or None if it is unknown."""
    if abbreviation.upper() in ("Z", "UTC", "GMT"):
        return 0
    for name in _all_names():
        for season in _SEASONS:
            moment = season.replace(tzinfo=zone_named(name))
            if moment.tzname() == abbreviation.upper():
                return _offset_at(zone_named(name), moment.timestamp())
    return None


def zone_with(instants: Mapping[int, Array]) -> str:
    """Name a zone that had each offset at its instants. Times from many places get UTC."""
    if len(instants) == 1:
        return _fixed_name(*instants)
    seen = [(at, offset) for offset, own in instants.items() for at in _in_years(own).tolist()]
    for name in _all_names():
        zone = zone_named(name)
        if all(_offset_at(zone, at) == offset for at, offset in seen):
            return name
    return "UTC"


@cache
def transitions_of(name: str) -> tuple[Array, Array]:
    """Return the instants at which a zone's offset changes, and the offsets around them."""
    zone = zone_named(name)
    if (fixed := zone.utcoffset(None)) is not None:
        return np.empty(0), np.array([fixed.total_seconds()])
    weeks = [(at, _offset_at(zone, at)) for at in range(*_span(), _WEEK)]
    changes, offsets = [], [weeks[0][1]]
    for (start, old), (end, new) in pairwise(weeks):
        if new != old:
            seconds = range(start, end + 1)
            changes.append(
                start + bisect_left(seconds, True, key=lambda at: _offset_at(zone, at) != old)
            )
            offsets.append(new)
    return np.array(changes, float), np.array(offsets, float)


def offsets_at(seconds: Array, transitions: Array, offsets: Array) -> Array:
    """Return a zone's offset at each of a matrix of Unix times. The exports trace this."""
    positions = np.searchsorted(transitions, seconds, side="right")
    return np.take_along_axis(offsets[None], positions, axis=1)


def offsets_on_clock(clock: Array, name: str) -> Array:
    """Return a zone's offset when its clock shows each time. A time shown twice is the first."""
    transitions, offsets = transitions_of(name)
    return offsets[np.searchsorted(transitions + offsets[:-1], clock, side="right")]


def _fixed_name(offset: int) -> str:
    hours, minutes = divmod(abs(offset) // 60, 60)
    return (
        f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}" if 0 < abs(offset) < 86400 else "UTC"
    )


def _all_names() -> Iterator[str]:
    import zoneinfo

    yield from _LIKELIEST
    yield from sorted(name for name in zoneinfo.available_timezones() if "/" in name)


def _span() -> tuple[int, int]:
    first, last = (int(_EPOCH.replace(year=year).timestamp()) for year in _YEARS)
    return first, last


def _in_years(instants: Array) -> Array:
    first, last = _span()
    return instants[(instants >= first) & (instants < last)]


def _offset_at(zone: datetime.tzinfo, instant: float) -> int:
    offset = (_EPOCH + datetime.timedelta(0, instant)).astimezone(zone).utcoffset()
    return int(offset.total_seconds()) if offset else 0
