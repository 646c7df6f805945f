"""Centring, and partial whitening of the strongest principal components.

SGD learns each direction at a pace set by its variance. Correlated columns and their bins put
most of it into a few, and the rest are barely learnt and are drowned by dropout.
"""

from dataclasses import dataclass

import numpy as np

from fastfc._typing import Array
from fastfc.storage.schema import FLOATS, Record, require

COMPONENTS = 8
_CALM = 0.3  # a variance below this is left alone
_STRENGTH = 0.34  # 0.5 would whiten fully


@dataclass(eq=False)
class Whitening:
    """`gains * (v - v A^T A)` for `v = inputs - mean`. `components` has A's rows, end to end."""

    mean: Array
    components: Array
    gains: Array

    def __post_init__(self) -> None:
        fits = len(self.components) in (0, COMPONENTS * len(self.mean))
        require(
            fits and len(self.gains) == len(self.mean), "the whitening's parts do not fit together"
        )

    @classmethod
    def centring(cls, mean: Array) -> Whitening:
        """Return the whitening that only takes off a mean."""
        return cls(mean, np.empty(0), np.ones(len(mean)))

    @classmethod
    def fit(cls, mean: Array, centred: Array, squared_norm: float) -> Whitening:
        """Shrink the strongest components, and keep the rows' mean squared norm."""
        variances, directions = _principal(centred, COMPONENTS + 1)
        calm = max(variances[-1], _CALM)
        variances, directions = variances[:-1], directions[:-1]
        kept = (calm / np.maximum(variances, calm)) ** _STRENGTH
        components = directions * np.sqrt(1 - kept)[:, None]
        lost = variances @ (1 - kept**2)
        gain = (squared_norm / (squared_norm - lost)) ** 0.5
        return cls(mean, components.ravel(), np.full(len(mean), gain))

    def apply(self, inputs: Array) -> Array:
        """Return the inputs, centred and whitened."""
        inputs = inputs - self.mean
        if len(self.components):
            components = self.components.reshape(COMPONENTS, -1)
            inputs = inputs - (inputs @ components.T) @ components
        return inputs * self.gains

    def fold_into(self, weights: Array) -> Array:
        """Restate weights on whitened inputs as weights on those that are only centred."""
        weights = weights * self.gains[:, None]
        if len(self.components):
            components = self.components.reshape(COMPONENTS, -1)
            weights -= components.T @ (components @ weights)
        return weights


def _principal(centred: Array, count: int) -> tuple[Array, Array]:
    """Return the largest variances and their directions, by subspace iteration; zeros fill up."""
    basis = np.random.default_rng(0).normal(size=(centred.shape[1], 2 * count))
    for _ in range(2):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    along = centred @ basis
    found, turn = np.linalg.eigh(along.T @ along / len(along))
    variances, directions = np.zeros(count), np.zeros((count, len(basis)))
    variances[: len(found)] = found[::-1][:count]
    directions[: len(found)] = (basis @ turn).T[::-1][:count]
    return variances, directions * centred.any(axis=0)  # an unused input stays exactly zero


SCHEMA = Record(Whitening, mean=FLOATS, components=FLOATS, gains=FLOATS)
