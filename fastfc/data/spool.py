"""Blocks of prepared rows in a temporary file."""

from __future__ import annotations

import pickle
import tempfile
from array import array
from contextlib import ExitStack
from itertools import groupby

import numpy as np

from fastfc._typing import Array
from fastfc.data.blocks import BLOCK_ROWS, MemoryBlocks, Take
from fastfc.data.examples import Examples, join

_BLOCKS_A_WRITE = 8


class Spool:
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

    def append(self, chunk: MemoryBlocks) -> None:
        """Write the rows of a chunk."""
        if not chunk.rows:
            return
        rows = chunk.all()
        record = _record(rows) if isinstance(rows.X, np.ndarray) else None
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

    def open(self, blocks: Array) -> tuple[Take, Array]:
        """Read these blocks into memory."""
        parts = []
        for record, alike in groupby(blocks.tolist(), self.records.__getitem__):
            if record is None:
                parts += [pickle.loads(self._read([block]).data) for block in alike]
            else:
                table = self._read(list(alike)).view(record)
                parts.append(Examples(**{name: table[name] for name in table.dtype.names or ()}))
        rows = parts[0] if len(parts) == 1 else join(parts)
        return rows.take, np.arange(len(rows.y))

    def _read(self, blocks: list[int]) -> Array:
        """Return the bytes of these blocks, end to end."""
        spans = [(self.offsets[block], self.offsets[block + 1]) for block in blocks]
        data, at = np.empty(sum(end - start for start, end in spans), np.uint8), 0
        for start, end in spans:
            self.file.seek(start)
            at += self.file.readinto(data.data[at : at + end - start])
        return data


def _record(rows: Examples) -> np.dtype:
    """Return a type that holds one dense row. Chunks differ: a gap turns integers into floats."""
    arrays = {name: own for name, own in rows._asdict().items() if own is not None}
    return np.dtype([(name, own.dtype, own.shape[1:]) for name, own in arrays.items()], align=True)


def _packed(rows: Examples, record: np.dtype) -> Array:
    table = np.zeros(len(rows.y), record)
    for name in record.names or ():
        table[name] = getattr(rows, name)
    return table
