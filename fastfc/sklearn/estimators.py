"""`FastFCClassifier` and `FastFCRegressor`: `fastfc.train` as an estimator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fastfc._matrices import is_sparse
from fastfc._typing import Array
from fastfc.api import train
from fastfc.model import Model
from fastfc.tables.containers import as_array, has_categories
from fastfc.training.options import Controls, Recipe


@dataclass(eq=False, repr=False, kw_only=True)
class BaseFastFC(BaseEstimator):
    """The options of `fastfc.train` that say how to learn, with `random_state` for its `seed`."""

    hidden: Sequence[int] | int | str = Recipe.hidden
    activation: str = Recipe.activation
    loss: str = Recipe.loss
    ensemble: int | str = Recipe.ensemble
    optimizer: str = Recipe.optimizer
    momentum: float = Recipe.momentum
    batch_size: int | str = Recipe.batch_size
    learning_rate: float | str = Recipe.learning_rate
    schedule: str = Recipe.schedule
    epochs: int | str = Recipe.epochs
    l2: float | str = Recipe.l2
    clip: float | str | None = Recipe.clip
    dropout: float | str = Recipe.dropout
    hidden_dropout: float = Recipe.hidden_dropout
    validation: Any = Controls.validation
    patience: int | None = Recipe.patience
    callback: Callable[[Model], Any] | None = Controls.callback
    progress: bool | str = False
    time_limit: float | None = Controls.time_limit
    dtype: DTypeLike = Recipe.dtype
    threads: int | str = Controls.threads
    random_state: Any = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on raw rows: frames, missing values and categories need no preparation."""
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        X, options = _table(X), self.get_params(deep=False)
        seed = options.pop("random_state")
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        options |= {"task": self._task(y), "seed": seed}
        self.model_ = train(X, y, sample_weight=sample_weight, **options)
        return self

    @property
    def n_features_in_(self) -> int:
        """The number of columns in training."""
        return len(self._model.predictor.reader.kinds)

    @property
    def feature_names_in_(self) -> Array:
        """The names of those columns, if they came in a frame."""
        if self._model.predictor.reader.names is None:
            raise AttributeError("feature_names_in_ needs a frame in training")
        return np.array(self._model.predictor.reader.names, dtype=object)

    def predict(self, X: Any) -> Array:
        """Return a label or a value for each row, or a row of them if `y` had several columns."""
        return self._model.predict(self._rows(X), self.threads)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @property
    def _model(self) -> Model:
        if "model_" not in vars(self):
            check_is_fitted(self)
        return self.model_

    def _rows(self, X: Any) -> Any:
        """Return rows to predict from. The model itself matches a frame's columns by name."""
        X = _table(X)
        if not hasattr(X, "columns") and X.shape[1] != self.n_features_in_:
            validate_data(self, X, reset=False, skip_check_array=True)
        return X

    def _task(self, y: Any) -> str:
        return "regression"


def _table(X: Any) -> Any:
    """Return a frame as it is, and anything else as rows by columns, as scikit-learn insists."""
    if hasattr(X, "columns"):
        return X
    X = X if is_sparse(X) else as_array(X, "X")
    if X.ndim != 2 or 0 in X.shape or X.dtype.kind == "c":  # callers expect its words for these
        check_array(X, accept_sparse=True, dtype=None, ensure_all_finite=False, input_name="X")
    return X


@dataclass(eq=False, repr=False, kw_only=True)
class FastFCClassifier(ClassifierMixin, BaseFastFC):
    """`fastfc.train` for labels, one or several a row. It takes the options of `train`.

    Attributes:
        model_: the `fastfc.Model`, with its `history`, `save` and `to_onnx`.
    """

    output: str = Recipe.output
    multiclass: str = Recipe.multiclass
    label_smoothing: float | str = Recipe.label_smoothing
    class_weight: Mapping[Any, float] | str | None = Controls.class_weight

    @property
    def classes_(self) -> Any:
        """The labels, in the order of `predict_proba`'s columns."""
        return self._model.classes

    def predict_proba(self, X: Any) -> Array:
        """Return probabilities, with a column for each of `classes_`."""
        return self._model.predict_proba(self._rows(X), self.threads)

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _task(self, y: Any) -> str:
        labels = y.toarray() if is_sparse(y) else as_array(y, "y")
        finite = labels.dtype.kind == "f" and np.isfinite(labels).all()  # or `train` names the row
        if finite and not has_categories(y):
            check_classification_targets(labels)
        if labels.shape[1:] == (1,):
            labels = column_or_1d(labels, warn=True)
        return "multilabel" if labels.ndim == 2 and len(labels) > 1 else "classification"


@dataclass(eq=False, repr=False, kw_only=True)
class FastFCRegressor(RegressorMixin, BaseFastFC):
    """`fastfc.train` for one or more real targets. It takes the options of `train`.

    Attributes:
        model_: the `fastfc.Model`, with its `history`, `save` and `to_onnx`.
    """

    quantile: float = Recipe.quantile

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
