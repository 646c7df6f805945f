"""A training run: the walk through the windows, with its records, stops and checkpoints."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastfc._validation import DivergenceError
from fastfc.fitting.calibration import CALIBRATION_ROWS, calibrate
from fastfc.fitting.feed import Feed, Window
from fastfc.fitting.lesson import Lesson, first_stride, open_lesson
from fastfc.fitting.scores import evaluate
from fastfc.model import Model

_PAUSE = 0.02  # seconds of training between looks at the clock


@dataclass(frozen=True)
class Controls:
    """How a run is watched and stopped. `train` describes each field."""

    monitored: dict[str, Feed]
    validation: Feed | None
    monitor_every: int | None
    patience: int
    callback: Callable[[Model], Any] | None
    progress: bool | str
    deadline: float | None  # on the clock of time.perf_counter
    checkpoint: Any
    checkpoint_every: float
    threads: int | str


class Run:
    """Trains a model from its `position` to the end.

    Only the start of a window decides what is computed. Within one, the run pauses
    wherever it likes, so watching it changes nothing.
    """

    def __init__(self, model: Model, feed: Feed, controls: Controls) -> None:
        assert model.position is not None
        self.model, self.feed, self.controls = model, feed, controls
        self.at = replace(model.position)
        self.stride = first_stride(model.networks, model.recipe)
        self.stopped = False
        self.bar = progress_bar(controls.progress)
        self.saved_at = self.pace = 0.0  # the pace is in seconds for the whole schedule

    def finish(self) -> None:
        """Train to the end or to a stop, keep the best weights, and calibrate them."""
        model, controls = self.model, self.controls
        for values in model.history.values():
            del values[self.at.records :]
        if controls.monitored and not self.at.step and not self.at.records:
            self._record()
        try:
            self._walk()
        finally:
            if self.bar is not None:
                self.bar.close()
        if self.at.loss_rows:
            self._record()
        if self.at.best:
            self._restore_best()
        dead = self._calibrate()
        # Clipping keeps a run that blows up finite. Its loss leaps, and then no unit is left alive.
        if dead and model.encoding.energy and self.at.step and self._loss_leapt():
            raise DivergenceError(
                f"training diverged at learning_rate={model.recipe.learning_rate:g}, and left "
                "one prediction for all rows: lower the rate"
            )
        model.position = None

    def _calibrate(self) -> bool:
        """Calibrate the networks, and tell whether they give every row the same outputs."""
        model, windows = self.model, self.feed.sample(CALIBRATION_ROWS)
        return calibrate(model.networks, model.recipe, model.target, windows, self.controls.threads)

    def _loss_leapt(self) -> bool:
        """Tell whether some epoch's loss was far above that of the finished model."""
        steps, losses = [0, *self.model.history["step"]], self.model.history["loss"]
        # Pool the records by epoch: in a short one, a single wild target looks like a leap.
        ends = np.linspace(0, self.at.step, max(self.at.epoch, 1) + 1)
        totals = np.interp(ends, steps, [0, *np.cumsum(np.diff(steps) * losses)])
        final = self._evaluate(self.feed)["loss"]
        return bool(np.diff(totals).max() / ends[1] > max(final + abs(final), 1.5))

    def _evaluate(self, feed: Feed) -> dict[str, float]:
        return evaluate(self.model, feed, self.controls.threads)

    def _walk(self) -> None:
        epochs = self.model.recipe.epochs
        for window in self.feed.windows(epochs, self.at.window):
            self._mark()
            began, start = time.perf_counter(), self.at.schedule
            share = window.passes / (epochs * self.feed.per_epoch)
            span = start, min(start + share * self._haste(began), 1.0)
            self._train(window, span)
            self.pace = (time.perf_counter() - began) / share
            self.at.window, self.at.schedule = self.at.window + 1, span[1]
            if self.stopped or span[1] >= 1:
                break
        if not self.stopped:
            self.saved_at = 0.0  # the last checkpoint is always due
            self._mark()

    def _haste(self, now: float) -> float:
        """Return how much faster the rate must fall, to reach its end within the time limit."""
        if self.controls.deadline is None:
            return 1.0
        left = max(self.controls.deadline - now, 1e-9)
        return max(self.pace * (1 - self.at.schedule) / (0.95 * left), 1.0)

    def _mark(self) -> None:
        """Note the start of a window, from which a run can resume exactly."""
        self.model.position, controls = replace(self.at), self.controls
        due = not self.saved_at or time.perf_counter() - self.saved_at >= controls.checkpoint_every
        if controls.checkpoint is not None and due:
            self.model.save(controls.checkpoint)
            self.saved_at = time.perf_counter()

    def _train(self, window: Window, span: tuple[float, float]) -> None:
        at, controls = self.at, self.controls
        with open_lesson(self.model.networks, self.feed, window, span, controls.threads) as lesson:
            per_pass, every = lesson.steps // window.passes, controls.monitor_every
            while lesson.step < lesson.steps and not self.stopped:
                steps = min(self.stride, per_pass - lesson.step % per_pass)
                self._advance(lesson, min(steps, every - at.step % every) if every else steps)
                epoch_ended = window.ends_epoch and lesson.step % per_pass == 0
                at.epoch += epoch_ended
                record = at.step % every == 0 if every else epoch_ended
                self._observe(lesson.publish, epoch_ended, record)
                if self.bar is not None:
                    self._show(span[0] + (span[1] - span[0]) * lesson.step / lesson.steps)

    def _advance(self, lesson: Lesson, steps: int) -> None:
        began = time.perf_counter()
        self.at.loss_sum += lesson.advance(steps)
        self.at.loss_rows += lesson.rows * steps / lesson.steps
        self.at.step += steps
        now = time.perf_counter()
        self.stride = min(int(steps * _PAUSE / (now - began + 1e-6)) + 1, 2 * self.stride, 1 << 24)
        self.stopped = self.controls.deadline is not None and now >= self.controls.deadline

    def _observe(self, publish: Callable[[], None], epoch_ended: bool, record: bool) -> None:
        controls = self.controls
        judged = epoch_ended and (controls.validation or controls.callback)
        if epoch_ended and controls.callback and not self.at.records:
            record = True  # a callback always finds a loss in the history
        if judged or (record and (controls.monitored or controls.validation)):
            publish()
        if record:
            self._record()
        if epoch_ended and controls.validation:
            history = self.model.history
            self._keep_best(history["validation_loss"][-1] if record else self._validation_loss())
            self.stopped |= self.at.epoch - self.at.best_epoch >= controls.patience
        if epoch_ended and controls.callback:
            self.stopped |= bool(controls.callback(self.model))

    def _record(self) -> None:
        at, controls = self.at, self.controls
        entry: dict[str, float] = {"epoch": at.epoch, "step": at.step, "loss": 0.0}
        sets = controls.monitored | (
            {"validation": controls.validation} if controls.validation else {}
        )
        for name, feed in sets.items():
            scores = self._evaluate(feed)
            entry |= {f"{name}_{score}": value for score, value in scores.items()}
        entry["loss"] = at.loss_sum / at.loss_rows if at.loss_rows else entry.get("train_loss", 0.0)
        history = self.model.history
        for name in [*history, *(name for name in entry if name not in history)]:
            # A resumed run may watch other rows than the first one did.
            column = history.get(name) or history.setdefault(name, [])
            column += [np.nan] * (at.records - len(column)) + [entry.get(name, np.nan)]
        at.loss_sum, at.loss_rows, at.records = 0.0, 0.0, at.records + 1

    def _validation_loss(self) -> float:
        assert self.controls.validation is not None
        return self._evaluate(self.controls.validation)["loss"]

    def _keep_best(self, loss: float) -> None:
        if not self.at.best or loss < self.at.best_loss:
            parameters = [network.get_parameters() for network in self.model.networks]
            self.at.best = [array for weights, biases in parameters for array in weights + biases]
            self.at.best_loss, self.at.best_epoch = loss, self.at.epoch

    def _restore_best(self) -> None:
        if self.controls.validation:
            self._keep_best(self._validation_loss())  # a stop may have come within an epoch
        arrays = iter(self.at.best)
        for network in self.model.networks:
            weights = [next(arrays) for _ in network.sizes[1:]]
            network.set_parameters(weights, [next(arrays) for _ in weights])

    def _show(self, done: float) -> None:
        at, losses = self.at, self.model.history.get("loss", [np.nan])
        loss = at.loss_sum / at.loss_rows if at.loss_rows else losses[-1]
        self.bar.set_description_str(f"epoch {at.epoch}, loss {loss:.4g}", refresh=False)
        self.bar.update(min(done, 1.0) - self.bar.n)


def progress_bar(progress: bool | str) -> Any:
    """Return a bar from 0 to 1, or None. "auto" waits a second, and wants a person to see it."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not progress or (progress == "auto" and not watched):
        return None
    from tqdm import tqdm

    layout = "{percentage:3.0f}%|{bar}| {desc}, {remaining} left"
    return tqdm(total=1.0, bar_format=layout, delay=1.0 if progress == "auto" else 0, leave=False)
