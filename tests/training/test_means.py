"""Predicted means are unbiased, for counts, costs and other targets with long tails."""

import numpy as np
import pytest
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import d2_tweedie_score
from synthetic import chunks, rare_costs

import fastfc


def group_means(values, X):
    return np.array([values[X[:, 0] == group].mean() for group in (0, 1)])


@pytest.mark.parametrize("options", [{}, {"hidden": ()}, {"loss": "tweedie"}], ids=str)
def test_rare_large_targets_give_each_group_its_mean(options, random):
    X, y = rare_costs(random, 50_000)
    predicted = fastfc.train(X, y, **options).predict(X)
    assert predicted.mean() == pytest.approx(y.mean(), rel=0.01)
    np.testing.assert_allclose(group_means(predicted, X), group_means(y, X), atol=0.15 * y.mean())


def test_a_heavy_tail_gives_each_group_its_mean(random):
    X = np.column_stack([random.integers(2, size=20_000), random.normal(size=(20_000, 3))])
    y = random.lognormal(X[:, 0], 1.5)
    predicted = fastfc.train(X, y).predict(X)
    np.testing.assert_allclose(group_means(predicted, X), group_means(y, X), atol=0.1 * y.mean())


@pytest.mark.parametrize("streamed", [False, True])
def test_a_target_that_is_often_zero_is_never_predicted_below_it(streamed, random):
    X = random.normal(size=(4000, 4))
    Y = np.column_stack([np.maximum(X[:, 0] - 0.5 + 0.5 * random.normal(size=4000), 0), X[:, 1]])
    model = fastfc.train(chunks(1500, X, Y)) if streamed else fastfc.train(X, Y)
    spent, signed = model.predict(np.vstack([X, 10 * X])).T
    assert spent.min() == 0
    assert spent[:4000].mean() == pytest.approx(Y[:, 0].mean(), rel=0.01)
    assert signed.min() < -2


def policies(random, rows, power):
    """Return a table, the amounts for a unit of exposure, the exposures, and the true means."""
    X, exposure = random.normal(size=(rows, 5)), random.uniform(0.05, 1, rows)
    effect = np.exp(0.5 * X[:, 0] - 0.3 * X[:, 1])
    claims = random.poisson(0.5 * effect * exposure)
    if power == 1:
        return X, claims / exposure, exposure, 0.5 * effect
    if power == 2:
        return X, random.gamma(4 * exposure, 500 * effect / exposure), exposure, 2000 * effect
    return X, random.gamma(2 * claims, 1000) / exposure, exposure, 1000 * effect


LOSSES = [(1, {"loss": "poisson"})] + [(p, {"loss": "tweedie", "power": p}) for p in (1, 1.5, 2)]


@pytest.mark.parametrize(("power", "options"), LOSSES)
def test_exposure_goes_in_as_a_weight(power, options, random):
    X, y, exposure, mean = policies(random, 8000, power)
    predicted = fastfc.train(X, y, sample_weight=exposure, **options).predict(X)
    assert exposure @ predicted == pytest.approx(exposure @ y, rel=0.01)
    assert d2_tweedie_score(mean, predicted, power=power) > 0.85


@pytest.mark.parametrize(("power", "options"), LOSSES)
def test_a_linear_model_has_the_most_likely_coefficients(power, options, random):
    X, y, exposure, _ = policies(random, 2000, power)
    peer = TweedieRegressor(power=power, alpha=0, link="log", solver="newton-cholesky", tol=1e-10)
    peer.fit(X, y, sample_weight=exposure)
    model = fastfc.train(X, y, sample_weight=exposure, hidden=(), **options)
    np.testing.assert_allclose(model.coefficients[:, 0], peer.coef_, atol=1e-5)
    assert model.intercepts[0] == pytest.approx(peer.intercept_, abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_rare_counts_are_not_taken_for_noise(seed, random):
    X = random.normal(size=(10_000, 6))
    mean = np.exp(0.6 * X[:, 0] - 3)
    predicted = fastfc.train(X, random.poisson(mean), loss="poisson", seed=seed).predict(X)
    assert d2_tweedie_score(mean, predicted, power=1) > 0.75


@pytest.mark.parametrize("unit", [2.0**-30, 2.0**30])
def test_the_unit_of_an_amount_changes_nothing(unit, random):
    X, y, *_ = policies(random, 1000, 1.5)
    first, second = (fastfc.train(X, own, loss="tweedie").predict(X) for own in (y, unit * y))
    np.testing.assert_allclose(second, unit * first, rtol=1e-6)


@pytest.mark.parametrize(("power", "value"), [(1.5, -1.0), (2, 0.0)])
def test_a_target_outside_the_domain_is_named_with_its_row(power, value):
    y = np.where(np.arange(50) == 17, value, 2.5)
    with pytest.raises(ValueError, match="row 17"):
        fastfc.train(np.arange(50), y, loss="tweedie", power=power)
