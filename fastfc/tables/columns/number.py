"""Columns of numbers."""

from dataclasses import dataclass

from fastfc.tables.columns.base import Column


@dataclass(frozen=True)
class Number(Column):
    """Numbers, booleans, and durations in seconds."""

    kind = "number"

    def describe(self) -> str:
        """Say how the column is read."""
        return "numbers"
