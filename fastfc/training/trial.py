"""A short run on a sample of the rows, to measure what the data allow."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fastfc._blas import one_blas_thread
from fastfc._validation import DivergenceError
from fastfc.data.blocks import MemoryBlocks
from fastfc.data.examples import Examples
from fastfc.data.loader import Loader
from fastfc.data.summary import Summary
from fastfc.predictor.predictor import Predictor
from fastfc.training import defaults
from fastfc.training.local import LocalSet
from fastfc.training.loop import Run
from fastfc.training.members import members, new_predictor
from fastfc.training.options import Recipe

_HELD_OUT = 0.2
_COLLAPSED, _LEARNT = 0.97, 0.9  # relative losses


def relative_loss(predictor: Predictor, examples: Examples) -> float:
    """Return the members' loss on some rows, over that of the best constant."""
    loss, own, constant = predictor.loss, 0.0, 0.0
    for window in Loader(MemoryBlocks(examples), predictor).windows():
        for member in members(predictor, window):
            X, Y, weights = member.examples(window)
            if weights.any():
                parameter = loss.parameter_of(member.network)
                mean = np.average(Y, axis=0, weights=weights)
                own += (weights @ loss.deviance(member.network.predict(X, 1), Y, parameter)).sum()
                constant += (weights @ loss.deviance(mean, Y, parameter)).sum()
    return own / constant if constant else 1.0


@one_blas_thread()
def check_for_collapse(summary: Summary, predictor: Predictor, recipe: Recipe) -> None:
    """Raise if the user's rate left no better than a constant, where the default rate learns.

    Clipping keeps a run that blows up finite, and leaves its units dead.
    """
    reader, encoding, target = predictor.reader, predictor.encoding, predictor.target
    sample, rows = summary.sample, len(summary.sample.y)
    asked = replace(recipe, learning_rate="auto", epochs="auto", ensemble=1)
    usual = defaults.resolve(asked, encoding, target, rows, len(reader.kinds))
    if recipe.learning_rate <= usual.learning_rate or rows * _HELD_OUT < 1:
        return
    if relative_loss(predictor, sample) < _COLLAPSED:
        return
    held = np.random.default_rng(recipe.seed).permutation(rows) < rows * _HELD_OUT
    trial = new_predictor(reader, encoding, target, usual)
    blocks = MemoryBlocks(sample.take(np.flatnonzero(~held)))
    Run(LocalSet(Loader(blocks, trial, usual.batch_size, usual.seed)), usual).train()
    if relative_loss(trial, sample.take(np.flatnonzero(held))) < _LEARNT:
        raise DivergenceError(
            f"training diverged at learning_rate={recipe.learning_rate:g}, and left no better "
            "than one prediction for all rows: lower the rate"
        )
