"""Several quantiles from one fit."""

import numpy as np
import pytest
from scipy.stats import norm
from synthetic import chunks

import fastfc

LEVELS = (0.05, 0.5, 0.95)
OPTIONS = {"loss": "quantile", "quantile": LEVELS}


def fanning_out(random, rows):
    """Return a table, values whose spread grows with a column, and their true quantiles."""
    X = random.normal(size=(rows, 8))
    center, spread = 50 + 2 * X[:, 0], np.exp(0.5 * X[:, 1])
    return X, random.normal(center, spread), center[:, None] + np.outer(spread, norm.ppf(LEVELS))


def shares_below(y, quantiles):
    return np.mean(y[:, None] <= quantiles, axis=0)


def pinball(y, quantiles):
    return np.mean((quantiles - y[:, None]) * ((quantiles > y[:, None]) - np.array(LEVELS)))


@pytest.mark.parametrize(
    "options", [{}, {"hidden": (64,)}, {"validation": 0.2}, {"dtype": "float32"}], ids=str
)
def test_intervals_hold_their_share_of_new_rows(options, random):
    model = fastfc.train(*fanning_out(random, 4000)[:2], **OPTIONS, **options)
    X, y, truth = fanning_out(random, 10_000)
    predicted = model.predict(X)
    np.testing.assert_allclose(shares_below(y, predicted), LEVELS, atol=0.04)
    assert np.ptp(shares_below(y, predicted)) == pytest.approx(0.9, abs=0.03)
    assert pinball(y, predicted) < 1.1 * pinball(y, truth)


def test_a_network_that_memorises_its_rows_still_covers_new_ones(random):
    X, y, _ = fanning_out(random, 1500)
    model = fastfc.train(X, y, **OPTIONS, hidden=(64, 64), l2=0, dropout=0, epochs=60)
    X, y, _ = fanning_out(random, 10_000)
    assert np.ptp(shares_below(y, model.predict(X))) == pytest.approx(0.9, abs=0.05)


def test_small_tables_are_covered_on_average(random):
    X, y, _ = fanning_out(random, 2000)
    models = [fastfc.train(*fanning_out(random, 60)[:2], **OPTIONS) for _ in range(8)]
    assert np.mean([np.ptp(shares_below(y, own.predict(X))) for own in models]) > 0.85


def test_a_stream_with_weights_covers_the_rows_that_count(random):
    X, y, _ = fanning_out(random, 6000)
    wrong = np.arange(6000) % 3 == 0
    source = chunks(1000, X, y + 5 * wrong, np.where(wrong, 1e-3, 1))
    model, (X, y, _) = fastfc.train(source, **OPTIONS), fanning_out(random, 10_000)
    np.testing.assert_allclose(shares_below(y, model.predict(X)), LEVELS, atol=0.04)


def test_quantiles_come_in_rising_order_and_never_cross(random):
    X, y, _ = fanning_out(random, 300)
    model = fastfc.train(X, y, loss="quantile", quantile=[0.51, 0.49, 0.5, 0.9])
    predicted = model.predict(np.vstack([X, 100 * X]))
    assert model.recipe.quantile == (0.49, 0.5, 0.51, 0.9)
    assert predicted.shape == (600, 4)
    assert (np.diff(predicted) >= 0).all()


@pytest.mark.parametrize("least", [0, 0.01])
def test_quantiles_of_a_target_that_is_never_negative_are_not(least, random):
    X = random.normal(size=(2000, 3))
    y = np.maximum(X[:, 0] + random.normal(size=2000), least)
    assert fastfc.train(X, y, **OPTIONS).predict(np.vstack([X, 10 * X])).min() >= 0


@pytest.mark.parametrize("count", [1, 2, 3, 200])
@pytest.mark.parametrize("options", [{}, {"hidden": (16,)}], ids=str)
def test_any_number_of_groups_gives_good_quantiles(count, options, random):
    X, y, _ = fanning_out(random, 3000)
    model = fastfc.train(X, y, groups=np.arange(3000) % count, **OPTIONS, **options)
    X, y, truth = fanning_out(random, 5000)
    assert np.ptp(shares_below(y, model.predict(X))) == pytest.approx(0.9, abs=0.04)
    assert pinball(y, model.predict(X)) < 1.15 * pinball(y, truth)


def test_several_quantiles_need_one_target(random):
    X = random.normal(size=(50, 2))
    with pytest.raises(ValueError, match="several quantiles need one target, but y has 2"):
        fastfc.train(X, X, **OPTIONS)
