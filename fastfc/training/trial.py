"""A short run of one network on a sample of the rows, scored on rows that it has not seen."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastfc._typing import Array
from fastfc.data.blocks import MemoryBlocks
from fastfc.data.examples import Examples
from fastfc.data.groups import held_out_groups
from fastfc.data.loader import Loader, Window
from fastfc.encoding import Encoding
from fastfc.engine.base import BaseNetwork, mistakes
from fastfc.losses import Loss
from fastfc.predictor.predictor import Predictor
from fastfc.tables.reader import Reader
from fastfc.tables.targets import Target
from fastfc.training.findings import Findings
from fastfc.training.local import LocalSet
from fastfc.training.loop import Run
from fastfc.training.members import members, new_predictor
from fastfc.training.options import SOLVER, Recipe
from fastfc.training.solver import SolvedSet

FEWEST_ROWS = 20  # below this, held-out rows would tell too little
_HELD_OUT = 0.2
_ROWS, _OUTPUTS = 1 << 13, 1 << 21  # the most that a trial takes
_SOLVER_ITERATIONS, _SOLVER_TOLERANCE = 30, 1e-4
_SHRINKAGE = (1.0, 0.8, 0.55, 0.3, 0.0)  # of the scores toward the constant's
_OVERCONFIDENT = 1.02  # the loss without shrinkage, over that with it


def split(
    sample: Examples, validation: Examples | None, outputs: int, seed: int
) -> tuple[Examples, Examples] | None:
    """Return a trial's rows and its held-out ones, or None if there are too few of either."""
    if len(sample.y) < FEWEST_ROWS:
        return None
    most = max(min(_ROWS, _OUTPUTS // outputs), FEWEST_ROWS)
    random = np.random.default_rng(seed)
    rows = random.permutation(len(sample.y))[:most]
    if validation is not None and len(validation.y) >= FEWEST_ROWS:
        own = random.permutation(len(validation.y))[: max(most // 2, FEWEST_ROWS)]
        return sample.take(rows)._replace(keys=None), validation.take(own)
    if sample.keys is None:
        held = np.arange(len(rows)) < _HELD_OUT * len(rows)
    elif np.ptp(sample.keys[rows]):
        held = held_out_groups(sample.keys[rows], _HELD_OUT, seed, whole=True)
    else:  # one group
        return None
    return sample.take(rows[~held])._replace(keys=None), sample.take(rows[held])


@dataclass
class Side:
    """The rows of one side of a trial, with the network's targets and each row's weight."""

    prepared: Examples
    window: Window
    Y: Array
    weights: Array

    @classmethod
    def of(cls, examples: Examples, loader: Loader) -> Side:
        """Return the side that a loader of these examples has."""
        window = loader.whole
        (member,) = members(loader.predictor, window)
        return cls(examples, window, member.Y, window.row_weights())


class Trial:
    """A network that is trained on one side of a split, and is then scored on the other."""

    def __init__(
        self,
        reader: Reader,
        encoding: Encoding,
        target: Target,
        recipe: Recipe,
        sides: tuple[Examples, Examples],
    ) -> None:
        self.predictor: Predictor = new_predictor(reader, encoding, target, recipe)
        self.encoding, self.recipe = encoding, recipe
        loaders = [
            Loader(MemoryBlocks(own), self.predictor, recipe.batch_size, recipe.seed)
            for own in sides
        ]
        self.seen, self.unseen = map(Side.of, sides, loaders, strict=True)
        data = LocalSet(loaders[0])
        solver = SolvedSet(data, self.predictor, _SOLVER_ITERATIONS, _SOLVER_TOLERANCE)
        Run(solver if recipe.optimizer == SOLVER else data, recipe).train()

    @property
    def network(self) -> BaseNetwork:
        """The trial's one member."""
        return self.predictor.networks[0]

    @cached_property
    def constant(self) -> Array:
        """The best single prediction for the rows that were seen."""
        return best_constant(self.predictor.loss, self.network, self.seen.Y, self.seen.weights)

    @cached_property
    def predictions(self) -> Array:
        """The held-out predictions, shrunk toward the constant as far as that helps.

        A short trial may be too sure of itself, which says nothing of the data.
        """
        link = self.predictor.loss.link
        scores = self.network.scores(self.unseen.window.X, 1).astype(np.float64)
        base = link.forward(self.constant)
        best, least = self.constant + 0 * scores, math.inf
        for factor in _SHRINKAGE:
            with np.errstate(over="ignore", invalid="ignore"):
                predictions = link.inverse(base + factor * (scores - base))
                loss = self._row_losses(predictions).sum()
            if loss > least:
                break
            if loss <= least:  # it may be NaN
                best, least = predictions, loss
        return best

    @cached_property
    def losses(self) -> Array:
        """Each held-out row's part of the relative loss."""
        constant = self._row_losses(self.constant).sum()
        if not constant > 0:  # the held-out targets do not vary, so nothing can be told
            return np.full(len(self.unseen.Y), 1 / len(self.unseen.Y))
        return self._row_losses(self.predictions) / constant

    @property
    def relative_loss(self) -> float:
        """The held-out loss, over that of the constant."""
        return float(self.losses.sum())

    @cached_property
    def plain_loss(self) -> float:
        """The held-out loss without shrinkage, which a penalty is judged by."""
        with np.errstate(over="ignore", invalid="ignore"):
            scores = self.network.scores(self.unseen.window.X, 1)
            return float(self._row_losses(self.predictor.loss.link.inverse(scores)).sum())

    @property
    def gap(self) -> float:
        """The relative loss on the held-out rows, less that on the others, without shrinkage."""
        held, seen = (
            self._row_losses(self.network.predict(side.window.X, 1), side).sum()
            / (self._row_losses(self.constant, side).sum() or 1)
            for side in (self.unseen, self.seen)
        )
        return float(held - seen)

    @property
    def is_overconfident(self) -> bool:
        """Whether shrinking the predictions takes much off the held-out loss."""
        return self.plain_loss > _OVERCONFIDENT * self._row_losses(self.predictions).sum()

    def beats(self, other: Trial, ratio: float) -> bool:
        """Tell whether the loss is under `ratio` of another trial's, by more than chance."""
        gains = other.losses - self.losses
        chance = gains.std() * len(gains) ** 0.5
        return self.relative_loss < ratio * other.relative_loss and gains.sum() > chance

    def findings(self, pattern: str, explained: float = 0, stand_ins: float = 0) -> Findings:
        """Return what the trial shows. The members may learn the `explained` share of its loss."""
        noise = min(self.relative_loss, 1) * (1 - explained)
        constant = np.broadcast_to(self.constant, self.predictions.shape)
        scores = self._score(self.predictions), self._score(constant)
        return Findings(pattern, len(self.unseen.Y), self.relative_loss, noise, stand_ins, *scores)

    def _row_losses(self, predictions: Array, side: Side | None = None) -> Array:
        loss, side = self.predictor.loss, side or self.unseen
        deviances = loss.deviance(predictions, side.Y, loss.parameter_of(self.network))
        return side.weights * deviances.sum(axis=1)

    def _score(self, predictions: Array) -> float:
        target, side = self.predictor.target, self.unseen
        weights = side.weights / (side.weights.sum() or 1)
        if target.task != "regression":
            exclusive = target.task == "classification" and side.Y.shape[1] > 1
            return float(1 - weights @ mistakes(predictions, side.Y, exclusive))
        if self.recipe.loss != "squared" or target.width > 1:
            return math.nan
        return float((weights @ (predictions - side.Y)[:, 0] ** 2) ** 0.5 * target.scale[0])


def best_constant(loss: Loss, network: BaseNetwork, Y: Array, weights: Array) -> Array:
    """Return the single prediction with the least loss on some targets."""
    weights = weights / (weights.sum() or 1)
    mean = weights @ Y.astype(np.float64)
    if loss.smooth or loss.intercept is None or not weights.any():
        return mean
    return mean + loss.intercept(mean + 0 * Y, Y, weights, loss.parameter_of(network))
