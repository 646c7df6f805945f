"""Frames, arrays, lists and sparse matrices, to one matrix with a description."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastfc.engine.checks import is_sparse
from fastfc.tables.columns import read_column

Matrix = Any  # a two-dimensional NumPy array, or a SciPy CSR matrix

_SCAN_CELLS = 1 << 20


@dataclass
class Table:
    """Rows of raw values. A numeric array, memory-mapped or not, is held without a copy.

    `kinds` has each column's kind (see `Column`), and `levels` the texts that the codes
    of each category column stand for. Only frames have `names`.
    """

    values: Matrix
    kinds: list[str]
    names: list[str] | None = None
    levels: dict[int, list[str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def take(self, rows: np.ndarray | slice) -> Table:
        """Return the table of some rows."""
        return replace(self, values=self.values[rows])


def stack(matrices: list[Matrix]) -> Matrix:
    """Join the rows of dense arrays, or of sparse matrices."""
    if is_sparse(matrices[0]):
        import scipy.sparse

        return scipy.sparse.vstack(matrices, format="csr")
    return np.concatenate(matrices)


def as_array(data: Any, name: str) -> np.ndarray:
    """Convert like `np.asarray`, but keep the numbers of a list that also holds text."""
    if isinstance(data, np.ma.MaskedArray) and data.mask.any():
        return np.where(data.mask, np.nan if data.dtype.kind in "iuf" else None, data.data)  # type: ignore[arg-type]
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    if array.ndim == 0:
        raise TypeError(f"{name} must hold rows of data, not a single {type(data).__name__}")
    if array.dtype.kind == "T" or (array.dtype.kind in "US" and not isinstance(data, np.ndarray)):
        return np.array(data, dtype=object)
    return array


def column_label(names: list[str] | None, column: int, argument: str = "X") -> str:
    """Name a column for a message."""
    return f"{argument} column {names[column] if names else int(column)!r}"


def read_table(
    X: Any, kinds: list[str] | None = None, names: list[str] | None = None, argument: str = "X"
) -> Table:
    """Read `X`. Given the `kinds` and `names` of training, read those columns as those kinds."""
    if is_sparse(X):
        table = _read_sparse(X, kinds, argument)
    elif type(X) is not np.ndarray and (frame := _as_frame(X, argument)) is not None:
        table = _read_frame(frame, kinds, names, argument)
    else:
        table = _read_array(as_array(X, argument), kinds, names, argument)
    _refuse_infinity(table, argument)
    return table


def _check_width(width: int, kinds: list[str] | None, argument: str) -> None:
    if width == 0:
        raise ValueError(f"{argument} has no columns")
    if kinds is not None and width != len(kinds):
        raise ValueError(f"{argument} has {width} columns, but training had {len(kinds)}")


def _read_sparse(X: Any, kinds: list[str] | None, argument: str) -> Table:
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise TypeError(f"a sparse {argument} must be a two-dimensional matrix of real numbers")
    _check_width(X.shape[1], kinds, argument)
    if kinds is not None and "category" in kinds:
        raise TypeError(f"{argument} is sparse, but training had columns of categories")
    matrix = X.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return Table(matrix, kinds or ["number"] * X.shape[1])


def _read_array(
    array: np.ndarray, kinds: list[str] | None, names: list[str] | None, argument: str
) -> Table:
    if array.ndim == 1 and kinds is not None and len(kinds) > 1:
        raise ValueError(
            f"{argument} is flat, but training had {len(kinds)} columns; pass one row as [row]"
        )
    if array.ndim > 2:
        raise ValueError(
            f"{argument} has shape {array.shape}; make it rows by columns with "
            f"{argument}.reshape(len({argument}), -1)"
        )
    array = array[:, None] if array.ndim == 1 else array
    _check_width(array.shape[1], kinds, argument)
    if array.dtype.kind in "biuf" and (kinds is None or "category" not in kinds):
        return Table(array, kinds or ["number"] * array.shape[1], names)
    return _read_columns(list(array.T), kinds or [None] * array.shape[1], names, argument)


def _read_columns(
    raws: list[np.ndarray], kinds: list[Any], names: list[str] | None, argument: str
) -> Table:
    table = Table(np.empty((len(raws[0]), len(raws)), order="F"), [], names)
    for j, (raw, kind) in enumerate(zip(raws, kinds, strict=True)):
        label = column_label(names, j, argument)
        if raw.shape != (len(table),):
            raise ValueError(f"{label} has shape {raw.shape}, where {(len(table),)} is expected")
        column = read_column(label, raw, kind)
        table.values[:, j] = column.values
        table.kinds.append(column.kind)
        if column.kind == "category":
            table.levels[j] = column.levels
    return table


@dataclass
class _Frame:
    """Named columns: `source` is a narwhals frame, or maps each of `keys` to an array."""

    source: Any
    keys: list[Any]
    types: list[Any] | None = None


def is_frame(X: Any) -> bool:
    """Tell whether `X` has named columns, without asking a lazy frame to work them out."""
    return hasattr(type(X), "columns")


def _as_frame(X: Any, argument: str) -> _Frame | None:
    if isinstance(X, np.ndarray):
        return _Frame(X, list(X.dtype.names)) if X.dtype.names else None
    if isinstance(X, Mapping):
        return _Frame(X, list(X))
    if not is_frame(X):
        return None
    import narwhals as nw

    frame = nw.from_native(X, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(f"{argument} is a {type(X).__name__}; collect it, or pass it in chunks")
    schema = frame.schema
    return _Frame(frame, schema.names(), schema.dtypes())


def _match_names(own: list[str], names: list[str] | None, argument: str) -> list[int]:
    """Find the columns of training among `own`; any others are left out."""
    position = {name: j for j, name in enumerate(own)}
    if len(position) < len(own):
        raise ValueError(f"{argument} has two columns named {Counter(own).most_common(1)[0][0]!r}")
    absent = [name for name in names or [] if name not in position]
    if absent:
        raise ValueError(f"{argument} lacks columns that training had: {absent[:10]}")
    return [position[name] for name in names or own]


def _read_frame(
    frame: _Frame, kinds: list[str] | None, names: list[str] | None, argument: str
) -> Table:
    own = [str(key) for key in frame.keys]
    chosen = _match_names(own, names, argument)
    _check_width(len(chosen), kinds, argument)
    names = [own[j] for j in chosen]
    wanted: list[Any] = list(kinds) if kinds else [None] * len(chosen)
    if frame.types is None:
        raws = [as_array(frame.source[frame.keys[j]], argument) for j in chosen]
        return _read_columns(raws, wanted, names, argument)
    types = [frame.types[j] for j in chosen]
    if all(dtype.is_float() or dtype.is_integer() for dtype in types):
        # One conversion for the lot: a call per column costs more than small data does.
        whole = frame.source if names == own else frame.source[:, chosen]
        return replace(_read_array(whole.to_numpy(), kinds, names, argument), names=names)
    raws = [series_values(frame.source.get_column(frame.keys[j]), frame.types[j]) for j in chosen]
    for i, dtype in enumerate(types):
        if wanted[i] is None and is_categorical(dtype):
            wanted[i] = "category"
    return _read_columns(raws, wanted, names, argument)


def is_categorical(dtype: Any) -> bool:
    """Tell whether a narwhals type is one of categories."""
    import narwhals as nw

    return isinstance(dtype, nw.Categorical | nw.Enum)


def series_values(series: Any, dtype: Any) -> np.ndarray:
    """Return the values of a narwhals series of the given type."""
    values = series.to_numpy()
    if is_categorical(dtype) and series.null_count():
        # Arrow fills the gaps of a dictionary column with one of its levels.
        values = values.astype(object)
        values[series.is_null().to_numpy()] = None
    return values


def _refuse_infinity(table: Table, argument: str) -> None:
    values = table.values
    if values.dtype.kind != "f":
        return
    if is_sparse(values):
        found = np.flatnonzero(np.isinf(values.data))
        if found.size:
            row = np.searchsorted(values.indptr, found[0], side="right") - 1
            label = column_label(None, values.indices[found[0]], argument)
            raise ValueError(f"{label} is infinite in row {row}")
        return
    step = _SCAN_CELLS // values.shape[1] + 1
    for start in range(0, len(values), step):
        infinite = np.isinf(values[start : start + step])
        if np.count_nonzero(infinite):
            row, column = np.argwhere(infinite)[0]
            label = column_label(table.names, column, argument)
            raise ValueError(f"{label} is infinite in row {start + row}")
