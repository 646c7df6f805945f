"""What is known of a data set without a trial."""

from dataclasses import dataclass, replace

import numpy as np

from fastfc import losses
from fastfc._typing import Array
from fastfc.data.examples import Examples
from fastfc.data.summary import Summary
from fastfc.tables.reader import Reader
from fastfc.tables.targets import Target
from fastfc.training.options import Recipe

_USUAL_ERROR = 3.0  # deviations: what the usual bound on gradients lets through
_MOST_UNEVEN = 30
_CUT = 0.03  # the share of all errors that a bound may cut


@dataclass(frozen=True)
class Facts:
    """The size of a data set, and the shape of its targets.

    Attributes:
        texts: the share of the columns that hold sentences.
        unevenness: how many rows tell as much as one would with equal weights (Kish's effect).
        tail: how many times the usual bound on gradients must be widened, so as not to cut the
            rare large targets that make up much of the mean.
        dispersion: the size of the loss, where the scaling of the targets does not settle that.
    """

    rows: int
    columns: int
    outputs: int
    regression: bool
    texts: float
    unevenness: float
    tail: float = 1.0
    dispersion: float = 1.0

    @classmethod
    def of(cls, summary: Summary, reader: Reader, target: Target, recipe: Recipe) -> Facts:
        """Return the facts of a data set."""
        rows, columns = summary.statistics.rows, len(reader.kinds)
        texts = len(set(reader.word_columns.tolist())) / columns
        regression, unevenness = target.task == "regression", _unevenness(summary.sample, target)
        facts = cls(rows, columns, target.width, regression, texts, unevenness)
        loss = losses.find(recipe.output, recipe.loss)
        if not facts.regression or not loss.smooth:
            return facts
        Y = target.encode(summary.sample.y, np.float64)
        facts = replace(facts, tail=_tail(np.abs(Y - target.mean).max(axis=1)))
        if loss.link is losses.LOG:
            deviance = loss.deviance(target.mean, Y, loss.parameter_of(recipe)).mean()
            mean = float(target.mean.mean()) or 1  # only rare counts have one under 1
            dispersion = max(2 * deviance / mean, 1e-6) * min(mean, 1) ** 0.5
            # Under a heavy tail, the gradients vary far more than the deviance shows.
            facts = replace(facts, dispersion=dispersion * facts.tail ** (1 / 3))
        return facts


def _unevenness(sample: Examples, target: Target) -> float:
    weights = np.ones(len(sample.y))
    if sample.weights is not None:
        weights = sample.weights / sample.weights.max()
    if len(target.class_weights):
        weights = weights * target.class_weights[sample.y] / target.class_weights.max()
    return float(min(np.mean(weights**2) / (weights.mean() ** 2 or 1), _MOST_UNEVEN))


def _tail(errors: Array) -> float:
    """Return the least bound, over the usual one, that cuts only a little of the errors' sum."""
    errors = np.sort(errors)[::-1]
    excess = errors.cumsum() - errors * np.arange(1, len(errors) + 1)  # over each error in turn
    return max(float(errors[excess <= _CUT * errors.sum()][-1]) / _USUAL_ERROR, 1.0)
