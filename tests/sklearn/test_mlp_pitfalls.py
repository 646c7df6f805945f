"""Where the MLPs must do better than scikit-learn's, and input as users really have it."""

import _thread
import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, DataConversionWarning, NotFittedError

from fastfc import DivergenceError
from fastfc.sklearn import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).integers(-3, 4, (60, 4)).astype(float)
VALUES = X @ [1, -2, 0.5, 0]
LABELS = np.array(["a", "b", "c"])[X[:, :3].argmax(axis=1)]
NAMES = list("wxyz")


def regressor(**options):
    return MLPRegressor(**{"hidden_layer_sizes": 8, "max_iter": 5, "random_state": 0} | options)


def classifier(**options):
    return MLPClassifier(**{"hidden_layer_sizes": 8, "max_iter": 5, "random_state": 0} | options)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


FORMS = {
    "strided": lambda a: np.repeat(a, 2, axis=0)[::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
    "big-endian": lambda a: a.astype(">f8"),
    "read-only": read_only,
    "matrix": np.asmatrix,
    "list": np.ndarray.tolist,
    "integers": lambda a: a.astype(np.int8),
    "objects": lambda a: a.astype(object),
}


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_any_layout_gives_the_model_of_a_clean_copy(form):
    clean = X, 2 * VALUES, 1 + abs(X[:, 0])
    given = [form(array) for array in clean]
    expected = regressor().fit(*clean).partial_fit(*clean).predict(X)
    assert_array_equal(regressor().fit(*given).partial_fit(*given).predict(given[0]), expected)


def test_inputs_are_never_written():
    given = X.copy(), VALUES.copy(), 1 + abs(X[:, 0])
    regressor(batch_size=7).fit(*given).partial_fit(*given)
    for array, original in zip(given, (X, VALUES, 1 + abs(X[:, 0])), strict=True):
        assert_array_equal(array, original)


def test_unsorted_and_repeated_sparse_entries():
    halves = np.tile(X[:, ::-1] / 2, 2).ravel()
    rows = sparse.csr_array((halves, np.tile([3, 2, 1, 0], 120), np.arange(61) * 8), shape=X.shape)
    assert_allclose(
        regressor().fit(rows, VALUES).predict(rows), regressor().fit(X, VALUES).predict(X)
    )


def test_a_column_of_targets_warns_and_works():
    with pytest.warns(DataConversionWarning):
        mlp = classifier().fit(X, LABELS[:, None])
    assert_array_equal(
        mlp.predict_log_proba(X), np.log(classifier().fit(X, LABELS).predict_proba(X))
    )


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_held_to_the_names_of_training(frame):
    rows = frame(dict(zip(NAMES, X.T, strict=True)))
    mlp = regressor().fit(rows, VALUES).partial_fit(rows, pd.Series(VALUES))
    assert_allclose(mlp.predict(rows), regressor().fit(X, VALUES).partial_fit(X, VALUES).predict(X))
    for call in (mlp.predict, lambda rows: mlp.partial_fit(rows, VALUES)):
        with pytest.raises(ValueError, match="same order"):
            call(rows[NAMES[::-1]])
        with pytest.raises(ValueError, match="missing:\n- z"):
            call(rows[NAMES[:3]])
        with pytest.warns(UserWarning, match="does not have valid feature names"):
            call(X)


@pytest.mark.parametrize(
    ("rows", "y", "weights", "message"),
    [
        (X[:0], VALUES[:0], None, "0 sample"),
        (X[:, :3], VALUES, None, "3 features"),
        (X, VALUES[:-1], None, "inconsistent numbers of samples"),
        (np.where(X == 3, np.nan, X), VALUES, None, "X contains NaN"),
        (X, np.where(VALUES > 3, np.inf, VALUES), None, "y contains infinity"),
        (X, X[:, :2], None, "2 outputs"),
        (X, VALUES, np.zeros(60), "sample_weight is zero"),
        (X, VALUES, np.where(np.arange(60) == 4, -1, 1), "sample_weight .* row 4"),
    ],
)
def test_bad_rows_are_named_and_change_nothing(rows, y, weights, message):
    mlp = regressor().fit(X, VALUES)
    twin = copy.deepcopy(mlp)
    with pytest.raises(ValueError, match=message):
        mlp.partial_fit(rows, y, weights)
    assert_array_equal(
        mlp.partial_fit(X, VALUES).predict(X), twin.partial_fit(X, VALUES).predict(X)
    )


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("hidden_layer_sizes", (5, 0), ValueError),
        ("hidden_layer_sizes", 2.5, TypeError),
        ("activation", "sigmoid", ValueError),
        ("solver", "newton", ValueError),
        ("loss", "absolute", ValueError),
        ("alpha", -1, ValueError),
        ("batch_size", 0, ValueError),
        ("batch_size", "full", ValueError),
        ("learning_rate", 0.1, TypeError),
        ("learning_rate_init", 0, ValueError),
        ("momentum", 1.1, ValueError),
        ("beta_2", 1, ValueError),
        ("n_iter_no_change", 0, ValueError),
        ("shuffle", "no", TypeError),
        ("max_iter", 1e3, ValueError),
        ("verbose", -1, ValueError),
    ],
)
def test_bad_parameters_are_named(name, value, error):
    mlp = regressor().fit(X, VALUES).set_params(**{name: value})
    with pytest.raises(error, match=name):
        mlp.fit(X, VALUES)


def test_impossible_sizes_are_refused():
    with pytest.raises(ValueError, match="limit"):
        regressor(hidden_layer_sizes=(2**40, 2**40)).fit(X, VALUES)


def test_targets_that_would_give_nonsense_are_refused():
    with pytest.raises(ValueError, match="Poisson"):
        regressor(loss="poisson").fit(X, VALUES)
    with pytest.raises(ValueError, match="only 0 and 1"):
        classifier().fit(X, np.where(X > 0, 1, -1))


def test_a_failed_fit_leaves_the_earlier_model():
    mlp = classifier()
    with pytest.raises(ValueError, match="sample_weight"):
        mlp.fit(X, LABELS, [1])
    with pytest.raises(NotFittedError):
        mlp.predict(X)
    expected = mlp.fit(X, LABELS).predict(X)
    with pytest.raises(ValueError, match="sample_weight"):
        mlp.fit(X[:, :2], VALUES > 0, [1])
    assert_array_equal(mlp.predict(X), expected)


@pytest.mark.parametrize("solver", ["sgd", "adam"])
@pytest.mark.parametrize("by_row", [False, True])
def test_weights_count_at_batch_size_one(solver, by_row):
    rows, y = np.zeros((400, 1)), np.arange(400) % 2
    weights = np.where(y, 100.0, 1.0)
    mlp = regressor(solver=solver, batch_size=1, learning_rate_init=0.01)
    if by_row:
        for row in range(400):
            mlp.partial_fit(rows[row : row + 1], y[row : row + 1], weights[row : row + 1])
    else:
        mlp.fit(rows, y, weights)
    assert mlp.predict([[0]])[0] == pytest.approx(100 / 101, abs=0.02)


@pytest.mark.parametrize(
    "options", [{"batch_size": 1}, {"batch_size": 2}, {"early_stopping": True}, {"solver": "lbfgs"}]
)
def test_a_row_of_weight_zero_is_absent(options):
    weights = np.maximum(X[:, 3], 0)
    kept = weights > 0
    with_zeros = regressor(**options).fit(X, np.where(kept, VALUES, 1e6), weights)
    without = regressor(**options).fit(X[kept], VALUES[kept], weights[kept])
    assert_allclose(with_zeros.predict(X), without.predict(X), rtol=1e-10)


def test_extreme_scores_give_probabilities():
    for y in (LABELS, LABELS == "a"):
        probabilities = classifier().fit(X, y).predict_proba(1e4 * X)
        assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize(
    "options", [{}, {"solver": "sgd", "momentum": 0, "learning_rate": "adaptive"}]
)
def test_a_changed_rate_is_used(options):
    mlp = regressor(**options, tol=1e9, n_iter_no_change=1, max_iter=20).fit(X, VALUES)
    moves = []
    for rate in (1e-2, 1e-4):
        twin = copy.deepcopy(mlp).set_params(learning_rate_init=rate).partial_fit(X, VALUES)
        moves.append(twin.coefs_[0] - mlp.coefs_[0])
    assert abs(moves[0]).max() > 5e-3
    assert_allclose(moves[0], 100 * moves[1], atol=1e-12)


def through_a_memory_map(mlp, folder):
    path = folder / f"{mlp.t_}.joblib"
    joblib.dump(mlp, path)
    return joblib.load(path, mmap_mode="r")


def after_a_look_at_the_weights(mlp, folder):
    assert mlp.coefs_
    return through_a_memory_map(mlp, folder)


@pytest.mark.parametrize("options", [{}, {"solver": "sgd", "learning_rate": "invscaling"}])
@pytest.mark.parametrize(
    "carry",
    [
        lambda mlp, _: mlp,
        lambda mlp, _: copy.deepcopy(mlp),
        lambda mlp, _: pickle.loads(pickle.dumps(mlp)),
        through_a_memory_map,
        after_a_look_at_the_weights,
    ],
)
def test_calls_of_one_epoch_add_up_to_a_fit(options, carry, tmp_path):
    options = options | {"shuffle": False, "batch_size": 16}
    mlp, whole = regressor(**options), regressor(**options).fit(X, VALUES)
    for _ in range(5):
        mlp = carry(mlp.partial_fit(X, VALUES), tmp_path)
    assert_array_equal(mlp.predict(X), whole.predict(X))
    assert mlp.loss_curve_ == whole.loss_curve_


def test_partial_fit_learns_after_early_stopping_or_lbfgs():
    for first in ({"early_stopping": True}, {"solver": "lbfgs"}):
        mlp = regressor(**first, learning_rate_init=0.05).fit(X, VALUES)
        mlp.set_params(early_stopping=False, solver="adam")
        for _ in range(150):
            mlp.partial_fit(X, -VALUES)
        assert mlp.score(X, -VALUES) > 0.95


def test_batches_may_lack_classes_but_not_add_them():
    mlp = classifier(warm_start=True).partial_fit(X[:1], ["b"], classes=["c", "a", "b"])
    assert mlp.predict_proba(X).shape == (60, 3)
    for label in ("bb", "z", 1):
        with pytest.raises(ValueError, match=f"row 0 is {label!r}"):
            mlp.partial_fit(X[:1], [label])


def test_text_labels_and_a_lone_member_with_early_stopping():
    y = np.array(["lone", *LABELS[1:]], dtype=object)
    assert classifier(early_stopping=True).fit(X, y).classes_.tolist() == ["a", "b", "c", "lone"]


def test_divergence_names_the_rate_and_keeps_the_model():
    mlp = regressor(solver="sgd", activation="identity", warm_start=True).fit(X, VALUES)
    expected, curve = mlp.predict(X), list(mlp.loss_curve_)
    with pytest.raises(DivergenceError, match="learning_rate_init=3"):
        mlp.set_params(learning_rate_init=3, max_iter=10**9, n_iter_no_change=np.inf).fit(X, VALUES)
    assert_array_equal(mlp.predict(X), expected)
    assert mlp.loss_curve_ == curve


def test_divergence_with_early_stopping_keeps_the_best_epoch():
    mlp = regressor(solver="sgd", activation="identity", early_stopping=True, max_iter=99)
    with pytest.warns(ConvergenceWarning, match="diverged at learning_rate_init=3"):
        mlp.set_params(learning_rate_init=3).fit(X, VALUES)
    assert np.isfinite(mlp.predict(X)).all()
    assert len(mlp.validation_scores_) == len(mlp.loss_curve_) == mlp.n_iter_


def test_lbfgs_steps_back_from_an_overflow():
    rows = np.linspace(0, 2000, 50)[:, None]
    y = np.exp(rows[:, 0] / 1000)
    mlp = regressor(loss="poisson", solver="lbfgs", hidden_layer_sizes=(), alpha=0, max_iter=200)
    mlp.warm_start, mlp.out_activation_ = True, "exp"
    mlp.coefs_, mlp.intercepts_ = [np.zeros((1, 1))], [np.zeros(1)]
    assert_allclose(mlp.fit(rows, y).predict(rows), y, rtol=1e-3)


@pytest.mark.parametrize("early_stopping", [False, True])
def test_ctrl_c_reaches_the_caller_and_leaves_a_model(early_stopping):
    mlp = regressor(max_iter=10**9, n_iter_no_change=np.inf, early_stopping=early_stopping)
    timer = threading.Timer(0.2, _thread.interrupt_main)
    with pytest.warns(UserWarning, match="interrupted"), pytest.raises(KeyboardInterrupt):
        timer.start()
        mlp.fit(X, VALUES)
    assert mlp.score(X, VALUES) > regressor(max_iter=1).fit(X, VALUES).score(X, VALUES)


def test_ctrl_c_in_lbfgs_keeps_the_best_point(monkeypatch):
    def interrupted(objective, start, **_):
        objective(start), objective(start + 1e3)
        raise KeyboardInterrupt

    mlp = regressor(solver="lbfgs", warm_start=True).fit(X, VALUES)
    expected = mlp.predict(X)
    monkeypatch.setattr("fastfc.sklearn.lbfgs.minimize", interrupted)
    with pytest.warns(UserWarning, match="interrupted"), pytest.raises(KeyboardInterrupt):
        mlp.fit(X, VALUES)
    assert_array_equal(mlp.predict(X), expected)


def test_threads_predict_together_from_weights_just_assigned():
    mlp = regressor().fit(X, VALUES)
    mlp.coefs_ = [2 * layer for layer in mlp.coefs_]
    expected = copy.deepcopy(mlp).predict(X)
    with ThreadPoolExecutor(8) as pool:
        for result in pool.map(mlp.predict, [X] * 200):
            assert_array_equal(result, expected)


def test_assigning_to_a_shallow_copy_leaves_the_original():
    mlp = regressor().fit(X, VALUES)
    expected, twin = mlp.predict(X), copy.copy(mlp)
    twin.coefs_ = [np.zeros((4, 8)), np.zeros((8, 1))]
    assert np.ptp(twin.predict(X)) == 0
    assert_array_equal(mlp.predict(X), expected)


def test_weights_that_make_no_network_are_named():
    mlp = regressor().fit(X, VALUES)
    mlp.coefs_[1] = np.zeros((7, 1))
    with pytest.raises(ValueError, match=r"coefs_.*\(8, 1\), not \(7, 1\)"):
        mlp.predict(X)


def test_a_seed_leaves_numpys_global_generator_alone():
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    regressor(early_stopping=True).fit(X, VALUES)
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


def test_a_fit_on_an_array_forgets_the_columns_of_a_frame():
    mlp = regressor().fit(pd.DataFrame(X, columns=NAMES), VALUES).fit(X[:, :3], VALUES)
    assert mlp.n_features_in_ == 3
    assert not hasattr(mlp, "feature_names_in_")
