"""Logistic regression with L2 on 100,000 sparse columns, against SGDClassifier."""

from functools import partial

import numpy as np
import pytest

import fastfc
from benchmarks.harness import Contender
from benchmarks.tables import Table

sparse = pytest.importorskip("scipy.sparse")

TABLES = {
    5: Table("sparse", "Five shuffled epochs on 100,000 sparse columns, float64"),
    1: Table("sparse_in_order", "One epoch in order on 100,000 sparse columns, float64"),
}
RATE, L2 = 0.01, 1e-4


def data(rows, columns, nonzeros, classes):
    rng = np.random.default_rng(0)
    X = sparse.random_array((rows, columns), density=nonzeros / columns, format="csr", rng=rng)
    return X, rng.integers(classes, size=rows)


def native(X, y, classes, epochs=1):
    """Several classes are one sigmoid each, which is scikit-learn's one-vs-rest."""
    Y = np.eye(classes)[y][:, 1 if classes == 2 else 0 :].copy()
    sizes = X.shape[1], Y.shape[1]
    network = fastfc.Network(sizes, loss="cross_entropy")
    network.set_parameters([np.zeros(sizes)], [np.zeros(sizes[1])])
    fit = partial(network.fit, X, Y, epochs, RATE, l2=L2, shuffle=epochs > 1, threads=1)
    return Contender(fit, epochs * len(y), lambda: network.get_parameters()[0][0])


def scikit_learn(X, y, classes, epochs=1):
    from sklearn.linear_model import SGDClassifier

    model = SGDClassifier("log_loss", alpha=L2, learning_rate="constant", eta0=RATE)
    model.set_params(max_iter=epochs, tol=None, shuffle=epochs > 1)
    return Contender(partial(model.fit, X, y), epochs * len(y), lambda: model.coef_.T)


@pytest.mark.parametrize(("nonzeros", "classes"), [(10, 2), (100, 2), (1000, 2), (100, 10)])
@pytest.mark.parametrize("epochs", TABLES)
def test_speed(race, nonzeros, classes, epochs):
    job = (*data(min(5_000_000 // nonzeros, 200_000), 100_000, nonzeros, classes), classes, epochs)
    contenders = {"fastfc": partial(native, *job), "SGDClassifier": partial(scikit_learn, *job)}
    race(TABLES[epochs], f"{nonzeros:,} non-zeros a row, {classes} classes", contenders)


@pytest.mark.parametrize("classes", [2, 10])
def test_same_work(classes):
    pytest.importorskip("sklearn")
    X, y = data(200, 50, 5, classes)
    # On sparse rows SGDClassifier moves its intercept at a hundredth of the rate, at the same cost.
    ours, theirs = native(X, y, classes), scikit_learn(X.toarray(), y, classes)
    ours.run()
    theirs.run()
    np.testing.assert_allclose(ours.result(), theirs.result(), rtol=0, atol=1e-10)
