"""The default model does not learn noise."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from synthetic import held_out_score, loss_of, noisy_labels, noisy_values

import fastfc

NEW = 10_000  # rows to score on


@pytest.mark.parametrize("rows", [1000, 5000])
@pytest.mark.parametrize(
    ("problem", "linear"), [(noisy_labels, LogisticRegression), (noisy_values, Ridge)]
)
def test_a_weak_signal_is_learnt_about_as_well_as_by_a_linear_model(problem, linear, rows, random):
    seen, new = problem(random, rows), problem(random, NEW)
    assert loss_of(fastfc.train(*seen), *new) < 1.03 * loss_of(linear().fit(*seen), *new)


@pytest.mark.parametrize("rows", [600, 5000])
@pytest.mark.parametrize(
    ("problem", "constant"), [(noisy_labels, DummyClassifier), (noisy_values, DummyRegressor)]
)
def test_pure_noise_gives_about_a_constant(problem, constant, rows, random):
    seen, new = problem(random, rows, strength=0), problem(random, NEW, strength=0)
    assert loss_of(fastfc.train(*seen), *new) < 1.02 * loss_of(constant().fit(*seen), *new)


def test_a_noisy_curve_is_followed_better_than_by_relus(random):
    X = random.normal(size=(3000 + NEW, 12))
    y = X[:, 0] * X[:, 1] + X[:, 2] + random.normal(0, 0.5, len(X))
    seen, new = (X[:3000], y[:3000]), (X[3000:], y[3000:])
    relus = fastfc.train(*seen, activation="relu")
    assert loss_of(fastfc.train(*seen), *new) < 0.95 * loss_of(relus, *new)


def test_a_long_run_does_not_learn_many_levels_by_heart(random):
    school, x = random.integers(1500, size=24_000), random.normal(size=24_000)
    y = random.normal(0, 0.5, 1500)[school] + x + random.normal(size=24_000)
    seen, new = (({"school": school[own], "x": x[own]}, y[own]) for own in np.s_[::2, 1::2])
    usual = fastfc.train(*seen, categorical=["school"])
    longer = fastfc.train(*seen, categorical=["school"], epochs=10 * usual.recipe.epochs)
    assert loss_of(longer, *new) < 1.03 * loss_of(usual, *new)


@pytest.mark.parametrize(("rows", "columns"), [(400, 80), (3000, 300), (450, 1000)])
@pytest.mark.parametrize("labels", [False, True])
def test_many_columns_of_noise_give_about_a_constant(rows, columns, labels, random):
    X, y = random.normal(size=(rows + 3000, columns)), random.normal(size=rows + 3000)
    y, constant = (y > 0, DummyClassifier()) if labels else (y, DummyRegressor())
    seen, new = (X[:rows], y[:rows]), (X[rows:], y[rows:])
    assert loss_of(fastfc.train(*seen), *new) < 1.03 * loss_of(constant.fit(*seen), *new)


@pytest.mark.parametrize("options", [{}, {"hidden": (32, 16)}], ids=["default", "network"])
def test_a_weak_signal_in_many_columns_is_not_drowned(options, random):
    X = random.normal(size=(3000 + NEW, 200))
    y = X[:, :3].sum(axis=1) + random.normal(0, 2, len(X)) > 0
    seen, new = (X[:3000], y[:3000]), (X[3000:], y[3000:])
    linear = LogisticRegression().fit(*seen)
    assert loss_of(fastfc.train(*seen, **options), *new) < loss_of(linear, *new)


def test_many_levels_of_noise_give_about_a_constant(random):
    X, y = random.integers(100, size=(5000, 30)), random.random(5000) < 0.5
    seen, new = (X[:2000], y[:2000]), (X[2000:], y[2000:])
    model = fastfc.train(*seen, categorical=range(30))
    assert loss_of(model, *new) < 1.02 * loss_of(DummyClassifier().fit(*seen), *new)


def test_probabilities_are_honest(random):
    model, (X, y) = fastfc.train(*noisy_labels(random, 5000)), noisy_labels(random, 2 * NEW)
    given = model.predict_proba(X)[:, 1]
    for rows in np.array_split(given.argsort(), 5):
        assert y[rows].mean() == pytest.approx(given[rows].mean(), abs=0.06)


@pytest.mark.parametrize("problem", [noisy_labels, noisy_values])
def test_ten_times_the_epochs_does_little_harm(problem, random):
    seen, new = problem(random, 3000), problem(random, NEW)
    usual = fastfc.train(*seen)
    longer = fastfc.train(*seen, epochs=10 * usual.recipe.epochs)
    assert loss_of(longer, *new) < 1.02 * loss_of(usual, *new)


@pytest.mark.parametrize(
    ("problem", "linear"), [(noisy_labels, LogisticRegression), (noisy_values, Ridge)]
)
def test_copies_of_rows_do_not_make_noise_look_learnable(problem, linear, random):
    (X, y), new = problem(random, 600), problem(random, NEW)
    model = fastfc.train(np.tile(X, (5, 1)), np.tile(y, 5))
    assert loss_of(model, *new) < 1.05 * loss_of(linear().fit(X, y), *new)


def test_rows_that_repeat_by_chance_are_not_taken_for_copies(random):
    X = random.integers(10, size=(4000, 2))
    y = random.integers(2, size=(10, 10))[X[:, 0], X[:, 1]]
    assert held_out_score(X, y, 3000) > 0.98


def test_uneven_class_weights_do_not_memorise_the_rare_class(random):
    X = random.normal(size=(20_000, 10))
    y = random.random(20_000) < expit(X[:, 0] - 3.5)
    weights = np.where(y, 1 / y.mean(), 1 / (1 - y.mean()))[5000:]
    ours, linear = (
        log_loss(y[5000:], model.predict_proba(X[5000:]), sample_weight=weights)
        for model in (
            fastfc.train(X[:5000], y[:5000], class_weight="balanced"),
            LogisticRegression(class_weight="balanced").fit(X[:5000], y[:5000]),
        )
    )
    assert ours < 1.1 * linear


def test_uneven_sample_weights_do_not_memorise_the_heavy_rows(random):
    seen, new = noisy_labels(random, 5000), noisy_labels(random, NEW)
    weights = random.lognormal(0, 1.2, 5000)
    linear = LogisticRegression().fit(*seen, sample_weight=weights)
    assert loss_of(fastfc.train(*seen, sample_weight=weights), *new) < 1.06 * loss_of(linear, *new)


def test_many_noisy_classes_come_near_a_linear_model(random):
    y = random.integers(100, size=6000)
    X = 0.7 * random.normal(size=(100, 20))[y] + random.normal(size=(6000, 20))
    seen, new = (X[:2500], y[:2500]), (X[2500:], y[2500:])
    model = fastfc.train(*seen, task="classification")
    assert loss_of(model, *new) < 1.15 * loss_of(LogisticRegression().fit(*seen), *new)


def test_idle_columns_do_little_harm(random):
    X = random.normal(size=(4000, 105))
    y = X[:, 0] * X[:, 1] + 2 * np.sin(X[:, 2]) + X[:, 3] + 0.4 * random.normal(size=4000)
    assert held_out_score(X, y, 2000) > held_out_score(X[:, :5], y, 2000) - 0.1


def test_far_more_columns_than_rows_is_no_worse_than_a_linear_model(random):
    y, X = random.integers(2, size=1000), random.normal(size=(1000, 2000))
    X[:, :100] += 0.5 * (y[:, None] - 0.5)
    linear = LogisticRegression().fit(X[:200], y[:200]).score(X[200:], y[200:])
    assert held_out_score(X, y, 200) > linear - 0.04
    assert held_out_score(X, y, 200, hidden=()) > linear - 0.04
