"""An epoch of scikit-learn's SGD or Adam, as a table of steps for the engine's one loop.

It differs from `Network.fit` in three ways. A batch's gradient and penalty are divided by the
batch's total weight. SGD keeps the rate inside the velocity. Adam's epsilon is not corrected.
"""

import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastfc._typing import Array
from fastfc.engine.options import Options, cached_options
from fastfc.engine.schedule import EPSILON, PENALTY, RATE, SCALE, step_table

from .state import MLPState

AUTO_BATCH_SIZE = 200  # scikit-learn's
STEPS_AHEAD = 500  # the tables of short epochs are made together, for about this many steps
CALLER = 7  # the stack level of the code that called `fit`, as seen from `step_options`


def step_options(mlp: MLPState, rows: int) -> Options:
    """Return the engine's options for training on so many rows."""
    size = min(AUTO_BATCH_SIZE, rows) if isinstance(mlp.batch_size, str) else mlp.batch_size
    if size > rows:
        message = "Got `batch_size` less than 1 or larger than sample size."
        warnings.warn(f"{message} It is going to be clipped", stacklevel=CALLER)
    shared = mlp.learning_rate_init, min(size, rows)
    if mlp.solver == "adam":
        return cached_options(*shared, "adam", betas=(mlp.beta_1, mlp.beta_2), epsilon=mlp.epsilon)
    momentum = min(mlp.momentum, math.nextafter(1, 0))  # the engine stops short of 1
    return cached_options(*shared, "momentum", momentum, mlp.nesterovs_momentum)


class Stepper:
    """Takes epochs of `rows` rows in a session, whose sample weights it rewrites as it goes."""

    def __init__(
        self, mlp: MLPState, session: Any, rows: int, epochs: int, weights: Array | None
    ) -> None:
        self.mlp, self.session, self.weights = mlp, session, weights
        self.loss_factor, self.offsets = mlp._loss_terms(session.Y)
        self.tables = _tables(mlp, session, rows, epochs)

    def epoch(self, order: Array, rate: float) -> float:
        """Visit the rows in this order, and return the loss that scikit-learn would report."""
        session = self.session
        session.load(order)
        table, squares = next(self.tables), np.empty(session.steps)
        if self.weights is not None:
            means = self._normalize_weights(order, self.weights[order])
            table[PENALTY] /= means
        if session.options.optimizer == "momentum":
            table[RATE], table[SCALE] = 1, rate
            table[PENALTY] *= rate
        loss = self.loss_factor * session.take_steps(table, squares)
        if not math.isfinite(loss):
            session.fail()
        if self.weights is not None:
            squares /= means
        if self.offsets is not None:
            offsets = self.offsets[order]
            loss += offsets.sum() if self.weights is None else offsets @ session.weights[order]
        return float(loss + self.mlp.alpha / 2 * sum(squares.tolist())) / len(order)

    def _normalize_weights(self, order: Array, weights: Array) -> Array:
        """Scale the session's weights to mean 1 in each batch, and return the batches' means."""
        size = self.session.options.batch_size
        batches = np.arange(len(order)) // size
        if size == 1:  # divided by its own weight, a row would count like any other
            means = np.full(len(order), self.mlp._weight_seen / self.mlp._rows_seen)
        else:
            means = np.bincount(batches, weights) / np.bincount(batches)
        self.session.weights[order] = weights / means[batches]
        return means


def _tables(mlp: MLPState, session: Any, rows: int, epochs: int) -> Iterator[Array]:
    """Yield a table for each epoch that is loaded."""
    size, steps = session.options.batch_size, session.steps
    last_size = rows - (steps - 1) * size
    total = steps * min(epochs, 1 + STEPS_AHEAD // steps)
    while True:
        table = step_table(session.options, range(total), total, (0, 1), session.taken)
        table[EPSILON], table[PENALTY] = mlp.epsilon, mlp.alpha / size
        table[PENALTY, steps - 1 :: steps] = mlp.alpha / last_size
        for start in range(0, total, steps):
            yield np.ascontiguousarray(table[:, start : start + steps])
