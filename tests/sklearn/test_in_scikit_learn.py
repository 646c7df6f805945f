"""All four estimators inside scikit-learn's tools, and the two that wrap `train` on raw frames."""

import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency

import fastfc
from fastfc.sklearn import FastFCClassifier, FastFCRegressor, MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 3))
VALUES = 2 * X[:, 1]
LABELS = np.where(VALUES > 0, "up", "down")
COLUMNS = {
    "size": np.where(RANDOM.random(200) < 0.1, np.nan, X[:, 0]),
    "colour": np.where(VALUES > 0, "red", "blue").tolist(),
}
del RANDOM  # a test that drew from it would depend on the tests before it

MLP_OPTIONS = {"hidden_layer_sizes": 16, "learning_rate_init": 0.03, "random_state": 0}
ESTIMATORS = [
    MLPClassifier(**MLP_OPTIONS),
    MLPRegressor(**MLP_OPTIONS),
    FastFCClassifier(hidden=16),
    FastFCRegressor(hidden=16),
]
every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)


def target(estimator):
    return LABELS if is_classifier(estimator) else VALUES


@every_estimator
def test_grid_search_over_a_pipeline_in_two_processes(estimator):
    name = "alpha" if hasattr(estimator, "alpha") else "l2"
    grid = {f"{type(estimator).__name__.lower()}__{name}": [0.0, 1.0]}
    pipeline = make_pipeline(StandardScaler(), estimator)
    serial, parallel = (
        GridSearchCV(pipeline, grid, cv=2, n_jobs=jobs, error_score="raise").fit(
            X, target(estimator)
        )
        for jobs in (1, 2)
    )
    assert_array_equal(*(search.cv_results_["mean_test_score"] for search in (serial, parallel)))
    assert parallel.best_score_ > 0.9


@every_estimator
def test_permutation_importance_clone_and_pickle(estimator):
    y = target(estimator)
    fitted = clone(estimator).fit(X, y)
    assert permutation_importance(fitted, X, y, random_state=0).importances_mean.argmax() == 1
    for twin in (pickle.loads(pickle.dumps(fitted)), clone(fitted).fit(X, y)):
        assert_array_equal(twin.predict(X), fitted.predict(X))


@every_estimator
@pytest.mark.parametrize("automatic", [False, True])
def test_sample_weights_are_routed(estimator, automatic):
    y, weights = target(estimator), 1 + abs(X[:, 0])
    with config_context(enable_metadata_routing=True, enable_metadata_auto_requests=automatic):
        step = clone(estimator)
        routed = make_pipeline(step if automatic else step.set_fit_request(sample_weight=True))
        routed.fit(X, y, sample_weight=weights)
    method = "predict_proba" if is_classifier(estimator) else "predict"
    direct = clone(estimator).fit(X, y, weights)
    assert_array_equal(getattr(routed, method)(X), getattr(direct, method)(X))


@pytest.mark.parametrize("kind", [FastFCClassifier, FastFCRegressor])
def test_groups_and_weights_are_routed_to_each_fold(kind):
    estimator = kind(epochs=3, validation=0.3)
    y, groups, weights = target(estimator), np.arange(200) // 5, 1 + X[:, 0] ** 2
    with config_context(enable_metadata_routing=True):
        estimator.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        found = cross_validate(
            make_pipeline(estimator),
            X,
            y,
            cv=GroupKFold(2),
            params={"groups": groups, "sample_weight": weights},
            error_score="raise",
            return_estimator=True,
            return_indices=True,
        )
    for pipeline, rows in zip(found["estimator"], found["indices"]["train"], strict=True):
        history = pipeline[-1].model_.history
        given = X[rows], y[rows], weights[rows]
        assert history == clone(estimator).fit(*given, groups=groups[rows]).model_.history
        assert history != clone(estimator).fit(*given).model_.history


@pytest.mark.parametrize("estimator", ESTIMATORS[::2])
def test_calibration(estimator):
    calibrated = CalibratedClassifierCV(estimator, cv=2).fit(X, LABELS)
    assert calibrated.score(X, LABELS) > 0.9
    assert_allclose(calibrated.predict_proba(X).sum(axis=1), 1)


def test_options_are_those_of_train():
    wanted = {name: p.default for name, p in inspect.signature(fastfc.train).parameters.items()}
    ours = FastFCClassifier().get_params() | FastFCRegressor().get_params()
    assert (ours.pop("random_state"), ours.pop("progress")) == (wanted["seed"], False)
    assert ours.items() <= wanted.items()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_raw_frames_give_the_model_of_train(frame):
    rows = frame(COLUMNS)
    fitted = FastFCClassifier(hidden=8, epochs=5, random_state=3).fit(rows, LABELS)
    model = fastfc.train(rows, LABELS, hidden=8, epochs=5, seed=3)
    assert_array_equal(fitted.predict_proba(rows), model.predict_proba(rows))
    assert fitted.feature_names_in_.tolist() == ["size", "colour"]
    assert fitted.classes_.tolist() == ["down", "up"]


@pytest.mark.parametrize("dtype", ["category", "string", object])
def test_cross_validation_on_categories(dtype):
    rows, y = pd.DataFrame(COLUMNS).astype({"colour": dtype}), pd.Series(LABELS, dtype=dtype)
    scores = cross_val_score(FastFCClassifier(hidden=8), rows, y, cv=2, scoring="roc_auc")
    assert scores.min() == 1


def test_the_class_decides_the_task():
    whole = np.rint(X[:, 1]).astype(int) * 7
    assert FastFCClassifier(epochs=1).fit(X, whole).model_.task == "classification"
    assert FastFCRegressor(epochs=1).fit(X, whole).model_.task == "regression"
    assert FastFCClassifier(epochs=1).fit(X, X > 0).predict(X).shape == X.shape
    with pytest.raises(ValueError, match="continuous"):
        FastFCClassifier().fit(X, VALUES)


def test_labels_are_read_as_train_reads_them():
    halves = pd.Series([0.5, 1.5] * 100, dtype="category")
    assert FastFCClassifier(epochs=1).fit(X, halves).classes_.tolist() == [0.5, 1.5]
    gap = pa.table({"y": ["up", None, *LABELS[2:].tolist()]})["y"].dictionary_encode()
    with pytest.raises(ValueError, match=r"y must be present.*row 1"):
        FastFCClassifier().fit(X, gap)


@every_estimator
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_integer_column_labels_are_no_names():
    rows = pd.DataFrame(COLUMNS).set_axis([10, 20], axis=1).astype({20: "category"})
    fitted = FastFCRegressor(epochs=2).fit(pd.DataFrame(COLUMNS), VALUES).fit(rows, VALUES)
    assert fitted.n_features_in_ == 2 and not hasattr(fitted, "feature_names_in_")
    for same in (rows.set_axis([0, 1], axis=1), rows[[20, 10]], rows.to_numpy()):
        assert_array_equal(fitted.predict(same), fitted.predict(rows))


def test_a_refused_fit_leaves_the_estimator_as_it_was():
    estimator, rows = FastFCClassifier(epochs=2), pd.DataFrame(COLUMNS)
    with pytest.raises(ValueError, match="one class"):
        estimator.fit(X, ["up"] * len(X))
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    before = estimator.fit(rows, LABELS).predict_proba(rows)
    with pytest.raises(TypeError, match="string names"):
        estimator.fit(pd.DataFrame(X, columns=["a", 1, 2]), LABELS)
    assert_array_equal(estimator.predict_proba(rows), before)


@pytest.mark.parametrize("labels", [LABELS, pd.Categorical(LABELS), pl.Series(LABELS)])
def test_a_weight_for_a_class_that_a_fold_lacks_is_ignored(labels):
    def fitted(**weights):
        return FastFCClassifier(epochs=2, class_weight=weights).fit(X, labels).predict_proba(X)

    assert_array_equal(fitted(up=3, down=1, level=5), fitted(up=3))
    with pytest.raises(ValueError, match="'upp', which is not a label"):
        fitted(upp=3, down=1)


@every_estimator
def test_one_sample_weight_stands_for_every_row(estimator):
    fits = [clone(estimator).fit(X, target(estimator), own) for own in (2, np.full(len(X), 2.0))]
    method = "predict_proba" if is_classifier(estimator) else "predict"
    assert_array_equal(*(getattr(fitted, method)(X) for fitted in fits))


def test_random_state_may_be_a_generator_or_none():
    def predictions(state):
        return FastFCRegressor(epochs=1, random_state=state).fit(X, VALUES).predict(X)

    assert_array_equal(predictions(np.random.RandomState(1)), predictions(np.random.RandomState(1)))
    assert not np.array_equal(predictions(None), predictions(None))
