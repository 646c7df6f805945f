"""A column's values as the model read them, in forms that can be drawn and written."""

from datetime import timedelta
from typing import NamedTuple

import numpy as np

from fastfc._matrices import dense_part, is_sparse
from fastfc._typing import Array, Matrix
from fastfc.encoding import DenseEncoding
from fastfc.plot.style import shortened
from fastfc.predictor.predictor import Predictor

_MISSING, _UNKNOWN = "(missing)", "(unknown)"
_DIGITS = 4
_TIME_UNITS = {"days": 86400, "hours": 3600, "minutes": 60}


class Values(NamedTuple):
    """`numbers` are NaN where missing, seconds for times, and positions in `levels` for those."""

    kind: str
    numbers: Array
    levels: list[str]

    def on_an_axis(self) -> tuple[Array, str]:
        """Return the numbers or the dates, and their unit if they are durations."""
        if self.kind == "date":
            return self.numbers.astype("datetime64[s]"), ""
        if self.kind != "duration":
            return self.numbers, ""
        longest = np.fmax.reduce(np.abs(self.numbers))
        unit = next((name for name, size in _TIME_UNITS.items() if longest > 3 * size), "seconds")
        return self.numbers / _TIME_UNITS.get(unit, 1), unit

    def text(self, row: int) -> str:
        """Write one of the values."""
        value = self.numbers[row]
        if np.isnan(value):
            return _MISSING
        if self.kind == "category":
            return self.levels[int(value)]
        if self.kind == "date":
            moment = np.datetime64(round(value), "s")
            return np.datetime_as_string(moment, "auto").replace("T", " ")
        if self.kind == "duration":
            return "-" * bool(value < 0) + str(
                timedelta(seconds=round(abs(value), max(decimals(value), 0)))
            )
        whole = value % 1 == 0 and abs(value) < 1e5  # a year or a code has no thousands mark
        return f"{value:.0f}" if whole else written(value, decimals(value))


def values_of(predictor: Predictor, prepared: Matrix, column: int) -> Values | None:
    """Return a column of prepared rows, or None if its cells are words or vectors."""
    reader, kind = predictor.reader, predictor.reader.kinds[column]
    if kind in ("words", "vector"):
        return None
    if kind == "category":
        at = int(np.searchsorted(reader.category_columns, column))
        levels = shortened([*(level or _MISSING for level in reader.levels[at]), _UNKNOWN])
        return Values(
            kind, _column(prepared, len(reader.number_columns) + at) % len(levels), levels
        )
    at = int(np.searchsorted(reader.plain_columns, column))
    numbers = _column(prepared, at)
    if isinstance(predictor.encoding, DenseEncoding):
        numbers[
            numbers == predictor.encoding.sentinels.for_each(len(reader.number_columns))[at]
        ] = np.nan
    return Values(kind, numbers, [])


def decimals(size: float) -> int:
    """Return the decimal places that show a number of this size well."""
    return _DIGITS - 1 - int(np.floor(np.log10(abs(size)))) if size else 0


def written(value: float, places: int, sign: str = "") -> str:
    """Write a number with so many decimal places, or with an exponent if it is extreme."""
    if abs(places) > 8:
        return f"{value:{sign}.{_DIGITS}g}"
    text = f"{value:{sign}z,.{max(places, 0)}f}"
    return text if sign or "." not in text else text.rstrip("0").rstrip(".")


def _column(prepared: Matrix, at: int) -> Array:
    own: Matrix = dense_part(prepared)[:, at : at + 1]
    return np.array(own.toarray() if is_sparse(own) else own, np.float64).ravel()
