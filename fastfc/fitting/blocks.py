"""Prepared rows in small blocks that can be read in any order, from memory or from disk."""

from __future__ import annotations

import pickle
from dataclasses import dataclass
from typing import IO, Protocol

import numpy as np

from fastfc.engine.checks import is_sparse
from fastfc.fitting.chunks import Chunk
from fastfc.tables.encoding import Encoding
from fastfc.tables.table import Matrix, stack
from fastfc.tables.targets import Target


@dataclass
class Rows:
    """Prepared inputs and targets, with their sample weights."""

    values: Matrix
    y: np.ndarray
    weights: np.ndarray | None


class Blocks(Protocol):
    """Rows that are read a group of blocks at a time."""

    rows: int
    mean_weight: float
    nonzeros: float  # in a row, if the rows are sparse

    def count(self, window_rows: int) -> int:
        """Return the number of blocks, for windows of this many rows."""

    def read(self, blocks: np.ndarray, window_rows: int) -> Rows:
        """Return the rows of these blocks."""


class ArrayBlocks:
    """The rows of a chunk, in place. Blocks are runs of rows, so a mapped file is read in runs."""

    PER_WINDOW = 1024

    def __init__(self, chunk: Chunk, encoding: Encoding, target: Target, name: str = "y") -> None:
        self.kept, self.rows = chunk.kept, len(chunk)
        counted = slice(None) if chunk.kept is None else chunk.kept
        y = target.prepare(target.read(chunk.y[counted], self.rows, name), name)
        weights = None if chunk.weights is None else chunk.weights[counted]
        self.values, self.y, self.weights = encoding.prepare(chunk.table), y, weights
        self.mean_weight = 1.0 if weights is None or not self.rows else float(weights.mean())
        self.nonzeros = self.values.nnz / max(len(chunk.table), 1) if is_sparse(self.values) else 0

    def count(self, window_rows: int) -> int:
        """Return the number of blocks, for windows of this many rows."""
        return -(-self.rows // self._size(window_rows))

    def read(self, blocks: np.ndarray, window_rows: int) -> Rows:
        """Return the rows of these blocks."""
        size = self._size(window_rows)
        rows = (blocks[:, None] * size + np.arange(size)).ravel()
        return self.take(rows[rows < self.rows])

    def take(self, rows: np.ndarray) -> Rows:
        """Return rows by their position among those that count."""
        values = self.values[rows if self.kept is None else self.kept[rows]]
        return Rows(values, self.y[rows], None if self.weights is None else self.weights[rows])

    def _size(self, window_rows: int) -> int:
        return max(window_rows // self.PER_WINDOW, 1)


class FileBlocks:
    """The rows of a stream, copied to a private temporary file.

    A stream can only be read in its own order, and no window of that order mixes a file
    that is sorted by class. The copy can be read in any order, and is parsed only once.
    """

    PER_WINDOW = 128

    def __init__(self, file: IO[bytes], window_rows: int) -> None:
        self.file, self.size = file, max(window_rows // self.PER_WINDOW, 1)
        self.offsets: list[int] = []
        self.rows, self.mean_weight, self.nonzeros = 0, 0.0, 0.0

    def append(self, chunk: ArrayBlocks) -> None:
        """Write the rows of a chunk."""
        if not chunk.rows:
            return
        for rows in np.array_split(np.arange(chunk.rows), -(-chunk.rows // self.size)):
            block = chunk.take(rows)
            self.offsets.append(self.file.tell())
            pickle.dump((block.values, block.y, block.weights), self.file, protocol=5)
        self.rows += chunk.rows
        self.mean_weight += (chunk.mean_weight - self.mean_weight) * chunk.rows / self.rows
        self.nonzeros += (chunk.nonzeros - self.nonzeros) * chunk.rows / self.rows

    def count(self, window_rows: int) -> int:
        """Return the number of blocks."""
        return len(self.offsets)

    def read(self, blocks: np.ndarray, window_rows: int) -> Rows:
        """Return the rows of these blocks."""
        values, ys, weights = zip(*map(self._load, blocks), strict=True)
        joined = Rows(stack(list(values)), np.concatenate(ys), None)
        if any(part is not None for part in weights):
            pairs = zip(ys, weights, strict=True)
            joined.weights = np.concatenate([np.ones(len(y)) if w is None else w for y, w in pairs])
        return joined

    def _load(self, block: int) -> tuple[Matrix, np.ndarray, np.ndarray | None]:
        self.file.seek(self.offsets[block])
        return pickle.load(self.file)
