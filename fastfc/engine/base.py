"""What the engine and the reference have in common: arguments, state and epochs, no arithmetic."""

import math
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastfc import _validation as checks
from fastfc import losses, storage
from fastfc._typing import Array, Matrix

from . import saving
from .epochs import Monitor, run_epochs
from .inputs import check_finite, check_inputs
from .options import (
    ACTIVATIONS,
    DEFAULT_POWER,
    DEFAULT_QUANTILE,
    OPTIMIZERS,
    Options,
    cached_options,
    check_power,
    check_quantile,
    layer_sizes,
)
from .session import Examples, NetworkState, Session
from .threads import check_threads

Parameters = tuple[list[Array], list[Array]]

DEFINITION = "sizes", "activation", "output", "loss", "dtype", "quantile", "power"
SUM_TOLERANCE = 1e-3  # on targets that must sum to 1, which may have been rounded


class BaseNetwork(ABC):
    """A fully connected network that takes numbers as they are and does what it is told.

    Args:
        sizes: `(inputs, *hidden, outputs)`. Two entries make a linear model.
        activation: of the hidden units: sigmoid, tanh, relu, leaky_relu, silu or identity.
        output: sigmoid, softmax or identity.
        loss: squared or cross_entropy; for identity, squared, absolute, quantile, poisson or
            tweedie (the last two predict `exp(z)`). "auto" is cross-entropy for softmax,
            otherwise squared.
        dtype: float64 or float32, for weights and all arithmetic.
        seed: decides the starting weights, drawn from N(0, 1 / fan_in), the shuffles and dropout.
        quantile: the level of the quantile loss, or a level for each output.
        power: of the Tweedie loss, from 1 (Poisson) to 2 (gamma).
        parameters: `(weights, biases)` to start from, in place of drawn ones.
    """

    engine = "native"  # as a file names it

    def __init__(
        self,
        sizes: Sequence[int],
        activation: str = "sigmoid",
        output: str = "sigmoid",
        loss: str = "auto",
        dtype: DTypeLike = "float64",
        seed: int = 0,
        *,
        quantile: float | Sequence[float] = DEFAULT_QUANTILE,
        power: float = DEFAULT_POWER,
        parameters: tuple[Sequence[ArrayLike], Sequence[ArrayLike]] | None = None,
    ) -> None:
        self._define(sizes, activation, output, loss, dtype, quantile, power)
        self.random = np.random.default_rng(checks.integer("seed", seed, 0, math.inf))
        self._mask_seed = int(self.random.integers(2**32))
        if parameters is None:
            shapes = list(pairwise(self.sizes))
            weights = [self.random.normal(0, shape[0] ** -0.5, shape) for shape in shapes]
            self._state = NetworkState(
                self._pack(weights, [np.zeros(shape[1]) for shape in shapes])
            )
        elif isinstance(parameters, (tuple, list)) and len(parameters) == 2:
            self._state = NetworkState(self._checked_pack(*parameters))
        else:
            raise TypeError("parameters must be a pair (weights, biases)")

    def _define(
        self,
        sizes: Sequence[int],
        activation: str,
        output: str,
        loss: str,
        dtype: DTypeLike,
        quantile: float | Sequence[float],
        power: float,
    ) -> None:
        self.sizes = layer_sizes(sizes)
        self.activation = checks.choice("activation", activation, ACTIVATIONS)
        self._loss = losses.find(output, loss)
        self.output, self.loss = self._loss.output, self._loss.name
        if self._loss.sums_to_one and self.sizes[-1] < 2:
            raise ValueError(f"output={output!r} needs two or more outputs in sizes; use 'sigmoid'")
        self.dtype = checks.float_type(dtype)
        self.quantile, self.power = check_quantile(quantile), check_power(power)
        for name, default in ("quantile", DEFAULT_QUANTILE), ("power", DEFAULT_POWER):
            if getattr(self, name) != default and self._loss.parameter != name:
                user = next(loss.name for loss in losses.LOSSES if loss.parameter == name)
                raise ValueError(f"{name} needs loss={user!r}, not {self.loss!r}")
        if isinstance(self.quantile, tuple) and len(self.quantile) != self.sizes[-1]:
            raise ValueError(
                f"quantile must be one level, or one for each output: {self.sizes[-1]}"
            )
        self.history: dict[str, list[float]] = {}
        self._training = threading.Lock()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in DEFINITION and hasattr(self, name):  # the kernels' layout depends on it
            raise AttributeError(f"a network's {name} cannot be changed: make a new network")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return (
            f"Network({self.sizes}, activation={self.activation!r}, output={self.output!r}, "
            f"loss={self.loss!r}, dtype={self.dtype.name!r})"
        )

    @property
    def revision(self) -> object:
        """A token that is another object after any change to the parameters."""
        return self._state

    def get_parameters(self) -> Parameters:
        """Return copies of the weights, each of shape (fan_in, fan_out), and of the biases."""
        return self._unpack(self._state.parameters)

    def set_parameters(self, weights: Sequence[ArrayLike], biases: Sequence[ArrayLike]) -> None:
        """Copy in weights and biases, shaped as `get_parameters` returns them."""
        parameters = self._checked_pack(weights, biases)
        self._claim()
        try:
            self._state = self._state._replace(parameters=parameters)
        finally:
            self._training.release()

    def fit(
        self,
        X: Any,
        Y: ArrayLike,
        epochs: int = 1,
        learning_rate: float = 0.01,
        batch_size: int = 1,
        optimizer: str = "sgd",
        l2: float = 0.0,
        clip: float | None = None,
        schedule: str = "constant",
        sample_weight: ArrayLike | None = None,
        shuffle: bool = True,
        threads: int | str = "auto",
        *,
        steps: int | None = None,
        label_smoothing: float = 0.0,
        monitor: tuple[Any, ArrayLike] | bool | None = None,
        monitor_every: int | None = None,
        **options: Any,
    ) -> Self:
        """Train from the present state. An error leaves that state; Ctrl-C keeps the progress.

        Args:
            X: an array or a SciPy sparse matrix of shape (rows, inputs).
            Y: the targets, of shape (rows, outputs).
            epochs: passes over the rows.
            learning_rate: the rate at the first step.
            batch_size: rows in a step, which follows their mean gradient.
            optimizer: sgd, momentum or adam, as in PyTorch.
            l2: adds `l2 / 2 * |W|^2` to the loss. Biases are not penalised.
            clip: bounds the norm of each row's gradient, before its sample weight.
            schedule: constant, or linear or cosine down to zero over this call.
            sample_weight: scaled to mean 1. A row of weight zero is left out.
            shuffle: whether each epoch visits the rows in a new order.
            threads: a number or "auto". The result does not depend on it.
            steps: take exactly this many steps, in place of `epochs`.
            label_smoothing: moves each target this share of the way to the mean target.
            monitor: test rows `(X, Y)`, or True for the training rows alone. Their loss and
                error rate go to `history`, from step 0.
            monitor_every: steps between records; one epoch by default.
            options: `momentum` (0.9) and `nesterov` (False); Adam's `betas` (0.9, 0.999) and
                `epsilon` (1e-8); `weight_decay` (0), decoupled as in AdamW; `dropout` (0), the
                share of inputs dropped at each step, and `hidden_dropout` (0), of hidden units.
        """
        settings = cached_options(
            learning_rate, batch_size, optimizer, l2=l2, clip=clip, schedule=schedule, **options
        )
        epochs, shuffle = checks.integer("epochs", epochs), checks.flag("shuffle", shuffle)
        X, Y, weights = self._examples(X, Y, sample_weight)
        rows = np.arange(len(Y)) if weights is None else np.flatnonzero(weights)
        per_epoch = -(-len(rows) // settings.batch_size)
        steps = epochs * per_epoch if steps is None else checks.integer("steps", steps)
        every = (
            per_epoch if monitor_every is None else checks.integer("monitor_every", monitor_every)
        )
        recorder = None
        if sets := self._monitored((X, Y, weights), monitor):
            recorder = Monitor(partial(self.evaluate, threads=threads), sets, every)
        if checks.number("label_smoothing", label_smoothing, below=1):
            mean = np.average(Y, axis=0, weights=np.ones(len(Y)) if weights is None else weights)
            Y = ((1 - label_smoothing) * Y + label_smoothing * mean).astype(self.dtype)
        with self._session((X, Y, weights), settings, threads, draws=shuffle) as session:
            self.history = recorder.history if recorder else {}
            run_epochs(session, rows, steps, self.random if shuffle else None, recorder)
        return self

    def session(
        self,
        X: Any,
        Y: ArrayLike,
        options: Options,
        sample_weight: ArrayLike | None = None,
        threads: int | str = 1,
    ) -> AbstractContextManager[Session]:
        """Open a `Session` in a `with` block, to choose the rows and the pauses yourself.

        Sample weights are used as they are. The network takes the result when the block ends.
        """
        X, Y, _ = self._examples(X, Y, None)
        weights = None if sample_weight is None else checks.sample_weights(sample_weight, len(Y))
        return self._session((X, Y, weights), options, threads)

    @abstractmethod
    def predict(self, X: Any, threads: int | str = "auto") -> Array:
        """Return the output activations, of shape (rows, outputs)."""

    def scores(self, X: Any, threads: int | str = "auto") -> Array:
        """Return the last layer's sums, of shape (rows, outputs), before their inverse link."""
        check_threads(threads)
        return self._scores(self._inputs(X), threads)

    def activations(self, X: Any, threads: int | str = "auto") -> list[Array]:
        """Return each layer's outputs, of shape (rows, units). The last are `predict`'s."""
        check_threads(threads)
        return self._activations(self._inputs(X), threads)

    def backpropagate(
        self, X: Any, directions: ArrayLike, baseline: Any = None, threads: int | str = "auto"
    ) -> Array:
        """Return the derivatives of `directions[row] @ scores[row]` by the first layer's sums.

        The result has shape (rows, sizes[1]). Given a `baseline`, which is one row of inputs, each
        hidden unit's slope is that of its secant from the baseline (DeepLIFT's rescale rule). The
        result times the change in the first layer's sums is then exactly the change in the product.
        """
        check_threads(threads)
        X = self._inputs(X)
        shape = X.shape[0], self.sizes[-1]
        directions = checks.targets(directions, shape, self.dtype, "directions")
        if baseline is not None:
            baseline = check_inputs(baseline, self.sizes[0], self.dtype, "baseline")
            if baseline.shape[0] != 1:
                raise ValueError(f"baseline must be one row, not {baseline.shape[0]}")
            check_finite("baseline", baseline, self.dtype)
        return self._first_deltas(X, directions, baseline, threads)

    def input_gradients(self, X: Any, threads: int | str = "auto") -> Array:
        """Return the derivatives of `predict` by the inputs, of shape (rows, inputs, outputs)."""
        X = self._inputs(X)
        outputs = self.predict(X, threads)
        # The last step back, through the first layer's weights, is a linear network.
        weights = self.get_parameters()[0][0].T
        parameters = [weights], [np.zeros(self.sizes[0])]
        back = type(self)(weights.shape, output="identity", dtype=self.dtype, parameters=parameters)
        gradients = np.empty((len(outputs), self.sizes[0], self.sizes[-1]), self.dtype)
        for output in range(self.sizes[-1]):
            directions = self._loss.link.gradient(outputs, output)
            deltas = self.backpropagate(X, directions, threads=threads)
            gradients[:, :, output] = back.predict(deltas, threads)
        return gradients

    def evaluate(
        self,
        X: Any,
        Y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        threads: int | str = "auto",
    ) -> dict[str, float]:
        """Return the mean "loss" and, unless the output is identity, the "error" rate.

        If each row of Y sums to 1, the largest output wins. Otherwise each decides at 0.5.
        """
        check_threads(threads)
        X, Y, weights = self._examples(X, Y, sample_weight)
        outputs, row_losses = self._infer(X, Y, threads)
        scores = {"loss": row_losses}
        if self.output != "identity":
            exclusive = Y.shape[1] > 1 and bool(_sums_to_one(Y).all())
            scores["error"] = mistakes(outputs, Y, exclusive)
        return {name: float(np.average(rows, weights=weights)) for name, rows in scores.items()}

    def gradients(self, X: Any, Y: ArrayLike, sample_weight: ArrayLike | None = None) -> Parameters:
        """Return the gradients of the mean loss, shaped as `get_parameters` returns them."""
        return self.loss_and_gradients(X, Y, sample_weight)[1]

    def loss_and_gradients(
        self, X: Any, Y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> tuple[float, Parameters]:
        """Return the mean loss and its gradients, from one pass."""
        examples = self._examples(X, Y, sample_weight)
        loss, gradients = self._loss_and_gradients(*examples, self._state.parameters)
        if not (math.isfinite(loss) and np.isfinite(gradients).all()):
            self._overflow(examples[0])
        return loss / _counted_rows(examples), self._unpack(gradients)

    def objective(
        self, X: Any, Y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Callable[[list[Array], list[Array]], tuple[float, Parameters]]:
        """Return `loss_and_gradients` on these rows, as a function of any weights and biases.

        It is for solvers: the rows are checked once, the network's own parameters stay as they
        are, and an overflow gives results that are not finite in place of an error.
        """
        examples = self._examples(X, Y, sample_weight)
        check_finite("X", examples[0], self.dtype)
        rows = _counted_rows(examples)

        def evaluate(weights: list[Array], biases: list[Array]) -> tuple[float, Parameters]:
            loss, gradients = self._loss_and_gradients(*examples, self._pack(weights, biases))
            return loss / rows, self._unpack(gradients)

        return evaluate

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the network to one file, atomically. `fastfc.load` reads it."""
        storage.write(path, {"network": saving.describe(self.__getstate__(), self.engine)})

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Return the network whose `__getstate__` gave this."""
        network = cls.__new__(cls)
        network.__setstate__(state)
        return network

    def __getstate__(self) -> dict[str, Any]:
        """Return the whole network as plain values and arrays, free of the kernels' layout."""
        state = self._state
        weights, biases = self._unpack(state.parameters)
        return {
            "sizes": list(self.sizes),
            "activation": self.activation,
            "output": self.output,
            "loss": self.loss,
            "dtype": self.dtype.name,
            "quantile": np.asarray(self.quantile).tolist(),
            "power": self.power,
            "weights": weights,
            "biases": biases,
            "moments": [list(self._unpack(moment)) for moment in state.moments],
            "steps": state.steps,
            "rows": state.rows,
            "mask_seed": self._mask_seed,
            "random": self.random.bit_generator.state,
            "history": self.history,
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self._define(*(saved[name] for name in DEFINITION))
        most = max(optimizer.moments for optimizer in OPTIMIZERS.values())
        checks.integer("the number of moments", len(saved["moments"]), 0, most)
        self._state = NetworkState(
            self._checked_pack(saved["weights"], saved["biases"]),
            tuple(self._checked_pack(*moment) for moment in saved["moments"]),
            checks.integer("steps", saved["steps"], 0),
            checks.integer("rows", saved["rows"], 0),
        )
        self._mask_seed = checks.integer("mask_seed", saved["mask_seed"], 0, 2**32 - 1)
        self.random = np.random.default_rng(0)
        self.random.bit_generator.state = saved["random"]
        self.history = {name: list(values) for name, values in saved["history"].items()}

    def _set_state(self, state: NetworkState) -> None:
        self._state = state

    def _monitored(self, train: Examples, monitor: Any) -> dict[str, Examples]:
        """Return the sets of rows that `fit`'s `monitor` asks for."""
        if monitor is None or monitor is False:
            return {}
        if monitor is True:
            return {"train": train}
        if not isinstance(monitor, (tuple, list)) or len(monitor) != 2:
            raise TypeError(f"monitor must be a pair (X, Y) or True, not {type(monitor).__name__}")
        test = self._examples(monitor[0], monitor[1], None, "monitor's ")
        check_finite("monitor's X", test[0], self.dtype)
        return {"train": train, "test": test}

    def _claim(self) -> None:
        if not self._training.acquire(blocking=False):
            raise RuntimeError("this network is already being trained")

    @contextmanager
    def _session(
        self, examples: Examples, options: Options, threads: int | str, draws: bool = True
    ) -> Iterator[Session]:
        """An error undoes the session, and any `draws` from the network's generator."""
        check_threads(threads)
        self._claim()
        try:
            before, drawn = (self._state, self.history), draws and self.random.bit_generator.state
            session = self._open(examples, options, threads)
            try:
                try:
                    yield session
                except KeyboardInterrupt:
                    self._state = session.checked(session.finish())
                    raise
                self._state = session.checked(session.finish())
            except Exception:
                self._state, self.history = before
                if drawn:
                    self.random.bit_generator.state = drawn
                raise
        finally:
            self._training.release()

    def _inputs(self, X: Any) -> Matrix:
        return check_inputs(X, self.sizes[0], self.dtype)

    def _examples(
        self, X: Any, Y: ArrayLike, sample_weight: ArrayLike | None, prefix: str = ""
    ) -> Examples:
        """Check rows, targets and weights."""
        X = check_inputs(X, self.sizes[0], self.dtype, prefix + "X")
        X = checks.contiguous(X, self.dtype) if isinstance(X, np.ndarray) else X
        name = prefix + "Y"
        Y = checks.targets(Y, (X.shape[0], self.sizes[-1]), self.dtype, name)
        self._loss.check_targets(name, Y, self._loss.parameter_of(self))
        if self._loss.sums_to_one:
            checks.every_row(name, _sums_to_one(Y), f"have rows that sum to 1 for {self.output}")
        return X, Y, mean_one(sample_weight, len(Y))

    def _checked_pack(self, weights: Sequence[ArrayLike], biases: Sequence[ArrayLike]) -> Array:
        shapes = list(pairwise(self.sizes))
        given = {
            "weights": checks.arrays("weights", weights, shapes),
            "biases": checks.arrays("biases", biases, [shape[1:] for shape in shapes]),
        }
        with np.errstate(over="ignore"):
            packed = self._pack(*given.values())
        if not np.isfinite(packed).all():
            for name, arrays in given.items():
                for layer, array in enumerate(arrays):
                    checks.finite(f"{name}[{layer}]", np.atleast_2d(array), self.dtype)
        return packed

    def _overflow(self, X: Matrix) -> None:
        """Raise the error that explains outputs that are not finite."""
        check_finite("X", X, self.dtype)
        raise ValueError(f"X is too large for this network: its outputs overflow {self.dtype}")

    @abstractmethod
    def _pack(self, weights: list[Array], biases: list[Array]) -> Array: ...

    @abstractmethod
    def _unpack(self, flat: Array) -> Parameters: ...

    @abstractmethod
    def _infer(self, X: Matrix, Y: Array | None, threads: int | str) -> tuple[Array, Array]:
        """Return the outputs and, given targets, each row's loss."""

    @abstractmethod
    def _scores(self, X: Matrix, threads: int | str) -> Array: ...

    @abstractmethod
    def _activations(self, X: Matrix, threads: int | str) -> list[Array]: ...

    @abstractmethod
    def _first_deltas(
        self, X: Matrix, directions: Array, baseline: Matrix | None, threads: int | str
    ) -> Array: ...

    @abstractmethod
    def _loss_and_gradients(
        self, X: Matrix, Y: Array, weights: Array | None, parameters: Array
    ) -> tuple[float, Array]:
        """Return the rows' total loss and their mean gradient, packed."""

    @abstractmethod
    def _open(self, examples: Examples, options: Options, threads: int | str) -> Session: ...


def _counted_rows(examples: Examples) -> int:
    _, Y, weights = examples
    return len(Y) if weights is None else int(np.count_nonzero(weights))


def _sums_to_one(Y: Array) -> Array:
    return abs(np.einsum("ij->i", Y) - 1) < SUM_TOLERANCE


def mistakes(outputs: Array, Y: Array, exclusive: bool) -> Array:
    """Return each row's error: of its largest output if `exclusive`, or else of each at 0.5."""
    if exclusive:
        return outputs.argmax(1) != Y.argmax(1)
    return np.mean((outputs > 0.5) != (Y > 0.5), axis=1)


def mean_one(sample_weight: ArrayLike | None, rows: int) -> Array | None:
    """Check sample weights, and scale them to mean 1 over the rows that count."""
    if sample_weight is None:
        return None
    weights = checks.sample_weights(sample_weight, rows)
    weights = weights / weights.max()  # so that the sum cannot overflow
    return weights / weights[weights > 0].mean()
