"""Numba: per-sample SGD as a careful programmer would write it.

Nothing is allocated in the loop, each inner loop runs along a layer's longer side so that it
vectorises, and one pass over the weights both propagates the delta and updates them.
"""

from functools import partial

import numba
import numpy as np

from benchmarks.harness import Contender
from benchmarks.jobs import RATE, Job

compiled = partial(numba.njit, fastmath=True, error_model="numpy", cache=True)


@compiled(inline="always")
def forward(W: np.ndarray, b: np.ndarray, x: np.ndarray, a: np.ndarray) -> None:
    """Set a = sigmoid(x W + b). W is transposed unless the layer widens."""
    if len(a) > len(x):
        for j in range(len(a)):
            a[j] = b[j]
        for i in range(len(x)):
            value = x[i]
            for j in range(len(a)):
                a[j] += value * W[i, j]
    else:
        for j in range(len(a)):
            total = b[j]
            for i in range(len(x)):
                total += x[i] * W[j, i]
            a[j] = total
    for j in range(len(a)):
        a[j] = 1 / (1 + np.exp(-a[j]))


@compiled(inline="always")
def backward(W: np.ndarray, x: np.ndarray, delta: np.ndarray, error: np.ndarray) -> None:
    """Set error = delta W^T, and update W."""
    if len(delta) > len(x):
        for i in range(len(x)):
            total, step = 0.0, RATE * x[i]
            for j in range(len(delta)):
                total += W[i, j] * delta[j]
                W[i, j] -= step * delta[j]
            error[i] = total
    else:
        error[:] = 0
        for j in range(len(delta)):
            value, step = delta[j], RATE * delta[j]
            for i in range(len(x)):
                error[i] += W[j, i] * value
                W[j, i] -= step * x[i]


@compiled(inline="always")
def update(W: np.ndarray, x: np.ndarray, delta: np.ndarray) -> None:
    """Update the first layer, which has no error to pass on."""
    short, long = (x, delta) if len(delta) > len(x) else (delta, x)
    for i in range(len(short)):
        step = RATE * short[i]
        for j in range(len(long)):
            W[i, j] -= step * long[j]


@compiled
def epoch(
    weights: tuple, biases: tuple, outputs: tuple, deltas: tuple, X: np.ndarray, Y: np.ndarray
) -> None:
    """Take one step for each row."""
    last = len(weights) - 1
    for row in range(len(X)):
        x = X[row]
        for layer in range(last + 1):
            forward(weights[layer], biases[layer], x, outputs[layer])
            x = outputs[layer]
        delta = deltas[last]
        for j in range(len(x)):
            delta[j] = x[j] - Y[row, j]
        for layer in range(last, -1, -1):
            a, b, delta = outputs[layer], biases[layer], deltas[layer]
            for j in range(len(a)):
                delta[j] *= a[j] * (1 - a[j])
                b[j] -= RATE * delta[j]
            if layer:
                backward(weights[layer], outputs[layer - 1], delta, deltas[layer - 1])
            else:
                update(weights[0], X[row], delta)


def aligned(array: np.ndarray) -> np.ndarray:
    """Copy an array to the start of a cache line."""
    space = np.empty(array.size + 8)
    start = -space.ctypes.data % 64 // 8
    copy = space[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy


def train(job: Job) -> Contender:
    """Train per sample."""
    weights, biases = job.parameters()
    widens = [W.shape[1] > W.shape[0] for W in weights]

    def turned(weights: list[np.ndarray]) -> list[np.ndarray]:
        return [W if wide else W.T for W, wide in zip(weights, widens, strict=True)]

    state = [tuple(map(aligned, arrays)) for arrays in (turned(weights), biases, biases, biases)]
    return Contender(
        partial(epoch, *state, *job.data), job.rows, lambda: (turned(state[0]), state[1])
    )
