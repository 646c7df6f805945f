"""`MLPClassifier` and `MLPRegressor`: their targets and their predictions."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from scipy.special import xlogy
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import unique_labels

from fastfc import _validation as checks
from fastfc._typing import Array

from .base import BaseMLP
from .hyperparameters import RegressorHyperparameters


class MLPClassifier(ClassifierMixin, BaseMLP):
    """A replacement for `sklearn.neural_network.MLPClassifier`.

    It has the same parameters, methods and fitted attributes, and the same `random_state` gives
    the same model. docs/migration.md lists the differences.
    """

    loss = "log_loss"
    classes_: Array
    _numeric_targets = False
    _sparse_labels: Any = None  # the sparse type that several labels a row came in

    @available_if(BaseMLP._is_stochastic)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Make one pass over these rows. The first call needs all the `classes` there will be."""
        return self._train(X, y, sample_weight, partial=True, classes=classes)

    def predict(self, X: Any) -> Any:
        """Return a label for each row or, with several labels a row, a matrix of 0 and 1."""
        outputs = self._outputs(X)
        if self.out_activation_ == "softmax":
            return self.classes_[outputs.argmax(axis=1)]
        if outputs.shape[1] == 1:
            return self.classes_.take(outputs[:, 0] > 0.5, mode="clip")  # there may be one class
        labels = (outputs > 0.5).astype(int)
        return self._sparse_labels(labels) if self._sparse_labels else labels

    def predict_proba(self, X: Any) -> Array:
        """Return probabilities, with a column for each of `classes_`."""
        outputs = self._outputs(X)
        return np.concatenate([1 - outputs, outputs], axis=1) if outputs.shape[1] == 1 else outputs

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _encode(self, y: Any, fresh: bool, partial: bool, classes: Any) -> Array:
        if partial:
            self._declare(classes)
        elif fresh:
            self.classes_ = _labels_in(y)
        elif not np.array_equal(found := _labels_in(y), self.classes_):
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as in the previous "
                f"call to fit. Previously got {self.classes_}, `y` has {found}"
            )
        if fresh:
            many = y.ndim == 1 and len(self.classes_) > 2
            self.out_activation_ = "softmax" if many else "logistic"
            self._sparse_labels = type(y) if issparse(y) else None
        return self._one_hot(y) if y.ndim == 1 else self._indicators(y)

    def _declare(self, classes: Any) -> None:
        if not hasattr(self, "classes_"):
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            self.classes_ = unique_labels(classes)
        elif classes is not None and set(classes) != set(self.classes_.tolist()):
            raise ValueError(
                f"`classes={classes!r}` is not the same as on last call to partial_fit, "
                f"was: {self.classes_!r}"
            )

    def _one_hot(self, y: Array) -> Array:
        """Return a column for each class, or for the second alone if there are two."""
        classes = self.classes_
        try:
            positions = classes.searchsorted(y)
            known = classes.take(positions, mode="clip") == y
        except TypeError:  # text against numbers
            known = np.zeros(len(y), bool)
        if not known.all():
            raise ValueError(
                f"`y` has classes not in `self.classes_`: row {known.argmin()} is "
                f"{y.item(known.argmin())!r}, and the classes are {classes}"
            )
        if len(classes) <= 2:
            return positions[:, None]
        if self.out_activation_ != "softmax":
            raise ValueError("y has one label a row, but the model was trained on several")
        return positions[:, None] == np.arange(len(classes))

    def _indicators(self, y: Any) -> Array:
        if self.out_activation_ == "softmax" or y.shape[1] != len(self.classes_):
            raise ValueError(
                f"y has {y.shape[1]} columns, but the model was not fitted with multilabel input "
                f"of that width: its classes are {self.classes_}"
            )
        Y = y.toarray() if issparse(y) else y
        checks.every_row("y of several columns", (Y == 0) | (Y == 1), "hold only 0 and 1")
        return Y

    def _validation_score(self, outputs: Array, Y: Array, weights: Array | None) -> float:
        if self.out_activation_ == "softmax":
            right = outputs.argmax(axis=1) == Y.argmax(axis=1)
        else:
            right = ((outputs > 0.5) == Y).all(axis=1) | (len(self.classes_) == 1)
        return float(np.average(right, weights=weights))


def _labels_in(y: Any) -> Array:
    """Return the classes in y or, if it has a column for each label, the columns' numbers."""
    if y.ndim == 2:
        return np.arange(y.shape[1])
    if y.dtype.kind in "biuU":  # always labels, so scikit-learn's slow look at them can be spared
        return np.array(list(np.unique(y)))  # text gets the width of the longest label
    return unique_labels(y)


@dataclass(eq=False, repr=False)
class MLPRegressor(RegressorMixin, BaseMLP, RegressorHyperparameters):
    """A replacement for `sklearn.neural_network.MLPRegressor`.

    It has the same parameters, methods and fitted attributes, and the same `random_state` gives
    the same model. docs/migration.md lists the differences.
    """

    _numeric_targets = True

    @available_if(BaseMLP._is_stochastic)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Make one pass over these rows."""
        return self._train(X, y, sample_weight, partial=True)

    def predict(self, X: Any) -> Array:
        """Return a value for each row, or a row of values if there are several targets."""
        outputs = self._outputs(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def _check_parameters(self) -> None:
        super()._check_parameters()
        checks.choice("loss", self.loss, ("squared_error", "poisson"))

    def _encode(self, y: Any, fresh: bool, partial: bool, classes: Any) -> Array:
        if fresh:
            self.out_activation_ = "exp" if self.loss == "poisson" else "identity"
        Y = checks.numbers("y", y.toarray() if issparse(y) else y).reshape(y.shape[0], -1)
        if self.out_activation_ == "exp":
            checks.every_row("y", Y >= 0, "be zero or more for the Poisson loss")
        return Y

    def _loss_terms(self, Y: Array) -> tuple[float, Array | None]:
        if self.out_activation_ == "identity":
            return 1 / Y.shape[1], None
        Y = Y.astype(float)
        return 1.0, (xlogy(Y, Y) - Y).sum(axis=1)  # so that a perfect fit has no loss

    def _validation_score(self, outputs: Array, Y: Array, weights: Array | None) -> float:
        weights = np.full(len(Y), 1 / len(Y)) if weights is None else weights / weights.sum()
        with np.errstate(all="ignore"):
            mean = Y[0] + weights @ np.subtract(Y, Y[0], dtype=float)  # exact for a constant
            spread = weights @ (Y - mean) ** 2
            error = weights @ np.subtract(Y, outputs, dtype=float) ** 2
            return float(np.where(spread > 0, 1 - error / spread, error == 0).mean())
