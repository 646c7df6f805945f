"""Windows of encoded rows: all rows, encoded once, or a bounded draw from many blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastfc._typing import Array, Matrix
from fastfc.data.blocks import Blocks
from fastfc.data.examples import Examples
from fastfc.predictor.predictor import Predictor

RESIDENT_BYTES = 96 << 20  # encoded rows up to this size are kept for the whole run
WINDOW_BYTES = 16 << 20  # otherwise each window is encoded again, and stays in the cache
WINDOW_ROWS = 1 << 16  # checkpoints and time limits act between windows, so keep them short
BUFFER_BLOCKS = 1024  # whose rows are shuffled together: at most 64 MB
_FEWEST_ROWS, _FEWEST_BATCHES = 512, 8  # in a window
_ROUNDING = 1e-12  # weights this near to 1 are no weights


@dataclass
class Window:
    """Encoded rows, to be visited `passes` times. The weights have a mean of 1 over the data."""

    X: Matrix
    Y: Array
    weights: Array | None
    keys: Array | None = None
    passes: int = 1
    ends_epoch: bool = True

    def row_weights(self) -> Array:
        """Return each row's weight, which is 1 if there are none."""
        return np.ones(len(self.Y)) if self.weights is None else self.weights


class Loader:
    """The windows of one set of rows. The seed and its number decide each window.

    An epoch deals the blocks into shuffle buffers, and cuts each buffer's rows into windows.
    Sample weights are divided by `mean_weight`, which is by default that of these rows.
    """

    def __init__(
        self,
        blocks: Blocks,
        predictor: Predictor,
        batch_size: int = 1,
        seed: int = 0,
        mean_weight: float | None = None,
    ) -> None:
        self.blocks, self.predictor, self.seed = blocks, predictor, seed
        self.rows, self.mean_weight = blocks.rows, mean_weight or blocks.mean_weight
        self.window_rows = max(self._rows_within(WINDOW_BYTES), _FEWEST_BATCHES * batch_size)
        resident = self.rows <= max(self._rows_within(RESIDENT_BYTES), self.window_rows)
        self.buffers = self.per_buffer = 1
        if not resident:
            buffer_rows = max(BUFFER_BLOCKS * blocks.size, self.window_rows)
            self.buffers = min(-(-self.rows // buffer_rows), blocks.count)
            self.per_buffer = -(-self.rows // (self.buffers * self.window_rows))
        self.per_epoch = self.buffers * self.per_buffer
        # Short epochs share a window, so that Python's part of the time stays small.
        self.passes = max(WINDOW_ROWS // 2 // max(self.rows, 1), 1) if resident else 1

    @property
    def inputs_read(self) -> float:
        """The values in an encoded row, where one that is looked up also has an index."""
        looked_up = self.blocks.nonzeros + len(self.predictor.reader.levels)
        return self.predictor.encoding.dense_width + 2 * looked_up

    def windows(self, epochs: int = 1, done: float = 0) -> Iterator[Window]:
        """Yield the windows of so many epochs, after those that are `done`."""
        start = round(done * self.per_epoch)
        if self.per_epoch == 1:
            for epoch in range(start, epochs, self.passes):
                yield replace(self.whole, passes=min(self.passes, epochs - epoch))
            return
        for epoch in range(start // self.per_epoch, epochs):
            for buffer, blocks in enumerate(self._deal([self.seed, epoch])):
                first = epoch * self.per_epoch + buffer * self.per_buffer
                if first + self.per_buffer <= start:
                    continue
                take, rows = self.blocks.open(blocks)
                rows = np.random.default_rng([self.seed, epoch, buffer + 1]).permutation(rows)
                for number, own in enumerate(np.array_split(rows, self.per_buffer), first):
                    if number >= start:
                        yield self._encode(take(own), (number + 1) % self.per_epoch == 0)

    def sample(self, rows: int) -> Iterator[Window]:
        """Yield windows of about so many rows in all, drawn evenly from every block."""
        if self.per_epoch == 1:
            yield self.whole
            return
        random = np.random.default_rng(self.seed)
        for blocks in self._deal(random):
            take, own = self.blocks.open(blocks)
            count = min(-(-len(own) * rows // self.rows), len(own))
            # One row from each of `count` equal runs, which is exact for sorted rows.
            places = (np.arange(count) + random.random(count)) * len(own) / count
            chosen = random.permutation(own[places.astype(int)])
            for part in np.array_split(chosen, -(-count // self.window_rows)):
                yield self._encode(take(part))

    def _rows_within(self, budget: int) -> int:
        """Return how many encoded rows fit in so many bytes. The dtype does not change the plan."""
        cells = self.inputs_read + 2 * self.predictor.target.width
        return int(min(max(budget // (8 * cells), _FEWEST_ROWS), WINDOW_ROWS))

    def _deal(self, seed: Any) -> list[Array]:
        """Give each buffer a block from every part of the data, and so its share of any class."""
        count = self.blocks.count
        rounds = np.arange(-(-count // self.buffers) * self.buffers).reshape(-1, self.buffers)
        dealt = np.random.default_rng(seed).permuted(rounds, axis=1).T
        return [blocks[blocks < count] for blocks in dealt]

    @cached_property
    def whole(self) -> Window:
        """All rows in their own order."""
        take, rows = self.blocks.open(np.arange(self.blocks.count))
        return self._encode(take(rows))

    def _encode(self, examples: Examples, ends_epoch: bool = True) -> Window:
        X = self.predictor.encode(examples.X)
        Y = self.predictor.target.encode(examples.y, X.dtype)
        return Window(X, Y, self._weights(examples), examples.keys, 1, ends_epoch)

    def _weights(self, examples: Examples) -> Array | None:
        """Return the product of the rows' sample and class weights, or None if all are 1."""
        weights = None if examples.weights is None else examples.weights / self.mean_weight
        by_class = self.predictor.target.class_weights
        if len(by_class):
            weights = by_class[examples.y] * (1 if weights is None else weights)
        return None if weights is None or (abs(weights - 1) < _ROUNDING).all() else weights
