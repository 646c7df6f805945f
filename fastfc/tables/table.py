"""Frames, arrays, lists and sparse matrices, to columns of cells or one matrix of numbers."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fastfc import _validation as checks
from fastfc._matrices import is_sparse
from fastfc._typing import Array, Matrix
from fastfc.tables.cells import Cells, array_cells
from fastfc.tables.containers import as_array, column_cells, is_from, named_columns
from fastfc.tables.rows import numbers_as_rows, scan_numbers
from fastfc.tables.totals import refuse_total_row
from fastfc.tables.values import Form


@dataclass
class Table:
    """Rows of raw values, which have `names` if they came from a frame.

    An array of plain numbers, dense or sparse, is held as a `matrix` and is not copied. Anything
    else is held as `columns`. A matrix that is `complete` has no NaN.
    """

    names: list[str] | None
    matrix: Matrix = None
    columns: list[Cells] = field(default_factory=list)
    complete: bool = False

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else int(self.matrix.shape[0])

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.columns) or int(self.matrix.shape[1])

    @property
    def sparse(self) -> bool:
        """Whether the rows are a sparse matrix."""
        return is_sparse(self.matrix)

    def take(self, rows: Array | slice) -> Table:
        """Return the table of some rows."""
        if isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1):
            return self
        if self.columns:
            return Table(self.names, columns=[cells.take(rows) for cells in self.columns])
        return Table(self.names, self.matrix[rows], complete=self.complete)

    def select(self, positions: list[int]) -> Table:
        """Return the table of some columns."""
        names = self.names and [self.names[j] for j in positions]
        if self.columns:
            return Table(names, columns=[self.columns[j] for j in positions])
        return Table(names, self.matrix[:, positions], complete=self.complete)

    def cells(self, argument: str = "X") -> list[Cells]:
        """Return the columns of a dense table."""
        return self.columns or _split(self.matrix, self.names, argument)

    @cached_property
    def numbers(self) -> Matrix | None:
        """The rows as a matrix, if all the columns are plain numbers."""
        if not self.columns:
            return self.matrix
        if any(cells.form is not Form.NUMBER for cells in self.columns):
            return None
        matrix = numbers_as_rows([cells.array for cells in self.columns])
        scan_numbers(matrix, lambda j: self.columns[j].label)
        return matrix

    def digest(self) -> bytes:
        """Return a hash of the names and of every value."""
        import xxhash

        state = xxhash.xxh3_128(ascii(self.names).encode())
        for array in self._arrays():
            state.update(array.ravel("K").view(np.uint8).data)
        return state.digest()

    def _arrays(self) -> Iterator[Array]:
        if self.sparse:
            yield from (self.matrix.data, self.matrix.indices, self.matrix.indptr)
        elif not self.columns:
            yield self.matrix
        for cells in self.columns:
            yield np.ascontiguousarray(cells.array)
            if cells.values is not None:
                yield cells.values.spelled.hashes()


def column_label(names: list[Any] | None, column: int, argument: str = "X") -> str:
    """Name a column for a message."""
    return f"{argument} column {names[column] if names else int(column)!r}"


def read_table(X: Any, argument: str = "X", categorical: Collection[str | int] = ()) -> Table:
    """Read `X` for training. The columns named or numbered in `categorical` are categories."""
    table = split_table(X, argument)
    if len(categorical):
        if table.sparse:
            raise TypeError(f"categorical= needs columns, but {argument} is a sparse matrix")
        columns = table.cells(argument)
        for j in {_position(key, table, argument) for key in categorical}:
            columns[j] = columns[j].as_categories()
        table = Table(table.names, columns=columns)
    if table.names:
        width = table.width
        numbers = (table.matrix[:, j] for j in range(width)) if not table.columns else ()
        refuse_total_row(table.columns, numbers, len(table), argument)
    return table


def split_table(
    X: Any, argument: str, names: list[str] | None = None, width: int | None = None
) -> Table:
    """Split `X` into columns. Given the `names` and `width` of training, take those columns."""
    if is_sparse(X):
        if X.ndim != 2 or X.dtype.kind not in "biuf":
            raise TypeError(f"a sparse {argument} must be a two-dimensional matrix of real numbers")
        check_width(X.shape[1], width, argument)
        return _of_matrix(checks.canonical_csr(argument, X, X.dtype), None, argument)
    if (frame := named_columns(X, argument)) is None:
        return _split_unnamed(X, names, width, argument)
    own, raws = [str(key) for key in frame[0]], frame[1]
    chosen = match_names(own, names, argument)
    check_width(len(chosen), width, argument)
    if chosen == list(range(len(own))) and _is_one_block(X, raws):
        return _of_matrix(X.to_numpy(), own, argument)
    names = [own[j] for j in chosen]
    columns = [column_cells(column_label(own, j, argument), raws[j]) for j in chosen]
    for cells in columns:
        if len(cells) != len(columns[0]):
            raise ValueError(
                f"{cells.label} has {len(cells):,} rows, but {names[0]!r} has {len(columns[0]):,}"
            )
    return Table(names, columns=columns)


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


def _position(key: Any, table: Table, argument: str) -> int:
    """Find a column of `categorical`. An integer is a position, unless it is a column's label."""
    if table.names and str(key) in table.names:
        return table.names.index(str(key))
    if isinstance(key, str):
        raise ValueError(f"categorical names {key!r}, which is not a column of {argument}")
    return checks.integer("a position in categorical", key, -table.width, table.width - 1)


def _is_one_block(X: Any, raws: list[Any]) -> bool:
    """Tell a pandas frame that may be a view of one array of numbers, which is not to be copied."""
    if not is_from(X, "pandas", "DataFrame") or type(first := raws[0]) is not np.ndarray:
        return False
    alike = (type(raw) is np.ndarray and raw.dtype == first.dtype for raw in raws)
    return first.dtype.kind in "biuf" and all(alike)


def _of_matrix(matrix: Matrix, names: list[str] | None, argument: str) -> Table:
    complete = scan_numbers(matrix, lambda j: column_label(names, j, argument))
    return Table(names, matrix, complete=complete)


def _split(array: Array, names: list[str] | None, argument: str) -> list[Cells]:
    return [array_cells(column_label(names, j, argument), raw) for j, raw in enumerate(array.T)]


def _split_unnamed(X: Any, names: list[str] | None, width: int | None, argument: str) -> Table:
    is_series = hasattr(X, "to_numpy")
    array = X if is_series else as_array(X, argument)
    if (is_series or array.ndim == 1) and width is not None and width > 1:
        raise ValueError(
            f"{argument} is flat, but training had {width} columns; pass one row as [row]"
        )
    if is_series:
        cells = column_cells(column_label(names, 0, argument), X)
        if cells.form is not Form.NUMBER:
            return Table(names, columns=[cells])
        array = cells.array
    if array.ndim > 2:
        raise ValueError(
            f"{argument} has shape {array.shape}; make it rows by columns with "
            f"{argument}.reshape(len({argument}), -1)"
        )
    array = array[:, None] if array.ndim == 1 else array
    check_width(array.shape[1], width, argument)
    if array.dtype.kind in "biuf":
        return _of_matrix(array, names, argument)
    return Table(names, columns=_split(array, names, argument))
