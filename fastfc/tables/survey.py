"""What settles the reading of a table, in a bounded form that merges across its parts."""

from dataclasses import dataclass

import numpy as np

from fastfc._typing import Array
from fastfc.tables.columns import ColumnSurvey, survey_column
from fastfc.tables.table import Table, column_label
from fastfc.tables.values import Form


@dataclass
class Survey:
    """For each column, its rows of plain `numbers`, and in `others` the survey of any other cells.

    A table of many thousands of numbers then costs no object for each column.
    """

    names: list[str] | None
    rows: int
    sparse: bool
    numbers: Array
    others: dict[int, ColumnSurvey]

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.numbers)

    def merge(self, other: Survey) -> Survey:
        """Return the survey of both parts."""
        if self.sparse != other.sparse:
            raise TypeError("X is sparse in some chunks and dense in others")
        if self.width != other.width:
            raise ValueError(f"X has chunks of {self.width} and {other.width} columns")
        other, others = other._arranged(self.names), dict(self.others)
        for j, theirs in other.others.items():
            others[j] = others[j].merge(theirs) if j in others else theirs
        rows, numbers = self.rows + other.rows, self.numbers + other.numbers
        return Survey(self.names or other.names, rows, self.sparse, numbers, others)

    def column(self, j: int) -> ColumnSurvey:
        """Return all that is known of one column."""
        numbers = int(self.numbers[j])
        shapes = {Form.NUMBER: numbers} if numbers else {}
        column = ColumnSurvey(numbers, shapes, {}, numbers)  # type: ignore[arg-type]
        if j in self.others:
            column = self.others[j].merge(column)
        column.label, column.rows = column_label(self.names, j), self.rows
        return column

    def _arranged(self, names: list[str] | None) -> Survey:
        """Put the columns in the order of `names`."""
        if names is None or self.names is None or names == self.names:
            return self
        if odd := set(names) ^ set(self.names):
            raise ValueError(f"only some chunks of X have the columns {sorted(odd)[:10]}")
        position = {name: j for j, name in enumerate(self.names)}
        order = [position[name] for name in names]
        others = {new: self.others[old] for new, old in enumerate(order) if old in self.others}
        return Survey(names, self.rows, self.sparse, self.numbers[order], others)


def survey(table: Table) -> Survey:
    """Survey a table of at least one row."""
    numbers, others = np.full(table.width, len(table)), {}
    if not table.columns and not table.complete and not table.sparse:
        numbers -= np.count_nonzero(np.isnan(table.matrix), axis=0)
    for j, cells in enumerate(table.columns):
        if cells.form is Form.NUMBER:
            numbers[j] = cells.filled
        else:
            numbers[j], others[j] = 0, survey_column(cells)
    return Survey(table.names, len(table), table.sparse, numbers, others)
