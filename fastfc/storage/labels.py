"""Class labels in a file, with their types. Only the types named here can be built on loading."""

import datetime
import decimal
import fractions
import importlib
import re
import uuid
from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

_FIXED_SIZE = re.compile(r"[<|]([biufSU][1-9]\d{0,8}|[mM]8(\[([1-9]\d{0,8})?[a-zA-Z]{1,2}\])?)")


class _Kind(NamedTuple):
    """A type of label: its package and name, and the way to simpler values and back."""

    type: str
    split: Callable[[Any], Any]
    join: Callable[..., Any]


def _text(label: Any) -> list[str]:
    return [str(label)]


def _pandas() -> Any:
    try:
        return importlib.import_module("pandas")
    except ImportError:
        raise ValueError("its labels are pandas objects, and pandas is not installed") from None


_KINDS = {
    "float": _Kind("builtins.float", _text, float),
    "bytes": _Kind("builtins.bytes", lambda label: [label.hex()], bytes.fromhex),
    "tuple": _Kind("builtins.tuple", list, lambda *parts: parts),
    "decimal": _Kind("decimal.Decimal", _text, lambda text: decimal.Decimal(str(text))),
    "fraction": _Kind("fractions.Fraction", lambda label: label.as_integer_ratio(),
                      lambda top, bottom: fractions.Fraction(top, bottom)),
    "uuid": _Kind("uuid.UUID", _text, uuid.UUID),
    "date": _Kind("datetime.date", _text, datetime.date.fromisoformat),
    "time": _Kind("datetime.time", _text, datetime.time.fromisoformat),
    "datetime": _Kind("datetime.datetime", _text, datetime.datetime.fromisoformat),
    "timedelta": _Kind("datetime.timedelta", attrgetter("days", "seconds", "microseconds"),
                       datetime.timedelta),
    "timestamp": _Kind("pandas.Timestamp", _text, lambda text: _pandas().Timestamp(text)),
    "duration": _Kind("pandas.Timedelta", _text, lambda text: _pandas().Timedelta(text)),
    "period": _Kind("pandas.Period", attrgetter("ordinal", "freqstr"),
                    lambda ordinal, freq: _pandas().Period(ordinal=ordinal, freq=freq)),
    "interval": _Kind("pandas.Interval", attrgetter("left", "right", "closed"),
                      lambda *parts: _pandas().Interval(*parts)),
    "numpy": _Kind("numpy.generic", lambda label: _split_scalar(np.asarray(label)),
                   lambda dtype, data: _from_bytes(dtype, bytes.fromhex(data))[0]),
}  # fmt: skip
_TAGS = {kind.type: tag for tag, kind in _KINDS.items()}


class _Labels:
    """The schema of an array of labels."""

    def write(self, value: np.ndarray) -> dict[str, Any]:
        if value.dtype == object:
            return {"dtype": "O", "values": [_split(label) for label in value]}
        dtype, data = _to_bytes(value)
        return {"dtype": dtype, "values": np.frombuffer(data, np.uint8)}

    def read(self, plain: Any, where: str) -> np.ndarray:
        try:
            dtype, values = plain["dtype"], plain["values"]
            if dtype == "O" and isinstance(values, list):
                return np.fromiter(map(_join, values), object, len(values))
            return _from_bytes(dtype, values.tobytes())
        except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError) as error:
            raise ValueError(f"its labels cannot be read: {error}") from None


LABELS = _Labels()


def _split(label: Any) -> Any:
    if label is None or type(label) in (str, int, bool):
        return label
    kind = np.generic if isinstance(label, np.generic) else type(label)
    tag = _TAGS.get(f"{kind.__module__.partition('.')[0]}.{kind.__name__}")
    if tag is None:
        raise TypeError(
            f"cannot save the label {label!r}: loading a {kind.__name__} would run its code. "
            "Use text, numbers or dates as labels, or pickle this model"
        )
    return [tag, *map(_split, _KINDS[tag].split(label))]


def _join(value: Any) -> Any:
    if value is None or type(value) in (str, int, bool):
        return value
    tag, *parts = value
    return _KINDS[tag].join(*map(_join, parts))


def _split_scalar(label: np.ndarray) -> tuple[str, str]:
    dtype, data = _to_bytes(label)
    return dtype, data.hex()


def _to_bytes(labels: np.ndarray) -> tuple[str, bytes]:
    dtype = labels.dtype.newbyteorder("<")
    if not _FIXED_SIZE.fullmatch(dtype.str):
        raise TypeError(f"cannot save labels of type {dtype}: use text, numbers or dates")
    return dtype.str, labels.astype(dtype).tobytes()


def _from_bytes(dtype: str, data: bytes) -> np.ndarray:
    if not _FIXED_SIZE.fullmatch(dtype):
        raise ValueError(f"{dtype!r:.40} is not a type of label")
    labels = np.frombuffer(data, dtype)
    if labels.dtype.kind == "U" and np.frombuffer(data, "<u4").max(initial=0) > 0x10FFFF:
        raise ValueError("they are not Unicode")
    return labels.astype(labels.dtype.newbyteorder("="))
