"""Made-up problems with known answers, and the ways to score a model on them."""

import numpy as np
from scipy.special import expit
from sklearn.metrics import log_loss

import fastfc


def noisy_labels(random, rows, columns=20, strength=1.0):
    """Return a table, and labels that its first three columns tell a little of."""
    X = random.normal(size=(rows, columns))
    return X, random.random(rows) < expit(strength * X[:, :3] @ [0.7, 0.5, 0.4] - 0.5)


def noisy_values(random, rows, columns=20, strength=1.0):
    """Return a table, and values of which its first three columns explain about a fifth."""
    X = random.normal(size=(rows, columns))
    return X, 100 + strength * X[:, :3] @ [0.7, 0.5, 0.4] + 2 * random.normal(size=rows)


def rare_costs(random, rows):
    """Return two groups with idle columns, and costs that are zero or, rarely, large."""
    group = random.integers(2, size=rows)
    X = np.column_stack([group, random.normal(size=(rows, 3))])
    claimed = random.random(rows) < np.where(group, 0.02, 0.004)
    return X, claimed * random.gamma(2, 5000, rows)


def held_out_score(X, y, rows, **options):
    """Train on the first rows, and score on the others."""
    return fastfc.train(X[:rows], y[:rows], **options).score(X[rows:], y[rows:])


def loss_of(model, X, y):
    """Return the log loss of labels, or the mean squared error of values."""
    if y.dtype.kind == "f":
        return np.mean((model.predict(X) - y) ** 2)
    return log_loss(y, model.predict_proba(X))


def chunks(size, *arrays):
    """Return a source of chunks."""
    return [tuple(own[i : i + size] for own in arrays) for i in range(0, len(arrays[1]), size)]


def assert_same_weights(first, second):
    for one, other in zip(first.networks, second.networks, strict=True):
        np.testing.assert_equal(one.get_parameters(), other.get_parameters())
