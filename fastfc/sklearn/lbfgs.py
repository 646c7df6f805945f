"""The "lbfgs" solver: SciPy's optimizer on the network's gradients."""

import math
from itertools import accumulate, pairwise

import numpy as np
from scipy.optimize import minimize

from fastfc._typing import Array, Matrix
from fastfc._validation import DivergenceError
from fastfc.engine.base import Parameters
from fastfc.engine.network import Network

from .state import MLPState


class FlatObjective:
    """The penalised loss and its gradient, as a function of all the weights and then all biases."""

    def __init__(
        self, mlp: MLPState, network: Network, X: Matrix, Y: Array, weights: Array | None
    ) -> None:
        self.objective = network.objective(X, Y, weights)
        rows = len(Y) if weights is None else np.count_nonzero(weights)
        self.penalty = mlp.alpha / (rows if weights is None else weights.sum())
        self.loss_factor, offsets = mlp._loss_terms(Y)
        self.offset = 0 if offsets is None else np.average(offsets, weights=weights)
        self.shapes = [*pairwise(network.sizes), *((size,) for size in network.sizes[1:])]
        self.ends = list(accumulate(map(math.prod, self.shapes), initial=0))
        self.layers = len(network.sizes) - 1
        self.best, self.lowest, self.highest = join(network.get_parameters()), math.inf, -math.inf

    def __call__(self, flat: Array) -> tuple[float, Array]:
        """Return the value and the gradient."""
        weights = flat[: self.ends[self.layers]]
        loss, gradients = self.objective(*self.split(flat))
        gradient = join(gradients)
        loss = self.loss_factor * loss + self.offset
        loss += self.penalty / 2 * float(np.vdot(weights, weights))
        if not math.isfinite(loss + float(np.vdot(gradient, gradient))):
            if self.lowest == math.inf:
                raise DivergenceError("lbfgs cannot start")
            # SciPy takes an infinite loss for convergence, but steps back from a high one.
            return self.highest + abs(self.highest) + 1, np.zeros_like(flat)
        if loss < self.lowest:
            self.best, self.lowest = flat, loss
        self.highest = max(loss, self.highest)
        gradient[: len(weights)] += self.penalty * weights
        return loss, gradient

    def split(self, flat: Array) -> Parameters:
        """Undo `join`."""
        places = zip(pairwise(self.ends), self.shapes, strict=True)
        arrays = [flat[start:end].reshape(shape) for (start, end), shape in places]
        return arrays[: self.layers], arrays[self.layers :]


def join(parameters: Parameters) -> Array:
    """Return weights and biases as one vector."""
    return np.concatenate(parameters[0] + parameters[1], axis=None)


def solve(
    mlp: MLPState, network: Network, X: Matrix, Y: Array, weights: Array | None
) -> str | None:
    """Train `network` and record the outcome in `mlp`. Return a warning if it did not converge."""
    if network.dtype != np.float64:  # SciPy's tolerances are finer than float32
        mlp._network = network = mlp._new_network(network.get_parameters(), np.float64)
    objective = FlatObjective(mlp, network, X, Y, weights)
    limits = {"maxiter": mlp.max_iter, "maxfun": mlp.max_fun, "gtol": mlp.tol}
    try:
        result = minimize(objective, objective.best, method="L-BFGS-B", jac=True, options=limits)
    except KeyboardInterrupt:  # the latest point may be a wild trial of the line search
        network.set_parameters(*objective.split(objective.best))
        raise
    network.set_parameters(*objective.split(result.x))
    mlp.n_iter_, mlp.loss_ = result.nit, float(result.fun)
    if result.success:
        return None
    return (
        f"lbfgs failed to converge after {result.nit} iteration(s) (status={result.status}):\n"
        f"{result.message}\nRaising max_iter or max_fun, or scaling the inputs, may help."
    )
