"""The drop-in MLPs against scikit-learn's own."""

from functools import partial

import numpy as np
import pytest

from benchmarks.harness import Contender
from benchmarks.tables import Table

neural_network = pytest.importorskip("sklearn.neural_network")
sparse = pytest.importorskip("scipy.sparse")

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

FIT = Table("estimators_fit", "`fit` at default settings", unit="ms", per="call")
SHORT = Table("estimators_short", "`fit` for ten epochs", unit="ms", per="call")
WIDE = Table("estimators_wide", "`fit` for ten epochs on 300 columns", unit="ms", per="call")
OTHER = Table("estimators_other", "`fit` with one setting changed", unit="ms", per="call")
PARTIAL_FIT = Table("estimators_partial_fit", "`partial_fit` on one row", per="call")
PREDICT = Table("estimators_predict", "`predict` on one row", per="call")

# Rows, columns, classes (0 for regression), form and epochs. Fewer epochs than the default 200
# only keep the suite short: each costs the same.
FITS = [
    (150, 4, 3, "float64", 200),
    (500, 10, 0, "float64", 200),
    (600, 30, 2, "float64", 200),
    (1_800, 64, 10, "float64", 40),
    (1_800, 64, 10, "float32", 40),
    (20_000, 8, 0, "float64", 10),
    (20_000, 16, 26, "float64", 5),
    (100_000, 20, 2, "float64", 2),
    (10_000, 200, 2, "float64", 5),
    (5_000, 784, 10, "float64", 5),
    (5_000, 784, 10, "float32", 5),
    (200, 5_000, 2, "float64", 20),
    (5_000, 300, 2, "sparse", 10),
    (2_000, 20_000, 4, "sparse", 3),
]
# Rows, columns and classes.
SHORT_FITS = [
    (150, 4, 3),
    (500, 10, 0),
    (600, 30, 2),
    (1_000, 100, 0),
    (1_800, 64, 10),
    (2_000, 20, 2),
    (5_000, 50, 5),
    (5_000, 16, 26),
    (10_000, 8, 0),
]
WIDE_FITS = [(500, 300, 2), (2_000, 300, 0), (2_000, 300, 10), (5_000, 300, 2)]
OTHERS = [
    (150, 4, 3, 200, "solver", "sgd"),
    (1_800, 64, 10, 40, "solver", "sgd"),
    (150, 4, 3, 200, "solver", "lbfgs"),
    (1_800, 64, 10, 20, "solver", "lbfgs"),
    (3_000, 784, 10, 8, "solver", "lbfgs"),
    (600, 30, 2, 200, "early_stopping", True),
    (1_800, 64, 10, 20, "activation", "tanh"),
    (1_800, 64, 10, 10, "batch_size", 32),
    (1_800, 64, 10, 10, "hidden_layer_sizes", (256, 128)),
]
ROWS = [
    (4, 3, "float64"),
    (10, 0, "float64"),
    (10, 0, "pandas"),
    (64, 10, "float64"),
    (64, 10, "`coefs_` in use"),
    (200, 0, "float64"),
    (784, 10, "float64"),
    (300, 2, "sparse"),
    (5_000, 2, "sparse"),
]


def data(rows, columns, classes, form="float64"):
    rng = np.random.default_rng(0)
    if form == "sparse":  # about 30 values a row
        X = sparse.random_array((rows, columns), density=30 / columns, format="csr", rng=rng)
    else:
        X = rng.normal(size=(rows, columns)).astype(form if form == "float32" else float)
    scores = np.tanh(X @ rng.normal(size=(columns, max(classes, 1))) / columns**0.5)
    scores += rng.normal(scale=0.3, size=scores.shape)
    if form == "pandas":
        X = pytest.importorskip("pandas").DataFrame(X).add_prefix("x")
    return X, scores.argmax(axis=1) if classes else scores[:, 0]


def estimators(classes, **options):
    import fastfc.sklearn

    name = "MLPClassifier" if classes else "MLPRegressor"
    modules = {"fastfc": fastfc.sklearn, "scikit-learn": neural_network}
    return {key: getattr(module, name)(**options) for key, module in modules.items()}


def calls(mlps, method, *arguments):
    return {
        key: partial(Contender, partial(getattr(mlps[key], method), *arguments)) for key in mlps
    }


def task(classes):
    return f"{classes} classes" if classes else "regression"


def race_fits(race, table, rows, columns, classes, form="float64", epochs=10):
    mlps = estimators(classes, random_state=0, max_iter=epochs)
    case = f"{rows:,} x {columns:,}, {task(classes)}"
    if table is FIT:
        case += f", {form}, max_iter={epochs}"
    race(table, case, calls(mlps, "fit", *data(rows, columns, classes, form)))
    ours, theirs = (mlp.loss_curve_ for mlp in mlps.values())
    np.testing.assert_allclose(ours, theirs, rtol=1e-2 if form == "float32" else 1e-6)


@pytest.mark.parametrize("case", FITS, ids=str)
def test_fit(race, case):
    race_fits(race, FIT, *case)


@pytest.mark.parametrize("case", SHORT_FITS, ids=str)
def test_short_fit(race, case):
    race_fits(race, SHORT, *case)


@pytest.mark.parametrize("case", WIDE_FITS, ids=str)
def test_wide_fit(race, case):
    race_fits(race, WIDE, *case)


@pytest.mark.parametrize(("rows", "columns", "classes", "epochs", "name", "value"), OTHERS)
def test_other_settings(race, rows, columns, classes, epochs, name, value):
    mlps = estimators(classes, random_state=0, max_iter=epochs, **{name: value})
    case = f"{rows:,} x {columns}, {task(classes)}, max_iter={epochs}, {name}={value!r}"
    race(OTHER, case, calls(mlps, "fit", *data(rows, columns, classes)))
    assert mlps["fastfc"].n_iter_ == mlps["scikit-learn"].n_iter_


def fitted(columns, classes, form):
    """Without a seed, which scikit-learn would spend time on at every `partial_fit`."""
    X, y = data(1000, columns, classes, form)
    mlps = {key: mlp.fit(X, y) for key, mlp in estimators(classes, max_iter=1).items()}
    if "coefs_" in form:  # from then on, each call looks for changes to them
        assert mlps["fastfc"].coefs_ and mlps["fastfc"].intercepts_
    return mlps, [(X[row : row + 1], y[row : row + 1]) for row in range(50)]


@pytest.mark.parametrize(("columns", "classes", "form"), ROWS)
def test_partial_fit(race, columns, classes, form):
    mlps, rows = fitted(columns, classes, form)

    def stream(mlp):
        return Contender(lambda: [mlp.partial_fit(*row) for row in rows], len(rows))

    builders = {key: partial(stream, mlp) for key, mlp in mlps.items()}
    race(PARTIAL_FIT, f"{columns:,} columns, {task(classes)}, {form}", builders)


@pytest.mark.parametrize(("columns", "classes", "form"), ROWS)
def test_predict(race, columns, classes, form):
    mlps, rows = fitted(columns, classes, form)
    case = f"{columns:,} columns, {task(classes)}, {form}"
    race(PREDICT, case, calls(mlps, "predict", rows[0][0]))
