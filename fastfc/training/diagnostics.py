"""What a trial's gradients and residuals tell of the data."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastfc._matrices import MixedRows, dense_part
from fastfc._typing import Array
from fastfc.encoding import DenseEncoding
from fastfc.losses import LOG, TINY
from fastfc.training.trial import Trial

_GRADIENT_ROWS, _LINEAR_ROWS = 1000, 1500
_OUTPUTS = 4  # the residuals of so many are looked at
_QUERIES, _NEIGHBOURS, _LEVELS_COMPARED = 256, 1500, 32
_COLUMNS_COMPARED = 32
_LARGEST_EFFECT = 1.0  # a variance: where classes barely overlap, the estimate has no bound
_LIKELY, _SIGNIFICANT = 3.0, 4.0  # standard errors


class Effect(NamedTuple):
    """What the residuals of one level, or of one word, have in common.

    `variance` is that of the levels' effects on the scores, less its standard error. `share` is
    their part of the residuals' variance, or 0 if it could be chance.
    """

    variance: float
    share: float


@dataclass
class Diagnostics:
    """Questions to a trial on a table. Residuals are of the held-out rows, and then the others."""

    trial: Trial
    encoding: DenseEncoding

    @cached_property
    def table(self) -> Array:
        """The prepared numbers and codes."""
        sides = self.trial.unseen.prepared.X, self.trial.seen.prepared.X
        return np.concatenate([dense_part(X) for X in sides])

    @cached_property
    def sensitivities(self) -> tuple[Array, Array]:
        """Each gain's mean squared gradient of the scores, and its inputs' mean square."""
        network, dense_width = self.trial.network, self.encoding.dense_width
        X = self.trial.seen.window.X[:_GRADIENT_ROWS]
        deltas = network.backpropagate(X, self._directions(network.predict(X, 1)), threads=1)
        moments, weights = deltas.T @ deltas / len(deltas), network.get_parameters()[0][0]
        dense = dense_part(X)
        gradients = np.einsum("ij,ij->i", weights[:dense_width] @ moments, weights[:dense_width])
        squares = np.einsum("ij,ij->j", dense, dense) / len(dense)
        count = len(self.encoding.lookups.gains)
        if not isinstance(X, MixedRows):
            return np.append(gradients, np.zeros(count)), np.append(squares, np.zeros(count))
        used, places = np.unique(X.indices, return_inverse=True)
        rows = weights[dense_width + used]
        by_entry = np.einsum("ij,ij->i", rows @ moments, rows)[places] * X.values**2
        lookup = self.encoding.lookups.gain_of(used)[places]
        totals = np.bincount(lookup, X.values**2, count)
        by_lookup = np.bincount(lookup, by_entry, count) / np.where(totals > 0, totals, 1)
        return np.append(gradients, by_lookup), np.append(squares, totals / len(dense))

    @cached_property
    def importances(self) -> Array:
        """How much each of the user's columns moves the scores."""
        reader = self.trial.predictor.reader
        by_gain = np.multiply(*self.sensitivities)
        return np.bincount(self.encoding.gain_sources(reader), by_gain, len(reader.kinds))

    def level_effect(self, levels: Array) -> Effect:
        """Return the effect of a category, from each row's level or -1."""
        rows = np.flatnonzero(levels >= 0)
        return self._effect(rows, levels[rows], 1.0)

    def word_effect(self) -> Effect:
        """Return the effect of the words of all texts."""
        X = self.trial.seen.prepared.X
        assert isinstance(X, MixedRows)
        return self._effect(len(self.trial.unseen.Y) + X.row_numbers(), X.indices, X.values)

    @cached_property
    def main_effect(self) -> float:
        """The most of a target's variance that one input explains, beyond chance: 0 in parity."""
        X, Y = self.trial.seen.window.X, self.trial.seen.Y[:, :_OUTPUTS]
        dense, weights = dense_part(X), self.trial.seen.weights[:, None]
        targets = (Y - self.trial.constant[:_OUTPUTS]) * weights
        targets -= targets.mean(axis=0)
        products, squares = targets.T @ dense, np.einsum("ij,ij->j", dense, dense)
        if isinstance(X, MixedRows):
            by_level = [np.bincount(X.indices, own) for own in targets[X.row_numbers()].T]
            products = np.hstack([products, by_level])
            squares = np.append(squares, np.bincount(X.indices))
        evidence = products**2 / (np.outer(targets.var(axis=0), squares) + TINY)  # squared z-scores
        return max(float(evidence.max(initial=0)) - _SIGNIFICANT**2, 0) / len(Y)

    @cached_property
    def agreement(self) -> float:
        """The correlation of held-out residuals with their nearest neighbours', if any.

        Noise has none, so it shows a pattern that the trial was too short or too small to learn.
        """
        held = len(self.trial.unseen.Y)
        queries = self._positions(self.trial.unseen.window.X[:_QUERIES])
        others = self._positions(self.trial.seen.window.X[:_NEIGHBOURS])
        closeness = queries @ others.T
        closeness -= np.einsum("ij,ij->i", others, others) / 2
        residuals = self._residuals[0]
        own, theirs = residuals[:, : len(queries)], residuals[:, held + closeness.argmax(axis=1)]
        products = (own * theirs).sum(axis=0)
        if products.sum() <= _LIKELY * (products @ products) ** 0.5:
            return 0.0
        return float(products.sum() / ((own**2).sum() * (theirs**2).sum()) ** 0.5)

    def linear_share(self) -> float:
        """Return the part of the residuals that is linear in the numbers, beyond chance."""
        standard, residuals = self._standard, self._residuals[0][:, :_LINEAR_ROWS]
        gram, products = _with_an_inverse(standard.T @ standard), standard.T @ residuals.T
        explained = np.vdot(products, np.linalg.solve(gram, products))
        chance = 3 * standard.shape[1] / len(standard)  # three times what noise would give
        return max(float(explained / (np.vdot(residuals, residuals) or 1)) - chance, 0.0)

    def redundancy(self, importances: Array) -> float:
        """Return the share of the important numbers' variance that the others of them explain."""
        chosen = np.argsort(importances)[-_COLUMNS_COMPARED:]
        standard, weights = self._standard[:_GRADIENT_ROWS, chosen], importances[chosen]
        gram = _with_an_inverse(standard.T @ standard)
        unexplained = 1 / (np.diag(np.linalg.inv(gram)) * np.diag(gram))
        unexplained *= len(standard) / max(len(standard) - len(gram), 1)  # chance explains some
        return max(1 - float(weights @ unexplained) / (weights.sum() or 1), 0.0)

    @cached_property
    def _standard(self) -> Array:
        """The numbers, standardised and centred."""
        scaling = self.encoding.scaling
        with np.errstate(over="ignore", invalid="ignore"):
            standard = scaling.standardize(self.table[:_LINEAR_ROWS, : len(scaling.scale)])
        standard = standard.clip(scaling.low, scaling.high)
        return standard - standard.mean(axis=0)

    @cached_property
    def _residuals(self) -> tuple[Array, Array]:
        """A row of centred residuals for each of a few outputs, and their slopes by the scores."""
        trial = self.trial
        sides = trial.unseen, trial.seen
        predicted = np.concatenate(
            [trial.predictions, trial.network.predict(trial.seen.window.X, 1)]
        )
        residuals = np.concatenate([side.Y for side in sides]) - predicted
        if not trial.predictor.loss.smooth:  # a quantile is right where the signs are as elsewhere
            residuals = np.sign(residuals) * residuals.std(axis=0)
        if residuals.shape[1] > _OUTPUTS:
            worst = np.argsort(np.einsum("ij,ij->j", residuals, residuals))[-_OUTPUTS:]
            residuals, predicted = residuals[:, worst], predicted[:, worst]
        loss, weights = trial.predictor.loss, np.concatenate([side.weights for side in sides])
        slopes = predicted if loss.link is LOG else np.ones_like(predicted)
        if loss.output != "identity":
            slopes = predicted * (1 - predicted)
        residuals = residuals.T * weights
        return residuals - residuals.mean(axis=1, keepdims=True), slopes.T * weights

    def _effect(self, rows: Array, inputs: Array, values: Array | float) -> Effect:
        """Estimate the effect of sparse inputs from the products of residuals that share one."""
        residuals, slopes = (values * own[:, rows] for own in self._residuals)
        products = _sum_of_pairs(inputs, residuals)
        if products <= 0:
            return Effect(0.0, 0.0)
        error = max(2 * _sum_of_pairs(inputs, residuals**2), 0) ** 0.5
        pairs = _sum_of_pairs(inputs, values * np.ones((1, len(rows))))
        if products <= error or pairs <= 0:
            return Effect(0.0, 0.0)
        variance = (products - error) / (_sum_of_pairs(inputs, slopes) + TINY)
        share = min(products / pairs / self._residuals[0].var(axis=1).sum(), 1)
        return Effect(min(variance, _LARGEST_EFFECT), share * (products > _SIGNIFICANT * error))

    def _directions(self, predicted: Array) -> Array:
        """Return a random direction for each row, so that one backward pass samples all outputs."""
        signs = np.random.default_rng(0).integers(2, size=predicted.shape) * 2.0 - 1
        if not self.trial.predictor.loss.sums_to_one:
            return signs
        # A class that is not in question does not count, and nor does a shift of all scores.
        signs *= np.sqrt(predicted)
        return signs - predicted * signs.sum(axis=1, keepdims=True)

    def _positions(self, X: Array | MixedRows) -> Array:
        """Return the numbers and levels, each stretched by how much its column matters."""
        encoding, numbers = self.encoding, len(self.encoding.scaling.scale)
        stretch = np.sqrt(self.importances)[encoding.gain_sources(self.trial.predictor.reader)]
        positions = dense_part(X)[:, :numbers] * stretch[:numbers]
        if isinstance(X, MixedRows):
            levels = np.zeros((len(positions), min(X.sparse_width, _LEVELS_COMPARED)))
            own = stretch[encoding.dense_width + encoding.lookups.gain_of(X.indices)]
            levels[X.row_numbers(), X.indices % _LEVELS_COMPARED] = X.values * own
            positions = np.hstack([positions, levels])
        return positions.astype(np.float32)


def _with_an_inverse(gram: Array) -> Array:
    return gram + 1e-10 * (gram.max(initial=0) + 1) * np.eye(len(gram))


def _sum_of_pairs(inputs: Array, values: Array) -> float:
    """Return the sum of `values[k, i] * values[k, j]` over different entries of the same input."""
    totals = np.array([np.bincount(inputs, own) for own in values])
    return float(np.vdot(totals, totals) - np.vdot(values, values))
