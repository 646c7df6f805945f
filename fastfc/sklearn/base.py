"""What the two MLPs share: the course of a call to `fit`, `partial_fit` or `predict`."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from fastfc._typing import Array
from fastfc._validation import DivergenceError

from . import inputs, lbfgs
from .parameters import Parameters
from .stochastic import Descent
from .weights import Weights

RECORDS = ("loss_", "loss_curve_", "best_loss_", "validation_scores_", "best_validation_score_")


class BaseMLP(Weights, BaseEstimator, Parameters, ABC):
    """A multi-layer perceptron with scikit-learn's interface and results."""

    _numeric_targets: bool
    n_iter_: int
    t_: int
    loss_: float
    loss_curve_: list[float]
    best_loss_: Any
    validation_scores_: Any
    best_validation_score_: Any

    # What the stochastic solvers carry from call to call.
    _stalled = 0  # epochs without gain
    _decay = 1.0  # SGD's rate, over learning_rate_init
    _pace: tuple[str, float] | None = None  # the schedule and the rate that this decay belongs to
    _weight_seen = (0.0, 0)  # the total weight of the rows so far, and their number

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train from new weights or, with `warm_start`, from the present ones."""
        return self._train(X, y, sample_weight, partial=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _is_stochastic(self) -> bool:
        if self.solver == "lbfgs":
            raise AttributeError("partial_fit needs solver='sgd' or 'adam', not 'lbfgs'")
        return True

    def _train(
        self, X: Any, y: Any, sample_weight: Any, partial: bool, classes: Any = None
    ) -> Self:
        """Train. An error leaves the estimator as it was, and Ctrl-C keeps the progress."""
        self._check_parameters()
        if partial and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True")
        before = vars(self).copy()
        lists = [before.get(name) or [] for name in ("loss_curve_", "validation_scores_")]
        lengths = list(map(len, lists))
        try:
            warning = self._solve(X, y, sample_weight, partial, classes)
        except KeyboardInterrupt:
            self._write_back()
            warnings.warn("Training interrupted by user.", stacklevel=3)
            raise
        except Exception as error:
            self.__dict__ = before
            for records, length in zip(lists, lengths, strict=True):
                del records[length:]
            if isinstance(error, DivergenceError):
                raise DivergenceError(self._why_diverged()) from None
            raise
        self._write_back()
        if warning:
            warnings.warn(warning, ConvergenceWarning, stacklevel=3)
        return self

    def _solve(self, X: Any, y: Any, sample_weight: Any, partial: bool, classes: Any) -> str | None:
        fresh = not (self.__sklearn_is_fitted__() and (partial or self.warm_start))
        X, y = inputs.examples(self, X, y, reset=fresh, numeric=self._numeric_targets)
        Y = self._encode(y, fresh, partial, classes)
        examples = X, Y, inputs.row_weights(sample_weight, len(Y))
        random = _on_demand(self.random_state)
        if fresh:
            self._start([X.shape[1], *self._hidden_sizes(), Y.shape[1]], X.dtype, random())
        elif not partial:
            self._decay = 1.0
        network = self._current_network(keep_optimizer=fresh or partial)
        self.n_layers_, self.n_outputs_ = len(network.sizes), network.sizes[-1]
        if Y.shape[1] != self.n_outputs_:
            raise ValueError(f"y needs {Y.shape[1]} outputs, but the model has {self.n_outputs_}")
        if self.solver == "lbfgs":
            return lbfgs.solve(self, network, *examples)
        return Descent(self, network, examples, random).run(partial)

    def _start(self, sizes: list[int], dtype: np.dtype, random: np.random.RandomState) -> None:
        """Forget all earlier training."""
        self._draw_weights(sizes, dtype, random)
        for name in RECORDS:
            self.__dict__.pop(name, None)
        self.n_iter_, self.t_, self._decay, self._weight_seen = 0, 0, 1.0, (0.0, 0)

    def _why_diverged(self) -> str:
        rate = f"Training diverged at learning_rate_init={self.learning_rate_init:g}: lower it. "
        return ("" if self.solver == "lbfgs" else rate) + (  # scikit-learn's tests match the rest
            "Solver produced non-finite parameter weights. The input data may contain large "
            "values and need to be preprocessed."
        )

    def _outputs(self, X: Any) -> Array:
        """Return the output activations, in the wider of the input's type and the weights'."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        network, rows = self._current_network(), inputs.plain_rows(self, X)
        if rows is None:
            rows = inputs.checked_rows(self, X)
        try:
            outputs = network.predict(rows)
        except ValueError:
            inputs.checked_rows(self, X)  # for NaN and infinity, callers expect its words
            raise
        return outputs.astype(np.promote_types(rows.dtype, outputs.dtype), copy=False)

    def _loss_terms(self, Y: Array) -> tuple[float, Array | None]:
        """Return the factor, and each row's addend, that make the engine's loss scikit-learn's."""
        return 1.0, None

    @abstractmethod
    def _encode(self, y: Any, fresh: bool, partial: bool, classes: Any) -> Array:
        """Return the network's targets. If `fresh`, first learn what its outputs are."""

    @abstractmethod
    def _validation_score(self, outputs: Array, Y: Array, weights: Array | None) -> float:
        """Return what `score` would, without the checks that cost more than a small epoch."""


def _on_demand(seed: Any) -> Callable[[], np.random.RandomState]:
    """Put off seeding, which is slow, and which training on a single row never needs."""
    made: list[np.random.RandomState] = []

    def random() -> np.random.RandomState:
        if not made:
            made.append(check_random_state(seed))
        return made[0]

    return random
