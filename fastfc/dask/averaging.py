"""Local SGD: replicas train on their own rows for a round, and their networks are averaged.

The mean of `k` replicas moves only as far as one of them, though it has seen `k` times the
rows. So each round starts ahead of the last mean, with Nesterov momentum `1 - 1/k`, which
makes up the distance (block momentum: Chen and Huo, 2016).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastfc.engine.base import BaseNetwork

PlainNetwork = dict[str, Any]  # arrays, which travel and add up without repacking


@dataclass
class Replica:
    """The networks after a round on `rows` rows, with their mean loss; or a mean of such."""

    states: list[PlainNetwork]
    rows: int
    loss: float = 0.0


@dataclass
class Consensus:
    """The mean of the last round, where the next one starts, and totals over the rounds."""

    kind: type[BaseNetwork]
    mean: list[PlainNetwork]
    ahead: list[PlainNetwork]
    loss_sum: float = 0.0
    rows: int = 0

    @classmethod
    def at_rest(cls, networks: list[BaseNetwork]) -> Consensus:
        """Return a consensus on these networks, with no momentum yet."""
        states = [network.__getstate__() for network in networks]
        return cls(type(networks[0]), states, states)

    def networks(self, ahead: bool = False) -> list[BaseNetwork]:
        """Return new networks. Training them leaves the consensus as it is, for a retry."""
        return [self.kind.from_state(state) for state in (self.ahead if ahead else self.mean)]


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


def _blend(states: Sequence[PlainNetwork], shares: list[float], moments: bool) -> PlainNetwork:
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
