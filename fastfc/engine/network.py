"""`Network` on the native loop."""

import math
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from fastfc import _validation as checks
from fastfc._typing import Array, Matrix

from . import _loop, plan
from ._loop import Result
from .base import BaseNetwork, Parameters, mean_one
from .inputs import dense_width, some_rows, values_per_row
from .options import Options, cached_options
from .schedule import RATE, step_table
from .session import Examples, NetworkState, Session
from .threads import MAX_THREADS, thread_count

STEPS_AT_ONCE = 3000  # a table of this many stays in cache, and needs no fresh pages
WORK_FOR_A_THREAD = 2e8  # multiply-adds that repay starting one
WORK_AT_ONCE = 5e8  # multiply-adds in prediction between looks at Ctrl-C
UNIT_WORK = 30  # a unit's activation takes about as long as so many multiply-adds
PASSES = 3  # over the weights in training: forward, backward and update
# Threads meet several times in a step, so each needs this many multiply-adds of every step.
STEP_WORK_FOR_A_THREAD = 1e6
LEAST_STEP_ROWS = 24  # smaller steps wait on memory, and gain from threads as this many rows do

_ALONE = _loop.ThreadPool(1)  # it starts no thread and holds no state, so all may share it


def show_config() -> dict[str, Any]:
    """Return the kernel set in use ("isa"), those that this CPU could run, and "auto" threads."""
    return {
        "isa": _loop.ISA,
        "supported_isas": _loop.supported_isas(),
        "threads": thread_count("auto", MAX_THREADS),
        "numpy": np.__version__,
    }


class Network(BaseNetwork):  # noqa: D101
    __doc__ = BaseNetwork.__doc__

    def _define(self, *definition: Any) -> None:
        super()._define(*definition)
        self._architecture = _loop.Architecture(
            self.sizes,
            plan.storage(self.sizes, self.activation, self.dtype.itemsize),
            self.activation,
            self._loss.kernel,
            self._loss.parameter_of(self),
            self.dtype,
        )
        self._bounds = self._loss.bounds(self._loss.parameter_of(self))
        shapes = pairwise(self.sizes)
        self._dense_work = sum((fan_in + UNIT_WORK) * fan_out for fan_in, fan_out in shapes)

    def predict(self, X: Any, threads: int | str = "auto") -> Array:
        """Return the output activations, of shape (rows, outputs)."""
        if threads == "auto" or (threads == 1 and type(threads) is int):
            outputs = _loop.infer_small(self._architecture, self._state.parameters, X)
            if outputs is not None:
                return outputs
        return self._infer(self._inputs(X), None, threads)[0]

    def _work(self, X: Matrix) -> float:
        """Return about how many multiply-adds one row's forward pass costs."""
        unread = self.sizes[0] - values_per_row(X)
        return self._dense_work - unread * self.sizes[1]

    def _inputs(self, X: Any) -> Matrix:
        return X if _loop.are_inputs(self._architecture, X) else super()._inputs(X)

    def _examples(self, X: Any, Y: Any, sample_weight: Any, prefix: str = "") -> Examples:
        low, high = self._bounds
        if _loop.are_examples(self._architecture, X, Y, low, high, self._loss.sums_to_one):
            return X, Y, mean_one(sample_weight, len(Y))
        return super()._examples(X, Y, sample_weight, prefix)

    def _infer(self, X: Matrix, Y: Array | None, threads: int | str) -> tuple[Array, Array]:
        outputs, losses = self._empty(X, self.sizes[-1]), np.empty(0 if Y is None else len(Y))
        self._run(X, Result.OUTPUTS if Y is None else Result.LOSSES, [outputs, losses], threads, Y)
        return outputs, losses

    def _scores(self, X: Matrix, threads: int | str) -> Array:
        scores = self._empty(X, self.sizes[-1])
        self._run(X, Result.SCORES, [scores], threads)
        return scores

    def _activations(self, X: Matrix, threads: int | str) -> list[Array]:
        *hidden, outputs = (self._empty(X, size) for size in self.sizes[1:])
        self._run(X, Result.ACTIVATIONS, [outputs, *hidden], threads)
        return [*hidden, outputs]

    def _first_deltas(
        self, X: Matrix, directions: Array, baseline: Matrix | None, threads: int | str
    ) -> Array:
        deltas = self._empty(X, self.sizes[1])
        self._run(X, Result.DELTAS, [deltas], threads, directions, baseline)
        return deltas

    def _empty(self, X: Matrix, columns: int) -> Array:
        return np.empty((X.shape[0], columns), self.dtype)

    def _run(
        self,
        X: Matrix,
        wanted: Result,
        results: list[Array],
        threads: int | str,
        Y: Array | None = None,
        baseline: Matrix | None = None,
    ) -> None:
        """Fill `results`, in chunks that leave time for Ctrl-C and bound any copy of X."""
        rows, work = X.shape[0], self._work(X)
        infer = partial(_loop.infer, self._architecture, self._state.parameters)
        count = thread_count(threads, int(rows * work / WORK_FOR_A_THREAD))
        chunk = math.ceil(count * WORK_AT_ONCE / work)
        if isinstance(X, np.ndarray) and not checks.is_plain(X, self.dtype):
            chunk = min(chunk, math.ceil(checks.CHUNK / self.sizes[0]))
        with _loop.ThreadPool(count) as pool, np.errstate(over="ignore"):
            for start in range(0, rows, chunk):
                part = slice(start, start + chunk)
                x = X if rows <= chunk else some_rows(X, part)
                y = None if Y is None else Y[part]
                if not infer(x, y, baseline, wanted, [array[part] for array in results], pool):
                    self._overflow(X)

    def _loss_and_gradients(
        self, X: Matrix, Y: Array, weights: Array | None, parameters: Array
    ) -> tuple[float, Array]:
        # After one step without momentum, the velocity is the gradient.
        rows = np.arange(len(Y)) if weights is None else np.flatnonzero(weights)
        options = cached_options(batch_size=len(rows), optimizer="momentum", momentum=0)
        state = NetworkState(parameters)
        session = NativeSession(self, (X, Y, weights), options, "auto", state)
        session.load(rows)
        table = step_table(options, range(1), 1, (0, 1), 0)
        table[RATE] = 0
        return session.take_steps(table), session.finish().moments[0]

    def _pack(self, weights: list[Array], biases: list[Array]) -> Array:
        return self._architecture.pack(weights, biases)

    def _unpack(self, flat: Array) -> Parameters:
        return self._architecture.unpack(flat)

    def _open(self, examples: Examples, options: Options, threads: int | str) -> Session:
        return NativeSession(self, examples, options, threads, self._state)


class NativeSession(Session):
    """A session on the native loop."""

    def __init__(
        self,
        network: Network,
        examples: Examples,
        options: Options,
        threads: int | str,
        state: NetworkState,
    ) -> None:
        super().__init__(examples, options, network._set_state)
        X, Y, weights = examples
        self.network = network
        self.threads, state = threads, state.for_optimizer(options.optimizer)
        self.taken = state.steps  # before the steps that are loaded
        if options.batch_size == 1 and options.optimizer == "sgd":
            shape = network.sizes, network.activation, network.dtype.itemsize
            chosen = plan.per_sample_plan(*shape, dense_width(X), options.hidden_dropout > 0)
        else:
            regularized = options.dropout or options.hidden_dropout or options.clip
            plain = isinstance(X, np.ndarray) and not regularized
            chosen = plan.batch_plan(network.sizes, min(options.batch_size, len(Y)), plain)
        if chosen.small:  # its loop takes no threads
            self.threads = 1
        self.trainer = _loop.Trainer(
            network._architecture, state, X, Y, weights, options, chosen, network._mask_seed
        )

    def take_steps(self, table: Array, squared_norms: Array | None = None) -> float:
        """Take one of the loaded steps for each column of a table like `step_table`'s.

        Return the rows' total loss, which is not finite if training has diverged. Except in
        per-sample SGD, `squared_norms` receives the sum of the squared weights before each step.
        """
        with self._pool(table.shape[1]) as pool:
            return self._take_steps(table, pool, squared_norms)

    def _take_steps(
        self, table: Array, pool: _loop.ThreadPool, squared_norms: Array | None = None
    ) -> float:
        loss = self.trainer.advance(table, pool, squared_norms)
        self.step += table.shape[1]
        return loss

    def _pool(self, steps: int) -> _loop.ThreadPool:
        if self.threads == 1:
            return _ALONE
        rows, work = min(self.options.batch_size, len(self.Y)), self.network._work(self.X)
        by_call = PASSES * steps * rows * work / WORK_FOR_A_THREAD
        by_step = max(rows, LEAST_STEP_ROWS) * work / STEP_WORK_FOR_A_THREAD
        count = thread_count(self.threads, int(min(by_call, by_step)))
        return _loop.ThreadPool(count, optional=self.threads == "auto")

    def _load(self, order: Array) -> None:
        self.trainer.load(order)
        self.taken += self.step

    def _advance(self, steps: int) -> float:
        loss, end = 0.0, self.step + steps
        with self._pool(steps) as pool:
            while self.step < end and math.isfinite(loss):
                some = range(self.step, min(self.step + STEPS_AT_ONCE, end))
                table = step_table(self.options, some, self.steps, self.span, self.taken)
                loss += self._take_steps(table, pool)
        return loss

    def checked(self, state: NetworkState) -> NetworkState:
        """Return `state` if it is finite."""
        arrays = state.parameters, *state.moments[1:]  # a bad first moment spoils the parameters
        moderate = _loop.have_finite_squares(self.network._architecture, *arrays)
        return state if moderate else super().checked(state)

    def _snapshot(self) -> NetworkState:
        return NetworkState(*self.trainer.state(copy=True))

    def finish(self) -> NetworkState:
        """End the session, and return the state reached."""
        return NetworkState(*self.trainer.state(copy=False))
