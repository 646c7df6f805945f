"""Frames, arrays, lists and sparse matrices, to one matrix with a description."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastfc._matrices import is_sparse
from fastfc._typing import Matrix
from fastfc._validation import canonical_csr
from fastfc.tables.columns import read_column
from fastfc.tables.containers import (
    as_array,
    frame_numbers,
    has_categories,
    is_categorical,
    named_columns,
    series_values,
)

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


def column_label(names: list[str] | None, column: int, argument: str = "X") -> str:
    """Name a column for a message."""
    return f"{argument} column {names[column] if names else int(column)!r}"


def read_table(
    X: Any, kinds: list[str] | None = None, names: list[str] | None = None, argument: str = "X"
) -> Table:
    """Read `X`. Given the `kinds` and `names` of training, read those columns as those kinds."""
    if is_sparse(X):
        table = _read_sparse(X, kinds, argument)
    elif (frame := named_columns(X, argument)) is not None:
        table = _read_frame(frame, kinds, names, argument)
    else:
        kinds = kinds or (["category"] if has_categories(X) else None)
        table = _read_array(as_array(X, argument), kinds, names, argument)
    _refuse_infinity(table, argument)
    return table


def _check_width(width: int, kinds: list[str] | None, argument: str) -> None:
    if width == 0:
        raise ValueError(f"{argument} has no columns")
    if kinds is not None and width != len(kinds):
        raise ValueError(f"{argument} has {width} columns, but training had {len(kinds)}")


def _only_numbers(kinds: list[str] | None) -> bool:
    return kinds is None or kinds.count("number") == len(kinds)


def _read_sparse(X: Any, kinds: list[str] | None, argument: str) -> Table:
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise TypeError(f"a sparse {argument} must be a two-dimensional matrix of real numbers")
    _check_width(X.shape[1], kinds, argument)
    if not _only_numbers(kinds):
        raise TypeError(f"{argument} is sparse, but training had columns of categories or dates")
    return Table(canonical_csr(argument, X, X.dtype), kinds or ["number"] * X.shape[1])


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
    if array.dtype.kind in "biuf" and _only_numbers(kinds):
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
    frame: Any, kinds: list[str] | None, names: list[str] | None, argument: str
) -> Table:
    """Read what `named_columns` returns."""
    schema = frame if isinstance(frame, Mapping) else frame.schema
    keys = list(schema)
    own = [str(key) for key in keys]
    chosen = _match_names(own, names, argument)
    _check_width(len(chosen), kinds, argument)
    keys, names = [keys[j] for j in chosen], [own[j] for j in chosen]
    if isinstance(frame, Mapping):
        raws = [
            as_array(frame[key], column_label(names, j, argument)) for j, key in enumerate(keys)
        ]
        categorical = (has_categories(frame[key]) for key in keys)
    else:
        plain = [
            j
            for j, key in enumerate(keys)
            if (schema[key].is_float() or schema[key].is_integer())
            and (kinds is None or kinds[j] == "number")
        ]
        places = [chosen[j] for j in plain]
        whole = places == list(range(len(own)))
        numbers = frame_numbers(frame if whole else frame[:, places]) if plain else np.empty((0, 0))
        if len(plain) == len(keys):
            return _read_array(numbers, kinds, names, argument)
        read = dict(zip(plain, numbers.T, strict=True))
        raws = [
            read[j] if j in read else series_values(frame.get_column(key), schema[key])
            for j, key in enumerate(keys)
        ]
        categorical = (is_categorical(schema[key]) for key in keys)
    wanted: list[Any] = kinds or ["category" if declared else None for declared in categorical]
    return _read_columns(raws, wanted, names, argument)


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
