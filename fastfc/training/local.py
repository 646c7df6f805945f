"""The back end of one process: rows in memory, in a mapped file, or from a source of chunks."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np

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
from fastfc.training.backend import Dataset
from fastfc.training.ensemble import EnsembleSession, open_session
from fastfc.training.options import Controls, Recipe

_KEYS = 1  # tells their random numbers from those of the split


@dataclass
class LocalSet:
    """Prepared rows in this process, as one part."""

    loader: Loader

    @property
    def per_epoch(self) -> int:
        """The number of windows in an epoch."""
        return self.loader.per_epoch

    def map[Result](self, function: Callable[[Loader], Result]) -> list[Result]:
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


def prepare_rows(
    reader: Reader, target: Target, prefix: str, rows: tuple[Any, ...]
) -> MemoryBlocks:
    """Check `(X, y)` and any weights against those of training, and prepare them."""
    chunk = read_chunk(reader.read, target.task, prefix, *rows)
    if not len(chunk):
        raise ValueError(f"{prefix}X has no rows, or sample_weight is zero for every row")
    return chunk.prepare(reader, target)


def local_backend(X: Any, y: Any, controls: Controls, files: ExitStack) -> MemoryBackend:
    """Return the back end for the arguments of `train`. Its files close with `files`."""
    if hasattr(X, "__dask_graph__"):
        raise TypeError("X is a Dask collection: use fastfc.dask.train, or pass X.compute()")
    if y is not None:
        return MemoryBackend(X, y, controls)
    require_source(X, controls.sample_weight, "train")
    if controls.groups is not None:
        raise TypeError("with chunks, yield (X, y, sample_weight, groups) in place of groups=")
    if isinstance(X, Iterator):
        raise TypeError(
            "X is an iterator, which can be read only once. Pass a list of (X, y) chunks, or "
            "a function that starts them afresh: train(read_chunks), not train(read_chunks())"
        )
    return StreamBackend(X, controls, files)


def prepare_side(
    side: Chunk, reader: Reader, target: Target, recipe: Recipe, part: int
) -> MemoryBlocks:
    """Prepare the training rows of a chunk. Where members hold rows out, each needs its key."""
    blocks = side.prepare(reader, target)
    if recipe.corrects_on_held_out_rows and blocks.examples.keys is None:
        keys = np.random.default_rng([recipe.seed, part, _KEYS]).permutation(blocks.rows)
        blocks.examples = blocks.examples._replace(keys=(keys + 0.5) / blocks.rows)
    return blocks


def _bad_split(recipe: Recipe, amount: str) -> ValueError:
    """Return the error for a validation share that leaves one side without rows."""
    return ValueError(
        f"validation={recipe.holdout} holds out {amount} of so few rows or groups: "
        "change the share, or pass the rows as validation=(X, y)"
    )


class MemoryBackend:
    """One table, which is read once and is then used in place."""

    def __init__(self, X: Any, y: Any, controls: Controls) -> None:
        self.rows, self.controls = (X, y, controls.sample_weight, controls.groups), controls
        self.read = partial(read_table, categorical=controls.categorical)
        self.blocks: dict[str, Blocks] = {}  # for "training", "monitor" and "validation"
        self.summaries: dict[str, Summary] = {}

    def survey(self, recipe: Recipe) -> DataSurvey:
        """Make the first pass, over the rows that the recipe does not hold out."""
        chunk, self.recipe = read_chunk(self.read, recipe.task_hint, "", *self.rows), recipe
        kept, held = chunk.split(recipe.holdout, [recipe.seed, 0], whole=True)
        if kept.keys is not None and len(kept.keys) and not np.ptp(kept.keys):
            kept = replace(kept, keys=None)  # one group can be measured only on its own rows
        self.sides = kept, held
        return merge([kept.survey(recipe.task_hint)])

    def prepare(self, reader: Reader, target: Target) -> None:
        """Prepare and summarize the rows."""
        self._prepare_own(reader, target)
        if self.recipe.holdout and "validation" not in self.summaries:
            raise _bad_split(self.recipe, "none")
        for name, rows in self.controls.watched_rows.items():
            self._keep(name, prepare_rows(reader, target, f"{name}'s ", rows), reader)

    def with_summaries[Result](
        self, function: Callable[[Summary, Summary | None], Result]
    ) -> Result:
        """Apply a function to the summaries of the training rows and of any for validation."""
        return function(self.summaries["training"], self.summaries.get("validation"))

    def datasets(self, predictor: Predictor, recipe: Recipe) -> tuple[LocalSet, dict[str, Dataset]]:
        """Return the training rows, and any others by their names."""
        sets = {
            name: LocalSet(Loader(own, predictor, recipe.batch_size, recipe.seed))
            for name, own in self.blocks.items()
        }
        return sets.pop("training"), dict(sets)

    def _prepare_own(self, reader: Reader, target: Target) -> None:
        kept, held = self.sides
        del self.sides
        self._keep("training", prepare_side(kept, reader, target, self.recipe, 0), reader)
        if held:
            self._keep("validation", held.prepare(reader, target), reader)

    def _keep(self, name: str, blocks: MemoryBlocks, reader: Reader) -> None:
        self.blocks[name] = blocks
        if name != "monitor":
            self._add_summary(name, blocks, reader, 0)

    def _add_summary(self, name: str, blocks: MemoryBlocks, reader: Reader, part: int) -> None:
        self.summaries[name] = merge([self.summaries.get(name), summarize(blocks, reader, part)])


class StreamBackend(MemoryBackend):
    """A source of chunks, which is read twice: for its survey, and then into a spool."""

    def __init__(self, source: Any, controls: Controls, files: ExitStack) -> None:
        super().__init__(None, None, controls)
        self.source, self.files = source, files
        self.seen: list[str] = []  # the digest of each chunk in the first pass

    def survey(self, recipe: Recipe) -> DataSurvey:
        """Make the first pass, over the rows that the recipe does not hold out."""
        self.recipe = recipe
        return merge(self._surveys())

    def _chunks(self) -> Iterator[Chunk]:
        return (
            read_chunk(self.read, self.recipe.task_hint, *own) for own in chunks_of(self.source)
        )

    def _split(self, part: int, chunk: Chunk) -> tuple[Chunk, Chunk | None]:
        return chunk.split(self.recipe.holdout, [self.recipe.seed, part])

    def _surveys(self) -> Iterator[DataSurvey | None]:
        rows = kept_rows = 0
        for part, chunk in enumerate(self._chunks()):
            self.seen.append(chunk.digest())
            kept, _ = self._split(part, chunk)
            rows, kept_rows = rows + len(chunk), kept_rows + len(kept)
            yield kept.survey(self.recipe.task_hint)
        if rows and not kept_rows:
            raise _bad_split(self.recipe, "all")

    def _prepare_own(self, reader: Reader, target: Target) -> None:
        """Make the second pass, which must find the chunks of the first."""
        spools: dict[str, Spool] = defaultdict(partial(Spool, self.files))
        for part, (chunk, seen) in enumerate(zip_longest(self._chunks(), self.seen)):
            if chunk is None or chunk.digest() != seen:
                raise ValueError(
                    f"chunk {part} of X changed between its two readings: a source must start "
                    "afresh, and give the same rows in the same order, each time that it is read"
                )
            for name, side in zip(
                ("training", "validation"), self._split(part, chunk), strict=True
            ):
                if side:
                    blocks = prepare_side(side, reader, target, self.recipe, part)
                    spools[name].append(blocks)
                    self._add_summary(name, blocks, reader, part)
        self.blocks |= spools
