"""scikit-learn's checks of its conventions, on all four estimators."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastfc.sklearn import FastFCClassifier, FastFCRegressor, MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ESTIMATORS = [
    MLPClassifier(),
    MLPRegressor(),
    MLPClassifier(solver="lbfgs", hidden_layer_sizes=10, max_iter=30),
    FastFCClassifier(),
    FastFCRegressor(),
]


def expected_failures(estimator):
    if not type(estimator).__name__.startswith("FastFC"):
        return {}
    reason = "rows are drawn at random in proportion to their weights"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_convention(estimator, check):
    check(estimator)
