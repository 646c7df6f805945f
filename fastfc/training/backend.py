"""What training asks of the place where its rows are: this process, or a Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from fastfc._typing import Threads
from fastfc.data.chunks import DataSurvey
from fastfc.data.loader import Loader
from fastfc.data.summary import Summary
from fastfc.predictor.predictor import Predictor
from fastfc.tables.reader import Reader
from fastfc.tables.targets import Target
from fastfc.training.options import Recipe


class Dataset(Protocol):
    """Prepared rows in one or more parts, for one predictor."""

    def map[Result](self, function: Callable[[Loader], Result]) -> list[Result]:
        """Apply a function to each part, where it is, with the predictor as it is now."""


class Window(Protocol):
    """The rows that the members train on between two points at which a run can resume."""

    @property
    def passes(self) -> int:
        """How often the rows are visited. Each pass is an epoch, if there are several."""

    @property
    def ends_epoch(self) -> bool:
        """Whether a pass ends an epoch."""


class Session(Protocol):
    """The members at work on a window, which has so many `steps` and visits so many `rows`."""

    steps: int
    rows: int
    step: int
    stride: int  # the most steps to take at once

    def advance(self, steps: int) -> float:
        """Take steps, and return the sum of their rows' losses."""

    def publish(self) -> None:
        """Let the predictor's networks predict from the weights so far."""


@dataclass
class FinishedSession:
    """The session of a window that was trained on in one go."""

    loss_sum: float
    steps: int
    rows: int
    stride: int
    step: int = 0

    def advance(self, steps: int) -> float:
        """Return the share of the loss that so many steps had."""
        self.step += steps
        return self.loss_sum * steps / self.steps

    def publish(self) -> None:
        """Do nothing, since the predictor has the weights already."""


class TrainingSet(Dataset, Protocol):
    """The rows that are trained on, in `per_epoch` windows."""

    @property
    def per_epoch(self) -> int:
        """The number of windows in an epoch."""

    def windows(self, epochs: int, done: float) -> Iterator[Window]:
        """Yield the windows of so many epochs, after those that are `done`."""

    def open(
        self, recipe: Recipe, window: Any, span: tuple[float, float], threads: Threads
    ) -> AbstractContextManager[Session]:
        """Train on a window, over this part of the schedule."""


class Backend(Protocol):
    """A user's rows. Training calls these methods in this order."""

    def survey(self, recipe: Recipe) -> DataSurvey:
        """Make the first pass, over the rows that the recipe does not hold out."""

    def prepare(self, reader: Reader, target: Target) -> None:
        """Make the second pass. Keep all prepared rows, and summaries of the two main sets."""

    def with_summaries[Result](
        self, function: Callable[[Summary, Summary | None], Result]
    ) -> Result:
        """Apply a function to the summaries of the training rows and of any for validation.

        They have rows, which may not travel, so the function goes to them.
        """

    def datasets(
        self, predictor: Predictor, recipe: Recipe
    ) -> tuple[TrainingSet, dict[str, Dataset]]:
        """Return the training rows, and any for "monitor" and "validation" by those names."""
