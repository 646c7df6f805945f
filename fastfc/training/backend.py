"""What training asks of the place where its rows are: this process, or a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

from fastfc._typing import Threads
from fastfc.data.chunks import DataSurvey
from fastfc.data.loader import Loader
from fastfc.data.summary import Summary
from fastfc.predictor.predictor import Predictor
from fastfc.tables.reader import Reader
from fastfc.tables.targets import Target
from fastfc.training.options import Recipe

Result = TypeVar("Result")


class Dataset(Protocol):
    """Prepared rows in one or more parts, for one predictor."""

    def map(self, function: Callable[[Loader], Result]) -> list[Result]:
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
        """Make the second pass, and keep the prepared rows and their summary."""

    def with_summary(self, function: Callable[[Summary], Result]) -> Result:
        """Apply a function to the summary, where it is: it has rows, which may not travel."""

    def datasets(self, predictor: Predictor, recipe: Recipe) -> tuple[TrainingSet, Dataset | None]:
        """Return the training rows, and any that are held out."""

    def watch(self, predictor: Predictor, prefix: str, rows: tuple[Any, ...]) -> Dataset:
        """Return other rows, `(X, y)` and any weights, to evaluate the predictor on."""
