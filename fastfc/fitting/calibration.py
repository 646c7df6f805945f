"""The last step of training: shift the output biases until the mean prediction is right.

Clipping cuts the rows with the largest errors, which are the rare events and the heavy
tail, so a network ends up predicting too little of both.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from fastfc.defaults import Recipe
from fastfc.engine.base import BaseNetwork
from fastfc.fitting.blas import one_blas_thread
from fastfc.fitting.feed import Window
from fastfc.fitting.members import TINY, lessons
from fastfc.tables.targets import Target

CALIBRATION_ROWS, _OUTPUTS, _INPUTS = 1 << 18, 1 << 22, 1 << 23


@one_blas_thread()
def calibrate(
    networks: list[BaseNetwork],
    recipe: Recipe,
    target: Target,
    windows: Iterable[Window],
    threads: int | str = 1,
) -> bool:
    """Calibrate each member on the first of `windows`, which are a fair draw of the rows.

    Return whether the members turned out to be dead, each with one answer for all rows.
    """
    if recipe.clip is None or (recipe.output, recipe.loss) == ("sigmoid", "squared"):
        return False
    seen: list[list[tuple[np.ndarray, ...]]] = [[] for _ in networks]
    rows_seen = 0
    for window in windows:
        weights = np.ones(len(window.Y)) if window.weights is None else window.weights
        each = lessons(recipe, target, window.Y)
        for network, parts, (Y, rows) in zip(networks, seen, each, strict=True):
            own = slice(None) if rows is None else rows
            if weights[own].any():
                X = window.X if rows is None else window.X[rows]
                parts.append((network.predict(X, threads), Y[own], weights[own]))
        rows_seen += len(weights)
        if rows_seen >= _enough_rows(recipe, target, window):
            break
    dead = bool(recipe.hidden)
    for network, parts in zip(networks, seen, strict=True):
        if parts:
            outputs, Y, weights = (np.concatenate(p, dtype=float) for p in zip(*parts, strict=True))
            dead = dead and np.allclose(outputs, outputs[0], rtol=0, atol=1e-5)
            layers, biases = network.get_parameters()
            biases[-1] += _shift(network, outputs, Y, weights / weights.sum())
            network.set_parameters(layers, biases)
    return dead


def _enough_rows(recipe: Recipe, target: Target, window: Window) -> float:
    """Wide rows are dear, so stop once even the rarest class has come up a thousand times."""
    rows = min(CALIBRATION_ROWS, _OUTPUTS / (target.width * recipe.ensemble))
    if target.task != "classification":
        return rows
    return min(rows, max(_INPUTS / window.X.shape[1], 1000 / max(target.mean.min(), TINY)))


def _shift(network: BaseNetwork, outputs: np.ndarray, Y: np.ndarray, w: np.ndarray) -> np.ndarray:
    if network.output != "identity":
        return _shift_logits(outputs.clip(TINY, 1 - TINY), w @ Y, w, network.output == "softmax")
    if network.loss in ("absolute", "quantile"):
        level = network.quantile if network.loss == "quantile" else 0.5
        return np.quantile(Y - outputs, level, axis=0, weights=w, method="inverted_cdf")
    # A linear model answers a wild input with a wild output, which must not move the rest.
    span = np.ptp(Y, axis=0)
    outputs = outputs.clip(Y.min(axis=0) - span, Y.max(axis=0) + span)
    if network.loss == "poisson":
        return np.log((w @ Y + TINY) / (w @ outputs + TINY))
    return w @ (Y - outputs)


def _shift_logits(p: np.ndarray, goal: np.ndarray, w: np.ndarray, softmax: bool) -> np.ndarray:
    """Scale the odds by iterative proportional fitting. A class with no rows is left alone."""
    odds, present = np.ones(len(goal)), (goal > 0) & (goal < 1)
    for _ in range(20):
        if softmax:
            ratio = goal / (odds * ((w / (p @ odds)) @ p))
        else:
            mean = w @ (p * odds / (p * odds + 1 - p))
            ratio = goal * (1 - mean) / np.maximum((1 - goal) * mean, TINY**2)
        ratio = np.where(present, ratio, 1)
        odds *= ratio
        if np.abs(ratio - 1).max() < 2e-3:
            break
    return np.log(odds)
