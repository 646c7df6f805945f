"""`partial_fit` learns what is new, and keeps what is not."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from synthetic import noisy_labels, noisy_values, rare_costs

import fastfc

MODELS = [{}, {"hidden": ()}, {"hidden": (16,), "optimizer": "adam"}]


def train_on(model, X, y, passes=10):
    for _ in range(passes):
        model.partial_fit(X, y)
    return model


@pytest.mark.parametrize("options", MODELS, ids=str)
def test_a_new_level_is_learnt(options, random, tmp_path):
    X = pd.DataFrame(
        {
            "town": random.choice(["Oslo", "Bergen", "Alta"], 3000),
            "size": random.choice(["small", "large"], 3000),
            "x": random.normal(size=3000),
        }
    )
    y = X["town"].map({"Oslo": 0, "Bergen": 1, "Alta": 4}) + (X["size"] == "large") + X["x"]
    y += 0.3 * random.normal(size=3000)
    old = X["town"] != "Alta"
    model = fastfc.train(X[old], y[old], **options)
    assert model.score(X[~old], y[~old]) < 0
    train_on(model, X, y).save(tmp_path / "model")
    loaded = fastfc.load(tmp_path / "model")
    assert loaded.score(X[~old], y[~old]) > 0.8
    assert loaded.score(X[old], y[old]) > 0.8


@pytest.mark.parametrize(
    ("filler", "form"), [(7.0, np.array), (np.nan, pd.DataFrame), (0.0, sparse.csr_array)]
)
@pytest.mark.parametrize("options", MODELS, ids=str)
def test_a_column_that_never_varied_is_learnt(filler, form, options, random):
    X, noise = random.normal(size=(3000, 3)), 0.3 * random.normal(size=3000)
    model = fastfc.train(form(np.where([1, 1, 0], X, filler)), X[:, 0] + noise, **options)
    later, y = form(X * [1, 1, 1000]), X[:, 0] + X[:, 2] + noise
    assert train_on(model, later, y).score(later, y) > 0.85


def test_making_room_for_new_inputs_changes_no_prediction(random):
    X = pd.DataFrame({"a": random.choice(["p", "q"], 500), "b": random.choice(["r", "s"], 500)})
    X = X.assign(x=random.normal(size=500), still=1.0)
    model = fastfc.train(X, X["x"] + (X["b"] == "r"))
    before, later = model.predict(X), X.assign(a="new", still=np.arange(500.0))
    model.partial_fit(later, before, learning_rate=1e-300)
    np.testing.assert_allclose(model.predict(X), before, atol=1e-12)


@pytest.mark.parametrize("options", [{}, {"hidden": ()}, {"loss": "tweedie"}], ids=str)
def test_rare_large_targets_keep_their_mean(options, random):
    model, (X, y) = fastfc.train(*rare_costs(random, 10_000), **options), rare_costs(random, 60_000)
    assert model.partial_fit(X, y).predict(X).mean() == pytest.approx(y.mean(), rel=0.03)


def test_quantiles_keep_their_coverage(random):
    X = random.normal(size=(12_000, 3))
    y = X @ [1, 2, 3] + random.exponential(size=12_000)
    model = fastfc.train(X[:2000], y[:2000], loss="quantile", quantile=(0.05, 0.95))
    model.partial_fit(X[2000:6000], y[2000:6000])
    below = np.mean(y[6000:, None] < model.predict(X[6000:]), axis=0)
    np.testing.assert_allclose(below, [0.05, 0.95], atol=0.02)


@pytest.mark.parametrize("problem", [noisy_labels, noisy_values])
@pytest.mark.parametrize("options", MODELS, ids=str)
def test_more_rows_of_the_same_kind_do_no_harm(problem, options, random):
    model, new = fastfc.train(*problem(random, 3000), **options), problem(random, 10_000)
    before = model.score(*new)
    assert model.partial_fit(*problem(random, 3000)).score(*new) > before - 0.02


def test_a_negative_target_lifts_the_floor_at_zero(random):
    x = random.normal(size=2000)
    model = fastfc.train(x, np.maximum(x + 0.3 * random.normal(size=2000), 0))
    assert model.predict([-2.0]) >= 0
    assert train_on(model, x, x).predict([-2.0]) < -1
