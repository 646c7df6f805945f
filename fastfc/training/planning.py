"""From what the two passes find to an untrained predictor."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastfc import losses
from fastfc._blas import one_blas_thread
from fastfc.data.chunks import DataSurvey
from fastfc.data.examples import Examples
from fastfc.data.summary import Summary
from fastfc.encoding import fit_encoding
from fastfc.predictor.predictor import Predictor
from fastfc.tables.reader import Reader, fit_reader
from fastfc.tables.targets import Target, infer_task, learn_target
from fastfc.training import defaults, trial
from fastfc.training.copies import originals
from fastfc.training.facts import Facts
from fastfc.training.measuring import Experiment
from fastfc.training.members import check_size, new_predictor
from fastfc.training.options import Recipe
from fastfc.training.state import Progress, TrainingState

_OFTEN_ZERO = 0.02  # of the rows


def settle_problem(
    survey: DataSurvey, recipe: Recipe, class_weight: Any
) -> tuple[Reader, Target, Recipe]:
    """Settle how the columns and the targets are read, and the task with its loss."""
    task = recipe.task_hint
    if task == "auto":
        task = infer_task(survey.targets, recipe.wants_classes or class_weight is not None)
    recipe = defaults.resolve_loss(recipe, task, len(survey.targets.counts or ()))
    loss = losses.find(recipe.output, recipe.loss)
    target = learn_target(survey.targets, task, loss, class_weight, loss.parameter_of(recipe))
    if isinstance(recipe.quantile, tuple) and target.width > 1:
        raise ValueError(f"several quantiles need one target, but y has {target.width} columns")
    return fit_reader(survey.columns, linear=recipe.hidden == ()), target, recipe


@one_blas_thread()
def plan(
    summary: Summary, validation: Summary | None, reader: Reader, target: Target, asked: Recipe
) -> tuple[Predictor, TrainingState]:
    """Fit the encoding, measure the data if a choice depends on it, and start the members."""
    facts, linear = Facts.of(summary, reader, target, asked), asked.hidden == ()
    bins = 0 if linear else defaults.bins(facts.rows, len(reader.number_columns))
    encoding = fit_encoding(reader, summary.statistics, summary.sample.X, linear, bins)
    recipe, findings = defaults.resolve(asked, encoding, facts), None
    check_size(encoding, target, recipe)  # before any time is spent
    held_out = validation.sample if validation else None
    if defaults.needs_trial(asked, encoding, facts):
        sample, facts = _allow_for_copies(summary.sample, reader, facts)
        sides = trial.split(sample, held_out, target.width, asked.seed)
        if sides is not None:
            experiment = Experiment(reader, target, summary, sides, asked, facts)
            choice = experiment.choose_penalty(encoding) if linear else experiment.choose(encoding)
            encoding, findings = choice.encoding, choice.findings
            recipe = defaults.resolve(choice.recipe, encoding, facts, findings)
    predictor = new_predictor(reader, encoding, target, recipe)
    predictor.decoder = replace(
        predictor.decoder, never_negative=_never_negative(summary, predictor, asked)
    )
    return predictor, TrainingState(recipe, findings=findings, progress=Progress())


def _allow_for_copies(sample: Examples, reader: Reader, facts: Facts) -> tuple[Examples, Facts]:
    """Make a group of a row's copies, unless it has one, and count them as a weight on it."""
    original = originals(sample, len(reader.number_columns))
    if original is None:
        return sample, facts
    counts = np.bincount(original)
    if sample.keys is None:
        sample = sample._replace(keys=np.random.default_rng(0).random(len(counts))[original])
    return sample, replace(facts, unevenness=facts.unevenness * counts[original].mean())


def _never_negative(summary: Summary, predictor: Predictor, asked: Recipe) -> list[bool]:
    """Tell for each real target whether zero is a floor that its predictions must keep to.

    For the mean it must show as one, and a model that was asked to be linear stays so.
    """
    if predictor.target.task != "regression" or predictor.loss.link is not losses.IDENTITY:
        return []
    least = summary.least_target  # a positive constant has no scale on which to place a floor
    floored = np.where(predictor.target.constant, least == 0, least >= 0)
    if asked.loss != "quantile":
        zeros = summary.sample.y.reshape(len(summary.sample.y), -1) == 0
        floored &= (np.mean(zeros, axis=0) >= _OFTEN_ZERO) & (asked.hidden != ())
    return floored.tolist() if floored.any() else []
