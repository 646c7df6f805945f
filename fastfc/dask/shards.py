"""How partitions are dealt into shards, and how replicas walk the shards in rounds.

Partitions may be sorted by class, and replicas that saw different classes average to a poor
network. So the rows move once, into shards that are each a fair sample of the whole.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fastfc.data.examples import Examples, join
from fastfc.engine.options import parameter_count
from fastfc.predictor.predictor import Predictor
from fastfc.training.options import Recipe

SHARD_BYTES = 256 << 20  # counting 8 for a value
PIECES = 64  # a shard draws on about this many partitions, so that tasks grow linearly
ROUND_WORK = 8e9  # weights times rows for one replica: about half a second
ROUND_ROWS = (1 << 14, 1 << 18)  # enough to repay moving the weights, and not too many to lose
ROUNDS_PER_REPLICA = 16  # momentum needs a run of many rounds, however short the job
ROUNDS_PER_MEMORY = 4  # and is lowered where the run is shorter than so many times its memory
SMALLEST_ROUND = (64, 8)  # rows, and batches
ROUNDS_AT_ONCE = 4  # between the client's looks at the model
VISITS_PER_REPLICA = 50_000  # a job has no use for more replicas than this allows


@dataclass(frozen=True)
class Rounds:
    """Rounds that run without the client. They are a window of training."""

    rounds: list[tuple[int, int]]  # which of its shards each replica takes, and which part
    ends_epoch: bool
    passes: int = 1


@dataclass(frozen=True)
class Layout:
    """Each replica has `depth` consecutive shards, and takes `parts` rounds to pass through one."""

    replicas: int
    depth: int
    parts: int
    momentum: float
    seed: int

    @property
    def shards(self) -> int:
        """The number of shards."""
        return self.replicas * self.depth

    @property
    def per_epoch(self) -> int:
        """The number of windows in an epoch."""
        return -(-self.depth * self.parts // ROUNDS_AT_ONCE)

    def windows(self, epochs: int, start: int = 0) -> Iterator[Rounds]:
        """Yield the windows of so many epochs, from number `start` on."""
        for epoch in range(start // self.per_epoch, epochs):
            # A shard's parts come together, so one that was spilled is read back once an epoch.
            random = np.random.default_rng([self.seed, epoch])
            rounds = [
                (int(level), int(part))
                for level in random.permutation(self.depth)
                for part in random.permutation(self.parts)
            ]
            for place in range(max(start - epoch * self.per_epoch, 0), self.per_epoch):
                some = rounds[_share(len(rounds), place, self.per_epoch)]
                yield Rounds(some, place == self.per_epoch - 1)

    def routes(self, sizes: Sequence[int]) -> Iterator[list[int]]:
        """Yield, for partitions of these sizes, the shard that each of their pieces goes to."""
        at, piece_rows = 0, sum(sizes) / (self.shards * PIECES)
        for rows in sizes:
            pieces = min(rows, self.shards, max(PIECES, math.ceil(rows / piece_rows)))
            yield [(at + piece) % self.shards for piece in range(pieces)]
            at += rows if pieces == self.shards else pieces

    def part(self, shard: Examples, number: int) -> Examples:
        """Return a part of a shard, with at least one row."""
        span = _share(len(shard.y), number, self.parts)
        return shard.take(slice(span.start, max(span.stop, span.start + 1)))


def useful_replicas(recipe: Recipe, rows: int) -> int:
    """Return the most replicas that a job has use for."""
    return max(rows * recipe.epochs // (VISITS_PER_REPLICA * recipe.batch_size), 1)


def lay_out(predictor: Predictor, recipe: Recipe, rows: int, replicas: int) -> Layout:
    """Choose shards and rounds. Only the job decides them, never a clock, so runs repeat."""
    encoding, replicas = predictor.encoding, min(replicas, rows)
    own_rows = rows // replicas
    cells = (encoding.squared_norm if predictor.reader.sparse else len(predictor.reader.kinds)) + 2
    depth = min(math.ceil(8 * cells * own_rows / SHARD_BYTES), own_rows)
    sizes = predictor.networks[0].sizes
    weights = len(predictor.networks) * parameter_count(sizes)
    round_rows = np.clip(ROUND_WORK / weights, *ROUND_ROWS)
    # All weights are moved, though a row may read few of them.
    round_rows *= max(encoding.width / (encoding.dense_width + cells), 1)
    if replicas > 1:
        round_rows = min(round_rows, own_rows * recipe.epochs / (ROUNDS_PER_REPLICA * replicas))
    fewest_rows, fewest_batches = SMALLEST_ROUND
    round_rows = max(round_rows, fewest_rows, fewest_batches * recipe.batch_size)
    parts = math.ceil(own_rows / depth / round_rows)
    rounds = recipe.epochs * depth * parts
    memory = min(replicas, rounds / ROUNDS_PER_MEMORY)  # the rounds that momentum looks back
    return Layout(replicas, depth, parts, max(1 - 1 / memory, 0), recipe.seed)


def cut(rows: Examples, pieces: int) -> list[Examples]:
    """Deal rows out in the order of their targets, so that each piece has its share of any."""
    order = np.argsort(rows.y.reshape(len(rows.y), -1)[:, 0], kind="stable")
    return [rows.take(order[piece::pieces]) for piece in range(pieces)]


def gather(pieces: Sequence[Examples], seed: Sequence[int]) -> Examples:
    """Return a shard: the rows of its pieces, shuffled."""
    shard = join(pieces)
    return shard.take(np.random.default_rng(seed).permutation(len(shard.y)))


def _share(count: int, number: int, shares: int) -> slice:
    return slice(count * number // shares, count * (number + 1) // shares)
