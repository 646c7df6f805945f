"""One record for each pair of an output and a loss, with all that Python needs to know of it.

The arithmetic of training is in src_c/losses.h, and its twin in `fastfc.reference`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastfc import _validation as checks
from fastfc._typing import Array

TINY = 1e-12  # probabilities and means are kept this far from 0 before a division or a logarithm
_LEAST_POSITIVE = float(np.finfo(np.float32).tiny)
_ODDS_ROUNDS, _ODDS_TOLERANCE = 20, 2e-3


@dataclass(frozen=True)
class Link:
    """The way from predictions to a network's scores, and back. The exports trace `inverse`.

    `gradient(predictions, k)` is the derivative of each row's prediction k by its scores.
    """

    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]
    gradient: Callable[[Array, int], Array]


def _log(x: Array) -> Array:
    return np.log(np.maximum(x, TINY))


def _softmax(z: Array) -> Array:
    powers = np.exp(z - z.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def _one_hot(predicted: Array, k: int) -> Array:
    result = np.zeros_like(predicted)
    result[:, k] = 1
    return result


IDENTITY = Link(lambda mean: mean, lambda z: z, _one_hot)
LOG = Link(_log, np.exp, lambda mean, k: _one_hot(mean, k) * mean)
LOGIT = Link(
    lambda p: _log(p) - _log(1 - p),
    lambda z: 1 / (np.exp(-z) + 1),
    lambda p, k: _one_hot(p, k) * p * (1 - p),
)
MULTINOMIAL_LOGIT = Link(_log, _softmax, lambda p, k: (_one_hot(p, k) - p) * p[:, [k]])


# How real targets are scaled: (mean, spread, bulk) -> (center, scale), where `bulk` is their
# range without its tails.


def _standardize(mean: Array, spread: Array, bulk: Array) -> tuple[Array, Array]:
    return mean, spread


def _standardize_bulk(mean: Array, spread: Array, bulk: Array) -> tuple[Array, Array]:
    """These losses shrug off a wild target, so their scale must too."""
    low, high = bulk
    return mean.clip(low, high), np.where(high > low, np.minimum(spread, (high - low) / 2), spread)


def _divide_by_mean(mean: Array, spread: Array, bulk: Array) -> tuple[Array, Array]:
    """Under a log link this only moves a bias."""
    return np.zeros_like(mean), np.maximum(mean, 1)


def _divide_by_any_mean(mean: Array, spread: Array, bulk: Array) -> tuple[Array, Array]:
    """Amounts, unlike counts, come in any unit, however large."""
    return np.zeros_like(mean), np.where(mean > 0, mean, 1)


# The shift of the scores that minimises the loss: (predictions, targets, weights that sum to 1,
# the loss's parameter) -> a shift for each output.


def _shift_mean(predicted: Array, Y: Array, weights: Array, parameter: Any) -> Array:
    return weights @ (Y - _tamed(predicted, Y))


def _shift_log_mean(predicted: Array, Y: Array, weights: Array, parameter: Any) -> Array:
    return np.log((weights @ Y + TINY) / (weights @ _tamed(predicted, Y) + TINY))


def _tamed(predicted: Array, Y: Array) -> Array:
    """A linear model answers a wild input with a wild output, which must not move the rest."""
    span = np.ptp(Y, axis=0)
    return predicted.clip(Y.min(axis=0) - span, Y.max(axis=0) + span)


def _shift_median(predicted: Array, Y: Array, weights: Array, parameter: Any) -> Array:
    return _shift_quantile(predicted, Y, weights, 0.5)


def _shift_quantile(predicted: Array, Y: Array, weights: Array, level: Any) -> Array:
    """Each output may have a level of its own."""
    residuals = zip((Y - predicted).T, np.broadcast_to(level, Y.shape[1]), strict=True)
    return np.array(
        [np.quantile(*own, weights=weights, method="inverted_cdf") for own in residuals]
    )


def _shift_softmax(predicted: Array, Y: Array, weights: Array, parameter: Any) -> Array:
    p, goal = predicted.clip(TINY, 1 - TINY), weights @ Y
    return _fit_odds(goal, lambda odds: goal / (odds * ((weights / (p @ odds)) @ p)))


def _shift_logits(predicted: Array, Y: Array, weights: Array, parameter: Any) -> Array:
    p, goal = predicted.clip(TINY, 1 - TINY), weights @ Y

    def shortfall(odds: Array) -> Array:
        mean = weights @ (p * odds / (p * odds + 1 - p))
        return goal * (1 - mean) / np.maximum((1 - goal) * mean, TINY**2)

    return _fit_odds(goal, shortfall)


def _fit_odds(goal: Array, shortfall: Callable[[Array], Array]) -> Array:
    """Scale the odds by iterative proportional fitting. A class with no rows is left alone."""
    odds, present = np.ones(len(goal)), (goal > 0) & (goal < 1)
    for _ in range(_ODDS_ROUNDS):
        ratio = np.where(present, shortfall(odds), 1)
        odds *= ratio
        if np.abs(ratio - 1).max() < _ODDS_TOLERANCE:
            break
    return np.log(odds)


# Each output's loss above that of a perfect prediction: (predictions, targets, parameter).


def _squared_error(predicted: Array, Y: Array, parameter: Any) -> Array:
    return (predicted - Y) ** 2 / 2


def _absolute_error(predicted: Array, Y: Array, parameter: Any) -> Array:
    return abs(predicted - Y)


def _pinball(predicted: Array, Y: Array, level: Any) -> Array:
    return (predicted - Y) * ((predicted > Y) - np.asarray(level))


def _log_loss(predicted: Array, Y: Array, parameter: Any) -> Array:
    return -Y * _log(predicted)


def _binary_log_loss(predicted: Array, Y: Array, parameter: Any) -> Array:
    return -Y * _log(predicted) - (1 - Y) * _log(1 - predicted)


def _poisson_deviance(predicted: Array, Y: Array, parameter: Any) -> Array:
    return Y * (_log(Y) - _log(predicted)) + predicted - Y


def _tweedie_deviance(predicted: Array, Y: Array, power: Any) -> Array:
    if power == 1:
        return _poisson_deviance(predicted, Y, None)
    mean = np.maximum(predicted, TINY)
    if power == 2:
        return _log(mean) - _log(Y) + Y / mean - 1
    perfect = Y ** (2 - power) / ((1 - power) * (2 - power))
    return perfect + mean ** (1 - power) * (mean / (2 - power) - Y / (1 - power))


@dataclass(frozen=True)
class Loss:
    """An output layer with its loss.

    Attributes:
        output: what `Network` calls the output layer.
        name: what it calls the loss.
        link: between predictions and scores.
        deviance: the loss of each prediction, which is zero for a perfect one.
        intercept: the shift of the scores that fits best, or None if they are never shifted.
        curvature: bounds the loss's second derivative by a score, near its optimum.
        smooth: whether it is convex with a continuous gradient, so that a solver can minimise it.
        scaling: the center and scale of real targets.
        domain: the least and the greatest target.
        parameter: the option that the loss takes, if any.
        positive_at: the value of that option at which targets must be above zero, if any.
    """

    output: str
    name: str
    link: Link
    deviance: Callable[[Array, Array, Any], Array]
    intercept: Callable[[Array, Array, Array, Any], Array] | None
    curvature: float = 1.0
    smooth: bool = True
    scaling: Callable[[Array, Array, Array], tuple[Array, Array]] = _standardize
    domain: tuple[float, float] = (-math.inf, math.inf)
    parameter: str | None = None
    positive_at: float | None = None

    @property
    def kernel(self) -> str:
        """The loss's name in src_c/losses.h, where it is in capitals."""
        return f"{self.output}_{self.name}"

    @property
    def sums_to_one(self) -> bool:
        """Whether each row's predictions sum to 1, as its targets must."""
        return self.link is MULTINOMIAL_LOGIT

    def bounds(self, parameter: Any) -> tuple[float, float]:
        """Return the least and the greatest target at this value of the loss's parameter."""
        positive = self.positive_at is not None and parameter == self.positive_at
        return (_LEAST_POSITIVE, self.domain[1]) if positive else self.domain

    def check_targets(self, name: str, Y: Array, parameter: Any) -> None:
        """Raise, naming the first row of targets that the loss does not take."""
        low, high = self.bounds(parameter)
        if low == _LEAST_POSITIVE:
            rule = f"be above zero at {self.parameter}={parameter:g}"
        elif high < math.inf:
            rule = f"lie between {low:g} and {high:g}"
        else:
            rule = "be zero or more" if low == 0 else f"be at least {low:g}"
        checks.every_row(name, (low <= Y) & (high >= Y), f"{rule} for loss={self.name!r}")

    def inverse_link(self, z: Array) -> Array:
        """Return the predictions for rows of scores."""
        return self.link.inverse(z)

    def parameter_of(self, options: Any) -> Any:
        """Return the loss's parameter from a network or a recipe."""
        return getattr(options, self.parameter) if self.parameter else None


# An output's first loss is its default.
LOSSES = (
    Loss(
        "softmax",
        "cross_entropy",
        MULTINOMIAL_LOGIT,
        _log_loss,
        _shift_softmax,
        curvature=1 / 2,
        domain=(0, 1),
    ),
    Loss("sigmoid", "squared", LOGIT, _squared_error, None, curvature=1 / 13, smooth=False),
    Loss(
        "sigmoid",
        "cross_entropy",
        LOGIT,
        _binary_log_loss,
        _shift_logits,
        curvature=1 / 4,
        domain=(0, 1),
    ),
    Loss("identity", "squared", IDENTITY, _squared_error, _shift_mean),
    Loss(
        "identity",
        "absolute",
        IDENTITY,
        _absolute_error,
        _shift_median,
        smooth=False,
        scaling=_standardize_bulk,
    ),
    Loss(
        "identity",
        "quantile",
        IDENTITY,
        _pinball,
        _shift_quantile,
        smooth=False,
        scaling=_standardize_bulk,
        parameter="quantile",
    ),
    Loss(
        "identity",
        "poisson",
        LOG,
        _poisson_deviance,
        _shift_log_mean,
        scaling=_divide_by_mean,
        domain=(0, math.inf),
    ),
    Loss(
        "identity",
        "tweedie",
        LOG,
        _tweedie_deviance,
        _shift_log_mean,  # the predictions' total is then the targets'
        scaling=_divide_by_any_mean,
        domain=(0, math.inf),
        parameter="power",
        positive_at=2,
    ),
)
OUTPUTS = tuple(dict.fromkeys(loss.output for loss in LOSSES))
NAMES = tuple(dict.fromkeys(loss.name for loss in LOSSES))


def find(output: str, name: str = "auto") -> Loss:
    """Return the record of an output and a loss."""
    checks.choice("output", output, OUTPUTS)
    paired = {loss.name: loss for loss in LOSSES if loss.output == output}
    checks.choice(f"with output={output!r}, loss", name, ("auto", *paired))
    return next(iter(paired.values())) if name == "auto" else paired[name]
