"""The textbook's results: the two worked examples and the linear classifiers."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

import fastfc

both_engines = pytest.mark.parametrize(
    "engine", [fastfc.Network, fastfc.reference.Network], ids=["native", "reference"]
)


@both_engines
def test_threshold_gives_the_published_figures(engine):
    X, y = fastfc.datasets.threshold()

    def start():
        network = engine((1, 2), output="softmax")
        network.set_parameters([[[0, -0.47908328666682304]]], [[0, 0]])
        return network

    Y, network, at_50 = np.eye(2)[y], start(), []
    options = {"learning_rate": 5e-7, "shuffle": False}
    for _ in range(5):
        at_50.append(network.fit(X, Y, steps=99, **options).predict([[50]])[0, 1])
        network.fit(X[-1:], Y[-1:], **options).fit(X, Y, epochs=199, **options)
    end = network.predict([[10], [-10], [-60], [100]])

    small, large = [at_50[0], end[2, 1], end[3, 0]], [*at_50[1:], *end[:2, 1]]
    assert [f"{p:.8e}" for p in small] == ["4.47127940e-11", "1.09720611e-04", "2.51524968e-07"]
    assert [f"{p:.8f}" for p in large] == [
        *("0.45294272", "0.98691353", "0.99705249", "0.99891447"),
        *("0.82047304", "0.17952151"),
    ]
    if engine is fastfc.Network:  # one unbroken call ends in the same place
        unbroken = start().fit(X, Y, epochs=1000, **options).predict([[10], [-10], [-60], [100]])
        np.testing.assert_allclose(unbroken, end, rtol=1e-10)


def rings_history(engine, seed):
    X, y = fastfc.datasets.rings(1000, seed)
    Y, network, random = np.eye(2)[y], engine((2, 200, 2)), np.random.default_rng(seed)
    weights = [random.normal(0, 0.01, shape) for shape in [(2, 200), (200, 2)]]
    network.set_parameters(weights, [np.zeros(200), np.zeros(2)])
    monitor = {"monitor": (X[800:], Y[800:]), "monitor_every": 100}
    network.fit(X[:800], Y[:800], steps=10_000, learning_rate=0.01, shuffle=False, **monitor)
    assert network.history["test_error"][-1] == np.mean(
        network.predict(X).argmax(1)[800:] != y[800:]
    )
    return network.history


def test_rings_end_within_six_percent_at_the_median_of_ten_seeds():
    histories = [rings_history(fastfc.Network, seed) for seed in range(10)]
    assert histories[0]["step"] == list(range(0, 10_001, 100))
    assert np.median([history["test_error"][-1] for history in histories]) <= 0.06


def test_rings_follow_the_same_curves_on_the_reference():
    native, reference = (rings_history(e, 0) for e in (fastfc.Network, fastfc.reference.Network))
    assert native.keys() == reference.keys()
    for name in native:
        np.testing.assert_allclose(native[name], reference[name], rtol=1e-8)


def held_out_digits(**options):
    """Hold out every row once: a single quarter of them has a standard error of 0.01."""
    X, y = load_digits(return_X_y=True)
    folds = KFold(4, shuffle=True, random_state=0).split(X)
    return np.mean([fastfc.train(X[a], y[a], **options).score(X[b], y[b]) for a, b in folds])


@pytest.mark.parametrize("way", ["joint", "one_vs_rest", "one_vs_one"])
def test_linear_sigmoid_units_reach_94_percent_on_digits(way):
    assert held_out_digits(hidden=(), output="sigmoid", loss="squared", multiclass=way) >= 0.94


@pytest.mark.parametrize("head", [{}, {"output": "sigmoid", "loss": "squared"}], ids=str)
def test_two_sigmoid_layers_learn_digits_at_the_default_rate(head):
    assert held_out_digits(hidden=(64, 32), activation="sigmoid", **head) >= 0.94


@both_engines
@pytest.mark.parametrize("alpha", [10.0, 1.0])
def test_full_batch_softmax_converges_to_logistic_regression(engine, alpha):
    X, y = load_iris(return_X_y=True)
    X = X - X.mean(axis=0)
    expected = LogisticRegression(alpha=alpha, solver="newton-cg", tol=1e-12).fit(X, y)
    network = engine((4, 3), output="softmax")
    network.fit(X, np.eye(3)[y], 4000, learning_rate=0.9, batch_size=len(X), l2=alpha / len(X))
    (weights,), (biases,) = network.get_parameters()
    np.testing.assert_allclose(weights, expected.coef_.T, atol=1e-7)
    np.testing.assert_allclose(biases, expected.intercept_, atol=1e-7)
