"""The dates and times of a column's distinct values."""

import contextlib
import datetime
import re
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastfc._typing import Array
from fastfc.tables import zones
from fastfc.tables.cells import Cells
from fastfc.tables.dates.shapes import date_layout, date_seconds, orders_of
from fastfc.tables.native._cells import Texts
from fastfc.tables.text import layouts
from fastfc.tables.values import Form, Shape, Values, form_of

_EPOCH = datetime.datetime(1970, 1, 1)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:\d\d)?)?")


class Moments(NamedTuple):
    """Unix seconds, or NaN. Where an offset from UTC is NaN, they are those of a plain clock."""

    seconds: Array
    offsets: Array | None
    zones: frozenset[str]
    days: Array | None = None


def array_seconds(array: Array) -> Array:
    """Return the Unix seconds of NumPy's dates."""
    return (array - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def moment_of(value: Any) -> tuple[float, float]:
    """Return the seconds and the offset of an object of `Form.DATE`."""
    if isinstance(value, np.datetime64):
        return float(array_seconds(value)), np.nan  # type: ignore[arg-type]
    if not isinstance(value, datetime.date):
        value = value.to_timestamp()  # a pandas Period, which counts from its start
    if not isinstance(value, datetime.datetime):
        return (value - _EPOCH.date()).total_seconds(), np.nan
    if (offset := value.utcoffset()) is None:
        return value.replace(tzinfo=datetime.UTC).timestamp(), np.nan
    return value.timestamp(), offset.total_seconds()


@lru_cache(maxsize=1 << 12)
def moment_of_text(text: str, order: str) -> tuple[float, float]:
    """Return the seconds and the offset of one text, with NaN seconds if it is no date."""
    if _ISO.fullmatch(text):  # the usual case, for which Python is much quicker
        with contextlib.suppress(ValueError):
            return moment_of(datetime.datetime.fromisoformat(text))
    seconds, offsets, *_ = _read_texts(Values(Texts([text])), order)
    return float(seconds[0]), np.nan if offsets is None else float(offsets[0])


def is_date(shape: Shape) -> bool:
    """Tell whether the values of a shape may be dates."""
    return (
        shape is Form.DATE if isinstance(shape, Form) else "11" in shape and bool(orders_of(shape))
    )


def needs_order(cells: Cells) -> bool:
    """Tell whether some of the dates leave open which number is the day."""
    return any(isinstance(s, str) and is_date(s) and orders_of(s)[0] for s in cells.shapes[0])


def read_moments(values: Values, order: str) -> Moments:
    """Read each distinct value, taking open dates in the given order."""
    if order not in values.readings:
        moments = _read_texts(values, order)
        if values.objects:
            moments = _with_objects(moments, values.objects)
        values.readings[order] = moments
    return values.readings[order]


def _layout(shape: Shape, order: str) -> layouts.Layout:
    orders = orders_of(shape) if isinstance(shape, str) and is_date(shape) else ()
    order = order if order in orders else ""
    return (order in orders and date_layout(shape.replace("0", "1"), order)) or layouts.UNREAD  # type: ignore[union-attr]


def _read_texts(values: Values, order: str) -> Moments:
    found = [_layout(shape, order) for shape in values.shapes]
    codes = values.shape_codes[: len(values.texts)]

    def having(test: Any) -> Array | None:
        each = [bool(test(layout)) for layout in found]
        return np.array(each)[codes] if any(each) else None

    fields = layouts.fields_of(values.plain_texts, codes, found)
    seconds = date_seconds(fields, having(lambda layout: layout.short_year))
    names, offsets = frozenset(layout.zone for layout in found if layout.zone), None
    if (aware := having(lambda layout: layout.aware or layout.zone)) is not None:
        offsets = np.where(aware, fields[layouts.OFFSET], np.nan)
        for name in names:
            if (
                local := having(lambda own, zone=name: own.zone == zone and not own.aware)
            ) is not None:
                offsets[local] = zones.offsets_on_clock(seconds[local], name)
                seconds[local] -= offsets[local]
    return Moments(seconds, offsets, names, fields[layouts.DAY].copy() if order else None)


def _with_objects(texts: Moments, objects: list[Any]) -> Moments:
    pairs = [moment_of(own) if form_of(own) is Form.DATE else (np.nan, np.nan) for own in objects]
    seconds, offsets = np.array(pairs).T
    places = {id(zone): zone for own in objects if (zone := getattr(own, "tzinfo", None))}
    names = {zones.name_of(zone) for zone in places.values() if zone.utcoffset(None) is None}
    text_offsets = np.full(len(texts.seconds), np.nan) if texts.offsets is None else texts.offsets
    return Moments(
        np.concatenate([texts.seconds, seconds]),
        np.concatenate([text_offsets, offsets]),
        texts.zones | names - {""},
        None if texts.days is None else np.pad(texts.days, (0, len(objects))),
    )
