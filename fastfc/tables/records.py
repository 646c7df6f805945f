"""The short way for a few rows, which reads their Python values one by one."""

from collections.abc import Sequence
from typing import Any

from fastfc._typing import Array
from fastfc.tables.columns import Category, Column
from fastfc.tables.containers import frame_columns, is_frame, is_from, python_values
from fastfc.tables.native._cells import RecordReader
from fastfc.tables.table import match_names
from fastfc.tables.values import is_single

FEW_ROWS = 16  # beyond these, an array for each column is as quick


class FewRows:
    """Reads records and short frames, for columns that each give one number or code."""

    def __init__(
        self, names: list[str] | None, columns: Sequence[Column], places: list[int], width: int
    ) -> None:
        self.names, self.count = names, len(columns)
        self.native = RecordReader(
            names or [object()] * len(columns),  # without names, no key of a record is ours
            places,
            [column.takes_numbers for column in columns],
            [column.codes if isinstance(column, Category) else None for column in columns],
            [column.read_value for column in columns],
            width,
        )

    def read(self, X: Any, argument: str) -> Array | None:
        """Return the rows without their phases, or None to leave `X` to the general way."""
        if type(X) is list:
            return self.native.read_records(X) if 0 < len(X) <= FEW_ROWS else None
        if type(X) is dict:
            return self._read_dict(X)
        if not is_frame(X) or not _is_short(X):
            return None
        if is_from(X, "polars", "DataFrame") and X.columns == self.names:
            return self.native.read_records(X.rows())
        keys, columns = frame_columns(X, argument)
        if keys != self.names:
            chosen = match_names([str(key) for key in keys], self.names, argument)
            columns = [columns[j] for j in chosen]
        if len(columns) != self.count:
            return None
        return self.native.read_columns(list(map(python_values, columns)), len(X))

    def _read_dict(self, X: dict[Any, Any]) -> Array | None:
        first: Any = X.get(self.names[0]) if self.names else None
        if is_single(first):
            return self.native.read_records((X,))
        if not (type(first) is list or getattr(first, "ndim", 0) == 1) or len(first) > FEW_ROWS:
            return None
        return self.native.read_columns([X.get(name) for name in self.names or ()], len(first))


def _is_short(frame: Any) -> bool:
    eager = (
        is_from(frame, "pandas", "DataFrame")
        or is_from(frame, "polars", "DataFrame")
        or is_from(frame, "pyarrow", "Table", "RecordBatch")
    )
    return eager and len(frame) <= FEW_ROWS
