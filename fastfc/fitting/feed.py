"""Windows of encoded rows: all rows, encoded once, or a bounded draw from many blocks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastfc.defaults import Recipe
from fastfc.fitting.blocks import Blocks, Rows
from fastfc.tables.encoding import Encoding
from fastfc.tables.table import Matrix
from fastfc.tables.targets import Target

RESIDENT_BYTES = 96 << 20  # encoded rows up to this size are kept for the whole run
WINDOW_BYTES = 16 << 20  # otherwise each window is encoded again, and stays in the cache
WINDOW_ROWS = 1 << 16  # checkpoints and time limits act between windows, so keep them short
GROUP_BLOCKS = 1024  # whose rows are shuffled together: at most 64 MB


@dataclass
class Window:
    """Encoded rows, to be visited `passes` times. The weights have a mean of 1 over the data."""

    X: Matrix
    Y: np.ndarray
    weights: np.ndarray | None
    passes: int = 1
    ends_epoch: bool = True


def rows_within(budget: int, encoding: Encoding, target: Target, nonzeros: float = 0) -> int:
    """Return how many encoded rows fit in `budget` bytes. The dtype does not change the plan."""
    cells = (2 * nonzeros if encoding.sparse else encoding.width) + 2 * target.width
    return int(min(max(budget // (8 * cells), 512), WINDOW_ROWS))


class Feed:
    """The windows of one set of rows. The seed and its number decide each window.

    An epoch deals the blocks into groups, and shuffles each group's rows into its windows.
    """

    def __init__(self, blocks: Blocks, encoding: Encoding, target: Target, recipe: Recipe) -> None:
        self.blocks, self.encoding, self.target, self.recipe = blocks, encoding, target, recipe
        self.rows = blocks.rows
        sizes = encoding, target, blocks.nonzeros
        self.window_rows = max(rows_within(WINDOW_BYTES, *sizes), 8 * recipe.batch_size)
        resident = self.rows <= max(rows_within(RESIDENT_BYTES, *sizes), self.window_rows)
        self.groups = self.per_group = 1
        if not resident:
            group_rows = max(GROUP_BLOCKS * blocks.size, self.window_rows)
            self.groups = min(-(-self.rows // group_rows), blocks.count)
            self.per_group = -(-self.rows // (self.groups * self.window_rows))
        self.per_epoch = self.groups * self.per_group
        # Short epochs share a window, so that Python's part of the time stays small.
        self.passes = max(WINDOW_ROWS // 2 // max(self.rows, 1), 1) if resident else 1

    def count(self, epochs: int) -> int:
        """Return the number of windows in so many epochs."""
        return -(-epochs // self.passes) * self.per_epoch

    def windows(self, epochs: int = 1, start: int = 0, seed: int | None = None) -> Iterator[Window]:
        """Yield the windows of so many epochs, from number `start` on."""
        if self.per_epoch == 1:
            for number in range(start, self.count(epochs)):
                yield replace(self._whole, passes=min(self.passes, epochs - number * self.passes))
            return
        seed = self.recipe.seed if seed is None else seed
        for epoch in range(start // self.per_epoch, epochs):
            for group, blocks in enumerate(self._deal([seed, epoch])):
                done = max(start - epoch * self.per_epoch - group * self.per_group, 0)
                if done >= self.per_group:
                    continue
                take, rows = self.blocks.open(blocks)
                rows = np.random.default_rng([seed, epoch, group + 1]).permutation(rows)
                for place, own in list(enumerate(np.array_split(rows, self.per_group)))[done:]:
                    last = (group + 1) * (place + 1) == self.per_epoch
                    yield self._encode(take(own), ends_epoch=last)

    def sample(self, rows: int) -> Iterator[Window]:
        """Yield windows of about so many rows in all, drawn evenly from every block."""
        if self.per_epoch == 1:
            yield self._whole
            return
        random = np.random.default_rng(self.recipe.seed)
        for blocks in self._deal(random):
            take, own = self.blocks.open(blocks)
            count = min(-(-len(own) * rows // self.rows), len(own))
            # One row from each of `count` equal runs, which is exact for sorted rows.
            own = own[((np.arange(count) + random.random(count)) * len(own) / count).astype(int)]
            for part in np.array_split(random.permutation(own), -(-count // self.window_rows)):
                yield self._encode(take(part))

    def weights(self, rows: Rows) -> np.ndarray | None:
        """Return the product of the rows' sample and class weights, or None if all are 1."""
        weights = None if rows.weights is None else rows.weights / self.blocks.mean_weight
        if len(self.target.class_weights):
            weights = self.target.class_weights[rows.y] * (1 if weights is None else weights)
        return None if weights is None or (abs(weights - 1) < 1e-12).all() else weights

    def _deal(self, seed: Any) -> list[np.ndarray]:
        """Give each group a block from every stretch of the data, and so its share of any class."""
        count = self.blocks.count
        stretches = np.arange(-(-count // self.groups) * self.groups).reshape(-1, self.groups)
        dealt = np.random.default_rng(seed).permuted(stretches, axis=1).T
        return [blocks[blocks < count] for blocks in dealt]

    @cached_property
    def _whole(self) -> Window:
        take, rows = self.blocks.open(np.arange(self.blocks.count))
        return self._encode(take(rows))

    def _encode(self, rows: Rows, ends_epoch: bool = True) -> Window:
        X = self.encoding.encode(rows.values, self.recipe.dtype)
        Y = self.target.encode(rows.y, self.recipe.dtype)
        return Window(X, Y, self.weights(rows), 1, ends_epoch)
