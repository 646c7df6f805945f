"""From what the two passes find to an untrained predictor."""

from __future__ import annotations

from typing import Any

from fastfc import losses
from fastfc._blas import one_blas_thread
from fastfc.data.chunks import DataSurvey
from fastfc.data.summary import Summary
from fastfc.encoding import fit_encoding
from fastfc.predictor.predictor import Predictor
from fastfc.tables.reader import Reader, fit_reader
from fastfc.tables.targets import Target, infer_task, learn_target
from fastfc.training import defaults
from fastfc.training.members import new_predictor
from fastfc.training.options import Recipe


def settle_problem(
    survey: DataSurvey, recipe: Recipe, class_weight: Any
) -> tuple[Reader, Target, Recipe]:
    """Settle how the columns and the targets are read, and the task with its loss."""
    task = recipe.task_hint
    if task == "auto":
        task = infer_task(survey.targets, recipe.wants_classes or class_weight is not None)
    recipe = defaults.resolve_loss(recipe, task, len(survey.targets.counts or ()))
    target = learn_target(
        survey.targets, task, losses.find(recipe.output, recipe.loss), class_weight
    )
    return fit_reader(survey.columns, linear=recipe.hidden == ()), target, recipe


@one_blas_thread()
def plan(
    summary: Summary, reader: Reader, target: Target, recipe: Recipe
) -> tuple[Predictor, Recipe]:
    """Fit the encoding, resolve the rest of the recipe, and start the members."""
    encoding = fit_encoding(reader, summary.statistics, summary.sample.X, recipe.hidden == ())
    recipe = defaults.resolve(recipe, encoding, target, summary.statistics.rows, len(reader.kinds))
    return new_predictor(reader, encoding, target, recipe), recipe
