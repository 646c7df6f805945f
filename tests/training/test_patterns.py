"""The default model finds what is hard to find."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from synthetic import held_out_score

import fastfc


def test_parity_is_not_taken_for_noise(random):
    X = random.uniform(-1, 1, (8000, 4))
    assert held_out_score(X, X.prod(axis=1) > 0, 5000) > 0.88


def test_a_chequerboard_is_not_taken_for_noise(random):
    X = random.uniform(0, 6, (8000, 2))
    assert held_out_score(X, np.floor(X).sum(axis=1) % 2 == 0, 5000) > 0.88


def test_the_borehole_function_is_learnt_to_half_a_percent(random):
    low, high = (
        [0.05, 100, 63_070, 990, 63.1, 700, 1120, 9855],
        [0.15, 50_000, 115_600, 1110, 116, 820, 1680, 12_045],
    )
    X = random.uniform(low, high, (6000, 8))
    well, radius, upper, upper_head, lower, lower_head, length, conductivity = X.T
    log = np.log(radius / well)
    resistance = log * (1 + upper / lower) + 2 * length * upper / (well**2 * conductivity)
    flow = 2 * np.pi * upper * (upper_head - lower_head) / resistance
    assert (1 - held_out_score(X, flow, 4000)) ** 0.5 < 0.005


def shops(random, rows, count):
    """Return each row's shop, a number, and a target that is mostly the shop's own."""
    shop, x = random.integers(count, size=rows), random.normal(size=rows)
    return shop, x, 3 * random.normal(size=count)[shop] + x + 0.5 * random.normal(size=rows)


def test_hundreds_of_levels_are_each_learnt(random):
    shop, x, y = shops(random, 6000, 400)
    X = pd.DataFrame({"shop": [f"s{own}" for own in shop], "x": x})
    assert held_out_score(X, y, 3000) > 0.92


def test_many_levels_need_little_memory(random):
    shop, x, y = shops(random, 60_000, 15_000)
    X = pd.DataFrame({"shop": [f"s{own}" for own in shop], "x": x})
    tracemalloc.start()
    try:
        model = fastfc.train(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 100e6
    assert model.score(X, y) > 0.8


def test_whole_numbers_that_are_codes_are_learnt_as_such(random):
    shop, x, y = shops(random, 6000, 100)
    X = pd.DataFrame({"zip": random.choice(99_999, 100, replace=False)[shop], "x": x})
    model = fastfc.train(X[:4000], y[:4000])
    assert model.score(X[4000:], y[4000:]) > 0.94
    assert "'zip': numbers, and also 100 codes" in str(model)


def test_whole_numbers_that_are_quantities_are_no_codes(random):
    age = random.integers(18, 90, 4000)
    model = fastfc.train({"age": age}, 0.05 * age + random.normal(size=4000))
    assert "codes" not in str(model)


def test_values_in_a_long_tail_stay_apart(random):
    X = random.normal(size=(5000, 5))
    X[:, 0] = np.where(random.random(5000) < 0.02, random.lognormal(3, 1, 5000), 0)
    model = fastfc.train(X, X[:, 0] + X[:, 1] + random.normal(size=5000))
    amounts = np.array([10, 25, 50, 100])
    np.testing.assert_allclose(model.predict(np.outer(amounts, np.eye(5)[0])), amounts, rtol=0.25)


def test_a_stand_in_for_missing_values_does_not_hide_its_column(random):
    X = random.normal(size=(4000, 100))
    y = 2 * X[:, 0] + X[:, 1] + 0.3 * random.normal(size=4000)
    X[random.random(4000) < 0.02, 0] = -9999
    model = fastfc.train(X[:2000], y[:2000])
    assert model.score(X[2000:], y[2000:]) > 0.92


def test_the_small_difference_of_two_columns_is_found(random):
    opening = random.normal(100, 20, 4000)
    X = np.column_stack([opening, opening + 0.2 * random.normal(size=4000)])
    assert held_out_score(X, X[:, 1] > X[:, 0], 2000) > 0.97
    change = X[:, 1] - X[:, 0] + 0.02 * random.normal(size=4000)
    assert held_out_score(X, change, 2000) == pytest.approx(0.99, abs=0.02)
