"""All of a model's networks, training on one window."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from threading import Event

import numpy as np

from fastfc.defaults import Recipe
from fastfc.engine.base import BaseNetwork
from fastfc.engine.options import parameter_count
from fastfc.engine.session import Session
from fastfc.engine.threads import thread_count
from fastfc.fitting.feed import Feed, Window
from fastfc.fitting.members import lessons

_WORK_PER_THREAD = 2e9  # weights times rows in a run; about a tenth of a second


class Lesson:
    """The open sessions of a window. They advance in step, whatever their number of rows."""

    def __init__(
        self, sessions: list[Session], steps: int, rows: int, pool: ThreadPoolExecutor | None
    ) -> None:
        self.sessions, self.steps, self.rows, self.pool = sessions, steps, rows, pool
        self.step = 0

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


def member_threads(networks: list[BaseNetwork], feed: Feed, threads: int | str) -> int:
    """Return how many members train at a time. With 1, each may use threads of its own."""
    weights = parameter_count(networks[0].sizes) * len(networks)
    useful = int(weights * feed.rows * min(feed.recipe.epochs, 50) / _WORK_PER_THREAD)
    return min(thread_count(threads, min(useful, len(networks))), len(networks))


@contextmanager
def open_lesson(
    networks: list[BaseNetwork],
    feed: Feed,
    window: Window,
    span: tuple[float, float],
    threads: int | str = 1,
) -> Iterator[Lesson]:
    """Load a window into every member, for this part of the schedule."""
    recipe, workers = feed.recipe, member_threads(networks, feed, threads)
    options, per_pass = recipe.options(), -(-len(window.Y) // recipe.batch_size)
    # Within one batch, weights can be exact. Otherwise they decide how often a row is drawn.
    exact, drawn = (
        (window.weights, None) if per_pass == 1 < len(window.Y) else (None, window.weights)
    )
    if exact is not None and not exact.any():
        exact, drawn = None, exact
    each = lessons(recipe, feed.target, window.Y, recipe.label_smoothing)
    with ExitStack() as stack:
        sessions, visits = [], 0
        for network, (Y, rows) in zip(networks, each, strict=True):
            rows = np.arange(len(Y)) if rows is None else rows
            order = _draw(rows, drawn, window.passes, network.random)
            if order.size:
                opened = network.session(
                    window.X, Y, options, exact, threads if workers == 1 else 1
                )
                sessions.append(stack.enter_context(opened))
                sessions[-1].load(order, span)
                visits += order.size
        pool = _start_pool(workers, stack) if workers > 1 else None
        yield Lesson(sessions, per_pass * window.passes, visits, pool)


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


def train_span(
    networks: list[BaseNetwork],
    feed: Feed,
    epochs: int = 1,
    span: tuple[float, float] = (0.0, 1.0),
    threads: int | str = 1,
    seed: int | None = None,
) -> float:
    """Train for so many epochs over a part of the schedule, and return the mean loss."""
    loss, visits, done = 0.0, 0, 0.0
    for window in feed.windows(epochs, seed=seed):
        share = window.passes / (epochs * feed.per_epoch)
        start, stop = (span[0] + (span[1] - span[0]) * min(x, 1) for x in (done, done + share))
        with open_lesson(networks, feed, window, (start, stop), threads) as lesson:
            stride = first_stride(networks, feed.recipe)
            while lesson.step < lesson.steps:
                loss += lesson.advance(min(stride, lesson.steps - lesson.step))
        visits, done = visits + lesson.rows, done + share
    return loss / max(visits, 1)


def first_stride(networks: list[BaseNetwork], recipe: Recipe) -> int:
    """Return a number of steps that takes some milliseconds, so that Ctrl-C is heard."""
    weights = sum((a + 16) * (b + 16) for a, b in pairwise(networks[0].sizes)) * len(networks)
    return max(200_000_000 // (weights * recipe.batch_size), 1)


def _draw(
    rows: np.ndarray, weights: np.ndarray | None, passes: int, random: np.random.Generator
) -> np.ndarray:
    """Return the order of each pass. A row comes up as often as its weight, to within one."""
    if weights is None or not len(rows):
        order = rows[None].repeat(passes, axis=0)
    else:
        ends = np.cumsum(weights[rows])
        count = int(ends[-1] + random.random())
        points = (random.random((passes, 1)) + np.arange(count)) * (ends[-1] / max(count, 1))
        order = rows[np.searchsorted(ends, points, side="right").clip(max=len(rows) - 1)]
    return random.permuted(order, axis=1, out=order)
