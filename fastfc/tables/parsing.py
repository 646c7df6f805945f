"""One column as users have it, to numbers, dates or categories."""

from __future__ import annotations

import datetime
import numbers
import re
import warnings
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastfc.tables._cells import factorize

_BLANKS = frozenset(["", "?", "-", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null"])
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_YEAR_FIRST = re.compile(r"\d{4}[-/]\d\d[-/]\d\d([ T]\d\d:\d\d[\d:.+-]*)?Z?")
# These are never read, since 1,234 and 01/02/2024 each have two meanings. They get a warning.
_QUANTITY = re.compile(r"\W{0,3}(?:[A-Z]{3}\s)?\d[\d.,'\s]{0,30}([^\d\s]{0,12}[23]?)")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_SPELT_DATE = rf"(\w+,? )?(\d\d?\W+{_MONTH}|{_MONTH}\W+\d\d?\w*)\W+\d\d"
_MOMENT = re.compile(rf"\d+([-/.])\d\d?\1\d+(\s|$)|\d\d?:\d\d|{_SPELT_DATE}", re.IGNORECASE)
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


@dataclass
class Parsed:
    """A column as float64, with NaN where it is missing.

    `kind` is "number", "date" (Unix seconds), "category" (positions in `levels`), or
    "empty" while no value has shown which.
    """

    kind: str
    values: np.ndarray
    levels: list[str] = field(default_factory=list)


def is_missing(value: Any) -> bool:
    """Tell whether a Python object is None, NaN, NaT or pandas' NA."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def read_column(name: str, raw: np.ndarray, kind: str | None = None) -> Parsed:
    """Read `raw` as the given kind, or as the kind that its values show."""
    if raw.dtype.kind == "c":
        raise TypeError(f"{name} holds complex numbers")
    if kind == "category" or raw.dtype.kind not in "biufmM":
        column = _read_objects(name, raw, kind)
    elif raw.dtype.kind == "M":
        column = Parsed("date", (raw - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    elif raw.dtype.kind == "m":
        column = Parsed("number", raw / np.timedelta64(1, "s"))
    else:
        column = Parsed("number", raw.astype(np.float64))
    if {kind, column.kind} == {"number", "date"} and not np.isnan(column.values).all():
        raise ValueError(f"{name} held {kind}s in training, but holds {column.kind}s now")
    return column


def distinct(name: str, raw: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """Return the distinct values as Python objects, and each row's position in them."""
    if raw.dtype.kind in "biufmM":
        values, codes = np.unique(raw, return_inverse=True)
        return (list(values) if raw.dtype.kind in "mM" else values.tolist()), codes
    try:
        return factorize(raw.astype(object, copy=False))
    except TypeError as error:
        raise TypeError(f"{name} must hold one plain value in each row: {error}") from None


def _read_objects(name: str, raw: np.ndarray, kind: str | None) -> Parsed:
    """Judge the distinct values, then spread the result over the rows."""
    values, codes = distinct(name, raw)
    present = [i for i, value in enumerate(values) if not is_missing(value) and value != ""]
    values, lookup = [values[i] for i in present], np.full(len(values), np.nan)
    column = _read_categories(values) if kind == "category" else _infer(name, values, kind)
    lookup[present] = column.values
    return Parsed(column.kind, lookup[codes], column.levels)


def _infer(name: str, values: list[Any], kind: str | None) -> Parsed:
    if not values:
        return Parsed("empty", np.empty(0))
    readings = _read_all(values)
    if readings is None and kind is not None:
        example = next((value for value in values if _read_value(value) is None), values[0])
        raise ValueError(f"{name} held {kind}s in training, but holds {example!r} now")
    if readings is None or (readings.kind == "empty" and kind is None):
        _warn_of_lookalikes(name, values)
        return _read_categories(values)
    if readings.kind == "number" and any(isinstance(value, str) for value in values):
        _warn(name, "holds numbers stored as text, which are read as numbers", "numeric")
    return readings


def _read_all(values: list[Any]) -> Parsed | None:
    """Read values that are all numbers or all dates, apart from blanks such as "n/a"."""
    kinds, readings = set(), []
    for value in values:
        reading = _read_value(value)
        if reading is None:
            return None
        kinds.add(reading[0])
        readings.append(reading[1])
    kinds.discard("empty")
    return None if len(kinds) > 1 else Parsed(min(kinds, default="empty"), np.array(readings))


def _read_value(value: Any) -> tuple[str, float] | None:
    """Return the kind and size of one value, or None if it has no size."""
    if isinstance(value, str):
        return _read_text(value.strip().replace("\N{MINUS SIGN}", "-"))
    if isinstance(value, np.datetime64 | np.timedelta64):
        column = read_column("X", np.array([value]))
        return column.kind, column.values[0]
    if isinstance(value, numbers.Number | np.bool_) and not isinstance(value, complex):
        return "number", float(value)  # type: ignore[arg-type]
    if isinstance(value, datetime.datetime):
        moment = value if value.tzinfo else value.replace(tzinfo=datetime.UTC)
        return "date", (moment - _EPOCH).total_seconds()
    if isinstance(value, datetime.date):
        return "date", (value - _EPOCH.date()).total_seconds()
    if isinstance(value, datetime.timedelta):
        return "number", value.total_seconds()
    if isinstance(value, datetime.time):
        return "number", 3600.0 * value.hour + 60 * value.minute + value.second
    if hasattr(value, "to_timestamp"):  # a pandas Period, which counts from its start
        return _read_value(value.to_timestamp())
    return None


def _read_text(text: str) -> tuple[str, float] | None:
    if text.lower() in _BLANKS:
        return "empty", np.nan
    if _NUMBER.fullmatch(text):
        return "number", float(text)
    if _YEAR_FIRST.fullmatch(text):
        try:
            return _read_value(datetime.datetime.fromisoformat(text.replace("/", "-")))
        except ValueError:
            return None
    return None


def _warn_of_lookalikes(name: str, values: list[Any]) -> None:
    """Warn if most values are dates, or numbers in one or two units (unlike 1st, 2nd and 3rd)."""
    texts = [str(value).strip() for value in values[:200]]
    texts = [text for text in texts if text.lower() not in _BLANKS]
    units = Counter(found[1] for text in texts if (found := _QUANTITY.fullmatch(text)))
    if sum(bool(_MOMENT.match(text)) for text in texts) > 2 * len(texts) / 3:
        looks, wanted = "dates or times", "date"
    elif sum(count for _, count in units.most_common(2)) > 2 * len(texts) / 3:
        looks, wanted = "numbers", "numeric"
    else:
        return
    example = next((text for text in texts if _read_value(text) is None), texts[0])
    _warn(name, f"looks like {looks}, but text such as {example!r} makes it categories", wanted)


def _warn(name: str, fact: str, wanted: str) -> None:
    column = re.sub(r"^\w+ \d+: ", "", name)  # without "chunk 7: ", so that it is shown only once
    advice = f"give it a {wanted} or a categorical type to say which it is"
    warnings.warn(f"{column} {fact}; {advice}", stacklevel=3)


def _read_categories(values: list[Any]) -> Parsed:
    levels, codes = factorize(np.array([_level(value) for value in values], dtype=object))
    return Parsed("category", codes.astype(np.float64), levels)


def _level(value: Any) -> str:
    # One missing value turns a column of integers into floats; 3.0 is still level "3".
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)
