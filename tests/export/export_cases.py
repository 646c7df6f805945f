"""The models that both exports must agree with, each with rows to try it on."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
from file_samples import RECIPES, bands, outputs, table, trained

import fastfc
from fastfc.engine.options import ACTIVATIONS

DTYPES = ["float64", "float32"]
SMALL = {"hidden": 4, "epochs": 2}
VERSION_1 = Path(__file__).parents[1] / "io" / "version_1"


def new_rows():
    """Rows with an unseen level, and with gaps where training had none."""
    X, _ = table(200, seed=1)
    X.loc[:20, "town"] = "Lima"
    X.loc[10:30, ["offset", "constant"]] = np.nan
    return X


def recipe(name, dtype):
    return trained(name, dtype=dtype)[0], new_rows()


def wild_values(activation, dtype):
    model, X, _ = trained("softmax", 1000, activation=activation, dtype=dtype, hidden=(19, 5))
    X.loc[:3, "size"] = [1e6, -1e6, 1e308, -1e308]
    return model, X[:200]


def extreme_scores(name, bias, dtype):
    model, X, _ = trained(name, dtype=dtype, output="sigmoid", hidden=(), epochs=1)
    for network in model.networks:
        weights, biases = network.get_parameters()
        network.set_parameters(weights, [biases[0] + bias])
    return model, X


def array(columns, size, offset):
    numbers = np.random.default_rng(0).normal(size=(200, columns))
    X, y = offset + size * numbers, offset + size * numbers.sum(axis=1)
    return fastfc.train(X, y, task="regression", dtype="float32", **SMALL), X


def sparse_rows():
    X = scipy.sparse.random_array((200, 30), density=0.2, rng=0).tocsr()
    dense = X.toarray()
    dense[0, :3] = np.nan, 1e9, -1e9
    return fastfc.train(X, bands(X.sum(axis=1), 3), **SMALL), dense


def unnamed_columns():
    X, signal = table()
    X = X[["size", "town"]]
    return fastfc.train(X.to_numpy(object), signal, **SMALL), X


def categories_alone():
    X, signal = table()
    X = X.assign(key=[f"id{i}" for i in range(len(X))])[["key", "town", "floor"]]
    model = fastfc.train(X, signal, **SMALL)
    assert model.encoding.levels[0] == []
    return model, X


def one_multilabel_column():
    X, signal = table()
    return fastfc.train(X, (signal > 0).astype(int), task="multilabel", **SMALL), X


def version_1(name):
    days = np.array(["1968-03-01T05:00", "1971-12-31", "1969-07-20", "NaT"], "datetime64[s]")
    X = {"size": [0.3, None, -1e6, 1.2], "town": ["Łódź", "Oslo", None, "Lima"], "day": days}
    return fastfc.load(VERSION_1 / f"{name}.fastfc"), pd.DataFrame(X)


CASES = {
    **{f"{name} {dtype}": partial(recipe, name, dtype) for name in RECIPES for dtype in DTYPES},
    **{
        f"wild {activation} {dtype}": partial(wild_values, activation, dtype)
        for activation in ACTIVATIONS
        for dtype in DTYPES
    },
    **{
        f"{name} biased by {bias} {dtype}": partial(extreme_scores, name, bias, dtype)
        for name in ("binary", "softmax", "one vs rest", "one vs one")
        for bias in (-1000, -25, 1000)
        for dtype in DTYPES
    },
    **{
        f"{columns} columns of {size} around {offset}": partial(array, columns, size, offset)
        for columns in (1, 3)
        for size, offset in [(1, 1.7e9), (1e-60, 1e-59), (1e290, 1e300), (1, 0)]
    },
    **{
        f"version 1 {name}": partial(version_1, name) for name in ("checkpoint", "linear", "values")
    },
    "sparse rows": sparse_rows,
    "unnamed columns": unnamed_columns,
    "categories alone": categories_alone,
    "one multilabel column": one_multilabel_column,
}


@cache
def case(name):
    """Return a model and rows, which no test may change."""
    return CASES[name]()


def columns_of(X):
    """Return each column as the exports take it: numbers, or text with None for missing."""
    if not isinstance(X, pd.DataFrame):
        return [X]
    return [_column(column) for _, column in X.items()]


def _column(column):
    if column.dtype.kind == "M":
        epoch = pd.Timestamp(0, tz="UTC" if column.dt.tz else None)
        return (column - epoch).dt.total_seconds().to_numpy()
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64)
    if isinstance(column.iloc[0], np.ndarray):
        return np.stack(column)
    return np.array([None if pd.isna(value) else str(value) for value in column], object)


def assert_close(result, model, X):
    """Compare probabilities, or values in the target's standard deviations."""
    expected = outputs(model, X)
    tolerance = 1e-10 if model.networks[0].dtype == np.float64 else 1e-5
    if model.task == "regression":
        scale = model.target.scale
        np.testing.assert_allclose(result / scale, expected / scale, tolerance, tolerance)
    else:
        np.testing.assert_allclose(result, expected, rtol=0, atol=tolerance)
