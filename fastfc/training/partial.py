"""One more pass, over new rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastfc._typing import Array, Threads
from fastfc.data.blocks import MemoryBlocks
from fastfc.data.loader import Loader
from fastfc.engine.base import BaseNetwork
from fastfc.predictor.predictor import Predictor
from fastfc.tables.reader import Reader
from fastfc.training.callbacks import History
from fastfc.training.intercepts import correct_intercepts
from fastfc.training.local import LocalSet, prepare_rows
from fastfc.training.loop import Run
from fastfc.training.state import Progress, TrainingState

_SLOWER = 10  # than training began
_ROWS_TO_CORRECT = 1000  # fewer would show a mean or a far quantile too roughly
_MOST_VISITS = 100  # of a row on average: weights on quite another scale must not be endless


def partial_fit(
    predictor: Predictor,
    state: TrainingState,
    rows: tuple[Any, ...],
    learning_rate: float | None,
    threads: Threads,
) -> Predictor:
    """Train on `(X, y, sample_weight)` at a constant rate, and add a record to the history.

    Return the predictor, which is a new one if the rows needed more inputs.
    """
    rate = state.recipe.learning_rate / _SLOWER if learning_rate is None else learning_rate
    recipe = replace(state.recipe, learning_rate=rate, schedule="constant", epochs=1)
    epochs, steps = (state.history.get(name, []) for name in ("epoch", "step"))
    progress = Progress()
    if epochs:
        progress = Progress(epoch=int(epochs[-1]), step=int(steps[-1]), records=len(epochs))
    reader, target = predictor.reader.with_levels_of(rows[0]), predictor.target
    blocks = prepare_rows(reader, target, "", rows)
    before, predictor = predictor, _fitted_to(predictor, reader, blocks)
    mean_weight = max(target.mean_weight, blocks.mean_weight / _MOST_VISITS)
    loader = Loader(blocks, predictor, recipe.batch_size, recipe.seed + progress.epoch, mean_weight)
    constant = target.constant
    if constant.any() and any(window.Y[:, constant].any() for window in loader.windows()):
        raise ValueError("y has new values where it was constant in training: train afresh")
    state.profile = state.profile.updated(before, predictor, blocks.all().X)
    data = LocalSet(loader)
    reached = Run(data, recipe, [History(state.history)], threads, progress).train()
    # A constant rate remembers about 1 / rate steps, so a longer pass knows the mean better.
    long = blocks.rows >= _ROWS_TO_CORRECT and (reached.step - progress.step) * rate >= 1
    if long and target.task == "regression":
        correct_intercepts(predictor, recipe, data, threads)
    if state.progress is None:
        state.digests = {}  # it is no longer the model that its run gave
    return predictor


def _fitted_to(predictor: Predictor, reader: Reader, blocks: MemoryBlocks) -> Predictor:
    """Return a predictor that predicts as before, and can learn all that is new in some rows."""
    decoder, examples = predictor.decoder, blocks.all()
    if decoder.never_negative and examples.y.min() < 0:
        still = examples.y.reshape(blocks.rows, -1).min(axis=0) >= 0
        decoder = replace(decoder, never_negative=(still & decoder.never_negative).tolist())
        predictor = replace(predictor, decoder=decoder)
    if reader is predictor.reader and predictor.encoding.scaling.scale.all():
        return predictor
    encoding, earlier = predictor.encoding.extended(reader, examples.X)
    if earlier.min() >= 0:
        return predictor
    networks = [_with_inputs(network, earlier) for network in predictor.networks]
    return replace(predictor, reader=reader, encoding=encoding, networks=networks)


def _with_inputs(network: BaseNetwork, earlier: Array) -> BaseNetwork:
    """Return a network whose inputs have these rows of its first layer, or zeros for -1."""
    state = network.__getstate__()
    for layers in (state["weights"], *(weights for weights, _ in state["moments"])):
        layers[0] = np.where(earlier[:, None] >= 0, layers[0][earlier], 0)
    state["sizes"][0] = len(earlier)
    return network.from_state(state)
