"""What every kind of column can do, and what it is settled from."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, ClassVar

from fastfc._typing import Array
from fastfc.storage.schema import Schema
from fastfc.tables.cells import MAX_SHAPES, Cells
from fastfc.tables.tally import Tally
from fastfc.tables.values import Shape


@dataclass
class ColumnSurvey:
    """What is known of a column in some rows, in a bounded form.

    Attributes:
        filled: the rows that are not missing.
        shapes: the rows of each shape of text or form of value, commonest first.
        examples: a value of each shape.
        distinct: the different values, which count again in each part.
        declared: whether the user has said that they are categories.
        tally: the rows of each text, in those parts that may be levels or sentences.
        evidence: what each kind's `survey` has found.
        label, rows: the column's name in messages, and all its rows. They are set for settling.
    """

    filled: int
    shapes: dict[Shape, int]
    examples: dict[Shape, Any]
    distinct: int
    declared: bool = False
    tally: Tally | None = None
    evidence: dict[str, Any] = field(default_factory=dict)
    label: str = ""
    rows: int = 0

    def merge(self, other: ColumnSurvey) -> ColumnSurvey:
        """Return the survey of both parts."""
        shapes, examples = self.shapes, other.examples | self.examples
        if other.shapes:
            shapes = dict((Counter(shapes) + Counter(other.shapes)).most_common(MAX_SHAPES))
            examples = {shape: examples[shape] for shape in shapes if shape in examples}
        kinds = self.evidence | other.evidence
        return ColumnSurvey(
            self.filled + other.filled,
            shapes,
            examples,
            self.distinct + other.distinct,
            self.declared or other.declared,
            _merged(self.tally, other.tally),
            {kind: _merged(self.evidence.get(kind), other.evidence.get(kind)) for kind in kinds},
        )

    @property
    def is_tallied(self) -> bool:
        """Whether the tally has every row."""
        return self.filled == (self.tally.rows if self.tally else 0)

    def count_distinct(self) -> int:
        """Return the number of different values, or a bound on it where they were not tallied."""
        return len(self.tally.total.rows) if self.tally and self.is_tallied else self.distinct


def _merged(ours: Any, theirs: Any) -> Any:
    return theirs if ours is None else ours if theirs is None else ours.merge(theirs)


class Column(ABC):
    """How one of the user's columns is read. It is settled in training, and saved."""

    kind: ClassVar[str]
    keys: ClassVar[dict[str, Schema]] = {}  # in a file
    takes_numbers: ClassVar[bool] = False  # whether a plain number stands for itself

    @staticmethod
    def survey(cells: Cells) -> Any:
        """Return what `settle` needs beyond shapes and a tally, with a `merge` method, or None."""
        return None

    @classmethod
    def is_certain(cls, survey: ColumnSurvey) -> bool:
        """Tell whether a part is so clearly of this kind that its texts need no tally."""
        return False

    @classmethod
    @abstractmethod
    def settle(cls, survey: ColumnSurvey, linear: bool) -> Column | None:
        """Return the column that all the training values call for, if they are of this kind."""

    @property
    def width(self) -> int:
        """The numbers that a cell becomes."""
        return 1

    @property
    def phases(self) -> dict[str, float]:
        """The periods by which the column's number gives further numbers, each under its name."""
        return {}

    @abstractmethod
    def read(self, cells: Cells) -> Any:
        """Return what each row becomes: a number, a code or a vector."""

    def read_value(self, value: Any) -> float | None:
        """Return what `read` makes of one Python value, or None to leave it to `read`."""
        return None

    def from_export(self, numbers: Array) -> Array:
        """Return what `read` does, given the numbers that an export takes. This is traced."""
        return numbers

    @abstractmethod
    def describe(self) -> str:
        """Say how the column is read, or why it is unused."""
