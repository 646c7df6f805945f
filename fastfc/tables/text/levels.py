"""The spellings of a category's level, in whatever type it comes."""

import contextlib
import datetime
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np

_DECIMAL = r"[-+]?(?:[0-9]{1,40}\.?[0-9]{0,40}|\.[0-9]{1,40})(?:e[-+]?[0-9]{1,2})?"
_NUMBER = re.compile(_DECIMAL)
_INTERVAL = re.compile(rf"([(\[])({_DECIMAL}|-?inf), ({_DECIMAL}|-?inf)([)\]])")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_DAYS = re.compile(r"(-?\d+) days?(?:,? \+?(\d\d?):(\d\d:\d\d(?:\.\d+)?))?")
_TYPED_STARTS = frozenset("0123456789+-.([")
_UNSEEN = dict.fromkeys(map(ord, "\0\xad\u200b\u200e\u200f\u2060\ufeff"))
_DATE_UNITS = ("D", "s", "ms", "us", "ns")


def spell(value: Any) -> str:
    """Return the text of a value."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, np.timedelta64):
        value = value.astype("timedelta64[us]").item()
    if isinstance(value, datetime.timedelta):  # as pandas writes it
        rest = datetime.datetime.min + datetime.timedelta(0, value.seconds, value.microseconds)
        return f"{value.days} days {'+' * (value.days < 0)}{rest.time()}"
    return spell_plainly(value)


def spell_plainly(value: Any) -> str:
    """Return what `str` does, but 3 for 3.0: one gap turns a column of integers into floats."""
    if isinstance(value, (float, np.floating)) and float(value).is_integer():
        return str(int(value))
    return str(value)


def tidy(text: str) -> str:
    """Return a text in one Unicode form, without padding, runs of spaces or unseen marks."""
    if not text.isprintable():
        text = text.translate(_UNSEEN)
    return " ".join(unicodedata.normalize("NFKC", text).split())


def match_key(text: str) -> str:
    """Return what the spellings of one level share, in any case and after any change of type."""
    key = (text if text.isalnum() and text.isascii() else tidy(text)).casefold()
    if key[:1] not in _TYPED_STARTS:
        return key
    if _NUMBER.fullmatch(key):
        return _number_key(key)
    if found := _INTERVAL.fullmatch(key):
        return f"{found[1]}{_number_key(found[2])}, {_number_key(found[3])}{found[4]}"
    if found := _DAYS.fullmatch(key):
        return f"{found[1]} days {int(found[2] or 0):02}:{found[3] or '00:00'}"
    if moment := _moment(key):
        return str(moment)
    return key


def other_spellings(level: str) -> Iterator[str]:
    """Yield what `str` makes of a level that has come back in another type, case or form."""
    key = match_key(level)
    yield from (key, level.strip(), level.lower(), level.upper(), level.title())
    yield from (unicodedata.normalize(form, level) for form in ("NFC", "NFD"))
    if _NUMBER.fullmatch(key):
        yield from (str(float(level if _NUMBER.fullmatch(level) else key)), str(float(key)))
        if "." in key:
            yield str(float(np.float32(key)))
    elif found := _INTERVAL.fullmatch(key):
        yield f"{found[1]}{float(found[2])}, {float(found[3])}{found[4]}"
    elif found := _DAYS.fullmatch(key):
        yield f"{found[1]} days"
        yield f"{found[1]} day{'s' * (abs(int(found[1])) != 1)}, {int(found[2])}:{found[3]}"
    elif moment := _moment(key):
        yield moment.isoformat()
        if moment.tzinfo is None:
            yield from (str(np.datetime64(moment, unit)) for unit in _DATE_UNITS)  # type: ignore[call-overload]


def _number_key(text: str) -> str:
    """Fractions are rounded to float32, in which they may come back."""
    if text.lstrip("+-").isdigit():
        return str(int(text))
    number = float(text)
    return str(int(number)) if number.is_integer() else str(np.float32(number))


def _moment(key: str) -> datetime.datetime | None:
    if _DATE.match(key):
        with contextlib.suppress(ValueError, OverflowError):
            moment = datetime.datetime.fromisoformat(key.upper())
            return moment.astimezone(datetime.UTC) if moment.tzinfo else moment
    return None
