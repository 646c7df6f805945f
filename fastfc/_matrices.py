"""The forms that rows come in: dense, sparse, and a mix of the two."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastfc._typing import Array, Matrix


@dataclass(slots=True, eq=False)
class MixedRows:
    """Rows with a dense block, followed by `sparse_width` columns that are mostly zero.

    Row i has `values[k]` in sparse column `indices[k]`, for k from `starts[i]` to `starts[i + 1]`.
    A first layer multiplies the dense block, and looks the others up among its weights.
    """

    dense: Array
    starts: Array  # int64
    indices: Array  # int32, and distinct within a row
    values: Array
    sparse_width: int

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows, and of columns in both parts."""
        return len(self.dense), self.dense.shape[1] + self.sparse_width

    @property
    def dtype(self) -> np.dtype:
        """The type of the values."""
        return self.dense.dtype

    def __getitem__(self, rows: slice | Array) -> MixedRows:
        firsts = self.starts[:-1][rows]
        lengths = self.starts[1:][rows] - firsts
        starts = np.concatenate([[0], np.cumsum(lengths)])
        entries = np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])
        sparse = starts, self.indices[entries], self.values[entries]
        return MixedRows(self.dense[rows], *sparse, self.sparse_width)

    def row_numbers(self) -> Array:
        """Return the row of each of `values`."""
        return np.repeat(np.arange(len(self.dense)), np.diff(self.starts))

    def toarray(self) -> Array:
        """Return both parts as one dense array."""
        sparse = np.zeros((len(self.dense), self.sparse_width), self.dtype)
        sparse[self.row_numbers(), self.indices] = self.values
        return np.hstack([self.dense, sparse])


def dense_part(X: Matrix) -> Array:
    """Return an array as it is, or the dense block of mixed rows."""
    return X.dense if isinstance(X, MixedRows) else X


def is_sparse(X: Any) -> bool:
    """Tell whether `X` is a SciPy sparse matrix, without importing SciPy."""
    return hasattr(X, "tocsr")


def stack(matrices: Sequence[Matrix]) -> Matrix:
    """Join the rows of matrices that have the same form."""
    first = matrices[0]
    if is_sparse(first):
        import scipy.sparse

        return scipy.sparse.vstack(matrices, format="csr")
    if not isinstance(first, MixedRows):
        return np.concatenate(matrices)
    lengths = np.concatenate([[0], *(np.diff(part.starts) for part in matrices)])
    return MixedRows(
        np.concatenate([part.dense for part in matrices]),
        np.cumsum(lengths),
        np.concatenate([part.indices for part in matrices]),
        np.concatenate([part.values for part in matrices]),
        first.sparse_width,
    )
