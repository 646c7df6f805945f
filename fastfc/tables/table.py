"""Frames, arrays, lists and sparse matrices, to columns of cells or one matrix of numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastfc._matrices import is_sparse
from fastfc._typing import Array, Matrix
from fastfc._validation import CHUNK, canonical_csr
from fastfc.tables.cells import Cells
from fastfc.tables.containers import (
    as_array,
    frame_numbers,
    has_categories,
    is_categorical,
    named_columns,
    series_values,
)


@dataclass
class Table:
    """Rows of raw values, which have `names` if they came from a frame.

    Plain numbers, dense or sparse, are held as a `matrix` and are not copied. Anything else is
    held as `columns`.
    """

    names: list[str] | None
    matrix: Matrix | None = None
    columns: list[Cells] | None = None

    def __len__(self) -> int:
        return len(self.columns[0].raw) if self.columns else int(self.matrix.shape[0])  # type: ignore[union-attr]

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.columns) if self.columns else int(self.matrix.shape[1])  # type: ignore[union-attr]

    @property
    def sparse(self) -> bool:
        """Whether the rows are a sparse matrix."""
        return is_sparse(self.matrix)

    def take(self, rows: Array | slice) -> Table:
        """Return the table of some rows."""
        if self.columns:
            return Table(self.names, columns=[cells.take(rows) for cells in self.columns])
        return Table(self.names, self.matrix[rows])  # type: ignore[index]

    def digest(self) -> bytes:
        """Return a hash of the names and of every value."""
        import xxhash

        parts = [self.matrix]
        if self.columns:
            parts = [cells.read().values for cells in self.columns]
        elif self.sparse:
            parts = [getattr(self.matrix, name) for name in ("data", "indices", "indptr")]
        levels = [cells.read().levels for cells in self.columns or ()]
        state = xxhash.xxh3_128(ascii((self.names, levels)).encode())
        for part in parts:
            state.update(np.ascontiguousarray(part).data)
        return state.digest()

    def cells(self, argument: str = "X") -> list[Cells]:
        """Return the columns of a dense table."""
        return self.columns or _split(self.matrix, self.names, argument)  # type: ignore[arg-type]


def column_label(names: list[str] | None, column: int, argument: str = "X") -> str:
    """Name a column for a message."""
    return f"{argument} column {names[column] if names else int(column)!r}"


def read_table(X: Any, argument: str = "X", categorical: Collection[str | int] = ()) -> Table:
    """Read `X` for training. The columns named or numbered in `categorical` are categories."""
    table = split_table(X, argument)
    for key in categorical:
        table = Table(table.names, columns=table.cells(argument))
        position = (table.names or []).index(key) if isinstance(key, str) else key
        table.cells()[position].declared = True
    if table.columns:
        for cells in table.columns:
            cells.read()
    return table


def split_table(
    X: Any, argument: str, names: list[str] | None = None, width: int | None = None
) -> Table:
    """Split `X` into columns. Given the `names` and `width` of training, take those columns."""
    if is_sparse(X):
        if X.ndim != 2 or X.dtype.kind not in "biuf":
            raise TypeError(f"a sparse {argument} must be a two-dimensional matrix of real numbers")
        check_width(X.shape[1], width, argument)
        table = Table(None, canonical_csr(argument, X, X.dtype))
    elif (frame := named_columns(X, argument)) is not None:
        table = _read_frame(frame, names, width, argument)
    else:
        table = _read_array(as_array(X, argument), names, width, argument, has_categories(X))
    if table.matrix is not None:
        refuse_infinity(table.matrix, table.names, argument)
    return table


def check_width(found: int, width: int | None, argument: str) -> None:
    """Raise unless there are columns, and as many as in training."""
    if found == 0:
        raise ValueError(f"{argument} has no columns")
    if width is not None and found != width:
        raise ValueError(f"{argument} has {found} columns, but training had {width}")


def match_names(own: list[str], names: list[str] | None, argument: str) -> list[int]:
    """Find the columns of training among `own`; any others are left out."""
    position = {name: j for j, name in enumerate(own)}
    if len(position) < len(own):
        raise ValueError(f"{argument} has two columns named {Counter(own).most_common(1)[0][0]!r}")
    absent = [name for name in names or [] if name not in position]
    if absent:
        raise ValueError(f"{argument} lacks columns that training had: {absent[:10]}")
    return [position[name] for name in names or own]


def _split(array: Array, names: list[str] | None, argument: str) -> list[Cells]:
    return [Cells(column_label(names, j, argument), raw) for j, raw in enumerate(array.T)]


def _read_array(
    array: Array, names: list[str] | None, width: int | None, argument: str, declared: bool = False
) -> Table:
    if array.ndim == 1 and width is not None and width > 1:
        raise ValueError(
            f"{argument} is flat, but training had {width} columns; pass one row as [row]"
        )
    if array.ndim > 2:
        raise ValueError(
            f"{argument} has shape {array.shape}; make it rows by columns with "
            f"{argument}.reshape(len({argument}), -1)"
        )
    array = array[:, None] if array.ndim == 1 else array
    check_width(array.shape[1], width, argument)
    if array.dtype.kind in "biuf" and not declared:
        return Table(names, array)
    columns = _split(array, names, argument)
    columns[0].declared = declared
    return Table(names, columns=columns)


def _read_frame(frame: Any, names: list[str] | None, width: int | None, argument: str) -> Table:
    """Read what `named_columns` returns."""
    schema = frame if isinstance(frame, Mapping) else frame.schema
    keys = list(schema)
    own = [str(key) for key in keys]
    chosen = match_names(own, names, argument)
    check_width(len(chosen), width, argument)
    keys, names = [keys[j] for j in chosen], [own[j] for j in chosen]
    labels = [column_label(names, j, argument) for j in range(len(keys))]
    if isinstance(frame, Mapping):
        raws = [as_array(frame[key], label) for key, label in zip(keys, labels, strict=True)]
        declared = [has_categories(frame[key]) for key in keys]
    elif all(schema[key].is_float() or schema[key].is_integer() for key in keys):
        whole = chosen == list(range(len(own)))
        numbers = frame_numbers(frame if whole else frame[:, chosen])
        return _read_array(numbers, names, width, argument)
    else:
        raws = [series_values(frame.get_column(key), schema[key]) for key in keys]
        declared = [is_categorical(schema[key]) for key in keys]
    for label, raw in zip(labels, raws, strict=True):
        if raw.shape != (len(raws[0]),):
            raise ValueError(f"{label} has shape {raw.shape}, where {(len(raws[0]),)} is expected")
    return Table(names, columns=list(map(Cells, labels, raws, declared)))


def refuse_infinity(values: Matrix, names: list[Any] | None, argument: str) -> None:
    """Raise if a matrix has an infinite value, naming its column and its row."""
    if values.dtype.kind != "f" or not values.shape[1]:
        return
    if is_sparse(values):
        found = np.flatnonzero(np.isinf(values.data))
        if found.size:
            row = np.searchsorted(values.indptr, found[0], side="right") - 1
            label = column_label(None, values.indices[found[0]], argument)
            raise ValueError(f"{label} is infinite in row {row}")
        return
    step = CHUNK // values.shape[1] + 1
    for start in range(0, len(values), step):
        infinite = np.isinf(values[start : start + step])
        if np.count_nonzero(infinite):
            row, column = np.argwhere(infinite)[0]
            label = column_label(names, column, argument)
            raise ValueError(f"{label} is infinite in row {start + row}")
