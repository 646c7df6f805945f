"""What the two MLPs share: the course of a call to `fit`, `partial_fit` or `predict`."""

import warnings
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.validation import check_is_fitted

from fastfc._typing import Array
from fastfc._validation import DivergenceError

from . import inputs, lbfgs
from .state import MLPState
from .stochastic import StochasticSolver


class BaseMLP(MLPState, AutoRequestMixin, BaseEstimator):
    """A multi-layer perceptron with scikit-learn's interface and results."""

    _numeric_targets: bool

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
        curves = [before.get(name) or [] for name in ("loss_curve_", "validation_scores_")]
        lengths = list(map(len, curves))
        try:
            warning = self._solve(X, y, sample_weight, partial, classes)
        except KeyboardInterrupt:
            self._write_back()
            warnings.warn("Training interrupted by user.", stacklevel=3)
            raise
        except Exception as error:
            self.__dict__ = before
            for curve, length in zip(curves, lengths, strict=True):
                del curve[length:]
            if isinstance(error, DivergenceError):
                raise DivergenceError(self._why_diverged()) from None
            raise
        self._write_back()
        if warning:
            warnings.warn(warning, ConvergenceWarning, stacklevel=3)
        return self

    def _solve(self, X: Any, y: Any, sample_weight: Any, partial: bool, classes: Any) -> str | None:
        """Check the rows and run the solver. Return a warning if it did not converge."""
        fresh = not (self.__sklearn_is_fitted__() and (partial or self.warm_start))
        X, y = inputs.examples(self, X, y, reset=fresh, numeric=self._numeric_targets)
        Y = self._encode(y, fresh, partial, classes)
        examples = X, Y, inputs.row_weights(sample_weight, len(Y))
        random = _lazy_random_state(self.random_state)
        if fresh:
            self._reset([X.shape[1], *self._hidden_sizes(), Y.shape[1]], X.dtype, random())
        elif not partial:
            self._rate_factor = 1.0
        network = self._current_network(keep_optimizer=fresh or partial)
        self.n_layers_, self.n_outputs_ = len(network.sizes), network.sizes[-1]
        if Y.shape[1] != self.n_outputs_:
            raise ValueError(f"y needs {Y.shape[1]} outputs, but the model has {self.n_outputs_}")
        if self.solver == "lbfgs":
            return lbfgs.solve(self, network, *examples)
        return StochasticSolver(self, network, examples, random).run(partial)

    def _why_diverged(self) -> str:
        advice = (  # scikit-learn's tests look for these words
            "Solver produced non-finite parameter weights. The input data may contain large "
            "values and need to be preprocessed."
        )
        if self.solver == "lbfgs":
            return advice
        rate = self.learning_rate_init
        return f"Training diverged at learning_rate_init={rate:g}: lower it. {advice}"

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

    @abstractmethod
    def _encode(self, y: Any, fresh: bool, partial: bool, classes: Any) -> Array:
        """Return the network's targets. If `fresh`, first learn what its outputs are."""


def _lazy_random_state(seed: Any) -> Callable[[], np.random.RandomState]:
    """Put off seeding, which is slow, and which training on a single row never needs."""
    made: list[np.random.RandomState] = []

    def random() -> np.random.RandomState:
        if not made:
            made.append(check_random_state(seed))
        return made[0]

    return random
