"""Rounds of local SGD as Dask tasks.

The client takes the networks back after each stretch of a few rounds, and starts the next one
from its own copy. Otherwise Dask would make up for a lost worker by repeating every round.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import numpy as np
from distributed import Client, Future

from fastfc.dask import averaging
from fastfc.dask.averaging import Consensus, Replica
from fastfc.dask.partitions import narrow
from fastfc.dask.shards import Layout, Stretch
from fastfc.fitting.blocks import RowBlocks, Rows
from fastfc.fitting.feed import Feed
from fastfc.fitting.run import Controls, Run
from fastfc.fitting.scores import evaluate
from fastfc.model import Model


@dataclass
class Shards:
    """The training rows on the cluster. It stands where a `Feed` does in one process."""

    parts: list[Future]
    layout: Layout

    @property
    def per_epoch(self) -> int:
        """The number of stretches in an epoch."""
        return self.layout.per_epoch

    def windows(self, epochs: int, start: int) -> Iterator[Stretch]:
        """Yield the stretches of so many epochs, from number `start` on."""
        return self.layout.stretches(epochs, start)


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


class ClusterRun(Run):
    """A run whose windows are stretches of rounds."""

    def __init__(self, client: Client, model: Model, feed: Any, controls: Controls) -> None:
        super().__init__(model, feed, controls)
        self.client, self.shards, self.layout = client, feed, feed.layout
        self.consensus = Consensus.at_rest(model.networks)
        self.blank = self._send(replace(model, networks=[]))
        # A checkpoint may come from a cluster of another size, with other stretches.
        self.at.window = round(self.at.schedule * model.recipe.epochs * feed.per_epoch)

    def _train(self, window: Any, span: tuple[float, float]) -> None:
        layout, at, places = self.layout, self.at, homes(self.client, self.layout.replicas)
        count = 1 if self.controls.threads == "auto" else self.controls.threads
        state = self._send(replace(self.consensus, loss_sum=0.0, rows=0))
        spans = pairwise(np.linspace(*span, len(window.rounds) + 1).tolist())
        for (level, part), own_span in zip(window.rounds, spans, strict=True):
            work = partial(averaging.train_replica, span=own_span, threads=count)
            state = self._round(work, partial(layout.part, number=part), state, level, places)
        self.consensus = reached = state.result()
        self.model.networks = reached.networks()
        at.loss_sum, at.loss_rows = at.loss_sum + reached.loss_sum, at.loss_rows + reached.rows
        at.step += -(-reached.rows // self.model.recipe.batch_size)
        at.epoch += window.ends_epoch
        self._observe(lambda: None, window.ends_epoch, record=window.ends_epoch)
        deadline = self.controls.deadline
        self.stopped |= deadline is not None and time.perf_counter() >= deadline
        if self.bar is not None:
            self._show(span[1])

    def _calibrate(self) -> bool:
        state = self._send(Consensus.at_rest(self.model.networks))
        places = homes(self.client, self.layout.replicas)
        state = self._round(averaging.calibrate_replica, Rows._make, state, 0, places)
        reached = state.result()
        self.model.networks = reached.networks()
        return reached.loss_sum > reached.rows / 2

    def _evaluate(self, feed: Any) -> dict[str, float]:
        if isinstance(feed, Feed):
            return super()._evaluate(feed)
        state = self._send(Consensus.at_rest(self.model.networks))
        parts = feed.parts if isinstance(feed, Shards) else feed
        tasks = self.client.map(_evaluate, parts, state=state, blank=self.blank, pure=False)
        results = [result for result in self.client.gather(tasks) if result]
        if not results:
            raise ValueError("validation or monitor has no rows, or none with any weight")
        scores, weights = zip(*results, strict=True)
        return {
            name: float(np.average([own[name] for own in scores], weights=weights))
            for name in scores[0]
        }

    def _round(
        self, work: Callable, choose: Callable, state: Future, level: int, places: list[dict]
    ) -> Future:
        """Let each replica work on some rows of its shard at this level, and average them."""
        submit, depth = self.client.submit, self.layout.depth
        common = work, choose, state, self.blank
        replicas = [
            submit(_replica, shard, *common, **place)
            for shard, place in zip(self.shards.parts[level::depth], places, strict=True)
        ]
        replicas = narrow(replicas, partial(submit, averaging.average, pure=False))
        return submit(averaging.agree, state, replicas, self.layout.momentum, pure=False)

    def _send(self, value: Any) -> Future:
        """Send a value as a task, which survives the loss of a worker as scattered data cannot."""
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return self.client.submit(_receive, value, pure=False)


def _receive(value: Any) -> Any:
    return value


def _replica(
    shard: Rows, work: Callable, choose: Callable, state: Consensus, blank: Model
) -> Replica:
    return work(state, blank.feed_from(RowBlocks(choose(shard), blank.target.mean_weight)))


def _evaluate(
    rows: Rows | None, state: Consensus, blank: Model
) -> tuple[dict[str, float], float] | None:
    """Return the scores of some rows, and the weight that they have among all."""
    if rows is None:
        return None
    feed = blank.feed_from(RowBlocks(rows))
    weights = feed.weights(rows)
    weight = float(feed.rows if weights is None else weights.sum())
    model = replace(blank, networks=state.networks())
    return (evaluate(model, feed, 1), weight) if weight else None
