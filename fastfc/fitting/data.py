"""The training rows of one process: from a summary to a new model, and then to its feeds."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from fastfc.defaults import Recipe, resolve
from fastfc.fitting.blas import one_blas_thread
from fastfc.fitting.blocks import ArrayBlocks, FileBlocks
from fastfc.fitting.chunks import (
    Chunk,
    DataSummary,
    merge,
    read_chunk,
    read_source,
    require_source,
)
from fastfc.fitting.feed import Feed
from fastfc.fitting.members import new_networks
from fastfc.fitting.run import Controls, Run
from fastfc.model import Model, Position
from fastfc.tables.learning import learn_encoding
from fastfc.tables.targets import infer_task, learn_target


@one_blas_thread()
def new_model(summary: DataSummary, recipe: Recipe, class_weight: Any = None) -> Model:
    """Learn the encoding from a summary, settle the recipe, and return an untrained model."""
    task = recipe.task_hint
    if task == "auto":
        task = infer_task(summary.targets, recipe.wants_classes or class_weight is not None)
    target = learn_target(summary.targets, task, recipe.loss, class_weight)
    encoding = learn_encoding(summary.inputs, linear=recipe.hidden == ())
    recipe = resolve(recipe, encoding, target, summary.targets.rows)
    networks = new_networks(recipe, target, encoding)
    return Model(encoding, target, recipe, networks, position=Position(summary.checksum))


def split(chunk: Chunk, recipe: Recipe, part: int) -> tuple[Chunk, Chunk | None]:
    """Return a chunk's training rows, and any that the recipe holds out."""
    if not recipe.holdout or not len(chunk):
        return chunk, None
    return chunk.split(recipe.holdout, [recipe.seed, part])


class Data:
    """The training rows, as one chunk in memory or as a source that is read twice."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, recipe: Recipe) -> None:
        self.source, self.recipe, self.whole = X, recipe, None
        if hasattr(X, "__dask_graph__"):
            raise TypeError("X is a Dask collection: use fastfc.dask.train, or pass X.compute()")
        if y is not None:
            self.whole = split(read_chunk(X, y, sample_weight, recipe.task_hint), recipe, 0)
            return
        require_source(X, sample_weight, "train")
        if isinstance(X, Iterator):
            raise TypeError(
                "X is an iterator, which can be read only once. Pass a list of (X, y) chunks, or "
                "a function that starts them afresh: train(read_chunks), not train(read_chunks())"
            )

    def start(self, class_weight: Any) -> Model:
        """Return the untrained model, from a summary of the rows that are not held out."""
        task, parts = self.recipe.task_hint, enumerate(self._read(None))
        summary = merge(rows.summarize(task, part) for part, (rows, _) in parts)
        self.rows = summary.targets.rows
        return new_model(summary, self.recipe, class_weight)

    def feeds(self, model: Model, files: ExitStack) -> tuple[Feed, Feed | None]:
        """Return the windows of the training rows, and of any that are held out."""
        coding = model.encoding, model.target
        stores: list[Any]
        if self.whole:
            stores = [ArrayBlocks(chunk, *coding) for chunk in self.whole if chunk is not None]
        else:
            count = 2 if self.recipe.holdout else 1
            stores = [FileBlocks(files) for _ in range(count)]
            for chunks in self._read(model):
                for store, chunk in zip(stores, chunks, strict=False):
                    if chunk:
                        store.append(ArrayBlocks(chunk, *coding))
        if stores[0].rows != self.rows:
            raise ValueError(
                f"X gave {self.rows:,} rows and then {stores[0].rows:,}: a source must "
                "start afresh each time that it is read"
            )
        if not stores[-1].rows:
            raise ValueError(f"validation={self.recipe.holdout} holds out none of so few rows")
        feeds = [model.feed_from(store) for store in stores]
        return feeds[0], feeds[1] if self.recipe.holdout else None

    def watch(self, model: Model, X: Any, y: Any, sample_weight: Any, prefix: str) -> Feed:
        """Return the windows of other rows, which the model is evaluated on."""
        return model.feed(X, y, sample_weight, prefix)

    def run(self, model: Model, feed: Feed, controls: Controls) -> None:
        """Train to the end."""
        Run(model, feed, controls).finish()

    def _read(self, model: Model | None) -> Iterator[tuple[Chunk, Chunk | None]]:
        if self.whole:
            yield self.whole
            return
        task, like = (model.task, model.encoding) if model else (self.recipe.task_hint, None)
        for part, chunk in enumerate(read_source(self.source, task, like)):
            yield split(chunk, self.recipe, part)
