"""The "lbfgs" solver: SciPy's optimizer on the network's gradients."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import minimize

from fastfc.engine.base import Parameters
from fastfc.engine.checks import Array, DivergenceError, Rows
from fastfc.engine.network import Network

if TYPE_CHECKING:
    from .base import BaseMLP


class Objective:
    """The penalised loss and its gradient, as a function of all the weights and then all biases."""

    def __init__(
        self, mlp: "BaseMLP", network: Network, X: Rows, Y: Array, weights: Array | None
    ) -> None:
        self.network, self.examples = network, (X, Y, weights)
        self.penalty = mlp.alpha / (len(Y) if weights is None else weights.sum())
        self.share, offsets = mlp._loss_terms(Y)
        self.offset = 0 if offsets is None else np.average(offsets, weights=weights)
        self.like = network.get_parameters()
        self.penalised = sum(layer.size for layer in self.like[0])
        self.highest: float | None = None

    def __call__(self, flat: Array) -> tuple[float, Array]:
        """Return the value and the gradient."""
        try:
            self.network.set_parameters(*self.split(flat))
            loss, gradients = self.network.loss_and_gradients(*self.examples)
        except ValueError as overflow:
            if self.highest is None:
                raise DivergenceError("lbfgs cannot start") from overflow
            # SciPy takes an infinite loss for convergence, but steps back from a high one.
            return self.highest + abs(self.highest) + 1, np.zeros_like(flat)
        gradient, weights = join(gradients), flat[: self.penalised]
        gradient[: self.penalised] += self.penalty * weights
        loss = self.share * loss + self.offset + self.penalty / 2 * (weights @ weights)
        self.highest = max(loss, self.highest or loss)
        return loss, gradient

    def split(self, flat: Array) -> Parameters:
        """Undo `join`."""
        arrays, start = [], 0
        for like in self.like[0] + self.like[1]:
            arrays.append(flat[start : start + like.size].reshape(like.shape))
            start += like.size
        return arrays[: len(arrays) // 2], arrays[len(arrays) // 2 :]


def join(parameters: Parameters) -> Array:
    """Return weights and biases as one float64 vector."""
    return np.concatenate(parameters[0] + parameters[1], axis=None, dtype=np.float64)


def solve(mlp: "BaseMLP", network: Network, X: Rows, Y: Array, weights: Array | None) -> str | None:
    """Train `network` and record the outcome in `mlp`. Return a warning if it did not converge."""
    objective = Objective(mlp, network, X, Y, weights)
    limits = {"maxiter": mlp.max_iter, "maxfun": mlp.max_fun, "gtol": mlp.tol}
    result = minimize(objective, join(objective.like), method="L-BFGS-B", jac=True, options=limits)
    network.set_parameters(*objective.split(result.x))
    mlp.n_iter_, mlp.loss_ = result.nit, float(result.fun)
    if result.success:
        return None
    return (
        f"lbfgs failed to converge after {result.nit} iteration(s) (status={result.status}):\n"
        f"{result.message}\nRaising max_iter or max_fun, or scaling the inputs, may help."
    )
