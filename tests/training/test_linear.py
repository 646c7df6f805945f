"""Linear models reach their optimum."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from synthetic import chunks, noisy_labels

import fastfc


def least_squares(X, y, weights=None):
    roots = np.ones(len(y)) if weights is None else weights**0.5
    X, y = (own - np.average(own, axis=0, weights=weights) for own in (X, y))
    return np.linalg.lstsq(X * roots[:, None], y * roots)[0]


def powers_of_a_year(random):
    year = random.uniform(1990, 2020, 2000)
    return np.column_stack([year, year**2]), (year - 2005) ** 2 + random.normal(size=2000)


def near_twins(random):
    X = random.normal(size=(2000, 1)) + 1e-4 * random.normal(size=(2000, 2))
    return X, X @ [5, -3] + 1e-3 * random.normal(size=2000)


def a_short_record_of_trends(random):
    X = (np.arange(16)[:, None] + 0.1 * random.normal(size=(16, 6))) * np.logspace(0, 5, 6)
    return X, X[:, 0] + random.normal(size=16)


def a_wild_value(random):
    X = random.normal(size=(2000, 3))
    X[5, 0] = 1e6
    return X, X @ [1e-3, 2, 3] + random.normal(size=2000)


@pytest.mark.parametrize(
    "problem", [powers_of_a_year, near_twins, a_short_record_of_trends, a_wild_value]
)
def test_ill_conditioned_columns_get_their_least_squares_values(problem, random):
    X, y = problem(random)
    model = fastfc.train(X, y, hidden=())
    np.testing.assert_allclose(model.coefficients[:, 0], least_squares(X, y), rtol=1e-4)
    np.testing.assert_allclose(model.predict(X).mean(), y.mean(), atol=1e-6)


def test_weights_streams_and_sparse_rows_reach_the_same_optimum(random):
    X = random.normal(size=(1000, 6)) * (random.random((1000, 6)) < 0.3)
    y, weights = X @ np.arange(1, 7) + random.normal(size=1000), random.exponential(size=1000)
    for model in (
        fastfc.train(X, y, sample_weight=weights, hidden=()),
        fastfc.train(X, y, sample_weight=weights, hidden=(), engine="reference"),
        fastfc.train(sparse.csr_array(X), y, sample_weight=weights, hidden=()),
        fastfc.train(chunks(300, X, y, weights), hidden=()),
    ):
        np.testing.assert_allclose(model.coefficients[:, 0], least_squares(X, y, weights), 1e-5)


def test_categories_and_a_repeated_column_give_the_least_squares_fit(random):
    x, shop = random.normal(size=2000), random.zipf(1.5, 2000) % 40
    X = pd.DataFrame({"x": x, "again": x, "shop": pd.Categorical(shop), "chain": shop // 8 > 1})
    y = x + random.normal(size=40)[shop] + random.normal(size=2000)
    design = pd.get_dummies(X).to_numpy(float)
    best = design @ np.linalg.lstsq(design, y)[0]
    np.testing.assert_allclose(fastfc.train(X, y, hidden=()).predict(X), best, atol=1e-3)


@pytest.mark.parametrize("classes", [2, 3])
def test_labels_get_their_most_likely_probabilities(classes, random):
    X, y = noisy_labels(random, 2000, 5)
    y = y + (classes == 3) * (X[:, 3] + random.normal(size=2000) > 1)
    X[:, 4] = X[:, 0] + 0.2 * X[:, 4]
    peer = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-10).fit(X, y)
    model = fastfc.train(X, y, hidden=())
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-3)


def test_the_default_penalty_does_not_shrink_collinear_columns(random):
    year = random.uniform(1990, 2020, 4000)
    y = random.random(4000) < expit((year - 2005) ** 2 / 50 - 1)
    peer = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-10)
    peer.fit(np.column_stack([year - 2005, (year - 2005) ** 2]), y)
    model = fastfc.train(np.column_stack([year, year**2]), y, hidden=())
    assert model.coefficients[1, 0] == pytest.approx(peer.coef_[0, 1], rel=1e-3)


def test_classes_that_do_not_overlap_give_a_finite_model(random):
    X = random.normal(size=(200, 3))
    model = fastfc.train(X, X[:, 0] > 0, hidden=())
    assert model.score(X, X[:, 0] > 0) > 0.99
    assert np.abs(model.coefficients).max() < 1000


@pytest.mark.parametrize("options", [{}, {"hidden": (), "loss": "absolute"}], ids=str)
def test_the_solver_says_what_it_cannot_solve(options, random):
    with pytest.raises(ValueError, match=r"needs hidden=\(\) and a smooth"):
        fastfc.train(random.normal(size=50), random.normal(size=50), optimizer="lbfgs", **options)
