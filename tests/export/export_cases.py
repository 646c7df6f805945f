"""The models that both exports must agree with, each with rows to try it on."""

from datetime import timedelta, timezone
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


def with_column(make, **options):
    """Train on a column that is made of a row's group, and that alone tells the target."""
    random = np.random.default_rng(0)
    group = random.integers(4, size=400)
    X = pd.DataFrame({"noise": random.normal(size=400), "own": make(group, random)})
    X["last"] = random.normal(size=400)
    return fastfc.train(X, group + random.normal(0, 0.1, 400), **SMALL | options), X


def zoned_dates(zone, group, random):
    """Hours around the changes of summer time, with some gaps."""
    days = pd.to_datetime(["2023-03-26", "2023-10-29", "2024-03-31", "2024-10-27"], utc=True)
    times = days[group] + pd.to_timedelta(random.integers(-3, 4, len(group)), "h")
    return pd.Series(times.tz_convert(zone)).mask(random.random(len(group)) < 0.05)


def levels(values, group, random):
    return pd.Categorical(pd.Index(values)[group])


COLUMNS = {
    "dates with summer time": partial(zoned_dates, "Europe/Oslo"),
    "dates at a fixed offset": partial(zoned_dates, timezone(timedelta(hours=5, minutes=30))),
    "durations": lambda group, random: pd.to_timedelta(group + random.random(len(group)), "h"),
    "vectors": lambda group, random: list(group[:, None] + random.normal(size=(len(group), 3))),
    "nothing": lambda group, random: np.full(len(group), np.nan),
    "levels that are dates": partial(levels, pd.date_range("2020-01-01", periods=4)),
    "levels that are fractions": partial(levels, [0.1, 0.25, 3.0, 1e-7]),
    "levels that are intervals": lambda group, random: pd.cut(group, [-1, 0, 1, 2, 3]),
}


def respelt(trained_on, given):
    model, X = with_column(partial(levels, trained_on))
    codes = model.predictor.reader.read(X := X[: len(given)].assign(own=given))[:, -1]
    assert (codes[:-1] >= 0).all()
    return model, X


# Each ends with a text that is unknown.
SPELLINGS = {
    "another case": (["Oslo", "Łódź", "A", "a"], ["OSLO", "oslo", "łódź", "ŁÓDŹ", "A", "a", "b"]),
    "another Unicode form": (["é", "ö", "a", "b"], ["e\u0301", "o\u0308", "e"]),
    "another type": (["04101", "true", "7", "2.50"], ["4101", "4101.0", "True", "7.0", "2.5", "8"]),
    "gaps as text": (["a", "b", "c", None], ["NA", "null", "NaN", "N/A", "None", "nil"]),
}


def costs(dtype, **options):
    """A target that is often zero, and rows far out, where raw outputs cross and go negative."""
    X, signal = table()
    model = fastfc.train(X, np.maximum(signal, 0), dtype=dtype, hidden=8, epochs=10, **options)
    X = new_rows()
    X["size"] *= 3
    assert model.predict(X).min() >= 0
    assert "power" in options or (model.predict(X) == 0).any()
    return model, X


def odd_numbers(dtype):
    """One column has a sentinel and one a long tail."""
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=600), random.lognormal(0, 2, 600), random.random(600)])
    y = X[:, 0] + np.log(X[:, 1])
    X[:30, 0], X[25:35, 2] = -9999, np.nan
    model = fastfc.train(X, y, dtype=dtype, **SMALL)
    scaling = model.encoding.scaling
    assert len(model.encoding.sentinels.column) == 1
    assert (scaling.high > scaling.knee).any()
    return model, X


def integer_codes(dtype):
    random = np.random.default_rng(0)
    group = random.integers(60, size=1500)
    X = pd.DataFrame({"shop": random.choice(["a", "b"], 1500), "postcode": 1000.0 + 7 * group})
    y = random.normal(size=60)[group] + random.normal(0, 0.1, 1500)
    model = fastfc.train(X, y, task="regression", dtype=dtype)
    assert len(model.encoding.lookups.codes) == 1
    X.loc[:4, "postcode"] = [np.nan, 3, 1001, 1007.5, 1e300]
    return model, X[:200]


def measured(pattern, function):
    """A model whose recipe the trial chose."""
    X = np.random.default_rng(0).uniform(-1, 1, (600, 12 if pattern == "linear" else 2))
    model = fastfc.train(X, function(X))
    assert model.state.findings.pattern == pattern
    return model, 1.5 * X[:100]


def new_levels():
    model, X, y = trained("softmax")
    X.loc[:40, "town"] = "Lima"
    model.partial_fit(X, y)
    assert "Lima" in model.encoding.levels[0]
    return model, X


def many_levels():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"user": [f"u{i}" for i in random.integers(1500, size=4000)]})
    model = fastfc.train(X, random.normal(size=4000), hidden=2, epochs=1, ensemble=1)
    assert len(model.encoding.levels[0]) > 1024
    return model, X


FEATURES = {
    "tweedie": partial(costs, loss="tweedie", power=1.5),
    "several quantiles": partial(costs, loss="quantile", quantile=[0.1, 0.45, 0.5, 0.9]),
    "never negative": costs,
    "odd numbers": odd_numbers,
    "integer codes": integer_codes,
}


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
    **{f"a column of {name}": partial(with_column, make) for name, make in COLUMNS.items()},
    **{f"levels in {name}": partial(respelt, *texts) for name, texts in SPELLINGS.items()},
    **{
        f"{name} {dtype}": partial(make, dtype)
        for name, make in FEATURES.items()
        for dtype in DTYPES
    },
    "smooth recipe": partial(measured, "smooth", lambda X: np.exp(X[:, 0]) * np.sin(X[:, 1])),
    "linear recipe": partial(measured, "linear", lambda X: X @ np.arange(12)),
    "levels from partial_fit": new_levels,
    "many levels": many_levels,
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
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy()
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
