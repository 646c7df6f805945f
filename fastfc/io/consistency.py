"""Checks that the parts of a loaded model fit together, as they do in one that `train` made.

A file's checksums find damage. These find a file that was edited, or written by something else.
"""

from dataclasses import fields
from itertools import pairwise
from typing import Any

import numpy as np

from fastfc import _validation as checks
from fastfc.fitting.members import head_count, member_sizes
from fastfc.model import Model
from fastfc.tables.encoding import Encoding
from fastfc.tables.targets import MAX_CLASSES, TASKS, Target


def check_model(model: Model) -> None:
    """Raise `ValueError` or `TypeError` unless the model can predict and train."""
    _check_encoding(model.encoding)
    _check_target(model.target)
    _check_recipe(model)
    _check_networks(model)
    for name in ("epoch", "step"):  # `partial_fit` counts on from their last values
        values = model.history.get(name, [0])
        _require(len(values) or model.position is not None, f"the history has no {name}")
        _require(np.isfinite(values).all(), f"a record has no {name}")
    if model.position is not None:
        _check_position(model)


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _check_vectors(part: Any, where: str) -> None:
    """Positions of columns are whole numbers, and all other arrays are finite float64."""
    for field in fields(part):
        array = getattr(part, field.name)
        if isinstance(array, np.ndarray) and field.name != "classes":
            dtype = np.int64 if field.name.endswith("_column") else np.float64
            if array.ndim != 1 or array.dtype != dtype or not np.isfinite(array).all():
                raise ValueError(f"{where}.{field.name} is not flat, finite {dtype.__name__}")


def _check_encoding(encoding: Encoding) -> None:
    _check_vectors(encoding, "encoding")
    kinds, names, phases = encoding.kinds, encoding.names, encoding.phase_column
    categories = kinds.count("category")
    _require(kinds and set(kinds) <= {"number", "date", "category"}, "a column has no known kind")
    _require(
        names is None or len(names) == len(set(names)) == len(kinds),
        "encoding.names does not name each column once",
    )
    _require(
        len(encoding.levels) == categories
        and all(len(set(levels)) == len(levels) for levels in encoding.levels),
        "encoding.levels does not give distinct levels for each column of categories",
    )
    _require(
        len(phases) == len(encoding.phase_period)
        and all(0 <= j < len(kinds) and kinds[j] == "date" for j in phases)
        and (encoding.phase_period > 0).all(),
        "a phase of the encoding has no date column, or no period",
    )
    _require(
        len(encoding.center) == len(kinds) - categories + len(phases),
        "encoding.center does not have a value for each number",
    )
    _require(
        not encoding.sparse or encoding.width == len(encoding.center) == len(kinds),
        "a sparse encoding has more than numbers",
    )
    checks.number("encoding.limit", encoding.limit, positive=True)
    checks.number("encoding.gain", encoding.gain, positive=True)
    checks.number("encoding.energy", encoding.energy)
    _ = encoding._encoder  # building the native encoder checks every index that it will follow


def _check_target(target: Target) -> None:
    _check_vectors(target, "target")
    checks.number("target.mean_weight", target.mean_weight, positive=True)
    task, width = checks.choice("target.task", target.task, TASKS), target.width
    labelled, classes = task == "classification", target.classes
    checks.integer("the number of outputs", width, 1 + labelled, MAX_CLASSES if labelled else 2**62)
    _require(
        classes is None
        if task == "regression"
        else classes is not None and len(classes) == len(set(classes.tolist())) == width,
        "target.classes does not have a distinct label for each output",
    )
    _require(
        len(target.center) == len(target.scale) == (0 if labelled else width)
        and (target.scale > 0).all()
        and target.flat == (labelled or width == 1),
        "the center, scale and shape of the target do not fit its outputs",
    )
    _require(
        len(target.class_weights) in (0, width * labelled) and (target.class_weights >= 0).all(),
        "target.class_weights does not have a weight for each class",
    )


def _check_recipe(model: Model) -> None:
    recipe = model.recipe
    for field in fields(recipe):
        _require(getattr(recipe, field.name) != "auto", f"recipe.{field.name} is still 'auto'")
    recipe.options()
    _require(
        recipe.task == model.task
        and (recipe.output == "identity") == (model.task == "regression")
        and (model.task == "classification" or recipe.multiclass == "joint"),
        f"the recipe is not one for {model.task}",
    )


def _check_networks(model: Model) -> None:
    recipe, target = model.recipe, model.target
    count = recipe.ensemble * head_count(recipe.multiclass, target.width)
    found = len(model.networks)
    _require(found == count, f"there are {found:,} networks, but the recipe needs {count:,}")
    sizes = member_sizes(recipe, target, model.encoding.width)
    expected = sizes, recipe.activation, recipe.output, recipe.loss, np.dtype(recipe.dtype)
    for net in model.networks:
        if (net.sizes, net.activation, net.output, net.loss, net.dtype) != expected:
            raise ValueError(f"{net!r} is not the network that the recipe needs, {expected}")


def _check_position(model: Model) -> None:
    at = model.position
    assert at is not None
    for field in fields(at):
        if type(value := getattr(at, field.name)) is int:
            checks.integer(f"position.{field.name}", value, 0)
    _require(0 <= at.schedule <= 1, "position.schedule is not between 0 and 1")
    _require(
        all(len(values) >= at.records for values in model.history.values() or [[]]),
        "position.records is beyond the end of the history",
    )
    if at.best:
        weights = list(pairwise(model.networks[0].sizes))
        shapes = (weights + [shape[1:] for shape in weights]) * len(model.networks)
        _require(
            [array.shape for array in at.best] == shapes
            and all(np.isfinite(array).all() for array in at.best),
            "position.best does not hold finite weights and biases for each network",
        )
