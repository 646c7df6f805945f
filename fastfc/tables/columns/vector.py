"""Columns of vectors of one length, such as embeddings."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fastfc import _validation as checks
from fastfc._typing import Array
from fastfc.storage.schema import INTEGER, Schema
from fastfc.tables.cells import Cells
from fastfc.tables.columns.base import Column, ColumnSurvey
from fastfc.tables.values import Form

MAX_LENGTH = 1_000_000


class _Lengths(frozenset[int]):
    def merge(self, other: _Lengths) -> _Lengths:
        return _Lengths(self | other)


@dataclass
class Vector(Column):
    """`length` numbers for each row, which are all missing if the vector is."""

    kind = "vector"
    keys: ClassVar[dict[str, Schema]] = {"length": INTEGER}

    length: int

    def __post_init__(self) -> None:
        checks.integer("the length of a vector", self.length, 1, MAX_LENGTH)

    @staticmethod
    def survey(cells: Cells) -> _Lengths | None:
        """Note the length of the vectors."""
        return _Lengths([cells.array.shape[1]]) if cells.form is Form.VECTOR else None

    @classmethod
    def settle(cls, survey: ColumnSurvey, linear: bool) -> Vector | None:
        """Take vectors, which must have one length."""
        if Form.VECTOR not in survey.shapes:
            return None
        lengths = sorted(survey.evidence[cls.kind])
        if len(lengths) > 1 or len(survey.shapes) > 1:
            other = f"of length {lengths[1]}" if lengths[1:] else "single values"
            raise ValueError(
                f"{survey.label} has vectors of length {lengths[0]} in some chunks, "
                f"and {other} in others"
            )
        return cls(lengths[0])

    @property
    def width(self) -> int:
        """The length of a vector."""
        return self.length

    def read(self, cells: Cells) -> Array:
        """Return a matrix with each row's vector."""
        if not cells.filled:
            return np.full((len(cells), self.length), np.nan)
        if cells.values is None and cells.array[0].size == self.length:
            return cells.array.reshape(len(cells), self.length)
        found = f"length {cells.array.shape[1]}" if cells.form is Form.VECTOR else "single values"
        raise ValueError(
            f"{cells.label} held vectors of length {self.length} in training, but has {found} now"
        )

    def describe(self) -> str:
        """Say how the column is read."""
        return f"vectors of {self.length:,} numbers"
