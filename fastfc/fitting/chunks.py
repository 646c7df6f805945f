"""A user's rows with their targets and weights, whole or as a source of chunks."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from fastfc import _validation as checks
from fastfc._matrices import is_sparse
from fastfc.tables.columns import distinct
from fastfc.tables.containers import has_categories, is_frame
from fastfc.tables.encoding import Encoding
from fastfc.tables.summary import Summary, summarize
from fastfc.tables.table import Table, read_table
from fastfc.tables.targets import TargetSummary, read_targets, summarize_targets

_SUMMARY_CELLS = 1 << 23


@dataclass
class DataSummary:
    """The summaries of inputs and targets. `checksum` recognises the same data again."""

    inputs: Summary
    targets: TargetSummary
    checksum: int

    def merge(self, other: DataSummary) -> DataSummary:
        """Return the summary of both parts."""
        return DataSummary(
            self.inputs.merge(other.inputs),
            self.targets.merge(other.targets),
            (31 * self.checksum + other.checksum) % 2**32,
        )


def merge(summaries: Iterable[DataSummary | None]) -> DataSummary:
    """Merge the summaries of all parts, where None stands for a part without rows."""
    present = (summary for summary in summaries if summary is not None)
    first = next(present, None)
    if first is None:
        raise ValueError("X has no rows, or sample_weight is zero for every row")
    return reduce(DataSummary.merge, present, first)


@dataclass
class Chunk:
    """Rows as they were read. Only those in `kept` count, or all of them if it is None."""

    table: Table
    y: np.ndarray
    weights: np.ndarray | None
    categorical: bool
    kept: np.ndarray | None

    def __len__(self) -> int:
        return len(self.table if self.kept is None else self.kept)

    @property
    def counted(self) -> np.ndarray | slice:
        """An index of the rows that count."""
        return slice(None) if self.kept is None else self.kept

    def split(self, share: float, seed: Any) -> tuple[Chunk, Chunk]:
        """Hold out a share of the rows, evenly over the targets; each class keeps a row."""
        random = np.random.default_rng(seed)
        rows = random.permutation(len(self.table) if self.kept is None else self.kept)
        values, codes = distinct("y", self.y[rows] if self.y.ndim == 1 else self.y[rows, 0])
        order = np.argsort(codes, kind="stable")
        held = np.diff(np.floor(random.random() + share * np.arange(len(rows) + 1))) > 0
        if len(values) <= len(rows) / 2:
            held &= np.diff(codes[order], prepend=-1) == 0
        rest, out = (np.sort(rows[order[side]]) for side in (~held, held))
        parts = self.table, self.y, self.weights, self.categorical
        return Chunk(*parts, rest), Chunk(*parts, out)

    def summarize(self, task: str, part: int = 0) -> DataSummary | None:
        """Summarize the rows a slice at a time. Give each chunk of a data set its own `part`."""
        step = _SUMMARY_CELLS // (len(self.table.kinds) + 8) + 1
        if is_sparse(self.table.values):
            step = 1 << 18
        starts = range(0, len(self), step)
        slices = (self._summarize(slice(at, at + step), task, (part, at)) for at in starts)
        return merge(slices) if starts else None

    def _summarize(self, span: slice, task: str, part: tuple[int, int]) -> DataSummary:
        rows = span if self.kept is None else self.kept[span]
        table, weights = self.table.take(rows), None if self.weights is None else self.weights[rows]
        y, step = self.y[rows], len(table) // 16 + 1
        targets, some = summarize_targets(y, weights, task, self.categorical), table.values[::step]
        some = np.ascontiguousarray(some.data if is_sparse(some) else some, np.float64)
        labels = distinct("y", y[::step].ravel())[1].tolist()  # text has no mean
        facts = f"{len(table)} {[f'{mean:.8g}' for mean in targets.mean]} {labels}"
        checksum = zlib.crc32(some.data, zlib.crc32(facts.encode()))
        return DataSummary(summarize(table, part), targets, checksum)


def read_chunk(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    task: str = "auto",
    like: Encoding | None = None,
    prefix: str = "",
) -> Chunk:
    """Read and check rows, with the columns of `like` if given. There may be no rows."""
    kinds, names = (like.kinds, like.names) if like else (None, None)
    table = read_table(X, kinds, names, prefix + "X")
    targets = read_targets(y, len(table), task, prefix + "y")
    if sample_weight is None or not len(table):
        return Chunk(table, targets, None, has_categories(y), None)
    weights = checks.numbers("sample_weight", sample_weight)
    if weights.size == len(table) and not weights.any():  # other chunks may have weight
        return Chunk(table, targets, None, has_categories(y), np.empty(0, dtype=np.intp))
    weights = checks.sample_weights(weights, len(table))
    if weights.max() > 1e290:
        raise ValueError(f"sample_weight has {weights.max():g}, too large to add up: scale it down")
    kept = None if weights.all() else np.flatnonzero(weights)
    return Chunk(table, targets, weights, has_categories(y), kept)


def is_source(X: Any) -> bool:
    """Tell a source of chunks from a table."""
    if isinstance(X, list | tuple):
        first = X[0] if X else None
        if isinstance(first, tuple) and first:  # a row of values, or a chunk that starts with rows
            return hasattr(first[0], "__len__") and not isinstance(first[0], str | bytes)
        return is_frame(first) or getattr(first, "ndim", 0) == 2
    if hasattr(X, "__array__") or hasattr(X, "shape") or is_frame(X):
        return False
    return callable(X) or (isinstance(X, Iterable) and not isinstance(X, str | Mapping | range))


def require_source(X: Any, sample_weight: Any, caller: str) -> None:
    """Raise unless `X`, which came without `y`, is a source that brings any weights itself."""
    if not is_source(X):
        raise TypeError(f"{caller} needs y, unless X is a source of (X, y) chunks")
    if sample_weight is not None:
        raise TypeError("with chunks, yield (X, y, sample_weight) in place of sample_weight=")


def iterate(source: Any) -> Iterator[Any]:
    """Start a pass over a source: an iterable, or a function that returns one."""
    return iter(source if isinstance(source, Iterable) else source())


def read_source(source: Any, task: str, like: Encoding | None = None) -> Iterator[Chunk]:
    """Read a pass over a source of `(X, y)` or `(X, y, sample_weight)`."""
    for number, item in enumerate(iterate(source)):
        if not isinstance(item, tuple | list) or len(item) not in (2, 3):
            raise TypeError(
                f"without y, X must yield (X, y) or (X, y, sample_weight), but chunk {number} "
                f"is a {type(item).__name__}"
            )
        weights = item[2] if len(item) == 3 else None
        yield read_chunk(item[0], item[1], weights, task, like, f"chunk {number}: ")
