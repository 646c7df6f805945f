"""A user's rows with their targets and weights: reading, splitting, surveying and preparing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Protocol, Self

import numpy as np

from fastfc import _validation as checks
from fastfc._typing import Array
from fastfc.data.blocks import MemoryBlocks
from fastfc.data.digests import digest
from fastfc.data.examples import Examples
from fastfc.data.groups import group_keys, held_out_groups
from fastfc.tables.alignment import check_indexes
from fastfc.tables.cells import distinct
from fastfc.tables.containers import has_categories
from fastfc.tables.reader import Reader
from fastfc.tables.survey import Survey, survey
from fastfc.tables.table import Table
from fastfc.tables.targets import (
    Target,
    TargetSummary,
    read_targets,
    summarize_targets,
    target_names,
)

_SLICE_CELLS = 1 << 23  # are looked at together, so that a mapped file is never copied whole
_CELLS_BESIDE = 8  # what a row takes besides its inputs
_SPARSE_SLICE_ROWS = 1 << 18
_LABELS_AT_ONCE = 1 << 20
_HEAVIEST = 1e290  # a weight, so that the sum of many is finite


class Mergeable(Protocol):
    """What is known of some rows."""

    def merge(self, other: Self) -> Self:
        """Return what is known of both parts."""


def merge[Part: Mergeable](parts: Iterable[Part | None]) -> Part:
    """Merge what is known of all parts, where None stands for a part without rows."""
    present = (part for part in parts if part is not None)
    first = next(present, None)
    if first is None:
        raise ValueError("X has no rows, or sample_weight is zero for every row")
    return reduce(lambda known, part: known.merge(part), present, first)


def slices(rows: int, columns: int, sparse: bool) -> list[slice]:
    """Cut rows into slices of a bounded size."""
    step = _SPARSE_SLICE_ROWS if sparse else _SLICE_CELLS // (columns + _CELLS_BESIDE) + 1
    return [slice(at, at + step) for at in range(0, rows, step)]


@dataclass
class DataSurvey:
    """What the first pass finds of the columns and of the targets."""

    columns: Survey
    targets: TargetSummary

    def merge(self, other: DataSurvey) -> DataSurvey:
        """Return the survey of both parts."""
        return DataSurvey(self.columns.merge(other.columns), self.targets.merge(other.targets))


@dataclass
class Chunk:
    """Rows as they were read. Only those in `kept` count, or all of them if it is None.

    `X` is a `Table`, or rows that a reader has prepared. `prefix` starts each message.
    The rows of one group share their `keys`.
    """

    X: Any
    y: Array
    weights: Array | None
    categorical: bool
    kept: Array | None
    prefix: str
    keys: Array | None = None
    target_names: list[str] | None = None

    def __len__(self) -> int:
        return len(self.y if self.kept is None else self.kept)

    @property
    def counted(self) -> Array | slice:
        """An index of the rows that count."""
        return slice(None) if self.kept is None else self.kept

    def digest(self) -> str:
        """Return a hash of a table's rows, which tells whether another reading gave the same."""
        return digest(self.X.digest(), self.y, self.weights, self.kept, self.keys)

    def split(self, share: float, seed: Any, whole: bool = False) -> tuple[Chunk, Chunk | None]:
        """Hold out a share of the rows, or of the groups. A `whole` chunk is all of the data."""
        if not share or not len(self):
            return self, None
        rows = np.arange(len(self.y)) if self.kept is None else self.kept
        if self.keys is None:
            rows, held = self._stratify(rows, share, np.random.default_rng(seed))
        else:
            held = held_out_groups(self.keys[rows], share, seed[0], whole)
        rest, out = (replace(self, kept=np.sort(rows[side])) for side in (~held, held))
        return rest, out

    def _stratify(
        self, rows: Array, share: float, random: np.random.Generator
    ) -> tuple[Array, Array]:
        """Order the rows by their targets, and mark a share evenly. Each class keeps a row."""
        rows = random.permutation(rows)
        values, codes = distinct("y", self.y[rows] if self.y.ndim == 1 else self.y[rows, 0])
        order = np.argsort(codes, kind="stable")
        held = np.diff(np.floor(random.random() + share * np.arange(len(rows) + 1))) > 0
        if len(values) <= len(rows) / 2:
            held &= np.diff(codes[order], prepend=-1) == 0
        return rows[order], held

    def survey(self, task: str) -> DataSurvey | None:
        """Survey the rows that count, if there are any."""
        spans = slices(len(self), self.X.width, self.X.sparse)
        return merge(self._survey(span, task) for span in spans) if spans else None

    def _survey(self, span: slice, task: str) -> DataSurvey:
        rows = span if self.kept is None else self.kept[span]
        weights = None if self.weights is None else self.weights[rows]
        targets = summarize_targets(
            self.y[rows], weights, task, self.categorical, self.target_names
        )
        return DataSurvey(survey(self.X.take(rows)), targets)

    def targets(self, target: Target) -> Array:
        """Return the targets that count, checked against those of training and in their order."""
        name = self.prefix + "y"
        return target.read(self.y, len(self.y), name, self.target_names)[self.counted]

    def prepare(self, reader: Reader, target: Target) -> MemoryBlocks:
        """Return the rows that count. Inputs that are plain numbers are not copied."""
        X = reader.prepare(self.X, self.prefix + "X") if isinstance(self.X, Table) else self.X
        weights, keys = (
            None if own is None else own[self.counted] for own in (self.weights, self.keys)
        )
        return MemoryBlocks(Examples(X, self._prepare_targets(target), weights, keys), self.kept)

    def _prepare_targets(self, target: Target) -> Array:
        """Look labels up a slice at a time: all at once takes more memory than a narrow X has."""
        y, name = self.targets(target), self.prefix + "y"
        rows = range(len(y)) if self.kept is None else self.kept
        if target.task != "classification":
            return target.prepare(y, name, rows)
        positions = np.empty(len(y), np.min_scalar_type(target.width))
        for at in range(0, len(y), _LABELS_AT_ONCE):
            span = slice(at, at + _LABELS_AT_ONCE)
            positions[span] = target.prepare(y[span], name, rows[span])
        return positions


def read_chunk(
    read: Callable[[Any, str], Any],
    task: str,
    prefix: str,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
) -> Chunk:
    """Read and check rows, of which there may be none. `read` is `read_table` or a reader's."""
    check_indexes(X=X, y=y, sample_weight=sample_weight, groups=groups)
    inputs = read(X, prefix + "X")
    rows = len(inputs) if isinstance(inputs, Table) else inputs.shape[0]
    targets = read_targets(y, rows, task, prefix + "y")
    keys = None if groups is None else group_keys(groups, rows, prefix + "groups")
    chunk = Chunk(inputs, targets, None, has_categories(y), None, prefix, keys, target_names(y))
    if sample_weight is None or not rows:
        return chunk
    weights = checks.numbers("sample_weight", sample_weight)
    if weights.size == rows and not weights.any():  # other chunks may have weight
        return replace(chunk, kept=np.empty(0, dtype=np.intp))
    weights = checks.sample_weights(weights, rows)
    if weights.max() > _HEAVIEST:
        raise ValueError(f"sample_weight has {weights.max():g}, too large to add up: scale it down")
    return replace(chunk, weights=weights, kept=None if weights.all() else np.flatnonzero(weights))
