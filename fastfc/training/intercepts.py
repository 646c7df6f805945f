"""The last step of training: shift the output biases to where the loss is least.

Clipping, dropout and the jitter of the last steps each leave the mean prediction a little off. A
quantile is corrected on rows that its member has not seen, which makes its coverage honest.
"""

from functools import partial
from itertools import chain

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

_Part = tuple[Array, Array, Array]  # a member's outputs on some rows, their targets and weights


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
    predictor, (seen, same_rows) = loader.predictor, _outputs(loader, held_out, threads)
    shifts = np.zeros((len(seen), predictor.combiner.outputs))
    if predictor.target.task == "regression" and not predictor.loss.smooth:
        # A quantile is one of the whole ensemble's errors. One fold alone would show too few.
        parts = [_averaged(seen)] if same_rows and all(seen) else list(chain(*seen))
        return shifts + _best_shift(predictor, parts), loader.rows
    for shift, parts in zip(shifts, seen, strict=True):
        shift += _best_shift(predictor, parts)
    if predictor.decoder.never_negative and all(seen):
        outputs, _, weights = _averaged(seen)
        shifts += _keep_the_mean(outputs + shifts.mean(axis=0), predictor.decoder.floor, weights)
    return shifts, loader.rows


def _outputs(
    loader: Loader, held_out: bool | None, threads: Threads
) -> tuple[list[list[_Part]], bool]:
    """Return each member's parts, and whether all members had the same rows."""
    predictor, rows_seen, same_rows = loader.predictor, 0, True
    seen: list[list[_Part]] = [[] for _ in predictor.networks]
    for window in loader.sample(_ROWS):
        for member, parts in zip(members(predictor, window, held_out=held_out), seen, strict=True):
            X, Y, weights = member.examples(window)
            same_rows &= member.rows is None
            if weights.any():
                parts.append((member.network.predict(X, threads), Y, weights))
        rows_seen += len(window.Y)
        if rows_seen >= _enough_rows(predictor):
            break
    return seen, same_rows


def _averaged(seen: list[list[_Part]]) -> _Part:
    """Return the mean outputs of members that had the same rows."""
    outputs, Y, weights = zip(*map(_joined, seen), strict=True)
    return np.mean(outputs, axis=0), Y[0], weights[0]


def _joined(parts: list[_Part]) -> _Part:
    """Return the parts as one, with weights that sum to 1."""
    outputs, Y, weights = (np.concatenate(own, dtype=float) for own in zip(*parts, strict=True))
    return outputs, Y, weights / weights.sum()


def _best_shift(predictor: Predictor, parts: list[_Part]) -> Array | float:
    loss = predictor.loss
    if not parts or loss.intercept is None:
        return 0.0
    return loss.intercept(*_joined(parts), loss.parameter_of(predictor.networks[0]))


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
