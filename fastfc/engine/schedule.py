"""The numbers that change from step to step, as the table that the loop follows.

The table has a column for each step and these rows. With G the batch's mean gradient:

    g = SCALE * G + PENALTY * W
    W = KEEP * W - RATE * direction(g)

where Adam's direction is `m / (sqrt(v) + EPSILON)`. Biases take no PENALTY and keep all.
"""

from ._loop import step_table

__all__ = ["EPSILON", "KEEP", "PENALTY", "RATE", "SCALE", "step_table"]

RATE, SCALE, PENALTY, KEEP, EPSILON = range(5)
