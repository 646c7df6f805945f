"""The back end of a cluster. Partitions are surveyed, then prepared, and then dealt into shards."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import dask
from dask.delayed import Delayed, delayed
from distributed import Client

from fastfc.dask import shards
from fastfc.dask.partitions import narrow, partitions
from fastfc.dask.rounds import ClusterSet, Shards, homes, threads
from fastfc.data.chunks import Chunk, DataSurvey, merge, read_chunk
from fastfc.data.examples import Examples
from fastfc.data.loader import Loader
from fastfc.data.summary import Summary, summarize
from fastfc.predictor.predictor import Predictor
from fastfc.tables.reader import Reader
from fastfc.tables.table import read_table
from fastfc.tables.targets import Target
from fastfc.training.backend import Dataset, Result
from fastfc.training.local import LocalSet, prepare_rows
from fastfc.training.options import Controls, Recipe

_CATCHING = threading.Lock()  # catch_warnings is not safe across a worker's threads


class ClusterBackend:
    """Rows that stay on the workers, until `stack` closes."""

    def __init__(
        self, client: Client, replicas: Any, X: Any, y: Any, controls: Controls, stack: ExitStack
    ) -> None:
        self.client, self.replicas, self.stack = client, replicas, stack
        self.partitions = partitions(X, y, controls.sample_weight)
        self.read = _opaque(partial(read_table, categorical=controls.categorical))

    def survey(self, recipe: Recipe) -> DataSurvey:
        """Make the first pass, over the rows that the recipe does not hold out."""
        self.recipe = _opaque(recipe)
        tasks = [
            delayed(_survey, nout=4)(partition, number, self.read, self.recipe)
            for number, partition in enumerate(self.partitions)
        ]
        surveys, *others = zip(*tasks, strict=True)
        merged = delayed(merge)(narrow(list(surveys), delayed(_merge_any)))
        survey, self.sizes, self.seen, messages = self.client.compute(
            delayed((merged, *others))
        ).result()
        for message in dict.fromkeys(text for texts in messages for text in texts):
            warnings.warn(message, stacklevel=7)
        return survey

    def prepare(self, reader: Reader, target: Target) -> None:
        """Make the second pass, and keep the prepared rows and their summary on the workers."""
        common = self.read, self.recipe, _opaque(reader), _opaque(target)
        tasks = [
            delayed(_prepare, nout=3)(partition, number, seen, *common)
            for number, (partition, seen) in enumerate(zip(self.partitions, self.seen, strict=True))
        ]
        prepared, held, summaries = zip(*tasks, strict=True)
        summary = delayed(merge)(narrow(list(summaries), delayed(_merge_any)))
        self.summary, *futures = self._keep(self.client.compute([summary, *prepared, *held]))
        self.prepared, self.held = futures[: len(tasks)], futures[len(tasks) :]

    def with_summary(self, function: Callable[[Summary], Result]) -> Result:
        """Apply a function to the summary, on the worker that has it."""
        return self.client.submit(function, self.summary, pure=False).result()

    def datasets(self, predictor: Predictor, recipe: Recipe) -> tuple[Shards, ClusterSet | None]:
        """Deal the rows into shards. Rows that are held out stay where they are."""
        client, rows, replicas = self.client, sum(self.sizes), self.replicas
        if replicas == "auto":
            replicas = min(len(threads(client)) or 1, shards.useful_replicas(recipe, rows))
        layout = shards.lay_out(predictor, recipe, rows, replicas)
        pieces: list[list[Delayed]] = [[] for _ in range(layout.shards)]
        for examples, route in zip(self.prepared, layout.routes(self.sizes), strict=True):
            dealt = delayed(shards.cut)(examples, len(route))
            for piece, shard in enumerate(route):
                pieces[shard].append(dealt[piece])
        futures = iter(client.compute([piece for own in pieces for piece in own]))
        places, parts = homes(client, layout.replicas), []
        for shard, own in enumerate(pieces):
            arguments = [next(futures) for _ in own], [layout.seed, shard]
            parts.append(client.submit(shards.gather, *arguments, **places[shard // layout.depth]))
        self.prepared.clear()  # so that the workers hold each row once
        held_out = ClusterSet(client, self.held, predictor) if recipe.holdout else None
        return Shards(client, self._keep(parts), predictor, layout), held_out

    def watch(self, predictor: Predictor, prefix: str, rows: tuple[Any, ...]) -> Dataset:
        """Prepare rows to evaluate on. Those that are in the client's memory stay there."""
        if not dask.is_dask_collection(rows[0]):
            return LocalSet(Loader(prepare_rows(predictor, prefix, rows), predictor))
        stages = _opaque(predictor.reader), _opaque(predictor.target)
        tasks = [
            delayed(_prepare_watched)(partition, f"{prefix}partition {number}: ", *stages)
            for number, partition in enumerate(partitions(*rows, prefix=prefix))
        ]
        return ClusterSet(self.client, self._keep(self.client.compute(tasks)), predictor)

    def _keep(self, futures: list[Any]) -> list[Any]:
        """Have a list's futures released at the end, though a traceback may hold on to the list."""
        self.stack.callback(futures.clear)
        return futures


def _opaque(value: Any) -> Delayed:
    """Put a value in the graph once, without a search through it for collections."""
    return delayed(value, traverse=False)


def _merge_any(parts: list[Any]) -> Any:
    return merge(parts) if any(parts) else None


def _read(partition: tuple[Any, ...], number: int, read: Any, recipe: Recipe) -> Chunk:
    return read_chunk(read, recipe.task_hint, f"partition {number}: ", *partition)


def _survey(
    partition: tuple[Any, ...], number: int, read: Any, recipe: Recipe
) -> tuple[DataSurvey | None, int, str, list[str]]:
    """Return a partition's survey, its training rows' number, its digest, and any warnings."""
    with _CATCHING, warnings.catch_warnings(record=True, action="always") as caught:
        chunk = _read(partition, number, read, recipe)
        kept, _ = chunk.split(recipe.holdout, [recipe.seed, number])
        survey = kept.survey(recipe.task_hint)
    return survey, len(kept), chunk.digest(), [str(warning.message) for warning in caught]


def _prepare(
    partition: tuple[Any, ...],
    number: int,
    seen: str,
    read: Any,
    recipe: Recipe,
    reader: Reader,
    target: Target,
) -> tuple[Examples | None, Examples | None, Summary | None]:
    """Return a partition's training rows, those that are held out, and the summary of the first."""
    chunk = _read(partition, number, read, recipe)
    if chunk.digest() != seen:
        raise ValueError(
            f"{chunk.prefix}the rows changed between their two readings: persist a collection "
            "that changes each time that it is computed"
        )
    sides = chunk.split(recipe.holdout, [recipe.seed, number])
    kept, held = (side.prepare(reader, target) if side else None for side in sides)
    summary = summarize(kept, reader, number) if kept else None
    return kept.all() if kept else None, held.all() if held else None, summary


def _prepare_watched(
    partition: tuple[Any, ...], prefix: str, reader: Reader, target: Target
) -> Examples | None:
    chunk = read_chunk(reader.read, target.task, prefix, *partition)
    return chunk.prepare(reader, target).all() if chunk else None
