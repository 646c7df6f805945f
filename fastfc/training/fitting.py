"""The course of one call of `train`, on any back end."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from fastfc.data.digests import digest
from fastfc.data.summary import Summary
from fastfc.explaining.profile import Profile
from fastfc.predictor.predictor import Predictor
from fastfc.tables.reader import Reader
from fastfc.tables.targets import Target
from fastfc.training import checkpoints
from fastfc.training.backend import Backend, Dataset
from fastfc.training.callbacks import EarlyStopping, History, ProgressBar, TimeLimit, UserCallback
from fastfc.training.checkpoints import Checkpoints
from fastfc.training.collapse import check_for_collapse
from fastfc.training.intercepts import correct_intercepts
from fastfc.training.loop import Callback, Run
from fastfc.training.options import SOLVER, Request
from fastfc.training.planning import plan, settle_problem
from fastfc.training.solver import SolvedSet
from fastfc.training.state import TrainingState

_BAR_DELAY = 1.0  # seconds, before an "auto" bar appears


class OtherRunError(ValueError):
    """The run to carry on from had other options or data. `part` says which."""

    def __init__(self, part: str) -> None:
        super().__init__(f"resume needs the same {part} as the run that it is from")
        self.part = part


class Fit:
    """A run that is ready to train, with a new predictor and state, or an `earlier` run's."""

    def __init__(
        self, backend: Backend, request: Request, earlier: tuple[Predictor, TrainingState] | None
    ) -> None:
        self.began, self.backend, self.request = time.perf_counter(), backend, request
        self.digests: dict[str, str] = {}
        self.earlier_digests = earlier[1].digests if earlier else {}
        self.predictor, self.state = self._carry_on(*earlier) if earlier else self._start()
        self.data, others = backend.datasets(self.predictor, self.state.recipe)
        self.watched = self._watched(others)
        self.state.digests = self.digests | self.earlier_digests

    def train(self, save: Callable[[], None] | None, callback: Callable[[], Any] | None) -> None:
        """Train to the end. `save` writes a checkpoint, and `callback` is the user's."""
        predictor, state, controls = self.predictor, self.state, self.request.controls
        if state.progress is None:
            return
        keeper = Checkpoints(state, predictor.networks, save, controls.checkpoint_every)
        try:
            with ExitStack() as stack:
                callbacks = [keeper, *self._callbacks(callback, stack)]
                data = (
                    SolvedSet(self.data, predictor)
                    if state.recipe.optimizer == SOLVER
                    else self.data
                )
                run = Run(data, state.recipe, callbacks, controls.threads, state.progress)
                run.train()
            self._finish(run)
        except KeyboardInterrupt:
            keeper.interrupted()
            raise
        state.progress = None

    def _start(self) -> tuple[Predictor, TrainingState]:
        asked, class_weight = self.request.recipe, self.request.controls.class_weight
        reader, target, recipe = settle_problem(self.backend.survey(asked), asked, class_weight)
        self._expect(options=digest(asked), columns=_digest_columns(reader, target))
        self._expect(class_weight=digest(target.class_weights))
        self.backend.prepare(reader, target)
        self._expect(**self.backend.with_summaries(_digest_rows))
        predictor, state = self.backend.with_summaries(
            partial(plan, reader=reader, target=target, asked=recipe)
        )
        state.profile = self.backend.with_summaries(partial(_profile, reader=reader))
        return predictor, state

    def _carry_on(
        self, predictor: Predictor, state: TrainingState
    ) -> tuple[Predictor, TrainingState]:
        """Check that the options and the data are the same. `resume` brings those left unsaid."""
        request, class_weight = self.request, self.request.controls.class_weight
        resumed = request.controls.resume is not None
        if not resumed:
            self._expect(options=digest(request.recipe))
        recipe = checkpoints.resumed_recipe(request, state)
        asked = recipe if resumed else request.recipe
        survey = self.backend.survey(asked)
        checkpoints.check_batch_size(request, recipe, survey.targets.rows)
        if state.digests:
            reader, target, _ = settle_problem(survey, asked, class_weight)
            self._expect(columns=_digest_columns(reader, target))
            if class_weight is not None or not resumed:
                self._expect(class_weight=digest(target.class_weights))
        self.backend.prepare(predictor.reader, predictor.target)
        self._expect(**self.backend.with_summaries(_digest_rows))
        if state.progress is not None and state.progress.restart:
            predictor.networks[:] = state.progress.restart
        return predictor, replace(state, recipe=recipe)

    def _expect(self, **digests: str) -> None:
        """Note these digests, which must be those of any earlier run."""
        self.digests |= digests
        if part := checkpoints.difference(self.earlier_digests, digests):
            raise OtherRunError(part)

    def _watched(self, others: dict[str, Dataset]) -> dict[str, Dataset]:
        """Return the rows to evaluate, under their names in the history."""
        monitor = self.request.controls.monitor
        train = None if monitor is None or monitor is False else self.data
        watched = {
            "train": train,
            "test": others.get("monitor"),
            "validation": others.get("validation"),
        }
        return {name: rows for name, rows in watched.items() if rows is not None}

    def _callbacks(self, callback: Callable[[], Any] | None, stack: ExitStack) -> list[Callback]:
        controls = self.request.controls
        history = History(self.state.history, self.watched, controls.monitor_every, bool(callback))
        callbacks: list[Callback] = [history]
        if "validation" in self.watched:
            callbacks.append(EarlyStopping(self.predictor.networks, history))
        if callback is not None:
            callbacks.append(UserCallback(callback))
        if controls.time_limit is not None:
            callbacks.append(TimeLimit(self.began + controls.time_limit))
        if ProgressBar.is_wanted(controls.progress):
            delay = _BAR_DELAY if controls.progress == "auto" else 0
            callbacks.append(ProgressBar(history, delay, stack))
        return callbacks

    def _finish(self, run: Run) -> None:
        predictor, recipe = self.predictor, run.recipe
        biased = recipe.clip is not None and recipe.optimizer != SOLVER
        if biased or recipe.corrects_on_held_out_rows or predictor.decoder.never_negative:
            correct_intercepts(predictor, recipe, self.data, run.threads)
        if self.request.recipe.learning_rate != "auto" or self.request.controls.resume is not None:
            self.backend.with_summaries(
                partial(check_for_collapse, predictor=predictor, recipe=recipe)
            )


def _profile(training: Summary, validation: Summary | None, reader: Reader) -> Profile:
    return Profile.fit(reader, training.statistics, training.sample.X)


def _digest_columns(reader: Reader, target: Target) -> str:
    return digest(reader.names, reader.kinds, reader.levels, target.classes)


def _digest_rows(training: Summary, validation: Summary | None) -> dict[str, str]:
    return {"rows": training.digest, "validation": validation.digest if validation else ""}
