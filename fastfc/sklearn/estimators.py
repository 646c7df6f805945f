"""`FastFCClassifier` and `FastFCRegressor`: `fastfc.train` as an estimator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fastfc._matrices import is_sparse
from fastfc._typing import Array
from fastfc.api import train
from fastfc.model import Model
from fastfc.tables.containers import as_array, frame_columns, has_categories, is_frame
from fastfc.training.options import Controls, Recipe


@dataclass(eq=False, repr=False, kw_only=True)
class BaseFastFC(AutoRequestMixin, BaseEstimator):
    """The options of `fastfc.train` that say how to learn, with `random_state` for its `seed`."""

    hidden: Sequence[int] | int | str = Recipe.hidden
    categorical: Sequence[str | int] = Controls.categorical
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

    # As with scikit-learn's splitters, groups that are routed arrive without being requested.
    __metadata_request__fit: ClassVar = {"groups": True}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train on raw rows: frames, missing values and categories need no preparation.

        Rows with the same value in `groups` are never split between training and held-out rows.
        """
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        X, options = _table(X), self.get_params(deep=False)
        seed = options.pop("random_state")
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        if isinstance(sample_weight, Real):
            sample_weight = np.full(X.shape[0], sample_weight)
        options |= {"seed": seed, **self._target_options(y)}
        validate_data(BaseEstimator(), X, skip_check_array=True)  # a refusal must change nothing
        self.model_ = train(X, y, sample_weight=sample_weight, groups=groups, **options)
        validate_data(self, X, skip_check_array=True)  # sets n_features_in_ and feature_names_in_
        return self

    def predict(self, X: Any) -> Array:
        """Return a label or a value for each row, or a row of them if `y` had several columns."""
        return self._model.predict(self._rows(X), self.threads)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the mean size of its contributions, as in `Model.importances`."""
        return np.array(list(self._model.importances.values()))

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
        """Return rows to predict from, once their columns have passed scikit-learn's checks."""
        names, X = self._model.predictor.reader.names, _table(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        if names and is_frame(X) and not hasattr(self, "feature_names_in_"):
            labels, columns = frame_columns(X, "X")
            if set(map(str, labels)) != set(names):  # labels that are not text are no names
                return dict(zip(names, columns, strict=True))
        return X

    def _target_options(self, y: Any) -> dict[str, Any]:
        return {"task": "regression"}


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

    def _target_options(self, y: Any) -> dict[str, Any]:
        labels = y.toarray() if is_sparse(y) else as_array(y, "y")
        finite = labels.dtype.kind == "f" and np.isfinite(labels).all()  # or `train` names the row
        if finite and not has_categories(y):
            check_classification_targets(labels)
        if labels.shape[1:] == (1,):
            labels = column_or_1d(labels, warn=True)
        if labels.ndim == 2 and len(labels) > 1:
            return {"task": "multilabel"}
        return {"task": "classification", "class_weight": _of_present(self.class_weight, labels)}


def _of_present(class_weight: Any, labels: Array) -> Any:
    """Drop the weights of classes that a fold lacks, if each class that it has is given one.

    Otherwise an unknown key may be a misspelt label, and `train` refuses it.
    """
    if not isinstance(class_weight, Mapping):
        return class_weight
    present = set(labels.ravel())
    if not present <= class_weight.keys():
        return class_weight
    return {label: weight for label, weight in class_weight.items() if label in present}


@dataclass(eq=False, repr=False, kw_only=True)
class FastFCRegressor(RegressorMixin, BaseFastFC):
    """`fastfc.train` for one or more real targets. It takes the options of `train`.

    Attributes:
        model_: the `fastfc.Model`, with its `history`, `save` and `to_onnx`.
    """

    quantile: float | Sequence[float] = Recipe.quantile
    power: float = Recipe.power

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
