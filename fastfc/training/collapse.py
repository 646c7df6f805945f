"""Noticing a run that blew up. Clipping keeps it finite, and leaves its units dead."""

from dataclasses import replace

from fastfc._blas import one_blas_thread
from fastfc._validation import DivergenceError
from fastfc.data.blocks import MemoryBlocks
from fastfc.data.examples import Examples
from fastfc.data.loader import Loader
from fastfc.data.summary import Summary
from fastfc.predictor.predictor import Predictor
from fastfc.training import defaults
from fastfc.training.facts import Facts
from fastfc.training.members import members
from fastfc.training.options import Recipe
from fastfc.training.trial import Trial, best_constant, split

_COLLAPSED, _LEARNT = 0.97, 0.9  # relative losses


@one_blas_thread()
def check_for_collapse(
    summary: Summary, validation: Summary | None, predictor: Predictor, recipe: Recipe
) -> None:
    """Raise if the user's rate left no better than a constant, where the usual rate learns."""
    reader, encoding, target = predictor.reader, predictor.encoding, predictor.target
    facts = Facts.of(summary, reader, target, recipe)
    usual = defaults.resolve(replace(recipe, learning_rate="auto"), encoding, facts)
    if recipe.learning_rate <= usual.learning_rate:
        return
    if _relative_loss(predictor, summary.sample) < _COLLAPSED:
        return
    sides = split(summary.sample, None, target.width, recipe.seed)
    if sides is None:
        return
    facts = replace(facts, rows=len(sides[0].y))
    asked = replace(recipe, learning_rate="auto", epochs="auto", ensemble=1, multiclass="joint")
    trial = Trial(reader, encoding, target, defaults.resolve(asked, encoding, facts), sides)
    if trial.relative_loss < _LEARNT:
        raise DivergenceError(
            f"training diverged at learning_rate={recipe.learning_rate:g}, and left no better "
            "than one prediction for all rows: lower the rate"
        )


def _relative_loss(predictor: Predictor, examples: Examples) -> float:
    """Return the members' loss on some rows, over that of the best constant."""
    loss, own, constant = predictor.loss, 0.0, 0.0
    window = Loader(MemoryBlocks(examples), predictor).whole
    for member in members(predictor, window):
        X, Y, weights = member.examples(window)
        if weights.any():
            parameter = loss.parameter_of(member.network)
            best = best_constant(loss, member.network, Y, weights)
            own += (weights @ loss.deviance(member.network.predict(X, 1), Y, parameter)).sum()
            constant += (weights @ loss.deviance(best, Y, parameter)).sum()
    return own / constant if constant else 0.0
