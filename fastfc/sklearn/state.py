"""What the solvers see of an MLP: its hyperparameters, its weights and its record of training."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from fastfc._typing import Array

from .hyperparameters import Hyperparameters
from .weights import WeightsMixin

HISTORY = ("loss_", "loss_curve_", "best_loss_", "validation_scores_", "best_validation_score_")


class MLPState(WeightsMixin, Hyperparameters, ABC):
    """The attributes that training reads and writes, and the two questions that it asks."""

    n_iter_: int
    t_: int
    loss_: float
    loss_curve_: list[float]
    best_loss_: Any  # None with early stopping
    validation_scores_: Any  # None without it
    best_validation_score_: Any

    # What the stochastic solvers carry from call to call.
    _epochs_without_gain = 0
    _rate_factor = 1.0  # SGD's present rate, over learning_rate_init
    _rate_settings: tuple[str, float] | None = None  # the schedule and rate behind that factor
    _weight_seen = 0.0  # the total sample weight of all rows so far
    _rows_seen = 0

    def _reset(self, sizes: list[int], dtype: np.dtype, random: np.random.RandomState) -> None:
        """Forget all earlier training, and draw new weights."""
        self._draw_weights(sizes, dtype, random)
        for name in HISTORY:
            vars(self).pop(name, None)
        self.n_iter_ = self.t_ = self._rows_seen = 0
        self._rate_factor, self._weight_seen = 1.0, 0.0

    def _loss_terms(self, Y: Array) -> tuple[float, Array | None]:
        """Return the factor, and each row's addend, that make the engine's loss scikit-learn's."""
        return 1.0, None

    @abstractmethod
    def _validation_score(self, outputs: Array, Y: Array, weights: Array | None) -> float:
        """Return what `score` would, without the checks that cost more than a small epoch."""
