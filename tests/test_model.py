import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, r2_score

import fastfc

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "town": RANDOM.choice(["Ayr", "Ely"], 500),
        "area": RANDOM.normal(90, 20, 500),
        "age": np.where(RANDOM.random(500) < 0.1, np.nan, RANDOM.random(500) * 50),
    }
)
PRICE = 3 * FRAME["area"] - FRAME["age"].fillna(80) + 40 * (FRAME["town"] == "Ely")
BAND = pd.qcut(PRICE, 3, ["low", "mid", "high"])


@pytest.fixture
def model():
    return fastfc.train(FRAME, BAND, hidden=(16,), epochs=10, ensemble=2, optimizer="adam")


def test_repr_tells_what_was_inferred(model):
    for fact in ("classification", "classes: 3", "category: 1, number: 2", "-16-3", "epochs: 10"):
        assert fact in repr(model)


def test_scores_are_accuracy_and_r2(model, random):
    weights, other = random.random(500), np.where(PRICE > 330, "unheard of", BAND)
    expected = accuracy_score(other, model.predict(FRAME), sample_weight=weights)
    assert model.score(FRAME, other, weights) == pytest.approx(expected)
    both = np.column_stack([PRICE, FRAME["area"]])
    regression = fastfc.train(FRAME, both, hidden=(8,), epochs=1)
    expected = r2_score(both, regression.predict(FRAME), sample_weight=weights)
    assert regression.score(FRAME, both, weights) == pytest.approx(expected)
    with pytest.raises(ValueError, match="predict_proba needs labels"):
        regression.predict_proba(FRAME)
    with pytest.raises(ValueError, match="y has 1 columns, but training had 2"):
        regression.score(FRAME, PRICE)


def test_coefficients_are_in_the_users_units(model):
    linear = fastfc.train(FRAME, PRICE, hidden=(), ensemble=2)
    assert linear.feature_names == ["area", "age", "age is missing", "town = Ayr", "town = Ely"]
    age, town = FRAME["age"], FRAME["town"]
    columns = [
        FRAME["area"],
        age.fillna(linear.encoding.scaling.center[1]),
        age.isna(),
        town == "Ayr",
        town == "Ely",
    ]
    by_hand = np.column_stack(columns) @ linear.coefficients + linear.intercepts
    np.testing.assert_allclose(by_hand[:, 0], linear.predict(FRAME))
    np.testing.assert_allclose(linear.coefficients[:2, 0], [3, -1], atol=0.01)
    with pytest.raises(AttributeError, match="only a linear model"):
        _ = model.coefficients


@pytest.mark.parametrize("loss", ["squared", "cross_entropy"])
def test_a_logistic_unit_decides_at_one_half(loss):
    area, y = FRAME[["area"]], PRICE > 260
    unit = fastfc.train(area, y, hidden=(), output="sigmoid", loss=loss)
    assert unit.networks[0].sizes == (1, 1)
    p = 1 / (1 + np.exp(-(area.to_numpy() @ unit.coefficients + unit.intercepts)[:, 0]))
    np.testing.assert_allclose(unit.predict_proba(area)[:, 1], p)
    np.testing.assert_array_equal(unit.predict(area), p > 0.5)


def test_many_rows_and_many_threads_predict_as_one_row_does(model):
    many = pd.concat([FRAME] * 60)
    expected = np.tile(model.predict_proba(FRAME), (60, 1))
    np.testing.assert_allclose(model.predict_proba(FRAME[:1]), expected[:1])
    with ThreadPoolExecutor(8) as pool:
        for found in pool.map(model.predict_proba, [many] * 8):
            np.testing.assert_allclose(found, expected)


def test_partial_fit_learns_from_new_rows(model):
    moved = BAND.map({"low": "high", "mid": "mid", "high": "low"})
    model, center = pickle.loads(pickle.dumps(model)), model.encoding.scaling.center.copy()
    for _ in range(30):
        model.partial_fit(FRAME, moved)
    assert model.score(FRAME, moved) > 0.7
    assert model.history["epoch"][-1] == len(model.history["loss"]) == 40
    np.testing.assert_array_equal(model.encoding.scaling.center, center)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_trains_on_bit_for_bit(model, clone):
    model.predict(FRAME)
    twin = clone(model)
    for _ in range(2):
        model.partial_fit(FRAME, BAND)
        twin = clone(twin).partial_fit(FRAME, BAND)
    np.testing.assert_array_equal(twin.predict_proba(FRAME), model.predict_proba(FRAME))


def test_partial_fit_uses_a_new_rate(model):
    before = model.predict_proba(FRAME)
    model.partial_fit(FRAME, BAND, learning_rate=1e-12)
    np.testing.assert_allclose(model.predict_proba(FRAME), before, atol=1e-8)


@pytest.mark.parametrize("multiclass", ["joint", "one_vs_rest", "one_vs_one"])
def test_partial_fit_takes_one_row_but_no_new_label(multiclass):
    model = fastfc.train(FRAME, BAND, hidden=(), epochs=1, multiclass=multiclass)
    row, low = FRAME[:1], list(model.classes).index("low")
    before = model.predict_proba(row)
    with pytest.raises(ValueError, match="label 'huge' in row 1"):
        model.partial_fit(FRAME[:2], ["low", "huge"])
    np.testing.assert_array_equal(model.predict_proba(row), before)
    assert model.partial_fit(row, ["low"]).predict_proba(row)[0, low] > before[0, low]
