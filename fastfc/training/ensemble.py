"""All of a model's networks, training on one window."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from threading import Event

import numpy as np

from fastfc._typing import Array, Threads
from fastfc.data.loader import Loader, Window
from fastfc.engine.session import Session
from fastfc.engine.threads import thread_count
from fastfc.training.members import members
from fastfc.training.options import Recipe

# Work is counted in weights times rows.
_WORK_PER_THREAD = 2e9  # in a run: about a tenth of a second
_WORK_PER_STRIDE = 4e8  # between pauses, at which Ctrl-C and the time limit are heard
_EPOCHS_COUNTED = 50  # a longer run is likely to be stopped early
_PADDING = 16  # a narrow layer costs as much as one that is so much wider
_REFERENCE_STRIDE = 200  # steps, whose cost is mostly Python's


@dataclass
class EnsembleSession:
    """The members' open sessions. They advance in step, whatever their number of rows."""

    sessions: list[Session]
    steps: int
    rows: int
    stride: int
    pool: ThreadPoolExecutor | None
    step: int = 0

    def advance(self, steps: int) -> float:
        """Take `steps` of the window's steps, and return the sum of the members' losses."""
        self.step += steps
        return sum((self.pool.map if self.pool else map)(self._catch_up, self.sessions))

    def publish(self) -> None:
        """Let the networks predict from the weights so far."""
        for session in self.sessions:
            session.publish()

    def _catch_up(self, session: Session) -> float:
        return session.advance(session.steps * self.step // self.steps - session.step)


@contextmanager
def open_session(
    loader: Loader, recipe: Recipe, window: Window, span: tuple[float, float], threads: Threads
) -> Iterator[EnsembleSession]:
    """Load a window into every member, for this part of the schedule."""
    count, work = len(loader.predictor.networks), _work_per_row(loader)
    useful = work * loader.rows * min(recipe.epochs, _EPOCHS_COUNTED) / _WORK_PER_THREAD
    workers = min(thread_count(threads, min(int(useful), count)), count)
    own_threads = threads if workers == 1 else 1
    options, per_pass = recipe.engine_options(), -(-len(window.Y) // recipe.batch_size)
    # Within one batch, weights can be exact. Otherwise they decide how often a row is drawn.
    exact, drawn = None, window.weights
    if per_pass == 1 < len(window.Y) and drawn is not None and drawn.any():
        exact, drawn = drawn, None
    with ExitStack() as stack:
        sessions, visits = [], 0
        held_out = False if recipe.corrects_on_held_out_rows else None
        for network, Y, rows in members(loader.predictor, window, recipe.label_smoothing, held_out):
            rows = np.arange(len(Y)) if rows is None else rows
            order = _draw(rows, drawn, window.passes, network.random)
            if order.size:
                opened = network.session(window.X, Y, options, exact, own_threads)
                sessions.append(stack.enter_context(opened))
                sessions[-1].load(order, span, copy=False)
                visits += order.size
        # No clock decides the stride, since the rounding of the losses' sum follows it.
        stride = max(int(_WORK_PER_STRIDE / (work * recipe.batch_size)), 1)
        if recipe.engine == "reference":
            stride = min(stride, _REFERENCE_STRIDE)
        pool = _start_pool(workers, stack) if workers > 1 else None
        yield EnsembleSession(sessions, per_pass * window.passes, visits, stride, pool)


def _work_per_row(loader: Loader) -> float:
    predictor = loader.predictor
    sizes = loader.inputs_read, *predictor.networks[0].sizes[1:]
    weights = sum((fan_in + _PADDING) * (fan_out + _PADDING) for fan_in, fan_out in pairwise(sizes))
    return weights * len(predictor.networks)


def _start_pool(workers: int, stack: ExitStack) -> ThreadPoolExecutor:
    """Start every thread before any trains: a pool never waits for one that Ctrl-C met starting."""
    pool, started = ThreadPoolExecutor(workers), Event()
    stack.callback(pool.shutdown, cancel_futures=True)  # before any session closes
    try:
        for _ in range(workers):
            pool.submit(started.wait)
    finally:
        started.set()
    return pool


def _draw(rows: Array, weights: Array | None, passes: int, random: np.random.Generator) -> Array:
    """Return the order of each pass. A row comes up as often as its weight, to within one."""
    if weights is None or not len(rows):
        order = rows[None].repeat(passes, axis=0)
    else:
        ends = np.cumsum(weights[rows])
        count = int(ends[-1] + random.random())
        points = (random.random((passes, 1)) + np.arange(count)) * (ends[-1] / max(count, 1))
        order = rows[np.searchsorted(ends, points, side="right").clip(max=len(rows) - 1)]
    return random.permuted(order, axis=1, out=order)
