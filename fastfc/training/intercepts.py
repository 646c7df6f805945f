"""The last step of training: shift the output biases to where the loss is least.

Clipping, dropout and the jitter of the last steps each leave the mean prediction a little off. A
quantile is corrected on rows that its member has not seen, which makes its coverage honest.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from fastfc._blas import one_blas_thread
from fastfc._typing import Array, Threads
from fastfc.data.loader import Loader
from fastfc.losses import TINY
from fastfc.predictor.predictor import Predictor
from fastfc.training.backend import Dataset
from fastfc.training.members import members
from fastfc.training.options import Recipe

_ROWS, _OUTPUTS = 1 << 18, 1 << 22  # the most that are looked at
_NEWTON_STEPS = 4
_INPUTS, _ROWS_OF_A_CLASS = 1 << 23, 1000  # wide rows are dear, and so many of each will do


def correct_intercepts(
    predictor: Predictor, recipe: Recipe, dataset: Dataset, threads: Threads
) -> None:
    """Give each member the output biases that minimise its loss on a fair draw of the rows."""
    if predictor.loss.intercept is None:
        return
    find = partial(_shifts, held_out=recipe.corrects_on_held_out_rows or None, threads=threads)
    shifts, rows = zip(*dataset.map(find), strict=True)
    mean = np.tensordot(np.array(rows) / sum(rows), shifts, axes=1)
    for network, shift in zip(predictor.networks, mean, strict=True):
        weights, biases = network.get_parameters()
        biases[-1] += shift
        network.set_parameters(weights, biases)


@one_blas_thread()
def _shifts(loader: Loader, held_out: bool | None, threads: Threads) -> tuple[Array, int]:
    """Return a row of shifts for each member, and the number of rows that they stand for."""
    predictor, rows_seen = loader.predictor, 0
    seen: list[list[tuple[Array, ...]]] = [[] for _ in predictor.networks]
    for window in loader.sample(_ROWS):
        for member, parts in zip(members(predictor, window, held_out=held_out), seen, strict=True):
            X, Y, weights = member.examples(window)
            if weights.any():
                parts.append((member.network.predict(X, threads), Y, weights))
        rows_seen += len(window.Y)
        if rows_seen >= _enough_rows(predictor):
            break
    loss, shifts = predictor.loss, np.zeros((len(seen), predictor.combiner.outputs))
    assert loss.intercept is not None
    each = []
    for network, parts, shift in zip(predictor.networks, seen, shifts, strict=True):
        if parts:
            outputs, Y, weights = (
                np.concatenate(own, dtype=float) for own in zip(*parts, strict=True)
            )
            shift += loss.intercept(outputs, Y, weights / weights.sum(), loss.parameter_of(network))
            each.append(outputs + shift)
    if predictor.decoder.never_negative and loss.smooth and each:
        shifts += _keep_the_mean(
            np.mean(each, axis=0), predictor.decoder.floor, weights / weights.sum()
        )
    return shifts, loader.rows


def _keep_the_mean(outputs: Array, floor: Array, weights: Array) -> Array:
    """Return the shift after which outputs that are raised to a floor have the mean they had."""
    goal, shift = weights @ outputs, np.zeros(outputs.shape[1])
    for _ in range(_NEWTON_STEPS):
        excess = weights @ np.maximum(outputs + shift, floor) - goal
        shift -= excess / np.maximum(weights @ (outputs + shift > floor), 0.01)
    return shift


def _enough_rows(predictor: Predictor) -> float:
    target = predictor.target
    rows = min(_ROWS, _OUTPUTS / (target.width * predictor.combiner.copies))
    if target.task != "classification":
        return rows
    for_the_rarest = _ROWS_OF_A_CLASS / max(target.mean.min(), TINY)
    return min(rows, max(_INPUTS / (predictor.encoding.dense_width + 1), for_the_rarest))
