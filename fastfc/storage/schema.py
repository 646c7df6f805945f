"""Schemas: how an object is written as plain values and arrays, and what is accepted on reading.

Each saved class states its own `Record`, key by key, so that a file never follows the code by
accident. No class is ever named in a file.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol

import numpy as np

from fastfc import _validation as checks
from fastfc._typing import Array


class Schema(Protocol):
    """The two ways between a value and its plain form. `where` names the place, for errors."""

    def write(self, value: Any) -> Any:
        """Return the plain form of a value."""

    def read(self, plain: Any, where: str) -> Any:
        """Return the value of a plain form, or raise `ValueError`."""


def refuse(plain: Any, where: str) -> NoReturn:
    """Raise the error for a plain form that a schema does not accept."""
    raise ValueError(f"{where} cannot be {plain!r:.80}")


def require(condition: Any, fault: str) -> None:
    """Raise unless the parts of an object fit together."""
    if not condition:
        raise ValueError(fault)


@dataclass(frozen=True)
class Joined:
    """Arrays of one type that are written end to end, and are read as one flat array."""

    arrays: list[Array]


@dataclass(frozen=True)
class _Scalar:
    kind: type

    def write(self, value: Any) -> Any:
        return self.kind(value)

    def read(self, plain: Any, where: str) -> Any:
        return plain if type(plain) is self.kind else refuse(plain, where)


class _Number:
    def write(self, value: float) -> float | str:
        return float(value) if math.isfinite(value) else str(float(value))

    def read(self, plain: Any, where: str) -> float:
        spelt = type(plain) is str and plain in ("inf", "-inf", "nan")
        return float(plain) if spelt or type(plain) in (int, float) else refuse(plain, where)


class _Plain:
    def write(self, value: Any) -> Any:
        return value

    def read(self, plain: Any, where: str) -> Any:
        return plain


@dataclass(frozen=True)
class _Vector:
    dtype: type

    def write(self, value: Array) -> Array:
        return self.read(np.asarray(value, self.dtype), "an array")

    def read(self, plain: Any, where: str) -> Array:
        flat = type(plain) is np.ndarray and plain.ndim == 1 and plain.dtype == self.dtype
        if not (flat and np.isfinite(plain).all()):
            raise ValueError(f"{where} is not flat, finite {self.dtype.__name__}")
        return plain.copy()  # a view would keep the whole file alive


class _Series:
    def write(self, value: Any) -> Array:
        values = checks.numbers("each list in history", value).ravel()
        return values.astype(np.float64 if values.dtype.kind == "f" else np.int64)

    def read(self, plain: Any, where: str) -> list[float]:
        return plain.ravel().tolist() if type(plain) is np.ndarray else refuse(plain, where)


@dataclass(frozen=True)
class ListOf:
    """A list, or with `kind=tuple` a tuple, of values of one schema."""

    item: Schema
    kind: type = list

    def write(self, value: Any) -> list[Any]:
        """Return the plain form of a value."""
        return list(value) if self.item is TEXT else [self.item.write(item) for item in value]

    def read(self, plain: Any, where: str) -> Any:
        """Return the value of a plain form."""
        if type(plain) is not list:
            refuse(plain, where)
        if self.item is TEXT and set(map(type, plain)) <= {str}:  # there may be millions
            return self.kind(plain)
        return self.kind(self.item.read(item, f"{where}[{i}]") for i, item in enumerate(plain))


@dataclass(frozen=True)
class MapOf:
    """A dict from any text to values of one schema."""

    item: Schema

    def write(self, value: Mapping[str, Any]) -> dict[str, Any]:
        """Return the plain form of a value."""
        return {key: self.item.write(item) for key, item in value.items()}

    def read(self, plain: Any, where: str) -> dict[str, Any]:
        """Return the value of a plain form."""
        if type(plain) is not dict:
            refuse(plain, where)
        return {key: self.item.read(item, where) for key, item in plain.items()}


@dataclass(frozen=True)
class Nullable:
    """A value of a schema, or None."""

    item: Schema

    def write(self, value: Any) -> Any:
        """Return the plain form of a value."""
        return None if value is None else self.item.write(value)

    def read(self, plain: Any, where: str) -> Any:
        """Return the value of a plain form."""
        return None if plain is None else self.item.read(plain, where)


@dataclass(frozen=True)
class Added:
    """A key of a `Record` that earlier files lack. They are read as if they had `default`."""

    item: Schema
    default: Any

    def write(self, value: Any) -> Any:
        """Return the plain form of a value."""
        return self.item.write(value)

    def read(self, plain: Any, where: str) -> Any:
        """Return the value of a plain form."""
        return self.item.read(plain, where)


class Record:
    """An object with these keys and no others: attributes on writing, arguments on reading.

    `build` raises `ValueError` or `TypeError` for values that do not fit together.
    """

    def __init__(self, build: Callable[..., Any], /, **keys: Schema) -> None:
        self.build, self.keys = build, keys
        self.defaults = {key: own.default for key, own in keys.items() if isinstance(own, Added)}

    def write(self, value: Any) -> dict[str, Any]:
        """Return the plain form of an object, or of a dict with its keys."""
        get = value.__getitem__ if type(value) is dict else value.__getattribute__
        return {key: schema.write(get(key)) for key, schema in self.keys.items()}

    def read(self, plain: Any, where: str) -> Any:
        """Return the object of a plain form."""
        if type(plain) is not dict:
            refuse(plain, where)
        for key in sorted(self.keys.keys() ^ (plain.keys() | self.defaults.keys())):
            fault = "lacks the" if key in self.keys else "has the unknown"
            raise ValueError(f"{where} {fault} key {key!r}")
        values = {key: self.keys[key].read(item, f"{where}.{key}") for key, item in plain.items()}
        try:
            return self.build(**self.defaults | values)
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(f"in {where}, {error}") from None


@dataclass(frozen=True)
class OneOf:
    """One of several records, told apart by the object's `kind`."""

    records: Mapping[str, Record]

    def write(self, value: Any) -> dict[str, Any]:
        """Return the plain form of an object."""
        return {"kind": value.kind, **self.records[value.kind].write(value)}

    def read(self, plain: Any, where: str) -> Any:
        """Return the object of a plain form."""
        rest = dict(plain) if type(plain) is dict else refuse(plain, where)
        kind = checks.choice(f"{where}.kind", rest.pop("kind", None), self.records)
        return self.records[kind].read(rest, where)


TEXT, INTEGER, FLAG = _Scalar(str), _Scalar(int), _Scalar(bool)
NUMBER = _Number()
PLAIN = _Plain()  # as it is: whoever takes it checks it
FLOATS, INTEGERS = _Vector(np.float64), _Vector(np.int64)  # flat, finite arrays
HISTORY = MapOf(_Series())  # lists of numbers that may be long, and hold NaN
