"""Contributions against exact Shapley values, importances, and gradients against differences."""

import copy
import math
import pickle
import re
import tracemalloc
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from file_samples import RECIPES, outputs, table, trained
from matplotlib import pyplot
from scipy import sparse
from sklearn.datasets import load_iris

import fastfc
from fastfc.engine.options import ACTIVATIONS
from fastfc.explaining import budget, explainer
from fastfc.sklearn import FastFCClassifier, FastFCRegressor

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TESTS = Path(__file__).parent
MORE = {name: {"activation": name} for name in ACTIVATIONS}
MORE |= {
    "tweedie": {"loss": "tweedie"},
    "quantiles": {"loss": "quantile", "quantile": [0.45, 0.5, 0.55], "ensemble": 2},
    "floor": {"ensemble": 1},
    "float32": {"dtype": "float32"},
    "linear counts": {"hidden": (), "loss": "poisson"},
}
CASES = list(dict.fromkeys([*RECIPES, *MORE]))


@cache
def case(name):
    if name not in MORE:
        return trained(name)[:2]
    X, signal = table()
    y = 100 * (signal.clip(0) if name == "floor" else np.exp(signal / 4))
    return fastfc.train(X, y, **{"hidden": (7, 5), "epochs": 3} | MORE[name]), X


def shapley(model, rows, background):
    """Return exact values, from the predictions for every mixture of a row and each other row."""
    width = rows.shape[1]
    taken = (np.arange(2**width)[:, None] >> np.arange(width)) & 1 == 1
    sizes = taken.sum(axis=1)
    shares = np.array([1 / width / math.comb(width - 1, size) for size in range(width)] + [0])
    weights = np.where(taken, shares[sizes - 1, None], -shares[sizes, None])
    both = pd.concat([rows, background], ignore_index=True)
    own, others = np.arange(len(rows))[:, None, None], np.arange(len(rows), len(both))
    mixed = {
        name: both[name].array[np.where(taken[:, j, None], own, others).ravel()]
        for j, name in enumerate(both)
    }
    predicted = outputs(model, pd.DataFrame(mixed))
    means = predicted.reshape(len(rows), len(taken), len(others), *predicted.shape[1:]).mean(axis=2)
    return np.einsum("sj,rs...->rj...", weights, means)


def correlation(a, b):
    return np.corrcoef(np.ravel(a), np.ravel(b))[0, 1]


def assert_adds_up(model, X, explained, tolerance=1e-9):
    expected = outputs(model, X)
    assert explained.values.shape == (len(expected), len(explained.columns), *expected.shape[1:])
    total = explained.baseline + explained.values.sum(axis=1)
    np.testing.assert_allclose(total, expected, rtol=0, atol=tolerance * abs(expected).max())


@pytest.fixture(params=["walks", "secants"])
def method(request, monkeypatch):
    if request.param == "secants":
        monkeypatch.setattr(budget, "_LEAST_WALKED", math.inf)
        monkeypatch.setattr(budget, "_BACKGROUND_COLUMNS", 0)
    return request.param


@pytest.fixture
def unsettled(monkeypatch):
    """Leave out the last step, which would make any values add up."""
    monkeypatch.setattr(explainer, "settle", lambda *_: True)


@pytest.mark.parametrize("name", CASES)
def test_contributions_add_up_and_follow_the_exact_values(name, method):
    model, X = copy.copy(case(name)[0]), case(name)[1]
    background = X[-12:]
    plain, against = model.explain(X[:40]), model.explain(X[:40], background)
    for explained in plain, against:
        assert_adds_up(model, X[:40], explained)
        assert explained.columns == list(X)
        assert not explained.values[:, list(X).index("constant")].any()
    np.testing.assert_allclose(against.baseline, outputs(model, background).mean(axis=0), 1e-6)
    least = 0.99 if method == "walks" else 0.9
    assert correlation(against.values[:4], shapley(model, X[:4], background)) > least


@pytest.mark.parametrize(
    "name", ["binary", "softmax", "multilabel", "several targets", *sorted({*MORE} - {"quantiles"})]
)
def test_the_estimators_add_up_by_themselves(name, method, unsettled):
    model, X = copy.copy(case(name)[0]), case(name)[1]
    for background in None, X[-3:]:
        assert_adds_up(model, X[:40], model.explain(X[:40], background), 1e-4)


def test_secants_are_the_engines_rescale_rule(random, monkeypatch, unsettled):
    monkeypatch.setattr(budget, "_BACKGROUND_COLUMNS", 0)
    X = random.normal(size=(50, 70))
    model = fastfc.train(X, X[:, 0] * X[:, 1], hidden=(40, 9), activation="tanh", epochs=2)
    (network,), encoded = model.networks, model.predictor.encode(X)
    first = model.encoding.before_whitening(network.get_parameters()[0][0])
    inputs = model.encoding.unwhitened().encode(X, float)
    deltas = network.backpropagate(encoded, np.ones((50, 1)), encoded[:1])
    expected = deltas @ first.T * (inputs - inputs[0]) * model.target.scale
    np.testing.assert_allclose(model.explain(X, X[:1]).values, expected, atol=1e-4)


def test_made_up_references_stand_for_the_training_rows():
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = fastfc.train(X, y)
    explained = model.explain(X[::10])
    assert correlation(explained.values, shapley(model, X[::10], X)) > 0.98
    np.testing.assert_allclose(explained.baseline, 1 / 3, atol=0.1)
    np.testing.assert_allclose(explained.values.sum(axis=2), 0, atol=1e-5)


@pytest.mark.parametrize("rows", [None, 1, 30, 400])
def test_a_linear_model_is_explained_exactly(random, rows):
    numbers, town = random.normal(5, 3, (400, 3)), random.choice(["a", "b", "b", "c"], 400)
    X = pd.DataFrame(numbers).assign(town=town)
    model = fastfc.train(X, numbers @ [1, -2, 0] + 4 * (town == "a"), hidden=())
    parts = np.column_stack([numbers * [1, -2, 0], 4 * (town == "a")])
    explained = model.explain(X, None if rows is None else X[:rows])
    np.testing.assert_allclose(explained.values, parts - parts[:rows].mean(axis=0), atol=1e-6)


def test_a_long_background_gives_its_own_mean_and_nearly_its_exact_values():
    model, X = case("floor")
    explained = model.explain(X[:2], X)
    assert explained.baseline == pytest.approx(model.predict(X).mean())
    assert correlation(explained.values, shapley(model, X[:2], X)) > 0.995


@pytest.mark.parametrize("kind", ["words", "codes"])
def test_looked_up_inputs_vectors_and_sentinels_are_one_column_each(
    random, kind, method, unsettled
):
    rows, words = 1500, [f"word{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    vectors, size = random.normal(size=(rows, 3)), random.normal(size=rows)
    y = vectors[:, 0] - vectors[:, 2] + size + random.normal(0, 0.3, rows)
    X = pd.DataFrame({"vector": list(vectors), "size": np.where(np.arange(rows) % 20, size, -9999)})
    if kind == "words":
        for name in "text", "idle":
            X[name] = [" ".join(random.choice(words, 6)) for _ in range(rows)]
        model = fastfc.train(X, y + 3 * X["text"].str.contains("worda"), hidden=16, l2=1e-4)
    else:
        X["code"] = random.integers(60, size=rows)
        model = fastfc.train(X, y + random.normal(size=60)[X["code"]])
    assert getattr(model.encoding.lookups, kind) and len(model.encoding.sentinels.column)
    explained = model.explain(X)
    assert_adds_up(model, X, explained, 1e-4)
    exact = shapley(model, X[:8], X[:200])
    assert correlation(explained.values[:8], exact) > 0.97
    assert correlation(model.explain(X[:8], X[:200]).values, exact) > 0.99
    sizes = abs(explained.values).mean(axis=0)
    np.testing.assert_allclose(list(model.importances.values()), sizes / sizes.sum(), atol=0.05)
    has_no_slope = np.isnan(model.input_gradients(X[:5])).all(axis=0)
    assert has_no_slope.tolist() == [name not in ("size", "code") for name in X]


@pytest.mark.parametrize("columns", [6, 300])
@pytest.mark.parametrize("hidden", [(), (16,)])
def test_sparse_rows_are_compared_with_an_empty_one(random, columns, hidden, unsettled):
    dense = random.uniform(1, 2, (600, columns)) * (random.random((600, columns)) < 2 / columns)
    dense[:, :2] = random.uniform(1, 2, (600, 2)) * (random.random((600, 2)) < 0.3)
    dense[0] = 0
    X, weights = sparse.csr_array(dense), np.append([5, -3], np.zeros(columns - 2))
    model = fastfc.train(X, dense @ weights, hidden=hidden, epochs=20)
    explained = model.explain(X)
    assert_adds_up(model, X, explained, 1e-4)
    assert abs(explained.values[dense == 0]).max() < 1e-4
    assert correlation(explained.values, dense * weights) > 0.98
    np.testing.assert_allclose(model.explain(dense[:9]).values, explained.values[:9], atol=1e-5)
    against = model.explain(X, X[:50])
    assert_adds_up(model, X, against, 1e-4)
    assert correlation(against.values, (dense - dense[:50].mean(axis=0)) * weights) > 0.98
    assert sorted(model.importances, key=model.importances.get)[-2:] == ["x1", "x0"]
    step = 1e-6 * np.eye(columns)[0]
    slopes = (model.predict(dense + step) - model.predict(dense - step)) / 2e-6
    np.testing.assert_allclose(model.input_gradients(X)[:, 0], slopes, atol=1e-5)


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("varies", [False, True])
def test_the_smallest_tables(columns, varies):
    X = np.outer(np.arange(5) * varies, np.ones(columns))
    model = fastfc.train(X, np.arange(5) / 3, hidden=3, epochs=2)
    for background in None, X:
        assert_adds_up(model, X, model.explain(X, background))
    assert sum(model.importances.values()) == pytest.approx(1)


def test_a_row_is_explained_alike_in_any_company(method):
    model, X = copy.copy(case("softmax")[0]), case("softmax")[1]
    together = model.explain(X).values
    np.testing.assert_allclose(
        model.explain(X.iloc[7].to_dict()).values[0], together[7], atol=1e-12
    )
    np.testing.assert_allclose(model.explain([X[:9], X[9:9], X[9:]]).values, together, atol=1e-12)


def test_memory_beyond_the_result_is_bounded(random):
    X = random.normal(size=(60_000, 4))
    model = fastfc.train(X[:3000], np.sin(X[:3000, 0]), hidden=2, l2=0, epochs=1)
    for method in model.explain, model.input_gradients:
        method(X[:1])
        tracemalloc.start()
        method(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < X.nbytes + 25e6 < len(X) * model.encoding.width * 8


def test_bad_rows_are_named():
    model, X = case("regression")
    for method in model.explain, model.input_gradients:
        with pytest.raises(ValueError, match="X has no rows"):
            method(X[:0])
        with pytest.raises(ValueError, match="'town'"):
            method(X.drop(columns="town"))
    with pytest.raises(ValueError, match="background has no rows"):
        model.explain(X, X[:0])
    with pytest.raises(ValueError, match=r"background .*'town'"):
        model.explain(X, X.drop(columns="town"))


@pytest.mark.parametrize("name", ["checkpoint", "linear", "values"])
def test_models_of_version_1_explain(name):
    random = np.random.default_rng(1)
    model = fastfc.load(TESTS / "io" / "version_1" / f"{name}.fastfc")
    days = np.datetime64("1968-01-01") + random.integers(1500, size=200).astype("m8[D]")
    towns = random.choice(["Oslo", "Łódź", ""], 200)
    X = pd.DataFrame({"size": random.normal(size=200), "town": towns, "day": days})
    X.loc[::7, "size"] = np.nan
    explained = model.explain(X[:20])
    assert_adds_up(model, X[:20], explained)
    assert correlation(explained.values, shapley(model, X[:20], X)) > 0.97
    sizes = abs(model.explain(X, X).values).sum(axis=0).reshape(3, -1)
    sizes = (sizes / (model.target.scale if model.task == "regression" else 1)).sum(axis=1)
    np.testing.assert_allclose(list(model.importances.values()), sizes / sizes.sum(), atol=0.07)


def test_the_documented_line_hands_an_explanation_to_shap():
    shap = pytest.importorskip("shap")
    page = (TESTS.parent / "docs" / "explaining.md").read_text("utf-8")
    X, y = load_iris(return_X_y=True, as_frame=True)
    pyplot.switch_backend("agg")
    for task in "regression", "classification":
        model = fastfc.train(X, y, task=task, epochs=2)
        names = {"shap": shap, "np": np, "X": X, "e": model.explain(X)}
        exec(re.search(r"s = shap.*", page)[0], names)
        values = names["s"] if task == "regression" else names["s"][:, :, 1]
        predicted = outputs(model, X).reshape(len(X), -1)[:, int(task != "regression")]
        total = values.base_values + values.values.sum(axis=1)
        np.testing.assert_allclose(total, predicted, atol=1e-9)
        for draw, shown in (shap.plots.beeswarm, values), (shap.plots.waterfall, values[0]):
            draw(shown, show=False)
            assert list(X)[2] in str(pyplot.gcf().axes[0].get_yticklabels())
            pyplot.close("all")


@pytest.fixture(scope="module")
def houses():
    random, rows = np.random.default_rng(0), 1500
    area, idle = random.lognormal(size=(2, rows))
    X = pd.DataFrame({"area": area, "twin": area + random.normal(0, 0.2, rows), "idle": idle})
    X = X.assign(rare=random.random(rows) < 0.05, town=random.choice([*"aaaaabc"], rows), fixed=1.0)
    y = np.log(area) + 3 * X["rare"] + 2 * (X["town"] == "b") + random.normal(0, 0.3, rows)
    return fastfc.train(X, y), X, y


def test_importances_are_the_mean_sizes_of_real_rows_contributions(houses):
    model, X, _ = houses
    sizes = abs(model.explain(X[:500], X).values).mean(axis=0)
    assert list(model.importances) == list(X)
    np.testing.assert_allclose(list(model.importances.values()), sizes / sizes.sum(), atol=0.04)
    assert sum(model.importances.values()) == pytest.approx(1)
    assert model.importances["fixed"] == 0 and model.importances["idle"] < 0.03
    line = re.search("most important: (.*)", repr(model))[1]
    assert "'area'" in line and "'town'" in line and "idle" not in line


def test_explanations_survive_a_file_and_a_pickle(houses, tmp_path):
    model, X, _ = houses
    expected = model.explain(X[:5]).values
    model.save(tmp_path / "model")
    for other in fastfc.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert other.importances == model.importances
        np.testing.assert_array_equal(other.explain(X[:5]).values, expected)


def test_explanations_follow_new_weights(houses, unsettled):
    model, X = copy.deepcopy(houses[0]), houses[1][:5]
    model.explain(X)
    weights, biases = model.networks[0].get_parameters()
    model.networks[0].set_parameters([2 * own for own in weights], biases)
    assert_adds_up(model, X, model.explain(X), 1e-4)


def test_importances_follow_partial_fit_to_new_levels_and_numbers(houses, random, tmp_path):
    model, X = copy.deepcopy(houses[0]), houses[1]
    assert model.importances["fixed"] == 0
    X = X.assign(town=random.choice(["new", "newer"], len(X)), fixed=random.normal(size=len(X)))
    for _ in range(15):
        model.partial_fit(X, 2 * X["fixed"] + 3 * (X["town"] == "new"))
    assert model.importances["fixed"] > 0.35 and model.importances["town"] > 0.35
    model.save(tmp_path / "model")
    assert fastfc.load(tmp_path / "model").importances == model.importances


@pytest.mark.parametrize("kind", [FastFCClassifier, FastFCRegressor])
def test_the_estimators_have_feature_importances(kind, random):
    X = random.normal(size=(300, 3))
    assert not hasattr(kind(), "feature_importances_")
    shares = kind().fit(X, 1 * (X[:, 1] > 0)).feature_importances_
    assert shares.shape == (3,) and shares[1] > 0.8


@pytest.mark.parametrize("name", [name for name in CASES if name != "float32"])
def test_gradients_agree_with_finite_differences(name):
    model, X = case(name)
    X = X[:60].assign(size=X["size"] * 1.5)  # into the tails, and past the bounds
    gradients = model.input_gradients(X)
    assert gradients.shape == model.explain(X).values.shape
    assert np.isnan(gradients).reshape(60, 7, -1).all(axis=(0, 2)).nonzero()[0].tolist() == [0, 3]
    for column, step, size in ("size", 1e-6, 1e-6), ("day", pd.Timedelta(1, "ms"), 1e-3):
        above, below = (
            outputs(model, X.assign(**{column: X[column] + by})) for by in (step, -step)
        )
        slopes = (above - below) / (2 * size)
        found = gradients[:, list(X).index(column)]
        np.testing.assert_allclose(found, slopes, atol=1e-3 * abs(slopes).max())


def test_gradients_take_both_sides_of_a_bins_edge(random):
    X = random.integers(6, size=(500, 2)) * 0.3
    model, step = fastfc.train(X, X[:, 0] ** 2, hidden=4, activation="tanh"), [1e-7, 0]
    slopes = (model.predict(X + step) - model.predict(X - step)) / 2e-7
    np.testing.assert_allclose(model.input_gradients(X)[:, 0], slopes, atol=1e-5)


def test_gradients_of_the_borehole_function(random):
    def flow(X):
        well, reach, upper, head, lower, foot, length, conductivity = X.T
        log = np.log(reach / well)
        resistance = 1 + 2 * length * upper / (log * well**2 * conductivity) + upper / lower
        return 2 * np.pi * upper * (head - foot) / (log * resistance)

    low = np.array([0.05, 100, 63070, 990, 63.1, 700, 1120, 9855])
    high = np.array([0.15, 50000, 115600, 1110, 116, 820, 1680, 12045])
    X, new = np.split(random.uniform(low, high, (4500, 8)), [4000])
    true = np.column_stack(
        [flow(new + step) - flow(new - step) for step in np.diag(high - low) / 1e6]
    )
    found = fastfc.train(X, flow(X)).input_gradients(new) * (high - low) * 2e-6
    assert np.linalg.norm(found - true) < 0.03 * np.linalg.norm(true)
