"""What is kept of a model's training, beside its predictor."""

import math
from dataclasses import dataclass, field

from fastfc import _validation as checks
from fastfc.engine.base import BaseNetwork
from fastfc.explaining.profile import PROFILE, Profile
from fastfc.predictor.predictor import Predictor
from fastfc.predictor.saving import NETWORK, definition
from fastfc.storage.schema import (
    HISTORY,
    INTEGER,
    NUMBER,
    TEXT,
    ListOf,
    MapOf,
    Nullable,
    Record,
    require,
)
from fastfc.training.findings import FINDINGS, Findings
from fastfc.training.members import combiner_of
from fastfc.training.options import RECIPE, Recipe


@dataclass
class Progress:
    """How far a run has come.

    `done` counts the epochs of the windows that are finished, and `schedule` their share of the
    schedule. `records` is the length of the history, and the loss sums go toward its next record.
    `best` has the members as they were at `best_epoch`. `restart` has them as they were at the
    start of the window, where the predictor's own have gone further.
    """

    done: float = 0.0
    schedule: float = 0.0
    epoch: int = 0
    step: int = 0
    records: int = 0
    loss_sum: float = 0.0
    loss_rows: float = 0.0
    best_epoch: int = 0
    best_loss: float = 0.0
    best: list[BaseNetwork] = field(default_factory=list)
    restart: list[BaseNetwork] = field(default_factory=list)


@dataclass
class TrainingState:
    """The recipe and the history of a model, and the `progress` of its run until that is finished.

    `digests` recognise the same options and data again, by the name of each part.
    `findings` are the trial's, if there was one. Explanations draw on the `profile` of the columns.
    """

    recipe: Recipe
    history: dict[str, list[float]] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    findings: Findings | None = None
    progress: Progress | None = None
    profile: Profile = field(default_factory=Profile)

    def check(self, predictor: Predictor) -> None:
        """Raise `ValueError` unless this could be the training of the predictor."""
        recipe, first = self.recipe, predictor.networks[0]
        require(
            (recipe.task, combiner_of(recipe, predictor.target))
            == (predictor.target.task, predictor.combiner),
            "the recipe is not that of these members",
        )
        needed = recipe.hidden, recipe.activation, recipe.output, recipe.loss, recipe.dtype
        found = first.sizes[1:-1], first.activation, first.output, first.loss, first.dtype.name
        require(found == needed, f"{first!r} is not the network that the recipe needs, {needed}")
        for name in ("epoch", "step"):  # `partial_fit` counts on from their last values
            values = self.history.get(name, [0])
            require(len(values) or self.progress is not None, f"the history has no {name}")
            require(all(map(math.isfinite, values)), f"a record has no {name}")
        self.profile.check(predictor.reader)
        if self.progress is not None:
            self._check_progress(self.progress, predictor)

    def _check_progress(self, progress: Progress, predictor: Predictor) -> None:
        for name in ("epoch", "step", "records", "best_epoch"):
            checks.integer(f"progress.{name}", getattr(progress, name), 0)
        checks.number("progress.done", progress.done)
        require(0 <= progress.schedule <= 1, "progress.schedule is not between 0 and 1")
        require(
            all(len(values) >= progress.records for values in self.history.values() or [[]]),
            "progress.records is beyond the end of the history",
        )
        members = list(map(definition, predictor.networks))
        for copies in (progress.best, progress.restart):
            fits = list(map(definition, copies)) in ([], members)
            require(fits, "progress does not hold a copy of each network")


_PROGRESS = Record(
    Progress,
    done=NUMBER,
    schedule=NUMBER,
    epoch=INTEGER,
    step=INTEGER,
    records=INTEGER,
    loss_sum=NUMBER,
    loss_rows=NUMBER,
    best_epoch=INTEGER,
    best_loss=NUMBER,
    best=ListOf(NETWORK),
    restart=ListOf(NETWORK),
)
TRAINING = Record(
    TrainingState,
    recipe=RECIPE,
    history=HISTORY,
    digests=MapOf(TEXT),
    findings=Nullable(FINDINGS),
    progress=Nullable(_PROGRESS),
    profile=PROFILE,
)
