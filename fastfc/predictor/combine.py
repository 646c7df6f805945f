"""The members of a model, and how their outputs make one prediction.

A model has `copies` of a set of *heads*: one head for `joint`, one for each class for
`one_vs_rest`, and one for each pair `i < j`, in lexical order, for `one_vs_one`. The members are
the first copy's heads, then the second's, and so on. A head with two classes gives, in its last
output, the probability of its own class: the second of two, class `i` against the rest, or class
`j` against `i`. The exports trace `combine`.
"""

from dataclasses import dataclass

import numpy as np

from fastfc import _validation as checks
from fastfc._typing import Array
from fastfc.losses import TINY

MULTICLASS = ("joint", "one_vs_rest", "one_vs_one")
_ALL_OFF = 1e-30  # is added to sigmoid units before they are normalised, as every one may be 0
_WINNING_MARGIN = 1.001


@dataclass(frozen=True)
class Combiner:
    """Averages the copies and, if there are `classes`, makes probabilities that sum to 1.

    Each member has so many `outputs`, which are a `softmax` or not.
    """

    multiclass: str
    copies: int
    classes: int
    outputs: int
    softmax: bool

    def __post_init__(self) -> None:
        checks.choice("multiclass", self.multiclass, MULTICLASS if self.classes else ["joint"])
        checks.integer("copies", self.copies)

    @property
    def heads(self) -> int:
        """The number of members in each copy."""
        if self.multiclass == "one_vs_one":
            return self.classes * (self.classes - 1) // 2
        return self.classes if self.multiclass == "one_vs_rest" else 1

    def combine(self, outputs: Array) -> Array:
        """Return probabilities or standardised targets, from all members' outputs side by side."""
        if self.copies > 1:
            by_copy = outputs.reshape(-1, self.copies, self.heads * self.outputs)
            outputs = by_copy.sum(axis=1) / self.copies
        if not self.classes:
            return outputs
        if self.multiclass == "joint" and self.outputs == 1:
            return np.concatenate((1 - outputs, outputs), axis=1)
        if self.multiclass != "joint" and self.outputs > 1:
            outputs = outputs[:, self.outputs - 1 :: self.outputs]
        if self.multiclass == "one_vs_one":
            outputs = _vote(outputs.astype(np.float64), self.classes).astype(outputs.dtype)
        elif self.multiclass == "joint" and self.softmax:
            return outputs
        else:
            outputs = outputs + _ALL_OFF
        return outputs / outputs.sum(axis=1, keepdims=True)


def _vote(second_wins: Array, classes: int) -> Array:
    """Return scores that are largest for the class with most votes, then most confidence.

    Votes alone make poor probabilities. So the scores are the pairwise coupling of Price
    et al., `1 / (1 + the sum of the odds against the class)`, with the winner's raised
    to just above the largest where the two disagree.
    """
    first, second = np.triu_indices(classes, 1)
    place = np.zeros((classes, classes), np.int64)  # of i's chance against j, in `chances`
    place[second, first], place[first, second] = np.arange(2 * len(first)).reshape(2, -1)
    others = ~np.eye(classes, dtype=bool)
    second_wins = np.clip(second_wins, TINY, 1 - TINY)
    chances = np.concatenate([second_wins, 1 - second_wins], axis=1)
    wins, losses = chances[:, place[others]], chances[:, place.T[others]]

    def by_class(values: Array) -> Array:
        return values.reshape(-1, classes, classes - 1).sum(axis=2)

    votes = by_class((wins > 0.5).astype(np.float64))
    winner = (votes + by_class(wins) / classes).argmax(axis=1, keepdims=True)
    scores = 1 / (1 + by_class(losses / np.maximum(wins, TINY)))
    won = winner == np.arange(classes)
    best_loser = np.where(won, 0.0, scores).max(axis=1, keepdims=True)
    return np.where(won, np.maximum(scores, best_loser * _WINNING_MARGIN), scores)
