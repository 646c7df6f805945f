"""One column's values in a common form, before it is settled how they are read."""

import datetime
import re
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastfc._typing import Array
from fastfc.tables import zones
from fastfc.tables.native._cells import Texts, factorize, factorize_texts, plain_numbers
from fastfc.tables.text.blanks import is_missing
from fastfc.tables.values import Form, Shape, Values, has_digits

MAX_SHAPES = 4096  # the commonest of a column are looked at; numbers and dates have far fewer
_FEW_SHAPES = 100  # are enough of a column that is plainly words
_DIGIT_SHARE = 0.1  # of rows, below which it is
_CHUNK = re.compile(r"^\w+ \d+: ")
_TYPED = "biufmM"


@dataclass(eq=False)
class Cells:
    """A column, which `label` names in messages.

    With `values`, `array` has each row's position in them, or -1 where it is missing. Without, it
    has NumPy's numbers, durations or dates (in UTC if there is a `zone`), or rows of vectors.
    `declared` cells are categories whatever they hold.
    """

    label: str
    array: Array
    values: Values | None = None
    zone: str = ""
    declared: bool = False

    def __len__(self) -> int:
        return len(self.array)

    def take(self, rows: Array | slice) -> Cells:
        """Return the cells of some rows."""
        return Cells(self.label, self.array[rows], self.values, self.zone, self.declared)

    @property
    def form(self) -> Form | None:
        """What an array without `values` holds."""
        if self.values is not None:
            return None
        if self.array.ndim > 1:
            return Form.VECTOR
        kind = self.array.dtype.kind
        return Form.DATE if kind == "M" else Form.DURATION if kind == "m" else Form.NUMBER

    @cached_property
    def filled(self) -> int:
        """The number of rows that are not missing."""
        if self.values is not None:
            return int(np.count_nonzero(self.array >= 0))
        if self.array.dtype.kind in "biu":
            return len(self)
        gaps = np.isnan(self.array)
        return len(self) - int(np.count_nonzero(gaps.all(axis=1) if gaps.ndim > 1 else gaps))

    @cached_property
    def counts(self) -> Array:
        """The rows of each of `values`."""
        return np.bincount(self.array + 1, minlength=len(self.values or ()) + 1)[1:]

    @cached_property
    def used(self) -> Array:
        """The positions of those `values` that these rows have."""
        return self.counts.nonzero()[0]

    @cached_property
    def shapes(self) -> tuple[dict[Shape, int], dict[Shape, Any]]:
        """The rows of each shape, commonest first, and an example of each."""
        if self.values is None:
            return ({self.form: self.filled}, {}) if self.form and self.filled else ({}, {})
        shapes, codes = self.values.shapes, self.values.shape_codes
        rows = np.bincount(codes, self.counts, len(shapes)).astype(np.intp)
        top = (-rows).argsort(kind="stable")[: min(np.count_nonzero(rows), MAX_SHAPES)]
        if len(top) > _FEW_SHAPES and _are_words(shapes, rows, top[:_FEW_SHAPES]):
            top = top[:_FEW_SHAPES]
        example = np.zeros(len(shapes), np.intp)
        example[codes[self.used[::-1]]] = self.used[::-1]
        names = [shapes[at] for at in top.tolist()]
        return (
            dict(zip(names, rows[top].tolist(), strict=True)),
            dict(zip(names, self.values.take(example[top]), strict=True)),
        )

    def warn(self, fact: str) -> None:
        """Warn of this column without naming its chunk, so that a stream warns only once."""
        warnings.warn(f"{_CHUNK.sub('', self.label)} {fact}", stacklevel=3)

    def spread(self, each: Array, missing: float = np.nan) -> Array:
        """Return a number for each row, given one for each of `values`."""
        return np.concatenate([each, [missing]]).take(self.array)

    def coded(self) -> tuple[Cells, Values]:
        """Return these cells as positions in their distinct values, and those."""
        if self.values is not None:
            return self, self.values
        if self.array.ndim > 1:
            rows = [tuple(row) if row[0] == row[0] else None for row in self.array.tolist()]
            return _coded_cells(self.label, rows).coded()
        objects, codes = distinct(self.label, self.array)
        if objects and is_missing(objects[-1]):  # NaN and NaT are sorted last
            codes[codes == len(objects) - 1] = -1
            objects.pop()
        if self.zone:
            zone, moments = (
                zones.zone_named(self.zone),
                np.array(objects, "datetime64[us]").tolist(),
            )
            objects = [at.replace(tzinfo=datetime.UTC).astimezone(zone) for at in moments]
        values = Values(Texts(), objects)
        return Cells(self.label, codes, values, declared=self.declared), values

    def as_categories(self, codes: Array | None = None) -> Cells:
        """Return these cells, or those at `codes` with -1 for a gap, declared as categories."""
        cells, _ = self.coded()
        array = cells.array if codes is None else np.append(cells.array, -1).take(codes)
        return replace(cells, array=array, declared=True)

    def to_array(self) -> Array:
        """Return an array of the values, with None where an object is missing."""
        if self.values is None and not self.zone:
            return self.array
        cells, values = self.coded()
        objects = np.fromiter([*values.texts, *values.objects, None], object, len(values) + 1)
        types = {type(value) for value in values.objects}
        typed = types in ({np.datetime64}, {np.timedelta64}, {int}, {float}, {bool})
        if typed and not len(values.texts) and cells.filled == len(cells):
            objects = np.array(values.objects)
        return objects.take(cells.array)


def distinct(name: str, array: Array) -> tuple[list[Any], Array]:
    """Return the distinct values as Python objects, and each row's position in them."""
    if array.dtype.kind in _TYPED:
        values, codes = np.unique(array, return_inverse=True)
        return (list(values) if array.dtype.kind in "mM" else values.tolist()), codes
    return _factorize(name, array.tolist())


def array_cells(label: str, array: Array) -> Cells:
    """Return the cells of a flat array, or of one with a vector in each row."""
    if array.dtype.kind == "c":
        raise TypeError(f"{label} holds complex numbers")
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.dtype.kind in _TYPED and (array.ndim == 1 or array.dtype.kind in "biuf"):
        return Cells(label, array) if array.ndim == 1 else _vector_cells(label, array)
    return object_cells(label, array.tolist())


def object_cells(label: str, objects: list[Any]) -> Cells:
    """Return the cells of a list of any values."""
    if (numbers := plain_numbers(objects)) is not None:
        return Cells(label, numbers)
    if _is_vector(next((own for own in objects if not _is_gap(own)), None)):
        return _stack_vectors(label, objects)
    return _coded_cells(label, objects)


def _coded_cells(label: str, objects: list[Any]) -> Cells:
    texts, codes = factorize_texts(objects)
    rows = np.flatnonzero(codes < 0)
    rest = [objects[row] for row in rows.tolist()] if len(texts) else objects
    others, own_codes = _factorize(label, rest)
    present = np.array([not is_missing(value) for value in others], bool)
    codes[rows] = np.where(present, len(texts) + present.cumsum() - 1, -1)[own_codes]
    return Cells(label, codes, Values(texts, [own for own in others if not is_missing(own)]))


def _are_words(shapes: list[Shape], rows: Array, top: Array) -> bool:
    measured = [isinstance(shapes[at], Form) or has_digits(shapes[at]) for at in top.tolist()]
    return rows[top] @ measured < _DIGIT_SHARE * rows[top].sum()


def _factorize(label: str, objects: list[Any]) -> tuple[list[Any], Array]:
    try:
        return factorize(objects)
    except TypeError as error:
        raise TypeError(f"{label} must hold one plain value in each row: {error}") from None


def _is_vector(value: Any) -> bool:
    """A tuple of anything but floats may well be a category."""
    if isinstance(value, tuple):
        return bool(value) and all(isinstance(part, float) for part in value)
    return isinstance(value, list) or getattr(value, "ndim", 0) > 0


def _is_gap(value: Any) -> bool:
    return not _is_vector(value) and is_missing(value)


def _stack_vectors(label: str, objects: list[Any]) -> Cells:
    rows = [row for row, value in enumerate(objects) if not _is_gap(value)]
    lengths = [len(objects[row]) if hasattr(objects[row], "__len__") else 1 for row in rows]
    for row, length in zip(rows, lengths, strict=True):
        if length != lengths[0]:
            raise ValueError(
                f"{label} has a vector of length {lengths[0]} in row {rows[0]}, "
                f"but one of length {length} in row {row}"
            )
    stacked = np.full((len(objects), lengths[0]), np.nan)
    try:
        stacked[rows] = np.array([objects[row] for row in rows], float)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{label} must hold flat vectors of numbers: {error}") from None
    return array_cells(label, stacked)


def _vector_cells(label: str, array: Array) -> Cells:
    if array.ndim != 2 or not array.shape[1]:
        raise ValueError(f"{label} has shape {array.shape}, but a row takes a value or a vector")
    return Cells(label, array)
