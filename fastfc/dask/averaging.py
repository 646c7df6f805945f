"""Local SGD: replicas train on their own rows for a round, and their networks are averaged.

The mean of `k` replicas moves only as far as one of them, though it has seen `k` times the
rows. So each round starts ahead of the last mean, with Nesterov momentum `1 - 1/k`, which
makes up the distance (block momentum: Chen and Huo, 2016).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastfc.engine.base import BaseNetwork
from fastfc.fitting.calibration import CALIBRATION_ROWS, calibrate
from fastfc.fitting.feed import Feed
from fastfc.fitting.lesson import train_span

State = dict[str, Any]  # a network as plain arrays, which travel and add up without repacking


@dataclass
class Replica:
    """The networks after a round on `rows` rows, with their mean loss; or a mean of such."""

    states: list[State]
    rows: int
    loss: float = 0.0


@dataclass
class Consensus:
    """The mean of the last round, where the next one starts, and totals over the rounds."""

    kind: type[BaseNetwork]
    mean: list[State]
    ahead: list[State]
    loss_sum: float = 0.0
    rows: int = 0

    @classmethod
    def at_rest(cls, networks: list[BaseNetwork]) -> Consensus:
        """Return a consensus on these networks, with no momentum yet."""
        states = _states(networks)
        return cls(type(networks[0]), states, states)

    def networks(self, ahead: bool = False) -> list[BaseNetwork]:
        """Return new networks. Training them leaves the consensus as it is, for a retry."""
        networks = [object.__new__(self.kind) for _ in self.mean]
        for network, state in zip(networks, self.ahead if ahead else self.mean, strict=True):
            network.__setstate__(state)
        return networks


def train_replica(
    start: Consensus, feed: Feed, span: tuple[float, float], threads: int | str
) -> Replica:
    """Train for one pass over the feed."""
    networks = start.networks(ahead=True)
    loss = train_span(networks, feed, 1, span, threads)
    return Replica(_states(networks), feed.rows, loss)


def calibrate_replica(start: Consensus, feed: Feed) -> Replica:
    """Calibrate on the feed. The loss is 1 if the networks are dead, and otherwise 0."""
    networks = start.networks()
    dead = calibrate(networks, feed.recipe, feed.target, feed.sample(CALIBRATION_ROWS))
    return Replica(_states(networks), feed.rows, float(dead))


def average(replicas: Sequence[Replica]) -> Replica:
    """Return the mean of the replicas and their optimizers' moments, weighted by their rows."""
    rows = sum(replica.rows for replica in replicas)
    shares = [replica.rows / rows for replica in replicas]
    members = zip(*(replica.states for replica in replicas), strict=True)
    loss = sum(replica.loss * replica.rows for replica in replicas) / rows
    return Replica([_blend(copies, shares, moments=True) for copies in members], rows, loss)


def agree(before: Consensus, replicas: Sequence[Replica], momentum: float) -> Consensus:
    """Return the consensus after a round."""
    mean = average(replicas)
    pairs = zip(mean.states, before.mean, strict=True)
    ahead = [_blend(pair, [1 + momentum, -momentum], moments=False) for pair in pairs]
    loss_sum = before.loss_sum + mean.loss * mean.rows
    return Consensus(before.kind, mean.states, ahead, loss_sum, before.rows + mean.rows)


def _states(networks: list[BaseNetwork]) -> list[State]:
    return [network.__getstate__() for network in networks]


def _blend(states: Sequence[State], shares: list[float], moments: bool) -> State:
    """Return the first state, with a weighted sum of all their parameters."""
    # A member that has met none of its rows yet has no moments.
    moments = moments and len({len(state["moments"]) for state in states}) == 1
    names = ["weights", "biases", "moments"] if moments else ["weights", "biases"]
    return states[0] | {name: _sum([state[name] for state in states], shares) for name in names}


def _sum(items: Sequence[Any], shares: list[float]) -> Any:
    if not isinstance(items[0], np.ndarray):
        return [_sum(parts, shares) for parts in zip(*items, strict=True)]
    total = shares[0] * items[0]
    for share, item in zip(shares[1:], items[1:], strict=True):
        total += share * item
    return total
