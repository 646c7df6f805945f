"""An epoch of scikit-learn's SGD or Adam, as a table of steps for the engine's one loop.

It differs from `Network.fit` in three ways. A batch's gradient and penalty are divided by the
batch's total weight. SGD keeps the rate inside the velocity. Adam's epsilon is not corrected.
"""

import math
import warnings
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from fastfc.engine.checks import Array
from fastfc.engine.options import Options
from fastfc.engine.schedule import EPSILON, PENALTY, RATE, SCALE, step_table

if TYPE_CHECKING:
    from .base import BaseMLP

_options = lru_cache(maxsize=16)(Options)  # checking them costs as much as a small step


def step_options(mlp: "BaseMLP", rows: int) -> Options:
    """Return the engine's options for training on so many rows."""
    size = min(200, rows) if isinstance(mlp.batch_size, str) else mlp.batch_size
    if size > rows:
        message = "Got `batch_size` less than 1 or larger than sample size."
        warnings.warn(f"{message} It is going to be clipped", stacklevel=7)
    shared = mlp.learning_rate_init, min(size, rows)
    if mlp.solver == "adam":
        return _options(*shared, "adam", betas=(mlp.beta_1, mlp.beta_2), epsilon=mlp.epsilon)
    momentum = min(mlp.momentum, math.nextafter(1, 0))  # the engine stops short of 1
    return _options(*shared, "momentum", momentum, mlp.nesterovs_momentum)


class Stepper:
    """Takes epochs of `rows` rows in a session, whose sample weights it rewrites as it goes."""

    def __init__(self, mlp: "BaseMLP", session: Any, rows: int, weights: Array | None) -> None:
        self.mlp, self.session, self.weights = mlp, session, weights
        self.share, self.offsets = mlp._loss_terms(session.Y)
        size = session.options.batch_size
        self.sizes = np.full(-(-rows // size), size)
        self.sizes[-1] = (rows - 1) % size + 1
        self.squares = np.empty(len(self.sizes))

    def epoch(self, order: Array, rate: float) -> float:
        """Visit the rows in this order, and return the loss that scikit-learn would report."""
        session, steps = self.session, len(self.sizes)
        session.load(order)
        penalties = self.mlp.alpha / self._weigh(order)
        table = step_table(session.options, range(steps), steps, (0, 1), session.taken)
        if session.options.optimizer == "adam":
            table[PENALTY], table[EPSILON] = penalties, self.mlp.epsilon
        else:
            table[RATE], table[SCALE], table[PENALTY] = 1, rate, rate * penalties
        loss = self.share * session.follow(table, self.squares)
        if not math.isfinite(loss):
            session.fail()
        if self.offsets is not None:
            offsets = self.offsets[order]
            loss += offsets.sum() if self.weights is None else offsets @ session.weights[order]
        return float(loss + (penalties * self.sizes) @ self.squares / 2) / len(order)

    def _weigh(self, order: Array) -> Array:
        """Scale the session's weights to mean 1 in each batch, and return the batches' totals."""
        if self.weights is None:
            return self.sizes
        weights, size = self.weights[order], self.session.options.batch_size
        if size == 1:  # divided by its own weight, a row would count like any other
            seen, rows = self.mlp._weight_seen
            totals = np.full(len(order), seen / rows)
        else:
            totals = np.add.reduceat(weights, np.arange(0, len(order), size))
        self.session.weights[order] = weights / np.repeat(totals / self.sizes, self.sizes)
        return totals
