"""Sets of rows on a cluster, and rounds of local SGD on them as Dask tasks.

The client takes the networks back after each window of a few rounds, and starts the next one
from its own copy. Otherwise Dask would make up for a lost worker by repeating every round.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import numpy as np
from distributed import Client, Future

from fastfc._typing import Threads
from fastfc.dask import averaging
from fastfc.dask.averaging import Consensus, Replica
from fastfc.dask.partitions import narrow
from fastfc.dask.shards import Layout, Rounds
from fastfc.data.blocks import MemoryBlocks
from fastfc.data.examples import Examples
from fastfc.data.loader import Loader
from fastfc.engine.base import BaseNetwork
from fastfc.predictor.predictor import Predictor
from fastfc.training.backend import FinishedSession
from fastfc.training.local import LocalSet
from fastfc.training.loop import Run
from fastfc.training.options import Recipe


def threads(client: Client) -> list[str]:
    """Return a worker's address for each thread, with every worker's first thread first."""
    slots = [(n, address) for address, count in client.nthreads().items() for n in range(count)]
    return [address for _, address in sorted(slots)]


def homes(client: Client, replicas: int) -> list[dict[str, Any]]:
    """Return each replica's options for `submit`. Left alone, Dask may put two on one thread."""
    addresses: list[Any] = threads(client) or [None]  # while every worker is restarting
    return [
        {"workers": addresses[i % len(addresses)], "allow_other_workers": True, "pure": False}
        for i in range(replicas)
    ]


class ClusterSet:
    """Prepared rows in `parts` on the workers. A part without rows is None."""

    def __init__(self, client: Client, parts: list[Future], predictor: Predictor) -> None:
        self.client, self.parts, self.predictor = client, parts, predictor
        self.stages = self._send(replace(predictor, networks=[]))  # the rest travels only once

    def map[Result](self, function: Callable[[Loader], Result]) -> list[Result]:
        """Apply a function to each part, where it is, with the predictor as it is now."""
        networks = self._send(self.predictor.networks)
        apply = partial(_apply, function)
        tasks = self.client.map(
            apply, self.parts, stages=self.stages, networks=networks, pure=False
        )
        return [result for result in self.client.gather(tasks) if result is not None]

    def _send(self, value: Any) -> Future:
        """Send a value as a task, which survives the loss of a worker as scattered data cannot."""
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return self.client.submit(_receive, value, pure=False)


class Shards(ClusterSet):
    """The training rows, in the shards of a layout."""

    def __init__(
        self, client: Client, parts: list[Future], predictor: Predictor, layout: Layout
    ) -> None:
        super().__init__(client, parts, predictor)
        self.layout, self.consensus = layout, Consensus.at_rest(predictor.networks)

    @property
    def per_epoch(self) -> int:
        """The number of windows in an epoch."""
        return self.layout.per_epoch

    def windows(self, epochs: int, done: float) -> Iterator[Rounds]:
        """Yield the windows of so many epochs, after those that are `done`."""
        return self.layout.windows(epochs, round(done * self.per_epoch))

    def open(
        self, recipe: Recipe, window: Rounds, span: tuple[float, float], threads: Threads
    ) -> AbstractContextManager[FinishedSession]:
        """Run the rounds of a window, and give the predictor their result."""
        layout, submit = self.layout, partial(self.client.submit, pure=False)
        places = homes(self.client, layout.replicas)
        state = self._send(replace(self.consensus, loss_sum=0.0, rows=0))
        spans = pairwise(np.linspace(*span, len(window.rounds) + 1).tolist())
        for (level, part), own_span in zip(window.rounds, spans, strict=True):
            choose = partial(layout.part, number=part)
            work = partial(
                _train_replica, choose, recipe, own_span, 1 if threads == "auto" else threads
            )
            replicas = [
                submit(work, shard, self.stages, state, **place)
                for shard, place in zip(self.parts[level :: layout.depth], places, strict=True)
            ]
            replicas = narrow(replicas, partial(submit, averaging.average))
            state = submit(averaging.agree, state, replicas, layout.momentum)
        self.consensus = reached = state.result()
        self.predictor.networks[:] = reached.networks()
        steps = -(-reached.rows // recipe.batch_size)
        return nullcontext(FinishedSession(reached.loss_sum, steps, reached.rows, stride=steps))


def _receive(value: Any) -> Any:
    return value


def _loader(
    examples: Examples,
    stages: Predictor,
    networks: list[BaseNetwork],
    batch_size: int = 1,
    seed: int = 0,
) -> Loader:
    predictor = replace(stages, networks=networks)
    return Loader(MemoryBlocks(examples), predictor, batch_size, seed, stages.target.mean_weight)


def _apply[Result](
    function: Callable[[Loader], Result],
    examples: Examples | None,
    stages: Predictor,
    networks: list[BaseNetwork],
) -> Result | None:
    return None if examples is None else function(_loader(examples, stages, networks))


def _train_replica(
    choose: Callable[[Examples], Examples],
    recipe: Recipe,
    span: tuple[float, float],
    threads: Threads,
    shard: Examples,
    stages: Predictor,
    start: Consensus,
) -> Replica:
    """Train for one pass over a part of a shard."""
    networks = start.networks(ahead=True)
    loader = _loader(choose(shard), stages, networks, recipe.batch_size, recipe.seed)
    run = Run(LocalSet(loader), replace(recipe, epochs=1), threads=threads, span=span)
    progress = run.train()
    loss = progress.loss_sum / max(progress.loss_rows, 1)
    return Replica([network.__getstate__() for network in networks], loader.rows, loss)
