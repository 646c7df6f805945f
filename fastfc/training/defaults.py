"""The default recipe: every choice that `train` makes from the size and kind of the data."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from fastfc import _validation as checks
from fastfc import losses
from fastfc.encoding import Encoding, SparseEncoding
from fastfc.tables.targets import Target
from fastfc.training.options import Recipe


def resolve(recipe: Recipe, encoding: Encoding, target: Target, rows: int, columns: int) -> Recipe:
    """Return the recipe with a value for each "auto". Later choices follow the earlier ones."""
    batch_size = rows if recipe.batch_size == "full" else min(recipe.batch_size, rows)
    recipe = replace(recipe, batch_size=batch_size)
    recipe = (_linear if recipe.hidden == () else _layered)(recipe, encoding, target, rows, columns)
    recipe.engine_options()  # raises if the options do not go together
    return recipe


def _fill(recipe: Recipe, **defaults: Any) -> Recipe:
    return replace(recipe, **{k: v for k, v in defaults.items() if getattr(recipe, k) == "auto"})


def resolve_loss(recipe: Recipe, task: str, classes: int) -> Recipe:
    """Return the recipe with its task, its output and its loss."""
    outputs = ["sigmoid"]
    if task == "regression":
        outputs = ["identity"]
    elif task == "classification":
        many = classes > 2 and recipe.multiclass == "joint" and recipe.loss != "squared"
        outputs = ["softmax", "sigmoid"] if many else ["sigmoid", "softmax"]
    if task != "classification":
        checks.choice(f"for {task}, multiclass", recipe.multiclass, ["joint"])
    if task == "regression" and recipe.label_smoothing not in ("auto", 0):
        raise ValueError("label_smoothing needs labels, but the task is 'regression'")
    loss = "squared" if task == "regression" else "cross_entropy"
    recipe = _fill(replace(recipe, task=task), output=outputs[0], loss=loss)
    losses.find(checks.choice(f"for {task}, output", recipe.output, outputs), recipe.loss)
    return recipe


def _layered(recipe: Recipe, encoding: Encoding, target: Target, rows: int, columns: int) -> Recipe:
    regression = recipe.task == "regression"
    # More rows repay more and wider networks, until a single one takes seconds.
    few = rows < 6000
    members = min(max(40_000_000 // (rows * encoding.width), 1), 3)
    if few:
        members = 2 if encoding.width < 2000 else 1
    recipe = _fill(
        recipe,
        hidden=(96, 32) if few else (128, 64),
        ensemble=members if recipe.hidden == "auto" and recipe.multiclass == "joint" else 1,
        schedule="linear",
        l2=min(1.5 / rows, 0.005),
        clip=9.0,
        dropout=_dropout(encoding, columns, few),
        label_smoothing=0.0 if regression else 0.02,
    )
    # A step moves a unit by the rate times the squared_norm of its inputs, and depth compounds it.
    rate = 0.055 * min((256 / max(recipe.hidden)) ** 0.75, 1) * min(3 / len(recipe.hidden), 1)
    rate *= min((100 / (encoding.squared_norm + 1)) ** 0.5, 1)
    if recipe.activation == "sigmoid" and not regression:
        rate *= 2
    if recipe.activation == "identity":
        rate /= 5
    if _saturates(recipe):
        rate *= 4
    return _fill(
        recipe,
        epochs=_epochs(recipe, rows, encoding.width * recipe.hidden[0], 30, 2000),
        learning_rate=_rate(recipe, rate, ceiling=(4 if regression else 15) * rate, adam=1.5e-3),
    )


def _dropout(encoding: Encoding, columns: int, few_rows: bool) -> float:
    """Drop more where other columns can stand in for a dropped one."""
    if isinstance(encoding, SparseEncoding) or (
        encoding.whitening.gain < 1.03 and not encoding.levels
    ):
        return 0.01
    return round(min(0.02 + 0.012 * columns**0.6, 0.15), 3) if few_rows else 0.04


def _linear(recipe: Recipe, encoding: Encoding, target: Target, rows: int, columns: int) -> Recipe:
    """No dropout or smoothing, so that the coefficients are those of the textbook."""
    squared_norm = encoding.squared_norm + 1
    exact = recipe.batch_size == rows and recipe.loss in ("squared", "cross_entropy")
    recipe = _fill(
        recipe,
        ensemble=1,
        schedule="constant" if exact and recipe.optimizer != "adam" else "cosine",
        l2=0.0 if recipe.task == "regression" else 1e-4,
        clip=8 * squared_norm**0.5,
        dropout=0.0,
        label_smoothing=0.0,
    )
    # The loss bends by at most this much along any direction of the weights.
    bend = losses.find(recipe.output, recipe.loss).curvature
    curvature = bend * squared_norm + recipe.l2
    ceiling = min(1.9 / curvature, 0.5 / (recipe.l2 or 1e-9))
    return _fill(
        recipe,
        epochs=_epochs(recipe, rows, encoding.width * target.width, 100, 5000),
        learning_rate=_rate(
            recipe, (0.2 if bend == 1 else 0.5) / curvature, ceiling, adam=0.02 / squared_norm**0.5
        ),
    )


def _saturates(recipe: Recipe) -> bool:
    """Squared loss passes its errors through the sigmoid's slope, which is a quarter at most."""
    return (recipe.output, recipe.loss) == ("sigmoid", "squared")


def _epochs(recipe: Recipe, rows: int, weights: int, most: int, updates: int) -> int:
    """Visit 380,000 rows, in 6 to `most` epochs.

    Few rows or large batches go on for more: 500 updates, and up to `updates` if they are cheap.
    """
    needed = max(min(2e9 / (weights * recipe.batch_size), updates), 500)
    return round(max(min(380_000 / rows, most), 6, needed / -(-rows // recipe.batch_size)))


def _rate(recipe: Recipe, single: float, ceiling: float, adam: float) -> float:
    """Carry a rate for single rows over to the optimizer and the batch size.

    SGD's rate grows with the batch while noise limits it, up to a `ceiling` set by curvature.
    """
    size = recipe.batch_size
    if recipe.optimizer == "adam":
        return adam * min(size, 200) ** 0.5
    kept = 1 - recipe.momentum if recipe.optimizer == "momentum" else 1
    return 1 / (1 / (single * size * kept) + (1 - 1 / size) / ceiling)
