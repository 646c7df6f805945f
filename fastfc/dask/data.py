"""The rows on the cluster. Partitions are read twice: for the encoding, and then into shards."""

from __future__ import annotations

import threading
import warnings
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import dask
from dask.delayed import Delayed, delayed
from distributed import Client

from fastfc.dask import shards
from fastfc.dask.partitions import narrow, partitions
from fastfc.dask.rounds import ClusterRun, Shards, homes, threads
from fastfc.defaults import Recipe
from fastfc.fitting.blocks import ArrayBlocks, Rows
from fastfc.fitting.chunks import Chunk, DataSummary, merge, read_chunk
from fastfc.fitting.data import new_model, split
from fastfc.fitting.run import Controls
from fastfc.model import Model

_CATCHING = threading.Lock()  # catch_warnings is not safe across a worker's threads


class ClusterData:
    """What `fitting.data.Data` is to one process."""

    def __init__(
        self, client: Client, replicas: Any, X: Any, y: Any, sample_weight: Any, recipe: Recipe
    ) -> None:
        self.client, self.replicas, self.recipe = client, replicas, recipe
        self.partitions = partitions(X, y, sample_weight)

    def start(self, class_weight: Any) -> Model:
        """Return the untrained model. A summary has sample rows, so a worker makes the model."""
        own = _opaque(self.recipe)
        read = [
            delayed(_summarize, nout=3)(partition, number, own)
            for number, partition in enumerate(self.partitions)
        ]
        summaries, sizes, messages = zip(*read, strict=True)
        start = delayed(_start)(
            narrow(list(summaries), delayed(_merge)), own, _opaque(class_weight)
        )
        work = self.client.compute(delayed((start, sizes, messages)))
        model, self.sizes, messages = work.result()
        for message in dict.fromkeys(text for texts in messages for text in texts):
            warnings.warn(message, stacklevel=4)
        return model

    def feeds(self, model: Model, stack: ExitStack) -> tuple[Shards, list[Any] | None]:
        """Deal the rows into shards. Rows that are held out stay where they are."""
        client, rows, replicas = self.client, sum(self.sizes), self.replicas
        if replicas == "auto":
            replicas = min(len(threads(client)) or 1, shards.useful_replicas(model, rows))
        layout, blank = shards.lay_out(model, rows, replicas), _opaque(replace(model, networks=[]))
        pieces: list[list[Delayed]] = [[] for _ in range(layout.shards)]
        held = []
        for number, route in enumerate(layout.routes(self.sizes)):
            counts = self.sizes[number], len(route)
            dealt, out = delayed(_deal, nout=2)(self.partitions[number], number, blank, *counts)
            for piece, shard in enumerate(route):
                pieces[shard].append(dealt[piece])
            held += [out] if model.recipe.holdout else []
        futures = iter(client.compute([piece for own in pieces for piece in own] + held))
        places, parts = homes(client, layout.replicas), []
        for shard, own in enumerate(pieces):
            arguments = [next(futures) for _ in own], [layout.seed, shard]
            parts.append(client.submit(shards.gather, *arguments, **places[shard // layout.depth]))
        held = list(futures)
        stack.callback(client.cancel, parts + held)
        return Shards(parts, layout), held or None

    def watch(self, model: Model, X: Any, y: Any, sample_weight: Any, prefix: str) -> Any:
        """Prepare rows to evaluate on. Those that are in the client's memory stay there."""
        if not dask.is_dask_collection(X):
            return model.feed(X, y, sample_weight, prefix)
        blank = _opaque(replace(model, networks=[]))
        tasks = [
            delayed(_read_watched)(partition, f"{prefix}partition {number}: ", blank)
            for number, partition in enumerate(partitions(X, y, sample_weight, prefix))
        ]
        return self.client.compute(tasks)

    def run(self, model: Model, feed: Any, controls: Controls) -> None:
        """Train to the end."""
        ClusterRun(self.client, model, feed, controls).finish()


def _opaque(value: Any) -> Delayed:
    """Put a value in the graph once, without a search through it for collections."""
    return delayed(value, traverse=False)


def _summarize(
    partition: tuple[Any, Any, Any], number: int, recipe: Recipe
) -> tuple[DataSummary | None, int, list[str]]:
    """Return a partition's summary, its number of training rows, and warnings for the client."""
    with _CATCHING, warnings.catch_warnings(record=True, action="always") as caught:
        chunk = read_chunk(*partition, recipe.task_hint, None, f"partition {number}: ")
    chunk, _ = split(chunk, recipe, number)
    messages = [str(warning.message) for warning in caught]
    return chunk.summarize(recipe.task_hint, number), len(chunk), messages


def _merge(summaries: list[DataSummary | None]) -> DataSummary | None:
    return merge(summaries) if any(summaries) else None


def _start(summaries: list[DataSummary | None], recipe: Recipe, class_weight: Any) -> Model:
    return new_model(merge(summaries), recipe, class_weight)


def _deal(
    partition: tuple[Any, Any, Any], number: int, model: Model, rows: int, pieces: int
) -> tuple[list[Rows], Rows | None]:
    """Return a partition's training rows in pieces, and its rows that are held out."""
    prefix = f"partition {number}: "
    chunk = read_chunk(*partition, model.task, model.encoding, prefix)
    chunk, held = split(chunk, model.recipe, number)
    if len(chunk) != rows:
        raise ValueError(
            f"{prefix}X gave {rows:,} rows and then {len(chunk):,}: persist a collection that "
            "changes each time that it is computed"
        )
    own = _prepare(chunk, prefix, model)
    return shards.cut(own, pieces) if own else [], _prepare(held, prefix, model)


def _read_watched(partition: tuple[Any, Any, Any], prefix: str, model: Model) -> Rows | None:
    return _prepare(read_chunk(*partition, model.task, model.encoding, prefix), prefix, model)


def _prepare(chunk: Chunk | None, prefix: str, model: Model) -> Rows | None:
    return ArrayBlocks(chunk, model.encoding, model.target, prefix + "y").all() if chunk else None
