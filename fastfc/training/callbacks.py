"""What watches a run: its history, early stopping, the time limit and the progress bar."""

import copy
import math
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from fastfc.engine.base import BaseNetwork
from fastfc.training.backend import Dataset
from fastfc.training.evaluation import evaluate
from fastfc.training.loop import Callback, Run

_TIME_USED = 0.95  # of what is left: the rest is a margin for windows that take longer
_PATIENCE = (3, 30)  # epochs, by default half of all


@dataclass
class History(Callback):
    """Records the running loss, and the scores of some named sets of rows.

    A record is due after `every` steps, or else after each epoch. `eager` also makes one after the
    first epoch, if there is none yet.
    """

    records: dict[str, list[float]]
    datasets: Mapping[str, Dataset] = field(default_factory=dict)
    every: int | None = None
    eager: bool = False

    def start(self, run: Run) -> None:
        """Forget what a resumed run will repeat, and record a new one's starting point."""
        progress = run.progress
        for values in self.records.values():
            del values[progress.records :]
        if "train" in self.datasets and not progress.step and not progress.records:
            self._record(run)

    def steps_allowed(self, run: Run) -> int | None:
        """Return the steps until the next record."""
        return self.every and self.every - run.progress.step % self.every

    def after_steps(self, run: Run) -> None:
        """Make a record if one is due."""
        due = run.progress.step % self.every == 0 if self.every else run.epoch_ended
        if due or (self.eager and run.epoch_ended and not run.progress.records):
            self._record(run)

    def finish(self, run: Run) -> None:
        """Record any steps since the last record."""
        if run.progress.loss_rows:
            self._record(run)

    def score(self, run: Run, name: str) -> float:
        """Return the present loss on a set of rows, from the last record if that is as new."""
        recorded = self.records.get(f"{name}_loss", [math.nan])[-1]
        if not math.isnan(recorded) and self.records["step"][-1] == run.progress.step:
            return recorded
        run.publish()
        return evaluate(self.datasets[name], run.threads)["loss"]

    def _record(self, run: Run) -> None:
        progress = run.progress
        entry: dict[str, float] = {"epoch": progress.epoch, "step": progress.step, "loss": 0.0}
        for name, dataset in self.datasets.items():
            run.publish()
            scores = evaluate(dataset, run.threads)
            entry |= {f"{name}_{score}": value for score, value in scores.items()}
        if progress.loss_rows:
            entry["loss"] = progress.loss_sum / progress.loss_rows
        else:
            entry["loss"] = entry.get("train_loss", 0.0)
        for name in self.records | entry:  # a resumed run may watch other rows than the first did
            values = self.records.setdefault(name, [])
            values += [math.nan] * (progress.records - len(values))
            values.append(entry.get(name, math.nan))
        progress.loss_sum = progress.loss_rows = 0.0
        progress.records += 1


@dataclass
class EarlyStopping(Callback):
    """Stops after `patience` epochs without a better validation loss, and restores the best."""

    networks: list[BaseNetwork]
    history: History

    def after_steps(self, run: Run) -> None:
        """Keep the best weights, and stop if they are too old."""
        if run.epoch_ended:
            self._keep_best(run)
            fewest, most = _PATIENCE
            patience = run.recipe.patience or min(max(run.recipe.epochs // 2, fewest), most)
            run.stopped |= run.progress.epoch - run.progress.best_epoch >= patience

    def finish(self, run: Run) -> None:
        """Restore the best weights."""
        if run.progress.best:
            self._keep_best(run)  # a stop may have come within an epoch
            for network, best in zip(self.networks, run.progress.best, strict=True):
                network.set_parameters(*best.get_parameters())

    def _keep_best(self, run: Run) -> None:
        progress, loss = run.progress, self.history.score(run, "validation")
        if not progress.best or loss < progress.best_loss:
            run.publish()
            progress.best = [copy.copy(network) for network in self.networks]
            progress.best_loss, progress.best_epoch = loss, progress.epoch


@dataclass
class UserCallback(Callback):
    """Calls a function after each epoch, and stops if it returns True."""

    function: Callable[[], Any]

    def after_steps(self, run: Run) -> None:
        """Call the function, if an epoch has ended."""
        if run.epoch_ended:
            run.publish()
            run.stopped |= bool(self.function())


@dataclass
class TimeLimit(Callback):
    """Makes the rate fall faster, so as to reach its end by a `deadline` of `time.perf_counter`."""

    deadline: float
    _last: tuple[float, float] | None = None  # the time and the epochs done, a window ago

    def before_window(self, run: Run) -> None:
        """Hasten the schedule, by the pace of the last window."""
        now, progress = time.perf_counter(), run.progress
        if self._last is not None:
            then, done = self._last
            whole_run = (now - then) / (progress.done - done) * run.recipe.epochs
            left = max(self.deadline - now, 1e-9)
            run.haste = max(whole_run * (1 - progress.schedule) / (_TIME_USED * left), 1.0)
        self._last = now, progress.done

    def after_steps(self, run: Run) -> None:
        """Stop if the time is up."""
        run.stopped |= time.perf_counter() >= self.deadline


class ProgressBar(Callback):
    """Shows the epoch, the loss and the time left. It closes with `stack`."""

    def __init__(self, history: History, delay: float, stack: ExitStack) -> None:
        from tqdm import tqdm

        layout = "{percentage:3.0f}%|{bar}| {desc}, {remaining} left"
        self.bar = stack.enter_context(tqdm(total=1.0, bar_format=layout, delay=delay, leave=False))
        self.records = history.records

    @staticmethod
    def is_wanted(progress: bool | str) -> bool:
        """Tell whether to show a bar. "auto" wants a person to see it."""
        if not progress or sys.stderr is None or getattr(sys.stderr, "closed", False):
            return False
        terminal = hasattr(sys.stderr, "isatty") and sys.stderr.isatty()
        return progress is True or terminal or "ipykernel" in sys.modules

    def after_steps(self, run: Run) -> None:
        """Bring the bar up to date."""
        progress, loss = run.progress, self.records.get("loss", [math.nan])[-1]
        if progress.loss_rows:
            loss = progress.loss_sum / progress.loss_rows
        self.bar.set_description_str(f"epoch {progress.epoch}, loss {loss:.4g}", refresh=False)
        self.bar.update(min(run.schedule, 1.0) - self.bar.n)
