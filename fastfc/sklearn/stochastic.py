"""The "sgd" and "adam" solvers: scikit-learn's shuffles, rate schedules and stopping rules."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split

from fastfc import _validation as checks
from fastfc._typing import Array, Matrix
from fastfc._validation import DivergenceError
from fastfc.engine.network import Network

from .state import MLPState
from .steps import Stepper, step_options

# scikit-learn's adaptive schedule divides the rate at each plateau, and stops at the smallest.
RATE_DIVISOR = 5
SMALLEST_RATE = 1e-6


class StochasticSolver:
    """One call of `fit` or `partial_fit`. What outlasts the call is kept in the estimator."""

    def __init__(
        self,
        mlp: MLPState,
        network: Network,
        examples: tuple[Matrix, Array, Array | None],
        random: Callable[[], np.random.RandomState],
    ) -> None:
        self.mlp, self.network, self.examples, self.random = mlp, network, examples, random
        _, Y, weights = examples
        self.order = np.arange(len(Y)) if weights is None else np.flatnonzero(weights)
        mlp._weight_seen += len(Y) if weights is None else weights.sum()
        mlp._rows_seen += len(self.order)
        self.schedule = mlp.learning_rate if mlp.solver == "sgd" else "constant"
        self._open_history()
        if mlp.early_stopping:
            self._hold_out()

    def run(self, partial: bool) -> str | None:
        """Train, for one epoch if `partial`. Return a warning if training did not converge."""
        mlp = self.mlp
        try:
            stopped = self._run_epochs(1 if partial else mlp.max_iter)
        except DivergenceError:
            if not mlp.early_stopping or mlp.best_validation_score_ == -math.inf:
                raise
            if self.epochs_scored == mlp.n_iter_:
                self._record(math.nan)
            mlp.validation_scores_.append(math.nan)
            rate = mlp.learning_rate_init
            return f"Training diverged at learning_rate_init={rate:g}. Its best epoch is kept."
        finally:
            if mlp.early_stopping:
                self.network.set_parameters(*self.best)
        if stopped or partial:
            return None
        return (
            f"Stochastic Optimizer: Maximum iterations ({mlp.max_iter}) reached and the "
            "optimization hasn't converged yet."
        )

    def _run_epochs(self, epochs: int) -> bool:
        """Take epochs, and tell whether a stopping rule ended them."""
        mlp, (X, Y, weights) = self.mlp, self.examples
        options = step_options(mlp, len(self.order))
        scratch = None if weights is None else weights.copy()
        Y = checks.contiguous(Y, self.network.dtype)
        with self.network.session(X, Y, options, scratch, "auto") as session:
            stepper = Stepper(mlp, session, len(self.order), epochs, weights)
            for _ in range(epochs):
                if mlp.shuffle and len(self.order) > 1:
                    self.random().shuffle(self.order)
                self._record(stepper.epoch(self.order, mlp.learning_rate_init * mlp._rate_factor))
                improved = self._validate(session) if mlp.early_stopping else self._loss_fell()
                mlp._epochs_without_gain = 0 if improved else mlp._epochs_without_gain + 1
                if self.schedule == "invscaling":
                    mlp._rate_factor = (mlp.t_ + 1) ** -float(mlp.power_t)
                if mlp._epochs_without_gain > mlp.n_iter_no_change and self._gives_up():
                    return True
        return False

    def _open_history(self) -> None:
        """Start the history that this way of training keeps, or carry on with an earlier one."""
        mlp, state = self.mlp, self.mlp.__dict__
        mlp.n_iter_ = 0
        state.setdefault("t_", 0)
        state.setdefault("loss_curve_", [])
        if mlp.early_stopping and state.get("validation_scores_") is None:
            state.update(validation_scores_=[], best_validation_score_=-math.inf, best_loss_=None)
            mlp._epochs_without_gain = 0
        elif not mlp.early_stopping and state.get("best_loss_") is None:
            state.update(validation_scores_=None, best_validation_score_=None, best_loss_=math.inf)
            mlp._epochs_without_gain = 0
        settings = self.schedule, mlp.learning_rate_init
        if self.schedule != "invscaling" and settings != mlp._rate_settings:
            mlp._rate_factor = 1.0
        mlp._rate_settings = settings

    def _hold_out(self) -> None:
        """Set the validation rows aside."""
        X, Y, weights = self.examples
        binary = self.mlp.out_activation_ == "logistic" and Y.shape[1] == 1
        self.order, held = train_test_split(
            self.order,
            test_size=self.mlp.validation_fraction,
            random_state=self.random(),
            stratify=Y[self.order].astype(bool) if binary else None,
        )
        if len(held) < 2:
            raise ValueError(
                f"The validation set is too small: validation_fraction="
                f"{self.mlp.validation_fraction} holds out one row, and a score needs two"
            )
        self.held_out = X[held], Y[held], None if weights is None else weights[held]
        self.best, self.epochs_scored = self.network.get_parameters(), 0

    def _record(self, loss: float) -> None:
        mlp = self.mlp
        mlp.n_iter_ += 1
        mlp.t_ += len(self.order)
        mlp.loss_ = loss
        mlp.loss_curve_.append(loss)
        if mlp.verbose:
            print(f"Iteration {mlp.n_iter_}, loss = {loss:.8f}")

    def _loss_fell(self) -> bool:
        mlp, best = self.mlp, self.mlp.best_loss_
        mlp.best_loss_ = min(best, mlp.loss_)
        return mlp.loss_ <= best - mlp.tol

    def _validate(self, session: Any) -> bool:
        """Score the held-out rows, keep the best weights, and tell whether the score rose."""
        mlp, best, (X, Y, weights) = self.mlp, self.mlp.best_validation_score_, self.held_out
        session.publish()
        try:
            score = mlp._validation_score(self.network.predict(X), Y, weights)
        except ValueError:  # the outputs overflow
            session.fail()
        mlp.validation_scores_.append(score)
        self.epochs_scored += 1
        if mlp.verbose:
            print(f"Validation score: {score:f}")
        if score > best:
            mlp.best_validation_score_, self.best = score, self.network.get_parameters()
        return score >= best + mlp.tol

    def _gives_up(self) -> bool:
        """After too many epochs without gain, stop or else lower the rate."""
        mlp = self.mlp
        rate, adapts = mlp.learning_rate_init * mlp._rate_factor, self.schedule == "adaptive"
        stops = not adapts or rate <= SMALLEST_RATE
        if not stops:
            mlp._rate_factor /= RATE_DIVISOR
            mlp._epochs_without_gain = 0
        if mlp.verbose:
            measure = "Validation score" if mlp.early_stopping else "Training loss"
            stopping = "Learning rate too small. Stopping." if adapts else "Stopping."
            print(
                f"{measure} did not improve more than tol={mlp.tol:f} "
                f"for {mlp.n_iter_no_change} consecutive epochs.",
                stopping if stops else f"Setting learning rate to {rate / RATE_DIVISOR:f}",
            )
        return stops
