"""Prepared rows in small blocks that can be read in any order."""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from fastfc._matrices import MixedRows, is_sparse
from fastfc._typing import Array, Matrix
from fastfc.data.examples import Examples

BLOCK_CELLS, BLOCK_ROWS = 1 << 13, 512  # enough to repay a read from disk

Take = Callable[[Array], Examples]


class Blocks(Protocol):
    """`count` runs of consecutive rows, each with at most about `size` of them."""

    rows: int
    count: int
    size: int
    mean_weight: float
    nonzeros: float  # in the sparse part of a row

    def open(self, blocks: Array) -> tuple[Take, Array]:
        """Return a function that takes rows by number, and the numbers of these blocks' rows."""


class MemoryBlocks:
    """Prepared rows, in place: in memory or in a mapped file.

    If only some rows of `X` count, `kept` names them, and the other parts hold only theirs.
    """

    def __init__(self, examples: Examples, kept: Array | None = None) -> None:
        self.examples, self.kept, self.rows = examples, kept, len(examples.y)
        weights = examples.weights
        self.mean_weight = 1.0 if weights is None or not self.rows else float(weights.mean())
        dense, self.nonzeros = row_size(examples.X)
        cells = dense + 2 * self.nonzeros + math.prod(examples.y.shape[1:])
        self.size = min(math.ceil(BLOCK_CELLS / cells), BLOCK_ROWS)
        self.count = -(-self.rows // self.size)

    def open(self, blocks: Array) -> tuple[Take, Array]:
        """Return `take` and the numbers of these blocks' rows."""
        rows = (blocks[:, None] * self.size + np.arange(self.size)).ravel()
        rows, X = rows[rows < self.rows], self.examples.X
        if not isinstance(X, np.ndarray) or X.flags.c_contiguous:
            return self.take, rows
        # A frame keeps each column together, so its rows are best gathered in their own order.
        return self.take(rows).take, np.arange(len(rows))

    def take(self, rows: Array | slice) -> Examples:
        """Return rows by their position among those that count."""
        X, *others = self.examples
        inputs = X[rows if self.kept is None else self.kept[rows]]
        return Examples._make([inputs, *(None if part is None else part[rows] for part in others)])

    def all(self) -> Examples:
        """Return every row that counts."""
        return self.examples if self.kept is None else self.take(slice(None))


def row_size(X: Matrix) -> tuple[int, float]:
    """Return the dense values in a row, and the mean number of sparse ones."""
    rows = max(X.shape[0], 1)
    if isinstance(X, MixedRows):
        return X.dense.shape[1], len(X.values) / rows
    return (0, X.nnz / rows) if is_sparse(X) else (X.shape[1], 0.0)
