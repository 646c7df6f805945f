"""Linear models, solved to their optimum by L-BFGS on the engine's gradients.

The solver works on whitened inputs, where squared loss takes a step or two however collinear the
columns are, and the other losses take a few more. The default penalty on labels spares the small
differences of collinear columns, which need large weights for scores of an ordinary size.
"""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastfc._blas import one_blas_thread
from fastfc._matrices import MixedRows, dense_part, is_sparse
from fastfc._typing import Array, Threads
from fastfc.data.loader import Loader
from fastfc.predictor.predictor import Predictor
from fastfc.training.backend import Dataset, FinishedSession
from fastfc.training.defaults import LEAST_PENALTY
from fastfc.training.members import members
from fastfc.training.options import Recipe

_WHITENED = 1000  # more dense inputs than this are only scaled
_COLLINEAR = 1e-13  # a direction with less of the largest variance is rounding, and gets no weight


@dataclass(frozen=True)
class _Solution:
    """The only window of a solved model."""

    passes: int = 1
    ends_epoch: bool = True


@dataclass
class SolvedSet:
    """Training rows on which the one epoch is the whole solution.

    The solver stops after so many `iterations`, or once one gains under `tolerance`.
    """

    data: Dataset
    predictor: Predictor
    iterations: int = 300
    tolerance: float = 1e-14
    per_epoch: int = 1

    def map(self, function: Any) -> list[Any]:
        """Apply a function to each part of the rows."""
        return self.data.map(function)

    def windows(self, epochs: int, done: float) -> Iterator[_Solution]:
        """Yield the one window, unless it is done."""
        return iter([] if done else [_Solution()])

    def open(
        self, recipe: Recipe, window: Any, span: tuple[float, float], threads: Threads
    ) -> AbstractContextManager[FinishedSession]:
        """Solve, and give the networks the result."""
        from scipy.optimize import minimize

        options = {"maxiter": self.iterations, "ftol": self.tolerance, "gtol": self.tolerance**0.7}
        objective = _Objective(self.data, self.predictor, recipe.l2)
        try:
            with one_blas_thread():  # only now does it find SciPy's own BLAS
                result = minimize(
                    objective, objective.best, method="L-BFGS-B", jac=True, options=options
                )
        finally:  # after Ctrl-C too, when the latest point may be a wild try of the line search
            objective.move_to(objective.best)
        steps = max(result.nit, 1)
        loss = objective.lowest / len(self.predictor.networks)
        return nullcontext(FinishedSession(loss * steps, steps, rows=steps, stride=steps))


class _Objective:
    """The sum of the members' penalised losses, by their whitened distance from the start."""

    @one_blas_thread()
    def __init__(self, data: Dataset, predictor: Predictor, l2: float) -> None:
        self.data, self.networks, self.l2 = data, predictor.networks, l2
        self.start = np.array(
            [np.vstack([*W, *b]) for W, b in (n.get_parameters() for n in self.networks)], float
        )
        parts = data.map(_second_moments)
        rows, gram, squares = (sum(own) for own in zip(*parts, strict=True))
        curvature = predictor.loss.curvature
        variances, directions = np.linalg.eigh(np.asarray(gram) / rows)
        kept = variances > _COLLINEAR * variances.max(initial=0)
        penalties = np.full(len(variances), l2)
        if math.isclose(l2 * rows, LEAST_PENALTY):  # it is only there to keep the scores finite
            penalties *= variances.clip(0, 1)
        self.penalty = (directions * penalties) @ directions.T
        bends = curvature * abs(variances) + penalties
        self.whitening = directions * (kept / np.sqrt(bends + 1e-300))
        squares = np.append(np.asarray(squares) / rows, 1)  # the last input is the bias's
        self.scales = ((squares > 0) / np.sqrt(curvature * squares + l2 + 1e-300))[:, None]
        self.best, self.lowest, self.highest = np.zeros(self.start.size), np.inf, -np.inf

    @one_blas_thread()
    def move_to(self, point: Array) -> Array:
        """Give the networks the parameters at a point, and return those."""
        parameters = self.start + self._unwhiten(point.reshape(self.start.shape), self.whitening)
        for network, own in zip(self.networks, parameters, strict=True):
            network.set_parameters([own[:-1]], [own[-1]])
        return parameters

    def __call__(self, point: Array) -> tuple[float, Array]:
        weights = self.move_to(point)[:, :-1]
        totals, losses, gradients = (
            sum(own) for own in zip(*self.data.map(_gradients), strict=True)
        )
        totals = np.where(np.asarray(totals) > 0, totals, 1)
        pull, dense = self.l2 * weights, len(self.penalty)
        pull[:, :dense] = self.penalty @ weights[:, :dense]
        loss = float(np.sum(losses / totals) + np.vdot(weights, pull) / 2)
        gradient = gradients / totals[:, None, None]
        gradient[:, :-1] += pull
        if not np.isfinite(loss + gradient.sum()):
            # SciPy takes an infinite loss for convergence, but steps back from a high one.
            return self.highest + abs(self.highest) + 1, np.zeros_like(point)
        if loss <= self.lowest:
            self.best, self.lowest = point.copy(), loss
        self.highest = max(loss, self.highest)
        return loss, self._unwhiten(gradient, self.whitening.T).ravel()

    def _unwhiten(self, values: Array, whitening: Array) -> Array:
        dense = len(whitening)
        return np.concatenate(
            [whitening @ values[:, :dense], self.scales * values[:, dense:]], axis=1
        )


@one_blas_thread()
def _second_moments(loader: Loader) -> tuple[int, Array, Array]:
    """Return the rows, the Gram matrix of the inputs to whiten, and the others' squares."""
    encoding = loader.predictor.encoding
    whitened = encoding.dense_width if encoding.dense_width <= _WHITENED else 0
    rows, gram, squares = 0, np.zeros((whitened, whitened)), np.zeros(encoding.width)
    for window in loader.windows():
        X = window.X
        if is_sparse(X) or isinstance(X, MixedRows):
            values = X.data if is_sparse(X) else X.values
            squares += np.bincount(encoding.dense_width + X.indices, values**2.0, encoding.width)
        if not is_sparse(X):
            dense = np.asarray(dense_part(X), np.float64)
            squares[: dense.shape[1]] += np.einsum("ij,ij->j", dense, dense)
            gram += dense[:, :whitened].T @ dense[:, :whitened]
        rows += len(window.Y)
    return rows, gram, squares[whitened:]


def _gradients(loader: Loader) -> tuple[Array, Array, Array]:
    """Return each member's total weight, and its weighted sums of losses and of gradients."""
    networks = loader.predictor.networks
    inputs, outputs = networks[0].sizes
    totals, losses = np.zeros((2, len(networks)))
    gradients = np.zeros((len(networks), inputs + 1, outputs))
    for window in loader.windows():
        for i, member in enumerate(members(loader.predictor, window)):
            X, Y, weights = member.examples(window)
            if total := weights.sum():
                objective = member.network.objective(
                    X, Y, None if window.weights is None else weights
                )
                loss, (by_weights, by_biases) = objective(*member.network.get_parameters())
                totals[i] += total
                losses[i] += total * loss
                gradients[i] += total * np.vstack([*by_weights, *by_biases])
    return totals, losses, gradients
