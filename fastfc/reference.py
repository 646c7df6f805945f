"""The textbook in plain NumPy: the twin that the kernels are checked and timed against.

It shares argument checks and the order of rows with the engine, and no arithmetic.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from fastfc._matrices import MixedRows
from fastfc._typing import Array, Matrix

from .engine.base import BaseNetwork, Parameters
from .engine.inputs import check_finite
from .engine.options import Options
from .engine.session import Examples, NetworkState, Session
from .engine.threads import check_threads

__all__ = ["Network"]

MOST_DENSE_VALUES = 1 << 20
LEAST_RUN = {"float64": 1e-8, "float32": 1e-4}  # of a secant: below it, the tangent serves


def sigmoid(z: Array) -> Array:
    """Return 1 / (1 + e^-z)."""
    return 1 / (1 + np.exp(-z))


def log_softmax(z: Array) -> Array:
    """Return z - log(sum(e^z)) for each row, without overflow."""
    z = z - z.max(axis=1, keepdims=True)
    return z - np.log(np.exp(z).sum(axis=1, keepdims=True))


# name: (a = f(z), f'(z) from z and a)
ACTIVATIONS: dict[str, tuple[Callable, Callable]] = {
    "identity": (lambda z: z, lambda z, a: 1),
    "sigmoid": (sigmoid, lambda z, a: a * (1 - a)),
    "tanh": (np.tanh, lambda z, a: 1 - a * a),
    "relu": (lambda z: np.maximum(z, 0), lambda z, a: z > 0),
    "leaky_relu": (lambda z: np.maximum(z, 0.01 * z), lambda z, a: np.where(z > 0, 1, 0.01)),
    "silu": (lambda z: z * sigmoid(z), lambda z, a: a + sigmoid(z) * (1 - a)),
}


def dropout_mask(seed: int, layer: int, first_row: int, shape: tuple, share: float) -> Array:
    """Return 0 for each dropped input of a layer, and 1 / (1 - share) for the others."""

    def hash32(x: Array) -> Array:
        x = x.astype(np.uint32)
        x = (x ^ (x >> 16)) * np.uint32(0x7FEB352D)
        x = (x ^ (x >> 15)) * np.uint32(0x846CA68B)
        return x ^ (x >> 16)

    keys = hash32(hash32(np.array([seed + layer])) + (first_row + np.arange(shape[0])))
    draws = hash32(keys[:, None] + 0x9E3779B9 * np.arange(shape[1]))
    return (draws >= int(share * 2**32)) / (1 - share)


def as_one_matrix(X: Matrix) -> Matrix:
    """Return mixed rows as a dense matrix or, if that would be large, as a sparse one."""
    if not isinstance(X, MixedRows):
        return X
    if math.prod(X.shape) <= MOST_DENSE_VALUES:
        return X.toarray()
    from scipy import sparse

    looked_up = sparse.csr_array((X.values, X.indices, X.starts), (X.shape[0], X.sparse_width))
    return sparse.hstack([sparse.csr_array(X.dense), looked_up], format="csr")


def backward(weights: list[Array], slopes: list[Array], delta: Array) -> list[Array]:
    """Return each layer's delta, given the last one's."""
    deltas = [delta]
    for W, slope in zip(weights[:0:-1], slopes[::-1], strict=True):
        deltas.insert(0, (deltas[0] @ W.T) * slope)
    return deltas


class Network(BaseNetwork):
    """`fastfc.Network` in NumPy: the same arguments and, up to rounding, the same results."""

    engine = "reference"

    def predict(self, X: Any, threads: int | str = "auto") -> Array:
        """Return the output activations, of shape (rows, outputs)."""
        check_threads(threads)
        return self._infer(self._inputs(X), None, threads)[0]

    def _forward(self, parameters: Parameters, x: Matrix, masks: list) -> tuple[list, list, list]:
        """Return each layer's inputs, the hidden units' slopes, and each layer's sums z."""
        f, f_prime = ACTIVATIONS[self.activation]
        weights, biases = parameters
        inputs, slopes = [x if masks[0] is None else x * masks[0]], []
        sums = [inputs[0] @ weights[0] + biases[0]]
        for W, b, mask in zip(weights[1:], biases[1:], masks[1:], strict=True):
            z = sums[-1]
            a = f(z)
            inputs.append(a if mask is None else a * mask)
            slopes.append(f_prime(z, a) if mask is None else f_prime(z, a) * mask)
            sums.append(inputs[-1] @ W + b)
        return inputs, slopes, sums

    def _inverse_link(self, z: Array) -> Array:
        if self.output == "softmax":
            return np.exp(log_softmax(z))
        if self.output == "sigmoid":
            return sigmoid(z)
        return np.exp(z) if self.loss in ("poisson", "tweedie") else z

    def _loss_and_delta(self, z: Array, y: Array) -> tuple[Array, Array]:
        """Return each output's loss, and its derivative by z."""
        a, q, p = self._inverse_link(z), np.array(self.quantile, z.dtype), self.power
        match self.output, self.loss:
            case "softmax", _:
                return -y * log_softmax(z), a - y
            case "sigmoid", "squared":
                return (a - y) ** 2 / 2, (a - y) * a * (1 - a)
            case "sigmoid", _:
                return np.logaddexp(0, z) - y * z, a - y
            case _, "squared":
                return (a - y) ** 2 / 2, a - y
            case _, "absolute":
                return abs(a - y), np.sign(a - y)
            case _, "quantile":
                return np.maximum(q * (y - a), (1 - q) * (a - y)), (a > y) * (1 - q) - (a < y) * q
            case _, "poisson":
                return a - y * z, a - y
            case _, "tweedie":
                first = z if p == 2 else a ** (2 - p) / (2 - p)
                second = z if p == 1 else a ** (1 - p) / (1 - p)
                return first - y * second, (a - y) * a ** (1 - p)
        raise NotImplementedError(f"the reference has no loss {self.loss!r}")

    def _backpropagate(
        self,
        parameters: Parameters,
        batch: tuple[Matrix, Array, Array],
        masks: list,
        clip: float | None = None,
    ) -> tuple[float, list[Array]]:
        """Return the batch's total loss, and the mean gradients of the weights, then the biases."""
        x, y, row_weights = batch
        inputs, slopes, (*_, z) = self._forward(parameters, as_one_matrix(x), masks)
        losses, delta = self._loss_and_delta(z, y)
        pairs = list(zip(inputs, backward(parameters[0], slopes, delta), strict=True))
        share = row_weights / len(y)
        if clip is not None:
            norm = np.sqrt(sum((d * d).sum(1) * ((a * a).sum(1) + 1) for a, d in pairs))
            share = share * clip / np.maximum(norm, clip)
        pairs = [(a, d * share[:, None]) for a, d in pairs]
        gradients = [a.T @ d for a, d in pairs] + [d.sum(0) for _, d in pairs]
        return float(row_weights @ losses.sum(1)), gradients

    def _forward_to_predict(self, X: Matrix) -> tuple[list, list, list]:
        check_finite("X", X, self.dtype)
        x = as_one_matrix(X).astype(self.dtype, copy=False)
        return self._forward(self.get_parameters(), x, [None] * (len(self.sizes) - 1))

    def _finite(self, result: Array, X: Matrix) -> Array:
        if not np.isfinite(result).all():
            self._overflow(X)
        return result

    @np.errstate(all="ignore")
    def _infer(self, X: Matrix, Y: Array | None, threads: int | str) -> tuple[Array, Array]:
        z = self._forward_to_predict(X)[2][-1]
        outputs = self._finite(self._inverse_link(z), X)
        return outputs, np.empty(0) if Y is None else self._loss_and_delta(z, Y)[0].sum(1)

    @np.errstate(all="ignore")
    def _scores(self, X: Matrix, threads: int | str) -> Array:
        return self._finite(self._forward_to_predict(X)[2][-1], X)

    @np.errstate(all="ignore")
    def _activations(self, X: Matrix, threads: int | str) -> list[Array]:
        inputs, _, sums = self._forward_to_predict(X)
        return [self._finite(a, X) for a in (*inputs[1:], self._inverse_link(sums[-1]))]

    @np.errstate(all="ignore")
    def _first_deltas(
        self, X: Matrix, directions: Array, baseline: Matrix | None, threads: int | str
    ) -> Array:
        inputs, slopes, sums = self._forward_to_predict(X)
        if baseline is not None:
            base_inputs, _, base_sums = self._forward_to_predict(baseline)
            for layer, slope in enumerate(slopes):
                run = sums[layer] - base_sums[layer]
                rise = inputs[layer + 1] - base_inputs[layer + 1]
                slopes[layer] = np.where(abs(run) > LEAST_RUN[self.dtype.name], rise / run, slope)
        deltas = backward(self.get_parameters()[0], slopes, directions)[0]
        return self._finite(deltas.astype(self.dtype), X)

    @np.errstate(all="ignore")
    def _loss_and_gradients(
        self, X: Matrix, Y: Array, weights: Array | None, parameters: Array
    ) -> tuple[float, Array]:
        weights = np.ones(len(Y)) if weights is None else weights
        rows, layers = np.flatnonzero(weights), len(self.sizes) - 1
        batch = X[rows], Y[rows], weights[rows]
        loss, gradients = self._backpropagate(self._unpack(parameters), batch, [None] * layers)
        return loss, self._pack(gradients[:layers], gradients[layers:])

    def _pack(self, weights: list[Array], biases: list[Array]) -> Array:
        return np.concatenate([array.ravel() for array in weights + biases]).astype(self.dtype)

    def _unpack(self, flat: Array) -> Parameters:
        shapes = list(pairwise(self.sizes))
        ends = np.cumsum([*map(math.prod, shapes), *self.sizes[1:]])
        parts = np.split(flat.copy(), ends[:-1])
        weights, biases = parts[: len(shapes)], parts[len(shapes) :]
        return list(map(np.reshape, weights, shapes, strict=True)), biases

    def _open(self, examples: Examples, options: Options, *_: Any) -> Session:
        X, Y, weights = examples
        return _Session(self, (X, Y, np.ones(len(Y)) if weights is None else weights), options)


class _Session(Session):
    weights: Array

    def __init__(self, network: Network, examples: Examples, options: Options) -> None:
        super().__init__(examples, options, network._set_state)
        self.network = network
        state = network._state.for_optimizer(options.optimizer)
        self.parameters = network._unpack(state.parameters)
        self.moments = [network._unpack(moment) for moment in state.moments]
        self.t, self.rows_seen = state.steps, state.rows

    def _load(self, order: Array) -> None:
        size = self.options.batch_size
        self.batches = (row[at : at + size] for row in order for at in range(0, len(row), size))

    @np.errstate(all="ignore")
    def _advance(self, steps: int) -> float:
        total = 0.0
        for _ in range(steps):
            rows = next(self.batches)
            batch = self.X[rows], self.Y[rows], self.weights[rows]
            masks, clip = self._masks(len(rows)), self.options.clip
            loss, gradients = self.network._backpropagate(self.parameters, batch, masks, clip)
            total += loss
            if not math.isfinite(total):
                break
            self.t += 1
            self._update(gradients, self._rate())
            self.step += 1
            self.rows_seen += len(rows)
        return total

    def _masks(self, rows: int) -> list[Array | None]:
        network, masks = self.network, list[Array | None]()
        for layer, width in enumerate(network.sizes[:-1]):
            share = self.options.hidden_dropout if layer else self.options.dropout
            place = network._mask_seed, layer, self.rows_seen
            masks.append(dropout_mask(*place, (rows, width), share) if share else None)
        return masks

    def _rate(self) -> float:
        start, stop = self.span
        progress = start + (stop - start) * self.step / self.steps
        factors = {
            "constant": 1,
            "linear": 1 - progress,
            "cosine": (1 + math.cos(math.pi * progress)) / 2,
        }
        return self.options.learning_rate * factors[self.options.schedule]

    def _update(self, gradients: list[Array], rate: float) -> None:
        options, (weights, biases) = self.options, self.parameters
        moments = [weight_part + bias_part for weight_part, bias_part in self.moments]
        for p, g, *state in zip(weights + biases, gradients, *moments, strict=True):
            if p.ndim == 2 and options.l2:
                g += options.l2 * p
            if p.ndim == 2 and options.weight_decay:
                p *= 1 - rate * options.weight_decay
            if options.optimizer == "momentum":
                (velocity,) = state
                velocity[:] = options.momentum * velocity + g
                g = g + options.momentum * velocity if options.nesterov else velocity
            elif options.optimizer == "adam":
                (m, v), (beta1, beta2) = state, options.betas
                m[:] = beta1 * m + (1 - beta1) * g
                v[:] = beta2 * v + (1 - beta2) * g * g
                g = m / (1 - beta1**self.t) / (np.sqrt(v / (1 - beta2**self.t)) + options.epsilon)
            p -= rate * g

    def _snapshot(self) -> NetworkState:
        pack = self.network._pack
        moments = tuple(pack(*moment) for moment in self.moments)
        return NetworkState(pack(*self.parameters), moments, self.t, self.rows_seen)
