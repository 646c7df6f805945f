"""The one training loop, for `train`, `partial_fit`, the trial, streams and Dask."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fastfc._typing import Threads
from fastfc.training.backend import Session, TrainingSet, Window
from fastfc.training.options import Recipe
from fastfc.training.state import Progress


class Callback:
    """Watches a run, and may stop or hasten it. The loop calls callbacks in the order given."""

    def start(self, run: Run) -> None:
        """Act before the first window."""

    def before_window(self, run: Run) -> None:
        """Act at a point from which the run could resume exactly."""

    def steps_allowed(self, run: Run) -> int | None:
        """Return the most steps before this callback wants a pause, if it has a limit."""

    def after_steps(self, run: Run) -> None:
        """Act in a pause. There is one at the end of each epoch."""

    def finish(self, run: Run) -> None:
        """Act after the last step of a run that ends without an error."""


@dataclass
class Run:
    """Trains from `progress` to the end of a recipe, over a `span` of its schedule.

    Only the start of a window decides what is computed. Within one, the run pauses wherever its
    callbacks like, so watching it changes nothing.
    """

    data: TrainingSet
    recipe: Recipe
    callbacks: Sequence[Callback] = ()
    threads: Threads = 1
    progress: Progress = field(default_factory=Progress)
    span: tuple[float, float] = (0.0, 1.0)

    stopped: bool = False  # a callback may set it
    haste: float = 1.0  # and this, to make the schedule run faster from the next window on
    epoch_ended: bool = False  # with the latest steps
    schedule: float = 0.0  # the share of it that those steps have reached
    _unpublished: Session | None = None

    def train(self) -> Progress:
        """Run to the end or to a stop, and return the progress."""
        self.progress = progress = replace(self.progress)
        for callback in self.callbacks:
            callback.start(self)
        for window in self.data.windows(self.recipe.epochs, progress.done):
            for callback in self.callbacks:
                callback.before_window(self)
            share = window.passes / (self.recipe.epochs * self.data.per_epoch)
            end = min(progress.schedule + share * self.haste, 1.0)
            self._train_on(window, progress.schedule, end)
            progress.done += window.passes / self.data.per_epoch
            progress.schedule = end
            if self.stopped or end >= 1:
                break
        for callback in self.callbacks:
            callback.finish(self)
        return progress

    def publish(self) -> None:
        """Let the networks predict from the weights so far. This costs a copy of them."""
        if self._unpublished is not None:
            self._unpublished.publish()
            self._unpublished = None

    def _train_on(self, window: Window, start: float, end: float) -> None:
        progress, (low, high) = self.progress, self.span
        span = low + (high - low) * start, low + (high - low) * end
        with self.data.open(self.recipe, window, span, self.threads) as session:
            per_pass = session.steps // window.passes
            while session.step < session.steps and not self.stopped:
                limits = [callback.steps_allowed(self) for callback in self.callbacks]
                steps = min(
                    session.stride, per_pass - session.step % per_pass, *filter(None, limits)
                )
                progress.loss_sum += session.advance(steps)
                progress.loss_rows += session.rows * steps / session.steps
                progress.step += steps
                self.epoch_ended = window.ends_epoch and session.step % per_pass == 0
                progress.epoch += self.epoch_ended
                self.schedule = start + (end - start) * session.step / session.steps
                self._unpublished = session
                for callback in self.callbacks:
                    callback.after_steps(self)
        self._unpublished = None  # closing the session gave the networks its weights
