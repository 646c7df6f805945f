"""Changes of the members' outputs, carried through the `Combiner`.

Each step multiplies by its secant between two rows, or by its derivative if they are the same.
"""

import numpy as np

from fastfc._typing import Array
from fastfc.losses import TINY
from fastfc.predictor.combine import Combiner

_ALL_OFF = 1e-30  # stands in for a total of zero
_ROUNDING = 1e-5  # of a ratio of float32 probabilities


def is_linear_combination(combiner: Combiner) -> bool:
    """Tell whether the members' outputs are only averaged, with no votes or normalisation."""
    plain = combiner.multiclass == "joint" and (combiner.softmax or combiner.outputs == 1)
    return plain or not combiner.classes


def combine_changes(
    combiner: Combiner, changes: Array, outputs: Array, before: Array | None = None
) -> Array:
    """Return the changes of a classifier's probabilities, of shape (rows, columns, classes).

    `outputs` are all members'. `changes` are those of the heads' outputs, averaged over the copies,
    since the one row `before`. Without that, they are derivatives.
    """
    if is_linear_combination(combiner):
        return changes if combiner.softmax else np.concatenate([0.0 - changes, changes], axis=2)
    after: Array = outputs.reshape(len(outputs), combiner.copies, -1).mean(axis=1, dtype=np.float64)
    before = after if before is None else before
    if combiner.multiclass != "joint":
        own = slice(combiner.outputs - 1, None, combiner.outputs)
        changes, after, before = changes[..., own], after[:, own], before[:, own]
    after, before = after[:, None], before[:, None]
    if combiner.multiclass == "one_vs_one":
        return _normalize(*_couple(changes, after, before, combiner.combine(outputs)[:, None]))
    return _normalize(changes, after + _ALL_OFF, before + _ALL_OFF)


def _normalize(changes: Array, after: Array, before: Array) -> Array:
    """The product rule, on `score = probability * total`."""
    totals = after.sum(axis=2, keepdims=True), before.sum(axis=2, keepdims=True)
    probabilities = (after / totals[0] + before / totals[1]) / 2
    return (changes - probabilities * changes.sum(axis=2, keepdims=True)) * 2 / sum(totals)


def _couple(changes: Array, after: Array, before: Array, result: Array) -> tuple[Array, ...]:
    """Return the changes of the classes' scores, and the scores on each side."""
    classes = result.shape[2]
    first, second = np.triu_indices(classes, 1)

    def by_class(of_first: Array, of_second: Array) -> Array:
        """Sum, for each class, what it has of each of its pairs."""
        pairs = np.zeros((*of_first.shape[:2], classes, classes))
        pairs[..., first, second], pairs[..., second, first] = of_first, of_second
        return pairs.sum(axis=3)

    after, before = after.clip(TINY, 1 - TINY), before.clip(TINY, 1 - TINY)
    scores, earlier = (1 / (1 + by_class(p / (1 - p), (1 - p) / p)) for p in (after, before))
    odds = by_class(changes / ((1 - after) * (1 - before)), -changes / (after * before))
    changes = -odds * scores * earlier
    # A winner of the votes whose score is not the largest gets a multiple of the best loser's.
    won = result.argmax(axis=2, keepdims=True) == np.arange(classes)
    loser = np.where(won, 0, scores).argmax(axis=2, keepdims=True)
    margin = result / np.take_along_axis(result, loser, axis=2)
    raised = won & (scores * (1 + _ROUNDING) < margin * np.take_along_axis(scores, loser, axis=2))
    sides = changes, scores, np.broadcast_to(earlier, scores.shape)
    return tuple(
        np.where(raised, margin * np.take_along_axis(own, loser, axis=2), own) for own in sides
    )
