"""Seeded random networks, data and options, for comparing the engine with the reference."""

import numpy as np
from scipy.sparse import csr_array

import fastfc
from fastfc._matrices import MixedRows
from fastfc.engine.options import ACTIVATIONS
from fastfc.losses import LOSSES

OUTPUT_LAYERS = [(loss.output, loss.name) for loss in LOSSES]

# 1, primes, and one either side of each vector, tile, panel and block size.
WIDTHS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 15, 16, 17, 23, 24, 25, 31, 32, 33, 47, 49, 63, 64]
WIDTHS += [65, 97, 127, 128, 129]


def pick(rng, values):
    return values[rng.integers(len(values))]


def targets(rng, rows, outputs, output, loss):
    if output == "softmax":
        return np.eye(outputs)[rng.integers(outputs, size=rows)]
    if output == "sigmoid":
        return (rng.random((rows, outputs)) < 0.4).astype(float)
    if loss == "tweedie":
        return rng.gamma(2, 0.5, (rows, outputs))
    if loss == "poisson":
        return rng.poisson(1.0, (rows, outputs))
    return rng.normal(size=(rows, outputs))


def mixed(X, dense):
    """The same rows, with all but the first `dense` columns to be looked up."""
    rest = csr_array(X[:, dense:])
    parts = rest.indptr.astype(np.int64), rest.indices, rest.data
    return MixedRows(X[:, :dense].copy(), *parts, rest.shape[1])


def in_any_form(rng, X):
    form = pick(rng, ["dense", "dense", "mixed", "sparse"])
    if form == "dense":
        return X
    dense = int(rng.integers(X.shape[1] + 1)) if form == "mixed" else 0
    X = X * ((rng.random(X.shape) < 0.3) | (np.arange(X.shape[1]) < dense))
    return mixed(X, dense) if form == "mixed" else csr_array(X)


def problem(sizes, rows=60, output="softmax", loss="auto", seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, sizes[0])), targets(rng, rows, sizes[-1], output, loss)


def random_network(rng, widths=WIDTHS):
    sizes = [pick(rng, widths) for _ in range(rng.integers(2, 6))]
    output, loss = pick(rng, OUTPUT_LAYERS)
    sizes[-1] = max(sizes[-1], 2 if output == "softmax" else 1)
    activation = pick(rng, (*ACTIVATIONS, "relu"))
    levels = tuple(rng.uniform(0.05, 0.95, sizes[-1]))
    return {
        "sizes": sizes,
        "activation": activation,
        "output": output,
        "loss": loss,
        "quantile": pick(rng, [0.3, levels]) if loss == "quantile" else 0.5,
        "power": pick(rng, [1, 1.3, 2]) if loss == "tweedie" else 1.5,
    }


def random_options(rng, rows, per_sample):
    optimizer = "sgd" if per_sample else pick(rng, ["sgd", "momentum", "adam"])
    weights = rng.exponential(size=rows) * (rng.random(rows) < 0.9)
    return {
        "epochs": 2,
        "learning_rate": 0.001,
        "batch_size": 1 if per_sample else pick(rng, [1, 2, 3, 5, 6, 7, 13, 32, 97, 257, 10**6]),
        "optimizer": optimizer,
        "nesterov": optimizer == "momentum" and pick(rng, [False, True]),
        "epsilon": 1e-4,  # Adam magnifies the rounding of gradients near zero by 1 / epsilon
        "l2": pick(rng, [0, 0.5]),
        "weight_decay": pick(rng, [0, 0.3]),
        "clip": pick(rng, [None, 1.5]),
        "schedule": pick(rng, ["constant", "linear", "cosine"]),
        "dropout": pick(rng, [0, 0.2]),
        "hidden_dropout": pick(rng, [0, 0, 0.3]),
        "label_smoothing": pick(rng, [0, 0.1]),
        "sample_weight": pick(rng, [None, weights]),
        "shuffle": pick(rng, [True, False]),
    }


def twins(*args, **kwargs):
    return fastfc.Network(*args, **kwargs), fastfc.reference.Network(*args, **kwargs)


def flat(parameters):
    weights, biases = parameters.get_parameters() if hasattr(parameters, "fit") else parameters
    return np.concatenate([array.ravel() for array in weights + biases])


def assert_close(actual, expected, tolerance=1e-10):
    np.testing.assert_allclose(flat(actual), flat(expected), rtol=0, atol=tolerance)


def assert_same(actual, expected):
    np.testing.assert_array_equal(flat(actual), flat(expected))
