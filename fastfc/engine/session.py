"""Training on one set of rows, which can pause anywhere without changing a bit."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from fastfc._typing import Array, Matrix
from fastfc._validation import DivergenceError

from .inputs import check_finite
from .options import OPTIMIZERS, Options

Examples = tuple[Matrix, Array, Array | None]  # checked rows, targets and sample weights


class NetworkState(NamedTuple):
    """What training changes. Its arrays are never written, so any thread may read them."""

    parameters: Array  # flat, in the engine's own layout
    moments: tuple[Array, ...] = ()  # the optimizer's, in the same layout
    steps: int = 0  # taken with this optimizer
    rows: int = 0  # ever seen: numbers the dropout masks

    def for_optimizer(self, optimizer: str) -> NetworkState:
        """Return this state, with fresh moments if they were another optimizer's."""
        count = OPTIMIZERS[optimizer].moments
        if count == len(self.moments):
            return self
        moments = tuple(np.zeros_like(self.parameters) for _ in range(count))
        return NetworkState(self.parameters, moments, 0, self.rows)


class Session(ABC):
    """Trains a private copy of a network's state. `Network.session` opens one."""

    def __init__(
        self, examples: Examples, options: Options, publish: Callable[[NetworkState], None]
    ) -> None:
        self.X, self.Y, self.weights = examples
        self.options, self._publish = options, publish
        self.step = self.steps = 0  # taken and loaded
        self.span = (0.0, 1.0)

    def load(
        self, order: ArrayLike, span: tuple[float, float] = (0.0, 1.0), *, copy: bool = True
    ) -> None:
        """Set the rows to visit next: an epoch of row numbers, or a matrix of several epochs.

        `span` is the part of the schedule that these steps cover. Without `copy`, the caller must
        leave `order` as it is until the next load.
        """
        order = np.array(order, ndmin=2, copy=None)
        if order.dtype.kind not in "iu" or order.ndim > 2:
            raise TypeError(f"order must be row numbers, not {order.dtype} of shape {order.shape}")
        self._load(order.astype(np.int64, order="C", copy=copy or not order.flags.aligned))
        self.step, self.span = 0, span
        self.steps = len(order) * -(-order.shape[1] // self.options.batch_size)

    def advance(self, steps: int | None = None) -> float:
        """Take `steps` of the loaded steps, or all that are left. Return their rows' total loss."""
        left = self.steps - self.step
        loss = self._advance(left if steps is None else min(steps, left))
        if not math.isfinite(loss):
            self.fail()
        return loss

    def publish(self) -> None:
        """Give the network the state reached so far. Training can go on."""
        self._publish(self.checked(self._snapshot()))

    def checked(self, state: NetworkState) -> NetworkState:
        """Return `state` if it is finite."""
        if not all(np.isfinite(array).all() for array in (state.parameters, *state.moments)):
            self.fail()
        return state

    def fail(self) -> NoReturn:
        """Raise the error that explains a loss or a weight that is not finite."""
        check_finite("X", self.X, self.Y.dtype)
        raise DivergenceError(
            f"training diverged at learning_rate={self.options.learning_rate:g}: "
            "lower the rate, or set clip"
        )

    def finish(self) -> NetworkState:
        """End the session, and return the state reached."""
        return self._snapshot()

    @abstractmethod
    def _load(self, order: Array) -> None: ...

    @abstractmethod
    def _advance(self, steps: int) -> float: ...

    @abstractmethod
    def _snapshot(self) -> NetworkState: ...
