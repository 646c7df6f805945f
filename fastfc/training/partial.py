"""One more pass, over new rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from fastfc._typing import Threads
from fastfc.data.loader import Loader
from fastfc.predictor.predictor import Predictor
from fastfc.training.callbacks import History
from fastfc.training.local import LocalSet, prepare_rows
from fastfc.training.loop import Run
from fastfc.training.state import Progress, TrainingState

_SLOWER = 10  # than training began
_MOST_VISITS = 100  # of a row on average: weights on quite another scale must not be endless


def partial_fit(
    predictor: Predictor,
    state: TrainingState,
    rows: tuple[Any, ...],
    learning_rate: float | None,
    threads: Threads,
) -> None:
    """Train on `(X, y, sample_weight)` at a constant rate, and add a record to the history."""
    rate = state.recipe.learning_rate / _SLOWER if learning_rate is None else learning_rate
    recipe = replace(state.recipe, learning_rate=rate, schedule="constant", epochs=1)
    epochs, steps = (state.history.get(name, []) for name in ("epoch", "step"))
    progress = Progress()
    if epochs:
        progress = Progress(epoch=int(epochs[-1]), step=int(steps[-1]), records=len(epochs))
    blocks, target = prepare_rows(predictor, "", rows), predictor.target
    mean_weight = max(target.mean_weight, blocks.mean_weight / _MOST_VISITS)
    loader = Loader(blocks, predictor, recipe.batch_size, recipe.seed + progress.epoch, mean_weight)
    constant = target.constant
    if constant.any() and any(window.Y[:, constant].any() for window in loader.windows()):
        raise ValueError("y has new values where it was constant in training: train afresh")
    Run(LocalSet(loader), recipe, [History(state.history)], threads, progress).train()
    if state.progress is None:
        state.digests = {}  # it is no longer the model that its run gave
