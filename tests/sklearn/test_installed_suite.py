"""scikit-learn's own tests of its MLPs, as installed, with our classes in place of theirs."""

import pytest
from sklearn.neural_network.tests import test_mlp

import fastfc.sklearn

NEED_PRIVATE_NAMES = {
    "test_gradient",
    "test_learning_rate_warmstart",
    "test_adaptive_learning_rate",
    "test_n_iter_no_change",
    "test_n_iter_no_change_inf",
}
OURS = {name: getattr(fastfc.sklearn, name) for name in ("MLPClassifier", "MLPRegressor")}

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

globals().update(
    (name, test)
    for name, test in vars(test_mlp).items()
    if name.startswith("test_") and name not in NEED_PRIVATE_NAMES
)


@pytest.fixture(autouse=True)
def swap_in_our_classes(monkeypatch, request):
    """Replace the module's names and the tests' parameters. Building an original is an error."""
    parameters = request.node.callspec.params if hasattr(request.node, "callspec") else {}
    for name, ours in OURS.items():
        theirs = getattr(test_mlp, name)
        monkeypatch.setattr(test_mlp, name, ours)
        monkeypatch.setattr(theirs, "__init__", None)
        for key, value in parameters.items():
            if value is theirs:
                monkeypatch.setitem(parameters, key, ours)


@pytest.fixture
def global_random_seed():
    return 42  # as in scikit-learn's own runs
