"""The numbers that change from step to step, as the table that the loop follows.

The table has a column for each step and these rows. With G the batch's mean gradient:

    g = SCALE * G + PENALTY * W
    W = KEEP * W - RATE * direction(g)

where Adam's direction is `m / (sqrt(v) + EPSILON)`. Biases take no PENALTY and keep all.
"""

from typing import Any

import numpy as np

from fastfc._typing import Array

from .options import Options

RATE, SCALE, PENALTY, KEEP, EPSILON = range(5)
VANISHED = 40  # e to the minus this is lost when it is taken from 1


def step_table(
    options: Options, steps: range, total: int, span: tuple[float, float], taken: int
) -> Array:
    """Return the table for some of `total` steps, which cover `span` of the schedule.

    `taken` counts the optimizer's steps before the first of the `total`.
    """
    rate: Any = float(options.learning_rate)
    epsilon: Any = float(options.epsilon)
    table = np.empty((5, len(steps)))
    if options.schedule != "constant":
        done = span[0] + (span[1] - span[0]) * np.arange(steps.start, steps.stop) / total
        if options.schedule == "linear":
            rate *= 1 - done
        else:
            rate *= (1 + np.cos(np.pi * done)) / 2
    table[KEEP] = 1 - rate * float(options.weight_decay)
    if options.optimizer == "adam":
        t = np.arange(taken + 1.0 + steps.start, taken + 1.0 + steps.stop)
        correction = np.sqrt(_warmed(options.betas[1], t))
        rate, epsilon = rate * correction / _warmed(options.betas[0], t), epsilon * correction
    table[RATE], table[SCALE], table[PENALTY], table[EPSILON] = rate, 1.0, options.l2, epsilon
    return table


def _warmed(beta: float, t: Array) -> Array:
    """Return 1 - beta^t. The power is slow to underflow, long after it has ceased to count."""
    return 1.0 - beta ** np.minimum(t, VANISHED / (1 - beta))
