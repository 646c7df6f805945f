"""Blocks of prepared rows in a temporary file."""

import mmap
import pickle
import tempfile
from array import array
from contextlib import ExitStack
from functools import cached_property
from typing import Any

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
        files.callback(vars(self).pop, "_mapped", None)  # which would keep its room on the disk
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
        """Return `take` and the numbers of these blocks' rows. No more may be appended."""
        offsets = np.frombuffer(self.offsets, np.int64)
        starts, ends = offsets[blocks], offsets[blocks + 1]
        spans = list(zip(starts.tolist(), ends.tolist(), strict=True))
        self._fetch(spans)
        if (record := self._only_record) is not None:  # the rows are taken from the file in place
            firsts, sizes = starts // record.itemsize, (ends - starts) // record.itemsize
            rows = np.repeat(firsts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())
            return _unpacked(self._mapped, record).take, rows
        data, records = memoryview(self._mapped), (self.records[block] for block in blocks.tolist())
        examples = join(
            [
                pickle.loads(data[start:end])
                if record is None
                else _unpacked(data[start:end], record)
                for record, (start, end) in zip(records, spans, strict=True)
            ]
        )
        return examples.take, np.arange(len(examples.y))

    def _fetch(self, spans: list[tuple[int, int]]) -> None:
        """Have the disk read just these blocks, all at once, where the system takes such advice."""
        if hasattr(mmap, "MADV_WILLNEED"):
            for start, end in spans:
                page = start - start % mmap.PAGESIZE
                self._mapped.madvise(mmap.MADV_WILLNEED, page, end - page)

    @cached_property
    def _mapped(self) -> mmap.mmap:
        return mmap.mmap(self.file.fileno(), 0, access=mmap.ACCESS_READ)

    @cached_property
    def _only_record(self) -> np.dtype | None:
        return self.records[0] if len(set(self.records)) == 1 else None


def _record(rows: Examples) -> np.dtype:
    """Return a type that holds one dense row. Chunks differ: a gap turns integers into floats."""
    arrays = {name: own for name, own in rows._asdict().items() if own is not None}
    return np.dtype([(name, own.dtype, own.shape[1:]) for name, own in arrays.items()], align=True)


def _packed(rows: Examples, record: np.dtype) -> Array:
    table = np.zeros(len(rows.y), record)
    for name in record.names or ():
        table[name] = getattr(rows, name)
    return table


def _unpacked(data: Any, record: np.dtype) -> Examples:
    table = np.frombuffer(data, record)
    return Examples(**{name: table[name] for name in record.names or ()})
