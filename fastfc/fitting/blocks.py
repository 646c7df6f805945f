"""Prepared rows in small blocks that can be read in any order, from memory or from disk."""

from __future__ import annotations

import math
import os
import pickle
import tempfile
from array import array
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import groupby
from typing import NamedTuple, Protocol

import numpy as np

from fastfc._matrices import is_sparse, stack
from fastfc._typing import Matrix
from fastfc.fitting.chunks import Chunk
from fastfc.tables.encoding import Encoding
from fastfc.tables.targets import Target

BLOCK_CELLS, BLOCK_ROWS = 1 << 13, 512  # enough to repay a read from disk
_BLOCKS_A_WRITE = 8
_LABELS_AT_ONCE = 1 << 20


class Rows(NamedTuple):
    """Prepared inputs and targets, with their sample weights."""

    values: Matrix
    y: np.ndarray
    weights: np.ndarray | None = None

    def take(self, rows: np.ndarray | slice) -> Rows:
        """Return some of the rows."""
        weights = None if self.weights is None else self.weights[rows]
        return Rows(self.values[rows], self.y[rows], weights)


def join(parts: Sequence[Rows]) -> Rows:
    """Return the rows of all parts. Where a part has no weights, its rows weigh 1."""
    values, ys, _ = zip(*parts, strict=True)
    weights = None
    if any(part.weights is not None for part in parts):
        weights = np.concatenate([np.ones(len(y)) if w is None else w for _, y, w in parts])
    return Rows(stack(list(values)), np.concatenate(ys), weights)


Take = Callable[[np.ndarray], Rows]


class Blocks(Protocol):
    """`count` runs of consecutive rows, each with at most about `size` of them."""

    rows: int
    count: int
    size: int
    mean_weight: float
    nonzeros: float  # in a row, if the rows are sparse

    def open(self, blocks: np.ndarray) -> tuple[Take, np.ndarray]:
        """Return a function that takes rows by number, and the numbers of these blocks' rows."""


class RowBlocks:
    """Prepared rows, in place: in memory or in a mapped file."""

    def __init__(self, prepared: Rows, mean_weight: float = 1.0) -> None:
        self.prepared, self.rows, self.mean_weight = prepared, len(prepared.y), mean_weight
        values, sparse = prepared.values, is_sparse(prepared.values)
        self.nonzeros = values.nnz / max(values.shape[0], 1) if sparse else 0.0
        cells = (2 * self.nonzeros if sparse else values.shape[1]) + math.prod(prepared.y.shape[1:])
        self.size = min(math.ceil(BLOCK_CELLS / cells), BLOCK_ROWS)
        self.count = -(-self.rows // self.size)

    def open(self, blocks: np.ndarray) -> tuple[Take, np.ndarray]:
        """Return `take` and the numbers of these blocks' rows."""
        rows = (blocks[:, None] * self.size + np.arange(self.size)).ravel()
        rows, values = rows[rows < self.rows], self.prepared.values
        if is_sparse(values) or values.flags.c_contiguous:
            return self.take, rows
        # A frame keeps each column together, so its rows are best gathered in their own order.
        return self.take(rows).take, np.arange(len(rows))

    def take(self, rows: np.ndarray) -> Rows:
        """Return rows by their position."""
        return self.prepared.take(rows)


class ArrayBlocks(RowBlocks):
    """The rows of a chunk that count. Inputs that are plain numbers are not copied."""

    def __init__(self, chunk: Chunk, encoding: Encoding, target: Target, name: str = "y") -> None:
        y = _prepare_targets(target.read(chunk.y[chunk.counted], len(chunk), name), target, name)
        weights = None if chunk.weights is None else chunk.weights[chunk.counted]
        mean_weight = 1.0 if weights is None or not len(chunk) else float(weights.mean())
        super().__init__(Rows(encoding.prepare(chunk.table), y, weights), mean_weight)
        self.kept = chunk.kept

    def take(self, rows: np.ndarray) -> Rows:
        """Return rows by their position among those that count."""
        values, y, weights = self.prepared
        inputs = values[rows if self.kept is None else self.kept[rows]]
        return Rows(inputs, y[rows], None if weights is None else weights[rows])

    def all(self) -> Rows:
        """Return every row that counts."""
        return self.prepared if self.kept is None else self.take(np.arange(self.rows))


def _prepare_targets(y: np.ndarray, target: Target, name: str) -> np.ndarray:
    """Look labels up a slice at a time: all at once takes more memory than a narrow X has."""
    if target.task != "classification":
        return target.prepare(y, name)
    positions = np.empty(len(y), np.min_scalar_type(target.width))
    for at in range(0, len(y), _LABELS_AT_ONCE):
        span = slice(at, at + _LABELS_AT_ONCE)
        positions[span] = target.prepare(y[span], f"{name}[{at}:]" if at else name)
    return positions


class FileBlocks:
    """The rows of a stream, copied to a private temporary file.

    A stream can only be read in its own order, and no window of that order mixes a file
    that is sorted by class. The copy can be read in any order, and is parsed only once.
    """

    def __init__(self, files: ExitStack) -> None:
        self.file = files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self.offsets = array("q", [0])
        self.records: list[np.dtype | None] = []  # each block's type of row; None if pickled
        self.rows = self.count = 0
        self.size, self.mean_weight, self.nonzeros = BLOCK_ROWS, 0.0, 0.0

    def append(self, chunk: ArrayBlocks) -> None:
        """Write the rows of a chunk."""
        if not chunk.rows:
            return
        rows = chunk.all()
        record = None if is_sparse(rows.values) else _record(rows)
        step = chunk.size * (1 if record is None else _BLOCKS_A_WRITE)
        for at in range(0, chunk.rows, step):
            some, start = rows.take(slice(at, at + step)), self.offsets[-1]
            if record is None:
                end = start + self.file.write(pickle.dumps(some, 5))
            else:
                end, stride = start + self.file.write(_packed(some, record).data), record.itemsize
                self.offsets.extend(range(start, end, stride * chunk.size)[1:])
            self.offsets.append(end)
        self.file.flush()
        self.records += [record] * chunk.count
        self.rows, self.count = self.rows + chunk.rows, self.count + chunk.count
        self.size = min(self.size, chunk.size)
        self.mean_weight += (chunk.mean_weight - self.mean_weight) * chunk.rows / self.rows
        self.nonzeros += (chunk.nonzeros - self.nonzeros) * chunk.rows / self.rows

    def open(self, blocks: np.ndarray) -> tuple[Take, np.ndarray]:
        """Read these blocks into memory."""
        parts = []
        for record, alike in groupby(blocks.tolist(), self.records.__getitem__):
            if record is None:
                parts += [pickle.loads(self._read([block]).data) for block in alike]
            else:
                table = self._read(list(alike)).view(record)
                parts.append(Rows(*(table[name] for name in table.dtype.names or ())))
        rows = parts[0] if len(parts) == 1 else join(parts)
        return rows.take, np.arange(len(rows.y))

    def _read(self, blocks: list[int]) -> np.ndarray:
        """Return the bytes of these blocks, end to end."""
        spans = [(self.offsets[block], self.offsets[block + 1]) for block in blocks]
        data, at = np.empty(sum(end - start for start, end in spans), np.uint8), 0
        for start, end in spans:
            at += os.preadv(self.file.fileno(), [data.data[at : at + end - start]], start)
        return data


def _record(rows: Rows) -> np.dtype:
    """Return a type that holds one dense row. Chunks differ: a gap turns integers into floats."""
    arrays = {name: own for name, own in rows._asdict().items() if own is not None}
    return np.dtype([(name, own.dtype, own.shape[1:]) for name, own in arrays.items()], align=True)


def _packed(rows: Rows, record: np.dtype) -> np.ndarray:
    table = np.zeros(len(rows.y), record)
    for name, own in zip(record.names or (), rows, strict=False):
        table[name] = own
    return table
