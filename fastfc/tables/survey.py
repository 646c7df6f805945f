"""What settles the reading of a table, in a bounded form that merges across its parts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fastfc.tables.cells import Cells
from fastfc.tables.columns import KINDS, ColumnSurvey
from fastfc.tables.table import Table, column_label


@dataclass
class Survey:
    """The survey of each column. A sparse matrix has only numbers, and needs none."""

    names: list[str] | None
    rows: int
    width: int
    columns: list[ColumnSurvey] | None

    def merge(self, other: Survey) -> Survey:
        """Return the survey of both parts."""
        if (self.columns is None) != (other.columns is None):
            raise TypeError("X is sparse in some chunks and dense in others")
        if self.width != other.width:
            raise ValueError(f"X has chunks of {self.width} and {other.width} columns")
        columns = None
        if self.columns and other.columns:
            columns = [
                self._merge_column(j, self.columns[j], other.columns[at], other.rows)
                for j, at in enumerate(self._positions_in(other))
            ]
        return Survey(self.names or other.names, self.rows + other.rows, self.width, columns)

    def _positions_in(self, other: Survey) -> list[int]:
        if self.names is None or other.names is None:
            return list(range(self.width))
        if odd := set(self.names) ^ set(other.names):
            raise ValueError(f"only some chunks of X have the columns {sorted(odd)[:10]}")
        position = {name: j for j, name in enumerate(other.names)}
        return [position[name] for name in self.names]

    def _merge_column(
        self, j: int, ours: ColumnSurvey, theirs: ColumnSurvey, their_rows: int
    ) -> ColumnSurvey:
        missing = ours.missing + theirs.missing
        if ours.kind == theirs.kind:
            evidence = ours.evidence and ours.evidence.merge(theirs.evidence)
            return ColumnSurvey(ours.kind, missing, evidence)
        if theirs.missing == their_rows:
            return ColumnSurvey(ours.kind, missing, ours.evidence)
        if ours.missing == self.rows:
            return ColumnSurvey(theirs.kind, missing, theirs.evidence)
        raise ValueError(
            f"{column_label(self.names, j)} is a {ours.kind} in some chunks and a {theirs.kind} "
            "in others; tell the reader the column's type"
        )


def survey(table: Table) -> Survey:
    """Survey a table of at least one row."""
    if table.columns:
        columns = [_survey_column(cells) for cells in table.columns]
    elif table.sparse:
        columns = None
    else:
        columns = [ColumnSurvey("number", int(gaps)) for gaps in np.isnan(table.matrix).sum(axis=0)]  # type: ignore[arg-type]
    return Survey(table.names, len(table), table.width, columns)


def _survey_column(cells: Cells) -> ColumnSurvey:
    parsed = cells.read()
    evidence = next((kind.survey(cells) for kind in KINDS if kind.kind == parsed.kind), None)
    return ColumnSurvey(parsed.kind, int(np.isnan(parsed.values).sum()), evidence)
