"""The back end of a cluster. Partitions are surveyed, then prepared, and then dealt into shards."""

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
from fastfc.data.blocks import MemoryBlocks
from fastfc.data.chunks import Chunk, DataSurvey, merge, read_chunk
from fastfc.data.examples import Examples
from fastfc.data.loader import Loader
from fastfc.data.summary import Summary, summarize
from fastfc.predictor.predictor import Predictor
from fastfc.tables.reader import Reader
from fastfc.tables.table import read_table
from fastfc.tables.targets import Target
from fastfc.training.backend import Dataset
from fastfc.training.local import LocalSet, prepare_rows, prepare_side
from fastfc.training.options import Controls, Recipe


class ClusterBackend:
    """Rows that stay on the workers, until `stack` closes."""

    def __init__(
        self, client: Client, replicas: Any, X: Any, y: Any, controls: Controls, stack: ExitStack
    ) -> None:
        self.client, self.replicas, self.stack = client, replicas, stack
        self.partitions = partitions(X, y, controls.sample_weight, controls.groups)
        self.controls = controls
        self.read = _opaque(partial(read_table, categorical=controls.categorical))

    def survey(self, recipe: Recipe) -> DataSurvey:
        """Make the first pass, over the rows that the recipe does not hold out."""
        self.recipe, self.holdout = _opaque(recipe), recipe.holdout
        tasks = [
            delayed(_survey, nout=3)(partition, number, self.read, self.recipe)
            for number, partition in enumerate(self.partitions)
        ]
        surveys, *others = zip(*tasks, strict=True)
        merged = delayed(merge)(narrow(list(surveys), delayed(_merge_any)))
        survey, self.sizes, self.seen = self.client.compute(delayed((merged, *others))).result()
        return survey

    def prepare(self, reader: Reader, target: Target) -> None:
        """Make the second pass, and keep the prepared rows and their summaries on the workers."""
        stages = _opaque(reader), _opaque(target)
        tasks = [
            delayed(_prepare, nout=2)(partition, number, seen, self.read, self.recipe, *stages)
            for number, (partition, seen) in enumerate(zip(self.partitions, self.seen, strict=True))
        ]
        lazy = {"training": [kept for kept, _ in tasks]}
        if self.holdout:
            lazy["validation"] = [held for _, held in tasks]
        self.local: dict[str, MemoryBlocks] = {}  # rows in the client's memory stay there
        for name, rows in self.controls.watched_rows.items():
            prefix = f"{name}'s "
            if dask.is_dask_collection(rows[0]):
                lazy[name] = [
                    delayed(_prepare_watched)(partition, f"{prefix}partition {number}: ", *stages)
                    for number, partition in enumerate(partitions(*rows, prefix=prefix))
                ]
            else:
                self.local[name] = prepare_rows(reader, target, prefix, rows)
        futures = iter(self.client.compute([part for own in lazy.values() for part in own]))
        self.parts = {name: self._keep([next(futures) for _ in own]) for name, own in lazy.items()}
        summaries = [self._summary(name, reader) for name in ("training", "validation")]
        self.summaries = self._keep(self.client.compute(summaries))

    def with_summaries[Result](
        self, function: Callable[[Summary, Summary | None], Result]
    ) -> Result:
        """Apply a function to the summaries, on a worker that has them."""
        return self.client.submit(function, *self.summaries, pure=False).result()

    def datasets(self, predictor: Predictor, recipe: Recipe) -> tuple[Shards, dict[str, Dataset]]:
        """Deal the rows into shards. The other sets stay where they are."""
        client, rows, replicas = self.client, sum(self.sizes), self.replicas
        if replicas == "auto":
            replicas = min(len(threads(client)) or 1, shards.useful_replicas(recipe, rows))
        layout = shards.lay_out(predictor, recipe, rows, replicas)
        pieces: list[list[Delayed]] = [[] for _ in range(layout.shards)]
        for examples, route in zip(self.parts["training"], layout.routes(self.sizes), strict=True):
            dealt = delayed(shards.cut)(examples, len(route))
            for piece, shard in enumerate(route):
                pieces[shard].append(dealt[piece])
        futures = iter(client.compute([piece for own in pieces for piece in own]))
        places, parts = homes(client, layout.replicas), []
        for shard, own in enumerate(pieces):
            arguments = [next(futures) for _ in own], [layout.seed, shard]
            parts.append(client.submit(shards.gather, *arguments, **places[shard // layout.depth]))
        self.parts.pop("training").clear()  # so that the workers hold each row once
        others: dict[str, Dataset] = {
            name: ClusterSet(client, own, predictor) for name, own in self.parts.items()
        }
        others |= {name: LocalSet(Loader(own, predictor)) for name, own in self.local.items()}
        return Shards(client, self._keep(parts), predictor, layout), others

    def _summary(self, name: str, reader: Reader) -> Delayed:
        """Return the lazy summary of a set of rows, which is None if there is no such set."""
        if name in self.local:
            return _opaque(summarize(self.local[name], reader))
        shared = _opaque(reader)
        each = [
            delayed(_summarize)(own, shared, number)
            for number, own in enumerate(self.parts.get(name, []))
        ]
        return delayed(_merge_any)(narrow(each, delayed(_merge_any)))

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
) -> tuple[DataSurvey | None, int, str]:
    """Return a partition's survey, the number of its training rows, and its digest."""
    chunk = _read(partition, number, read, recipe)
    kept, _ = chunk.split(recipe.holdout, [recipe.seed, number])
    return kept.survey(recipe.task_hint), len(kept), chunk.digest()


def _prepare(
    partition: tuple[Any, ...],
    number: int,
    seen: str,
    read: Any,
    recipe: Recipe,
    reader: Reader,
    target: Target,
) -> tuple[Examples | None, ...]:
    """Return a partition's training rows, and those that are held out."""
    chunk = _read(partition, number, read, recipe)
    if chunk.digest() != seen:
        raise ValueError(
            f"{chunk.prefix}the rows changed between their two readings: persist a collection "
            "that changes each time that it is computed"
        )
    sides = chunk.split(recipe.holdout, [recipe.seed, number])
    return tuple(
        prepare_side(side, reader, target, recipe, number).all() if side else None for side in sides
    )


def _summarize(examples: Examples | None, reader: Reader, number: int) -> Summary | None:
    return None if examples is None else summarize(MemoryBlocks(examples), reader, number)


def _prepare_watched(
    partition: tuple[Any, ...], prefix: str, reader: Reader, target: Target
) -> Examples | None:
    chunk = read_chunk(reader.read, target.task, prefix, *partition)
    return chunk.prepare(reader, target).all() if chunk else None
