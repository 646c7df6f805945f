"""With the same seed, the two MLPs give scikit-learn's model, records, output and warnings."""

import inspect
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neural_network
from sklearn.utils import get_tags

import fastfc.sklearn

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(230, 7)) * (RANDOM.random((230, 7)) < 0.7)
SCORES = X @ RANDOM.normal(size=(7, 3)) / 2 + RANDOM.normal(size=(230, 3)) / 4
WEIGHTS = RANDOM.uniform(0.1, 5, 230)
TASKS = {
    "binary": ("MLPClassifier", {}, np.where(SCORES[:, 0] > 0, "yes", "no")),
    "multiclass": ("MLPClassifier", {}, SCORES.argmax(axis=1) * 3 - 2),
    "multilabel": ("MLPClassifier", {}, (SCORES > 0).astype(int)),
    "regression": ("MLPRegressor", {}, SCORES[:, 0]),
    "multioutput": ("MLPRegressor", {}, SCORES),
    "poisson": ("MLPRegressor", {"loss": "poisson"}, RANDOM.poisson(np.exp(SCORES[:, :2] / 2))),
}
del RANDOM  # a test that drew from it would depend on the tests before it

CHOICES = {
    "hidden_layer_sizes": [(), 5, (20,), [9, 17], (6, 5, 4)],
    "activation": ["identity", "logistic", "tanh", "relu"],
    "solver": ["sgd", "adam"],
    "alpha": [0, 1e-4, 0.5],
    "batch_size": ["auto", 16, 77, 229, 1000],
    "learning_rate": ["constant", "invscaling", "adaptive"],
    "learning_rate_init": [1e-3, 5e-3],
    "power_t": [0.1, 0.5],
    "shuffle": [True, True, False],
    "tol": [1e-4, 0.03],
    "momentum": [0, 0.5, 0.9],
    "nesterovs_momentum": [True, False],
    "early_stopping": [True, False],
    "validation_fraction": [0.1, 0.3],
    "beta_1": [0, 0.9],
    "beta_2": [0.9, 0.999],
    "epsilon": [1e-8, 1e-3],
    "n_iter_no_change": [1, 3, np.inf],
}


def pair(task, **options):
    name, own, y = TASKS[task]
    options = {"max_iter": 10, "random_state": 0} | own | options
    return *(getattr(module, name)(**options) for module in (fastfc.sklearn, neural_network)), y


def fitted_names(mlp):
    names = [name for name in dir(mlp) if name.endswith("_") and not name.startswith("_")]
    return [name for name in names if hasattr(mlp, name)]


def assert_same(ours, theirs, rows=X, tolerance=1e-9):
    for method in {"predict", "predict_proba"} & set(dir(theirs)):
        assert_close(getattr(ours, method)(rows), getattr(theirs, method)(rows), tolerance)
    assert fitted_names(ours) == fitted_names(theirs)
    for name in fitted_names(theirs):
        assert_close(getattr(ours, name), getattr(theirs, name), tolerance)


def assert_close(ours, theirs, tolerance):
    if isinstance(theirs, list):
        for items in zip(ours, theirs, strict=True):
            assert_close(*items, tolerance)
    elif np.asarray(theirs).dtype.kind == "f":
        strict = np.ndim(theirs) > 0
        assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=strict)
    else:
        assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
def test_signatures_and_tags(name):
    ours, theirs = getattr(fastfc.sklearn, name), getattr(neural_network, name)
    for method in ["__init__", *(name for name in dir(theirs) if not name.startswith("_"))]:
        signatures = [inspect.signature(getattr(kind, method)) for kind in (ours, theirs)]
        mine, wanted = (
            [(p.name, p.kind, p.default) for p in s.parameters.values()] for s in signatures
        )
        assert mine == wanted, method
    assert get_tags(ours()) == get_tags(theirs())
    assert repr(ours(alpha=1)) == repr(theirs(alpha=1))


@pytest.mark.parametrize("solver", ["sgd", "adam"])
@pytest.mark.parametrize("task", TASKS)
def test_ten_epochs_at_the_defaults(task, solver):
    ours, theirs, y = pair(task, solver=solver)
    assert_same(ours.fit(X, y), theirs.fit(X, y))


@pytest.mark.parametrize("seed", range(90))
def test_random_options_with_output_and_warnings(seed, capsys):
    random = np.random.default_rng(seed)
    options = {name: values[random.integers(len(values))] for name, values in CHOICES.items()}
    *both, y = pair(list(TASKS)[seed % 6], **options, random_state=seed, verbose=True)
    rows = [X, X, sparse.csr_array(X), sparse.csc_matrix(X)][random.integers(4)]
    weights = WEIGHTS if random.integers(2) else None
    said = []
    for mlp in both:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            mlp.fit(rows, y, weights)
        said.append((capsys.readouterr().out, [(w.category, str(w.message)) for w in caught]))
    assert_same(*both, rows)
    assert said[0] == said[1]


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 1, "max_iter": 2},
        {"batch_size": 1, "max_iter": 2, "solver": "sgd", "momentum": 0},
        {"momentum": 1, "solver": "sgd"},
        {"solver": "sgd", "learning_rate": "adaptive", "tol": 10, "max_iter": 500},
    ],
)
def test_edge_options(options):
    ours, theirs, y = pair("multiclass", **options)
    assert_same(ours.fit(X, y, 3.0), theirs.fit(X, y, 3.0))


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("task", TASKS)
def test_lbfgs(task, weights):
    # Bounded units keep the line search from the scores at which scikit-learn caps its loss.
    options = {"activation": "tanh", "alpha": 0.3, "hidden_layer_sizes": (8, 5)}
    ours, theirs, y = pair(task, solver="lbfgs", **options)
    assert_same(ours.fit(X, y, weights), theirs.fit(X, y, weights), tolerance=1e-7)


def test_lbfgs_widens_float32():
    # scikit-learn's gradients are rounded to float32, and each iteration magnifies that.
    ours, theirs, y = pair("multiclass", solver="lbfgs", activation="tanh", max_iter=5)
    rows = X.astype(np.float32)
    assert_same(ours.fit(rows, y), theirs.fit(rows, y), rows, tolerance=1e-5)


@pytest.mark.parametrize("solver", ["sgd", "adam"])
@pytest.mark.parametrize("task", TASKS)
def test_float32(task, solver):
    ours, theirs, y = pair(task, solver=solver, activation="tanh")
    rows = X.astype(np.float32)
    ours.fit(rows, y), theirs.fit(rows, y)
    assert_same(ours, theirs, rows, tolerance=1e-4)
    assert ours.predict(X).dtype == theirs.predict(X).dtype


@pytest.mark.parametrize("size", [1, 40])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"solver": "sgd", "learning_rate": "invscaling"},
        {"solver": "sgd", "learning_rate": "adaptive", "n_iter_no_change": 1, "tol": 1},
    ],
)
@pytest.mark.parametrize("task", TASKS)
def test_partial_fit(task, options, size):
    *both, y = pair(task, **options, batch_size=min(size, 16))
    classes = np.arange(3) if task == "multilabel" else np.unique(y)
    extra = {"classes": classes} if hasattr(both[0], "predict_proba") else {}
    for mlp in both:
        for start in range(0, 5 * size, size):
            mlp.partial_fit(X[start : start + size], y[start : start + size], **extra)
    assert_same(*both)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csr_matrix, pd.DataFrame, np.asarray])
@pytest.mark.parametrize("task", ["binary", "multilabel", "multioutput"])
def test_one_row_at_a_time(task, form):
    *both, y = pair(task, max_iter=1)
    rows = form((3 * X).astype(int))
    for mlp in both:
        mlp.fit(rows, y)
        for row in range(3):
            mlp.partial_fit(rows[row : row + 1], y[row : row + 1])
    assert_same(*both, rows[:1])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"early_stopping": True},
        {"solver": "sgd", "learning_rate": "invscaling"},
        {"solver": "lbfgs"},
    ],
)
@pytest.mark.parametrize("warm_start", [True, False])
def test_second_fit_with_a_shared_generator(options, warm_start):
    *both, y = pair("binary", **options, warm_start=warm_start, max_iter=4)
    for mlp in both:
        mlp.set_params(random_state=np.random.RandomState(1)).fit(X, y).fit(X[:100], y[:100])
    assert_same(*both)
    assert both[0].random_state.rand() == both[1].random_state.rand()


def test_no_seed_draws_from_numpys_global_generator():
    *both, y = pair("regression", random_state=None)
    for mlp in both:
        np.random.seed(3)  # noqa: NPY002
        mlp.fit(X, y)
    assert_same(*both)


def test_one_class():
    ours, theirs, _ = pair("binary", early_stopping=True)
    y = np.full(len(X), "only")
    assert_same(ours.fit(X, y), theirs.fit(X, y))


def test_sparse_labels_come_back_sparse():
    ours, theirs, y = pair("multilabel")
    ours.fit(X, sparse.csr_matrix(y)), theirs.fit(X, sparse.csr_matrix(y))
    assert_array_equal(ours.predict(X).toarray(), theirs.predict(X).toarray())


def test_weights_that_users_hold_change_and_assign():
    *both, y = pair("multiclass", hidden_layer_sizes=6)
    held = []
    for mlp in both:
        held.append(mlp.fit(X, y).coefs_[0])
        for _ in range(3):
            held[-1][:2] = 0  # pruning
            mlp.partial_fit(X, y)
        mlp.intercepts_[1] = np.arange(3.0)
        mlp.partial_fit(X, y)
    assert_close(*held, 1e-9)
    assert_same(*both)
    for mlp in both:
        mlp.coefs_ = [mlp.coefs_[0][:, :4], mlp.coefs_[1][:4]]
        mlp.intercepts_[0] = mlp.intercepts_[0][:4]
    assert_same(*both)
    assert_same(*(mlp.set_params(activation="tanh") for mlp in both))


@pytest.mark.parametrize("task", TASKS)
def test_a_model_moves_over_by_its_public_attributes(task):
    ours, theirs, y = pair(task)
    for name in fitted_names(theirs.fit(X, y)):
        setattr(ours, name, getattr(theirs, name))
    assert_same(ours, theirs)


@pytest.mark.parametrize("dtype", [bool, "int8", "uint16", ">i4", "float32", "U30"])
def test_labels_keep_the_type_that_scikit_learn_gives_them(dtype):
    ours, theirs, _ = pair("binary", max_iter=1)
    y = (SCORES[:, 0] > 0).astype(dtype)
    assert_same(ours.fit(X, y), theirs.fit(X, y))
