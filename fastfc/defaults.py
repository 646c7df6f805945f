"""The default recipe: every choice that `train` makes from the size and kind of the data.

The choices of the encoding are the constants of `fastfc.tables.learning`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, fields, replace
from typing import Any

from fastfc import _validation as checks
from fastfc.engine.options import ACTIVATIONS, HEADS, OPTIMIZERS, SCHEDULES, Options, head
from fastfc.tables.encoding import Encoding
from fastfc.tables.targets import TASKS, Target

MULTICLASS = ("joint", "one_vs_rest", "one_vs_one")
_REGRESSION_LOSSES = ("absolute", "quantile", "poisson")


@dataclass(frozen=True)
class Recipe:
    """The options that decide a model, as `train` describes them. `holdout` is `validation`."""

    task: str = "auto"
    hidden: Any = "auto"
    activation: str = "relu"
    output: str = "auto"
    loss: str = "auto"
    quantile: float = 0.5
    multiclass: str = "joint"
    ensemble: Any = "auto"
    optimizer: str = "sgd"
    momentum: float = 0.9
    batch_size: Any = 1
    learning_rate: Any = "auto"
    schedule: str = "auto"
    epochs: Any = "auto"
    l2: Any = "auto"
    clip: Any = "auto"
    dropout: Any = "auto"
    hidden_dropout: float = 0.0
    label_smoothing: Any = "auto"
    holdout: float = 0.0
    engine: str = "native"
    dtype: Any = "float64"
    seed: int = 0

    def __post_init__(self) -> None:
        """Check each field, and keep it as a plain Python value."""
        for name, allowed in _CHOICES.items():
            checks.choice(name, getattr(self, name), allowed)
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            unset = isinstance(value, str) and value == "auto" == field.default
            if name not in _CHOICES and not unset:
                object.__setattr__(self, name, _checked(name, value))

    @property
    def task_hint(self) -> str:
        """The task, as far as the options alone tell it."""
        implied = self.loss in _REGRESSION_LOSSES or self.output == "identity"
        return "regression" if self.task == "auto" and implied else self.task

    @property
    def wants_classes(self) -> bool:
        """Whether the options only make sense for labels."""
        return self.multiclass != "joint" or self.output != "auto" or self.loss == "cross_entropy"

    def options(self) -> Options:
        """Return the engine's options of a recipe with no "auto" left."""
        names = "learning_rate", "batch_size", "optimizer", "momentum", "l2", "clip", "schedule"
        chosen = {name: getattr(self, name) for name in names}
        return Options(**chosen, dropout=self.dropout, hidden_dropout=self.hidden_dropout)


_CHOICES = {
    "task": ("auto", *TASKS),
    "activation": ACTIVATIONS,
    "output": ("auto", *dict(HEADS)),
    "loss": ("auto", *dict.fromkeys(loss for _, loss in HEADS)),
    "multiclass": MULTICLASS,
    "optimizer": OPTIMIZERS,
    "schedule": ("auto", *SCHEDULES),
    "engine": ("native", "reference"),
}


def _checked(name: str, value: Any) -> Any:
    if name == "hidden":
        widths = value if hasattr(value, "__iter__") and not isinstance(value, str) else [value]
        return tuple(checks.integer("each width in hidden", width) for width in widths)
    if name == "dtype":
        return checks.float_type(value).name
    if name == "batch_size" and isinstance(value, str):
        return checks.choice("unless it is a number, batch_size", value, ["full"])
    if name in ("batch_size", "epochs", "ensemble", "seed"):
        return checks.integer(name, value, 0 if name == "seed" else 1)
    if name == "clip" and value is None:
        return None
    below = math.inf if name in ("learning_rate", "l2", "clip") else 1
    positive = name in ("learning_rate", "clip", "quantile")
    return checks.number(name, value, positive=positive, below=below)


def resolve(recipe: Recipe, encoding: Encoding, target: Target, rows: int) -> Recipe:
    """Return the recipe with a value for each "auto". Later choices follow the earlier ones."""
    batch_size = rows if recipe.batch_size == "full" else min(recipe.batch_size, rows)
    recipe = replace(_with_head(recipe, target), batch_size=batch_size)
    recipe = (_linear if recipe.hidden == () else _layered)(recipe, encoding, target, rows)
    recipe.options()  # raises if the options do not go together
    return recipe


def _fill(recipe: Recipe, **defaults: Any) -> Recipe:
    return replace(recipe, **{k: v for k, v in defaults.items() if getattr(recipe, k) == "auto"})


def _with_head(recipe: Recipe, target: Target) -> Recipe:
    task, outputs = target.task, ["sigmoid"]
    if task == "regression":
        outputs = ["identity"]
    elif task == "classification":
        many = target.width > 2 and recipe.multiclass == "joint" and recipe.loss != "squared"
        outputs = ["softmax", "sigmoid"] if many else ["sigmoid", "softmax"]
    if task != "classification":
        checks.choice(f"for {task}, multiclass", recipe.multiclass, ["joint"])
    if task == "regression" and recipe.label_smoothing not in ("auto", 0):
        raise ValueError("label_smoothing needs labels, but the task is 'regression'")
    loss = "squared" if task == "regression" else "cross_entropy"
    recipe = _fill(replace(recipe, task=task), output=outputs[0], loss=loss)
    head(checks.choice(f"for {task}, output", recipe.output, outputs), recipe.loss)
    return recipe


def _layered(recipe: Recipe, encoding: Encoding, target: Target, rows: int) -> Recipe:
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
        dropout=_dropout(encoding, few),
        label_smoothing=0.0 if regression else 0.02,
    )
    # A step moves a unit by the rate times the energy of its inputs, and depth compounds it.
    rate = 0.055 * min((256 / max(recipe.hidden)) ** 0.75, 1) * min(3 / len(recipe.hidden), 1)
    rate *= min((100 / (encoding.energy + 1)) ** 0.5, 1)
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


def _dropout(encoding: Encoding, few_rows: bool) -> float:
    """Drop more where other columns can stand in for a dropped one."""
    if encoding.gain < 1.03 and not encoding.levels:  # nothing was damped: no sign of correlation
        return 0.01
    return round(min(0.02 + 0.012 * len(encoding.kinds) ** 0.6, 0.15), 3) if few_rows else 0.04


def _linear(recipe: Recipe, encoding: Encoding, target: Target, rows: int) -> Recipe:
    """No dropout or smoothing, so that the coefficients are those of the textbook."""
    energy = encoding.energy + 1
    exact = recipe.batch_size == rows and recipe.loss in ("squared", "cross_entropy")
    recipe = _fill(
        recipe,
        ensemble=1,
        schedule="constant" if exact and recipe.optimizer != "adam" else "cosine",
        l2=0.0 if recipe.task == "regression" else 1e-4,
        clip=8 * energy**0.5,
        dropout=0.0,
        label_smoothing=0.0,
    )
    # The loss bends by at most this much along any direction of the weights.
    bend = {"identity": 1, "softmax": 1 / 2, "sigmoid": 1 / 4}[recipe.output]
    curvature = (1 / 13 if _saturates(recipe) else bend) * energy + recipe.l2
    ceiling = min(1.9 / curvature, 0.5 / (recipe.l2 or 1e-9))
    return _fill(
        recipe,
        epochs=_epochs(recipe, rows, encoding.width * target.width, 100, 5000),
        learning_rate=_rate(
            recipe, (0.2 if bend == 1 else 0.5) / curvature, ceiling, adam=0.02 / energy**0.5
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
