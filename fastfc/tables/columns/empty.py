"""Columns that had no value in training."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastfc._typing import Array
from fastfc.tables.cells import Cells
from fastfc.tables.columns.base import Column, ColumnSurvey
from fastfc.tables.values import Form


@dataclass
class Empty(Column):
    """Takes anything. Numbers pass, so that an array needs no copy, and the rest is missing."""

    kind, takes_numbers = "empty", True

    @classmethod
    def settle(cls, survey: ColumnSurvey, linear: bool) -> Empty | None:
        """Take a column of gaps and empty texts."""
        blank = all(isinstance(shape, str) and not shape.strip() for shape in survey.shapes)
        return cls() if blank else None

    def read(self, cells: Cells) -> Array:
        """Return plain numbers as they are, and NaN for any other column."""
        return cells.array if cells.form is Form.NUMBER else np.full(len(cells), np.nan)

    def read_value(self, value: Any) -> float | None:
        """Return NaN for a gap or a text."""
        return math.nan if value is None or isinstance(value, str) else None

    def describe(self) -> str:
        """Say why the column is unused."""
        return "unused: it had no values"
