"""What every kind of column can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from fastfc._typing import Array
from fastfc.storage.schema import Schema
from fastfc.tables.cells import Cells


@dataclass
class ColumnSurvey:
    """A column's kind, the rows that it lacks, and the evidence that its kind has gathered."""

    kind: str
    missing: int = 0
    evidence: Any = None


class Column(ABC):
    """How one of the user's columns is read. It is settled in training, and saved."""

    kind: ClassVar[str]
    keys: ClassVar[dict[str, Schema]] = {}  # in a file

    @staticmethod
    def survey(cells: Cells) -> Any:
        """Return what `settle` needs to know of these cells, in a form with a `merge` method."""
        return None

    @classmethod
    def settle(cls, survey: ColumnSurvey, linear: bool, room: int) -> Self:
        """Return the column that all the training values call for."""
        return cls()

    def read(self, cells: Cells) -> Array:
        """Return a number or a code for each row."""
        return cells.read(self.kind).values

    def phases(self) -> list[float]:
        """Return the periods by which the column's number gives further numbers."""
        return []

    @abstractmethod
    def describe(self) -> str:
        """Say how the column is read, or why it is unused."""
