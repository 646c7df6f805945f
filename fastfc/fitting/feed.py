"""Windows of encoded rows: all rows, encoded once, or a bounded draw from many blocks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastfc.defaults import Recipe
from fastfc.fitting.blocks import Blocks
from fastfc.tables.encoding import Encoding
from fastfc.tables.table import Matrix
from fastfc.tables.targets import Target

RESIDENT_BYTES = 96 << 20  # encoded rows up to this size are kept for the whole run
WINDOW_BYTES = 16 << 20  # otherwise each window is encoded again, and stays in the cache
WINDOW_ROWS = 1 << 16  # checkpoints and time limits act between windows, so keep them short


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
    """The windows of one set of rows. The seed and its number decide each window."""

    def __init__(self, blocks: Blocks, encoding: Encoding, target: Target, recipe: Recipe) -> None:
        self.blocks, self.encoding, self.target, self.recipe = blocks, encoding, target, recipe
        self.rows = blocks.rows
        sizes = encoding, target, blocks.nonzeros
        self.window_rows = max(rows_within(WINDOW_BYTES, *sizes), 8 * recipe.batch_size)
        resident = self.rows <= max(rows_within(RESIDENT_BYTES, *sizes), self.window_rows)
        self.per_epoch = 1 if resident else -(-self.rows // self.window_rows)
        self.per_epoch = min(self.per_epoch, blocks.count(self.window_rows))
        # Short epochs share a window, so that Python's part of the time stays small.
        self.passes = max(WINDOW_ROWS // 2 // max(self.rows, 1), 1) if resident else 1

    def count(self, epochs: int) -> int:
        """Return the number of windows in so many epochs."""
        return -(-epochs // self.passes) * self.per_epoch

    def windows(self, epochs: int = 1, start: int = 0, seed: int | None = None) -> Iterator[Window]:
        """Yield the windows of so many epochs, from number `start` on."""
        seed = self.recipe.seed if seed is None else seed
        groups: list[np.ndarray] = []
        for number in range(start, self.count(epochs)):
            if self.per_epoch == 1:
                passes = min(self.passes, epochs - number * self.passes)
                yield Window(self._whole.X, self._whole.Y, self._whole.weights, passes)
                continue
            epoch, place = divmod(number, self.per_epoch)
            if place == 0 or not groups:
                order = np.random.default_rng([seed, epoch]).permutation(self._block_count)
                groups = np.array_split(order, self.per_epoch)
            window = self._encode(np.sort(groups[place]))
            window.ends_epoch = place == self.per_epoch - 1
            yield window

    @property
    def _block_count(self) -> int:
        return self.blocks.count(self.window_rows)

    @cached_property
    def _whole(self) -> Window:
        return self._encode(np.arange(self._block_count))

    def _encode(self, blocks: np.ndarray) -> Window:
        rows, dtype = self.blocks.read(blocks, self.window_rows), self.recipe.dtype
        weights = None if rows.weights is None else rows.weights / self.blocks.mean_weight
        if len(self.target.class_weights):
            weights = self.target.class_weights[rows.y] * (1 if weights is None else weights)
        if weights is not None and (abs(weights - 1) < 1e-12).all():
            weights = None
        inputs = self.encoding.encode(rows.values, dtype)
        return Window(inputs, self.target.encode(rows.y, dtype), weights)
