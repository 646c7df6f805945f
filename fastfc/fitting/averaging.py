"""Local SGD: replicas train on their own rows for a round, and their networks are averaged.

The mean of `k` replicas moves only as far as one of them, though it has seen `k` times the
rows. So each round starts ahead of the last mean, with Nesterov momentum `1 - 1/k`, which
makes up the distance (block momentum: Chen and Huo, 2016).
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastfc.engine.base import BaseNetwork
from fastfc.fitting.calibration import CALIBRATION_ROWS, calibrate
from fastfc.fitting.feed import Feed
from fastfc.fitting.lesson import train_span


@dataclass
class Replica:
    """Networks after a round on `rows` rows, with their mean loss; or a mean of such."""

    networks: list[BaseNetwork]
    rows: int
    loss: float = 0.0


@dataclass
class Consensus:
    """The mean of the last round, and the networks that the next round starts from."""

    mean: list[BaseNetwork]
    ahead: list[BaseNetwork]
    loss_sum: float = 0.0
    rows: int = 0


def train_replica(start: Consensus, feed: Feed, span: tuple[float, float], threads: int) -> Replica:
    """Train a copy of the networks for one pass. `start` is left as it is, for a retry."""
    networks = copy.deepcopy(start.ahead)
    return Replica(networks, feed.rows, train_span(networks, feed, 1, span, threads))


def calibrate_replica(start: Consensus, feed: Feed) -> Replica:
    """Calibrate a copy of the networks."""
    networks = copy.deepcopy(start.mean)
    calibrate(networks, feed.recipe, feed.target, feed.sample(CALIBRATION_ROWS))
    return Replica(networks, feed.rows)


def average(replicas: Sequence[Replica]) -> Replica:
    """Return the mean of the replicas, each weighted by its rows."""
    rows = sum(replica.rows for replica in replicas)
    shares = [replica.rows / rows for replica in replicas]
    members = zip(*(replica.networks for replica in replicas), strict=True)
    loss = sum(replica.loss * replica.rows for replica in replicas) / rows
    return Replica([_blend(copies, shares, moments=True) for copies in members], rows, loss)


def agree(before: Consensus, replicas: Sequence[Replica], momentum: float) -> Consensus:
    """Return the consensus after a round."""
    mean = average(replicas)
    pairs = zip(mean.networks, before.mean, strict=True)
    ahead = [_blend(pair, [1 + momentum, -momentum], moments=False) for pair in pairs]
    loss_sum = before.loss_sum + mean.loss * mean.rows
    return Consensus(mean.networks, ahead, loss_sum, before.rows + mean.rows)


def _blend(networks: Sequence[BaseNetwork], shares: list[float], moments: bool) -> BaseNetwork:
    """Return the first network, with a weighted sum of all their parameters."""
    states = [network.__getstate__() for network in networks]
    # A member that has met none of its rows yet has no moments.
    moments = moments and len({len(state["moments"]) for state in states}) == 1
    names = ["weights", "biases", "moments"] if moments else ["weights", "biases"]
    sums = {name: _weighted_sum([state[name] for state in states], shares) for name in names}
    blend = object.__new__(type(networks[0]))
    blend.__setstate__(states[0] | sums)
    return blend


def _weighted_sum(items: Sequence[Any], shares: list[float]) -> Any:
    if isinstance(items[0], np.ndarray):
        return sum(share * item for share, item in zip(shares, items, strict=True))
    return [_weighted_sum(parts, shares) for parts in zip(*items, strict=True)]
