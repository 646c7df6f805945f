"""The back end of one process: rows in memory, in a mapped file, or from a source of chunks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Any

from fastfc._typing import Threads
from fastfc.data.blocks import Blocks, MemoryBlocks
from fastfc.data.chunks import Chunk, DataSurvey, merge, read_chunk
from fastfc.data.loader import Loader, Window
from fastfc.data.sources import chunks_of, require_source
from fastfc.data.spool import Spool
from fastfc.data.summary import Summary, summarize
from fastfc.predictor.predictor import Predictor
from fastfc.tables.reader import Reader
from fastfc.tables.table import read_table
from fastfc.tables.targets import Target
from fastfc.training.backend import Result
from fastfc.training.ensemble import EnsembleSession, open_session
from fastfc.training.options import Controls, Recipe


@dataclass
class LocalSet:
    """Prepared rows in this process, as one part."""

    loader: Loader

    @property
    def per_epoch(self) -> int:
        """The number of windows in an epoch."""
        return self.loader.per_epoch

    def map(self, function: Callable[[Loader], Result]) -> list[Result]:
        """Apply a function to the rows."""
        return [function(self.loader)]

    def windows(self, epochs: int, done: float) -> Iterator[Window]:
        """Yield the windows of so many epochs, after those that are `done`."""
        return self.loader.windows(epochs, done)

    def open(
        self, recipe: Recipe, window: Window, span: tuple[float, float], threads: Threads
    ) -> AbstractContextManager[EnsembleSession]:
        """Train on a window, over this part of the schedule."""
        return open_session(self.loader, recipe, window, span, threads)


def prepare_rows(predictor: Predictor, prefix: str, rows: tuple[Any, ...]) -> MemoryBlocks:
    """Check `(X, y)` and any weights against those of training, and prepare them."""
    chunk = read_chunk(predictor.reader.read, predictor.target.task, prefix, *rows)
    if not len(chunk):
        raise ValueError(f"{prefix}X has no rows, or sample_weight is zero for every row")
    return chunk.prepare(predictor.reader, predictor.target)


def local_backend(X: Any, y: Any, controls: Controls, files: ExitStack) -> MemoryBackend:
    """Return the back end for the arguments of `train`. Its files close with `files`."""
    if hasattr(X, "__dask_graph__"):
        raise TypeError("X is a Dask collection: use fastfc.dask.train, or pass X.compute()")
    if y is not None:
        return MemoryBackend(X, y, controls)
    require_source(X, controls.sample_weight, "train")
    if isinstance(X, Iterator):
        raise TypeError(
            "X is an iterator, which can be read only once. Pass a list of (X, y) chunks, or "
            "a function that starts them afresh: train(read_chunks), not train(read_chunks())"
        )
    return StreamBackend(X, controls, files)


class MemoryBackend:
    """One table, which is read once and is then used in place."""

    def __init__(self, X: Any, y: Any, controls: Controls) -> None:
        self.rows = X, y, controls.sample_weight
        self.read = partial(read_table, categorical=controls.categorical)
        self.blocks: list[Blocks] = []  # for training, and then any that are held out

    def survey(self, recipe: Recipe) -> DataSurvey:
        """Make the first pass, over the rows that the recipe does not hold out."""
        chunk = read_chunk(self.read, recipe.task_hint, "", *self.rows)
        self.sides = chunk.split(recipe.holdout, [recipe.seed, 0])
        return merge([self.sides[0].survey(recipe.task_hint)])

    def prepare(self, reader: Reader, target: Target) -> None:
        """Prepare the rows, and summarize those for training."""
        blocks = [side.prepare(reader, target) for side in self.sides if side is not None]
        self.summary = merge([summarize(blocks[0], reader)])
        self.blocks += blocks
        del self.sides

    def with_summary(self, function: Callable[[Summary], Result]) -> Result:
        """Apply a function to the summary."""
        return function(self.summary)

    def datasets(self, predictor: Predictor, recipe: Recipe) -> tuple[LocalSet, LocalSet | None]:
        """Return the training rows, and any that are held out."""
        if not self.blocks[-1].rows:
            raise ValueError(f"validation={recipe.holdout} holds out none of so few rows")
        sets = [
            LocalSet(Loader(own, predictor, recipe.batch_size, recipe.seed)) for own in self.blocks
        ]
        return sets[0], sets[1] if recipe.holdout else None

    def watch(self, predictor: Predictor, prefix: str, rows: tuple[Any, ...]) -> LocalSet:
        """Return other rows, to evaluate the predictor on."""
        return LocalSet(Loader(prepare_rows(predictor, prefix, rows), predictor))


class StreamBackend(MemoryBackend):
    """A source of chunks, which is read twice: for its survey, and then into a spool."""

    def __init__(self, source: Any, controls: Controls, files: ExitStack) -> None:
        super().__init__(None, None, controls)
        self.source, self.files = source, files
        self.seen: list[str] = []  # the digest of each chunk in the first pass

    def survey(self, recipe: Recipe) -> DataSurvey:
        """Make the first pass, over the rows that the recipe does not hold out."""
        self.recipe = recipe
        return merge(self._survey(part, chunk) for part, chunk in enumerate(self._chunks()))

    def prepare(self, reader: Reader, target: Target) -> None:
        """Make the second pass, which must find the chunks of the first."""
        spools = [Spool(self.files) for _ in range(2 if self.recipe.holdout else 1)]
        self.summary = merge(self._spool(spools, reader, target))
        self.blocks += spools

    def _chunks(self) -> Iterator[Chunk]:
        return (
            read_chunk(self.read, self.recipe.task_hint, *own) for own in chunks_of(self.source)
        )

    def _split(self, part: int, chunk: Chunk) -> tuple[Chunk, Chunk | None]:
        return chunk.split(self.recipe.holdout, [self.recipe.seed, part])

    def _survey(self, part: int, chunk: Chunk) -> DataSurvey | None:
        self.seen.append(chunk.digest())
        return self._split(part, chunk)[0].survey(self.recipe.task_hint)

    def _spool(
        self, spools: list[Spool], reader: Reader, target: Target
    ) -> Iterator[Summary | None]:
        for part, (chunk, seen) in enumerate(zip_longest(self._chunks(), self.seen)):
            if chunk is None or chunk.digest() != seen:
                raise ValueError(
                    f"chunk {part} of X changed between its two readings: a source must start "
                    "afresh, and give the same rows in the same order, each time that it is read"
                )
            for spool, side in zip(spools, self._split(part, chunk), strict=False):
                if side:
                    blocks = side.prepare(reader, target)
                    spool.append(blocks)
                    yield summarize(blocks, reader, part) if spool is spools[0] else None
