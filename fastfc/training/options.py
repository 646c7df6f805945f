"""The options of `train`, each with its default, its check and its description."""

# ruff: noqa: RUF009 (`_option` makes a dataclass field)
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

from fastfc import _validation as checks
from fastfc import losses
from fastfc._typing import Path, Threads
from fastfc.data.sources import is_source
from fastfc.engine.options import (
    ACTIVATIONS,
    DEFAULT_POWER,
    OPTIMIZERS,
    SCHEDULES,
    Options,
    check_power,
    check_quantile,
)
from fastfc.engine.threads import check_threads
from fastfc.predictor.combine import MULTICLASS
from fastfc.storage.schema import PLAIN, Record, require
from fastfc.tables.targets import TASKS

SOLVER = "lbfgs"  # the optimizer of a linear model that is solved, and not trained by steps

Check = Callable[[str, Any], Any]  # (name, value) -> the value in plain Python


def _option(default: Any, check: Check) -> Any:
    return field(default=default, metadata={"check": check})


def _one_of(allowed: Collection[str], default: str = "auto") -> Any:
    names = ("auto", *allowed) if default == "auto" else allowed
    return _option(default, partial(checks.choice, allowed=names))


def _widths(name: str, value: Any) -> tuple[int, ...]:
    widths = value if hasattr(value, "__iter__") and not isinstance(value, str) else [value]
    return tuple(checks.integer(f"each width in {name}", width) for width in widths)


def _batch_size(name: str, value: Any) -> int | str:
    if isinstance(value, str):
        return checks.choice(f"unless it is a number, {name}", value, ["full"])
    return checks.integer(name, value)


def _levels(name: str, value: Any) -> float | tuple[float, ...]:
    levels = check_quantile(value)
    if not isinstance(levels, tuple):
        return levels
    if not 0 < len(set(levels)) == len(levels):
        raise ValueError(f"{name} must have one or more different levels, not {value!r}")
    return tuple(sorted(levels))


def _or_none(check: Check) -> Check:
    return lambda name, value: None if value is None else check(name, value)


_POSITIVE = partial(checks.number, positive=True)
_SHARE = partial(checks.number, below=1)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The options that decide a model. They are saved with it, with each "auto" resolved.

    Args:
        task: classification, regression or multilabel.
        hidden: the widths of the hidden layers; `()` makes a linear model.
        activation: of the hidden units, as in `Network`.
        output: softmax or sigmoid for labels, identity for regression.
        loss: cross_entropy or squared for labels; squared, absolute, quantile, poisson or
            tweedie for regression.
        quantile: the level of the quantile loss, or several, which are predicted in rising order.
        power: of the Tweedie loss, from 1 (Poisson) to 2 (gamma).
        multiclass: joint, one_vs_rest or one_vs_one.
        ensemble: the number of models whose predictions are averaged.
        optimizer: sgd, momentum or adam; or lbfgs, which solves a linear model to its optimum.
        momentum: of the momentum optimizer.
        batch_size: rows in a step, or "full" for all of them.
        learning_rate: the rate at the first step.
        schedule: constant, linear or cosine.
        epochs: passes over the rows.
        l2: adds `l2 / 2 * |W|^2` to the mean loss, for weights on the encoded inputs.
        clip: bounds the norm of each row's gradient; None for no bound.
        dropout: the share of encoded inputs dropped at each step.
        hidden_dropout: the same for hidden units.
        label_smoothing: moves each label this share of the way to the class frequencies.
        patience: epochs without a better validation loss before training stops; by default
            half of `epochs`, and at most 30.
        engine: native, or reference for the same plan in plain NumPy.
        dtype: float64 or float32.
        seed: decides all that is random.
    """

    task: str = _one_of(TASKS)
    hidden: Any = _option("auto", _widths)
    activation: str = _one_of(ACTIVATIONS)
    output: str = _one_of(losses.OUTPUTS)
    loss: str = _one_of(losses.NAMES)
    quantile: Any = _option(0.5, _levels)
    power: float = _option(DEFAULT_POWER, lambda name, value: check_power(value))
    multiclass: str = _one_of(MULTICLASS, "joint")
    ensemble: Any = _option("auto", checks.integer)
    optimizer: str = _one_of([*OPTIMIZERS, SOLVER])
    momentum: float = _option(0.9, _SHARE)
    batch_size: Any = _option("auto", _batch_size)
    learning_rate: Any = _option("auto", _POSITIVE)
    schedule: str = _one_of(SCHEDULES)
    epochs: Any = _option("auto", checks.integer)
    l2: Any = _option("auto", checks.number)
    clip: Any = _option("auto", _or_none(_POSITIVE))
    dropout: Any = _option("auto", _SHARE)
    hidden_dropout: float = _option(0.0, _SHARE)
    label_smoothing: Any = _option("auto", _SHARE)
    patience: int | None = _option(None, _or_none(checks.integer))
    holdout: float = _option(0.0, _SHARE)  # `validation`, where that is a share of the rows
    engine: str = _one_of(["native", "reference"], "native")
    dtype: Any = _option("float64", lambda name, value: checks.float_type(value).name)
    seed: int = _option(0, partial(checks.integer, low=0))

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            if not (isinstance(value, str) and value == option.default):
                object.__setattr__(self, option.name, option.metadata["check"](option.name, value))

    def changed(self, **options: Any) -> Recipe:
        """Return a copy with these options. Unlike `replace`, it checks only those."""
        recipe = copy(self)
        vars(recipe).update({name: _CHECKS[name](name, own) for name, own in options.items()})
        return recipe

    @property
    def task_hint(self) -> str:
        """The task, as far as the options alone tell it."""
        outputs = {loss.output for loss in losses.LOSSES if loss.name == self.loss}
        implied = outputs == {"identity"} or self.output == "identity"
        return "regression" if self.task == "auto" and implied else self.task

    @property
    def wants_classes(self) -> bool:
        """Whether the options only make sense for labels."""
        return self.multiclass != "joint" or self.output != "auto" or self.loss == "cross_entropy"

    def engine_options(self) -> Options:
        """Return the engine's options of a recipe with no "auto" left."""
        options = {name: getattr(self, name) for name in _SHARED_WITH_THE_ENGINE}
        if self.optimizer == SOLVER:  # `partial_fit` takes steps all the same
            options["optimizer"] = "sgd"
        return Options(**options)

    @property
    def corrects_on_held_out_rows(self) -> bool:
        """Whether each member holds rows out: its own would make its quantiles too narrow."""
        return self.loss == "quantile" and self.hidden != ()


_CHECKS = {option.name: option.metadata["check"] for option in fields(Recipe)}
_SHARED_WITH_THE_ENGINE = {f.name for f in fields(Recipe)} & {f.name for f in fields(Options)}


def _resolved_recipe(**options: Any) -> Recipe:
    recipe = Recipe(**options)
    for name, value in vars(recipe).items():
        require(value != "auto", f"{name} is still 'auto'")
    checks.integer("batch_size", recipe.batch_size)
    recipe.engine_options()
    return recipe


# A later option is `Added`, with the value that earlier models were trained with.
RECIPE = Record(
    _resolved_recipe,
    task=PLAIN, hidden=PLAIN, activation=PLAIN, output=PLAIN, loss=PLAIN, quantile=PLAIN,
    power=PLAIN, multiclass=PLAIN, ensemble=PLAIN, optimizer=PLAIN, momentum=PLAIN,
    batch_size=PLAIN, learning_rate=PLAIN, schedule=PLAIN, epochs=PLAIN, l2=PLAIN, clip=PLAIN,
    dropout=PLAIN, hidden_dropout=PLAIN, label_smoothing=PLAIN, patience=PLAIN, holdout=PLAIN,
    engine=PLAIN, dtype=PLAIN, seed=PLAIN,
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Controls:
    """The options that bring data, or say how a run is watched and stopped. They are not saved.

    Args:
        sample_weight: how much each row counts. A row of weight zero is left out.
        class_weight: "balanced", or a weight for some of the labels.
        groups: a person, a site or the like for each row. No split parts the rows of a group.
        categorical: names or positions of columns to take as categories, whatever they hold.
        validation: a share of the rows, or `(X, y)`. The best epoch on these rows is kept.
        monitor: test rows `(X, y)`, or True for the training rows alone. Their loss and
            error rate go to `history` and change nothing.
        monitor_every: steps between records in `history`; one epoch by default.
        callback: is given the model after each epoch, and stops training by returning True.
        progress: whether to show a bar. "auto" does in terminals and notebooks, after a second.
        time_limit: seconds. The schedule is shortened so that it ends in time.
        checkpoint: a file that holds the model so far. The same call carries on from it.
        checkpoint_every: seconds between checkpoints.
        resume: a checkpoint to carry on from, with the same data. It brings its own options.
        threads: a number or "auto". The result does not depend on it.
    """

    sample_weight: Any = None
    class_weight: Mapping[Any, float] | str | None = None
    groups: Any = None
    categorical: Sequence[str | int] = ()
    validation: float | tuple[Any, ...] | None = None
    monitor: tuple[Any, ...] | bool | None = None
    monitor_every: int | None = None
    callback: Callable[[Any], Any] | None = None
    progress: bool | str = "auto"
    time_limit: float | None = None
    checkpoint: Path | None = None
    checkpoint_every: float = 60.0
    resume: Any = None
    threads: Threads = "auto"

    def __post_init__(self) -> None:
        check_threads(self.threads)
        checks.number("checkpoint_every", self.checkpoint_every)
        _or_none(checks.integer)("monitor_every", self.monitor_every)
        _or_none(_POSITIVE)("time_limit", self.time_limit)
        if self.callback is not None and not callable(self.callback):
            raise TypeError(f"callback must be a function of the model, not {self.callback!r}")
        if not isinstance(self.progress, bool):
            checks.choice("unless it is True or False, progress", self.progress, ["auto"])
        for name, rows in self.watched_rows.items():
            _check_rows(name, rows)

    @property
    def watched_rows(self) -> dict[str, Any]:
        """The rows that were given as `monitor` or as `validation`, by that name."""
        watched: dict[str, Any] = {}
        if self.monitor is not None and not isinstance(self.monitor, bool):
            watched["monitor"] = self.monitor
        if isinstance(self.validation, (tuple, list)) or is_source(self.validation):
            watched["validation"] = self.validation
        return watched


def _check_rows(name: str, rows: Any) -> None:
    listed = isinstance(rows, (tuple, list)) and len(rows) > 0
    chunks = is_source(rows[0] if listed else rows)
    if chunks or not listed or len(rows) not in (2, 3):
        found = "a source of chunks" if chunks else type(rows).__name__
        raise TypeError(f"{name} must be (X, y) or (X, y, sample_weight), not {found}")


@dataclass(frozen=True)
class Request:
    """The checked options of one call. `chosen` names those of the recipe that the user gave."""

    recipe: Recipe
    controls: Controls
    chosen: frozenset[str]

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Request:
        """Check the keyword arguments of `train`."""
        for name in options.keys() - DEFAULTS.keys():
            raise TypeError(f"train() got an unexpected keyword argument {name!r}")
        chosen = {name: options[name] for name in options if name not in _CONTROLS}
        controls = Controls(**{name: options[name] for name in options if name not in chosen})
        if controls.validation is None:
            if chosen.get("patience") is not None:
                raise ValueError("patience needs validation: a share of the rows, or (X, y)")
        elif "validation" not in controls.watched_rows:
            name = "unless it is (X, y), validation"
            chosen["holdout"] = checks.number(name, controls.validation, positive=True, below=1)
        return cls(Recipe(**chosen), controls, frozenset(chosen))


DEFAULTS = {f.name: f.default for f in (*fields(Recipe), *fields(Controls)) if f.name != "holdout"}
_CONTROLS = {f.name for f in fields(Controls)}
