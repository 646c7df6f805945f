"""Awkward tables and targets pass through the defaults without an error or a warning."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastfc

pytestmark = pytest.mark.filterwarnings("error")

ROWS = [4, 45]  # too few to be measured, and just enough


def gaps_and_constants(X):
    rows = np.arange(len(X))
    once = np.where(rows == 0, 1.0, np.nan)
    return pd.DataFrame({"x": X[:, 0], "empty": np.nan, "same": 3.0, "once": once, "id": rows})


TABLES = {
    "gaps and constants": gaps_and_constants,
    "only a constant": lambda X: np.ones((len(X), 1)),
    "only a category": lambda X: {"sign": np.where(X[:, 0] > 0, "up", "down")},
    "huge and tiny": lambda X: X * [1e300, 1e-300, 1e30],
    "sparse": lambda X: sparse.csr_array(X * (X > 0)),
}
# How a target is made from a column of values, and the options that it is trained with.
TARGETS = {
    "a class of one row": (lambda v: np.where(v == v.max(), "c", np.where(v > 0, "a", "b")), {}),
    "pairs with such a class": (lambda v: v.argsort().clip(0, 2), {"multiclass": "one_vs_one"}),
    "a label that is never set": (lambda v: np.column_stack([v > 0, v < 0, v > 99]), {}),
    "huge values": (lambda v: 1e200 * v, {"task": "regression"}),
    "tiny values": (lambda v: 1e-200 * v, {"dtype": "float32"}),
    "one value but zeros": (lambda v: 3.5 * (v == v.max()), {"task": "regression"}),
    "a constant beside others": (lambda v: np.column_stack([v, v.clip(0), 0 * v + 0.5]), {}),
    "counts that are all zero": (np.zeros_like, {"loss": "poisson"}),
    "quantiles of ties": (lambda v: v.clip(1), {"loss": "quantile", "quantile": (0.1, 0.9)}),
}


def assert_usable(model, X, y):
    predict = model.predict if model.task == "regression" else model.predict_proba
    assert np.isfinite(predict(X)).all()
    assert "nan" not in str(model)
    model.partial_fit(X, y)
    assert np.isfinite(predict(X)).all()


@pytest.mark.parametrize("rows", ROWS)
@pytest.mark.parametrize("hidden", ["auto", ()], ids=str)
@pytest.mark.parametrize("name", TABLES)
def test_an_awkward_table(name, hidden, rows, random):
    X = random.normal(size=(rows, 3))
    table = TABLES[name](X)
    for y in (X[:, 0], X[:, 0] > np.median(X[:, 0])):
        assert_usable(fastfc.train(table, y, hidden=hidden), table, y)


@pytest.mark.parametrize("rows", ROWS)
@pytest.mark.parametrize("name", TARGETS)
def test_an_awkward_target(name, rows, random):
    X, (target, options) = random.normal(size=(rows, 3)), TARGETS[name]
    y = target(X[:, 0])
    assert_usable(fastfc.train(X, y, **options), X, y)


@pytest.mark.parametrize("options", [{}, {"hidden": ()}], ids=str)
def test_nearly_all_of_the_weight_on_one_row(options, random):
    X, weights = random.normal(size=(100, 3)), np.append([0, 1e12], np.ones(98))
    model = fastfc.train(X, X[:, 0], sample_weight=weights, **options)
    assert model.predict(X[1:2]) == pytest.approx(X[1, 0], abs=0.05)
