"""The map from a user's columns to a network's inputs."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from fastfc._matrices import is_sparse
from fastfc.tables._encode import Encoder
from fastfc.tables.table import Matrix, Table, read_table

_NATIVE_TYPES = frozenset(np.dtype(name) for name in ("uint8", "float32", "float64"))


@dataclass(eq=False)
class Encoding:
    """How rows become inputs, in two steps.

    `prepare` arranges the raw values as the *numbers* (every column that is no category,
    then one phase `x - period * floor(x / period)` per entry of `phase_column`), followed
    by the position of each category in its `levels`, or -1. The level "" means missing.

    `encode` standardises the numbers, `u = (x - center) * scale` with `fill` for a
    missing `x`, and writes four blocks, from which it subtracts `offset`:

    1. `clip(u, -limit, limit)`;
    2. bins: `clip((u[bin_column] - bin_start) * bin_slope, 0, 1)`;
    3. flags: 1 where `x[flag_column]` is missing;
    4. each category, one-hot. An unknown one gives zeros, with no offset taken off.

    The first three blocks, `v`, then become `gain * (v - v A^T A)`. `A` is `axes` cut into
    eight rows: the directions in which `v` varies most, or nothing.

    A `sparse` encoding has the first block alone, with no `offset`, and a `center` only for
    columns that had no zeros.
    `energy` is the mean squared norm of an encoded row.
    """

    names: list[str] | None
    kinds: list[str]
    levels: list[list[str]]
    phase_column: np.ndarray
    phase_period: np.ndarray
    center: np.ndarray
    scale: np.ndarray
    fill: np.ndarray
    limit: float
    bin_column: np.ndarray
    bin_start: np.ndarray
    bin_slope: np.ndarray
    flag_column: np.ndarray
    offset: np.ndarray
    axes: np.ndarray
    gain: float
    energy: float
    sparse: bool

    @property
    def width(self) -> int:
        """The number of inputs that a row becomes."""
        return len(self.offset)

    def read(self, X: Any, argument: str = "X") -> Matrix:
        """Check a user's `X` against the columns of training, and prepare it."""
        return self.prepare(read_table(X, self.kinds, self.names, argument))

    def prepare(self, table: Table) -> Matrix:
        """Arrange a table for `encode`. A table of plain numbers is not copied."""
        if not self.levels and not len(self.phase_column):
            return table.values
        values = table.values.toarray() if is_sparse(table.values) else table.values
        out = np.empty((len(table), len(self.center) + len(self.levels)), order="F")
        self.numbers(values, out[:, : len(self.center)])
        categories = [j for j, kind in enumerate(self.kinds) if kind == "category"]
        for at, (j, known) in enumerate(zip(categories, self._positions, strict=True)):
            lookup = np.array([known.get(level, -1) for level in [*table.levels.get(j, []), ""]])
            codes = np.where(np.isnan(values[:, j]), -1, values[:, j]).astype(np.intp)
            out[:, len(self.center) + at] = lookup[codes]
        return out

    def numbers(self, values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Return the numbers of a table's values: its plain columns, then the phases."""
        plain = [j for j, kind in enumerate(self.kinds) if kind != "category"]
        columns = np.array([*plain, *self.phase_column], np.intp)
        by_column = np.asarray(values, np.float64).T
        numbers = by_column.take(columns, 0, None if out is None else out.T, mode="clip").T
        numbers[:, len(plain) :] %= self.phase_period
        return numbers

    def encode(self, prepared: Matrix, dtype: Any) -> Matrix:
        """Return prepared rows as inputs of the given type."""
        if self.sparse:
            return self._encode_sparse(prepared, dtype)
        if is_sparse(prepared):
            prepared = prepared.toarray()
        raw_type = prepared.dtype if prepared.dtype in _NATIVE_TYPES else np.float64
        return self._encoder.encode(np.ascontiguousarray(prepared, raw_type), dtype)

    def unused_columns(self) -> list[str | int]:
        """Name the columns that give no input: constants, and text that never repeats."""
        telling = self.scale != 0
        telling[self.flag_column] = True
        numbers, levels = iter(telling), iter(self.levels)
        used = (next(levels if kind == "category" else numbers) for kind in self.kinds)
        return [self.names[j] if self.names else j for j, own in enumerate(used) if not own]

    def input_names(self) -> list[str]:
        """Name the inputs of an encoding without bins or phases."""
        names = self.names or [f"x{j}" for j in range(len(self.kinds))]
        columns = list(zip(names, self.kinds, strict=True))
        numbers = [name for name, kind in columns if kind != "category"]
        categories = [name for name, kind in columns if kind == "category"]
        flags = [f"{numbers[j]} is missing" for j in self.flag_column]
        return (numbers + flags) + [
            f"{name} = {level}" if level else f"{name} is missing"
            for name, levels in zip(categories, self.levels, strict=True)
            for level in levels
        ]

    def unscale(self, weights: np.ndarray, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Restate a layer on the inputs of `input_names` as one on their raw values."""
        scale = np.ones(self.width)
        scale[: len(self.scale)] = self.scale
        shift = self.offset.copy()
        shift[: len(self.scale)] += self.center * self.scale
        return weights * scale[:, None], biases - shift @ weights

    def _encode_sparse(self, prepared: Matrix, dtype: Any) -> Matrix:
        import scipy.sparse

        rows = prepared if is_sparse(prepared) else scipy.sparse.csr_array(prepared.astype(float))
        if len(self._centers.data):
            rows = rows - scipy.sparse.csr_array(np.ones((rows.shape[0], 1))) @ self._centers
            rows.sort_indices()
        data = np.nan_to_num(rows.data * self.scale[rows.indices]).clip(-self.limit, self.limit)
        return scipy.sparse.csr_array((data.astype(dtype), rows.indices, rows.indptr), rows.shape)

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self)

    @cached_property
    def _centers(self) -> Matrix:
        import scipy.sparse

        return scipy.sparse.csr_array(self.center[None])

    @cached_property
    def _positions(self) -> list[dict[str, int]]:
        return [{level: i for i, level in enumerate(levels)} for levels in self.levels]

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
