"""`train`: raw data in, a good model out."""

from __future__ import annotations

import copy
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import fields
from typing import Any

from numpy.typing import DTypeLike

from fastfc import _validation as checks
from fastfc.defaults import Recipe
from fastfc.engine.threads import check_threads
from fastfc.fitting.chunks import is_source
from fastfc.fitting.data import Data
from fastfc.fitting.feed import Feed
from fastfc.fitting.run import Controls
from fastfc.model import Model

Path = str | os.PathLike[str]


def train(
    X: Any,
    y: Any = None,
    *,
    task: str = "auto",
    hidden: Sequence[int] | int | str = "auto",
    activation: str = "relu",
    output: str = "auto",
    loss: str = "auto",
    quantile: float = 0.5,
    multiclass: str = "joint",
    ensemble: int | str = "auto",
    optimizer: str = "sgd",
    momentum: float = 0.9,
    batch_size: int | str = 1,
    learning_rate: float | str = "auto",
    schedule: str = "auto",
    epochs: int | str = "auto",
    l2: float | str = "auto",
    clip: float | str | None = "auto",
    dropout: float | str = "auto",
    hidden_dropout: float = 0.0,
    label_smoothing: float | str = "auto",
    sample_weight: Any = None,
    class_weight: Mapping[Any, float] | str | None = None,
    validation: float | tuple[Any, ...] | None = None,
    patience: int | None = None,
    monitor: tuple[Any, ...] | bool | None = None,
    monitor_every: int | None = None,
    callback: Callable[[Model], Any] | None = None,
    progress: bool | str = "auto",
    time_limit: float | None = None,
    checkpoint: Path | None = None,
    checkpoint_every: float = 60.0,
    resume: Model | Path | None = None,
    engine: str = "native",
    dtype: DTypeLike = "float64",
    threads: int | str = "auto",
    seed: int = 0,
) -> Model:
    """Train a model on raw data. Each "auto" follows the data and the other options.

    After Ctrl-C, the `KeyboardInterrupt` has the model so far as its attribute `model`.

    Args:
        X: a pandas, Polars or Arrow table, a dict of columns, an array (memory-mapped or
            not), a list of rows or a sparse matrix. Without `y`, a source of `(X, y)` or
            `(X, y, sample_weight)` chunks that can be read twice: a collection, or a
            function that returns an iterator.
        y: labels of any type, one or more columns of real targets, or columns of 0 and 1.
        task: classification, regression or multilabel.
        hidden: the widths of the hidden layers; `()` makes a linear model.
        activation: of the hidden units, as in `Network`.
        output: softmax or sigmoid for labels, identity for regression.
        loss: cross_entropy or squared for labels; squared, absolute, quantile or poisson
            for regression.
        quantile: the level of the quantile loss.
        multiclass: joint, one_vs_rest or one_vs_one.
        ensemble: the number of models whose predictions are averaged.
        optimizer: sgd, momentum or adam.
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
        sample_weight: how much each row counts. A row of weight zero is left out.
        class_weight: "balanced", or a weight for some of the labels.
        validation: a share of the rows, or `(X, y)`. The best epoch on these rows is kept.
        patience: epochs without a better validation loss before training stops; by default
            half of `epochs`, and at most 30.
        monitor: test rows `(X, y)`, or True for the training rows alone. Their loss and
            error rate go to `history` and change nothing.
        monitor_every: steps between records in `history`; one epoch by default.
        callback: is given the model after each epoch, and stops training by returning True.
        progress: whether to show a bar. "auto" does in terminals and notebooks, after a second.
        time_limit: seconds. The schedule is shortened so that it ends in time.
        checkpoint: a file that holds the model so far, for `resume`.
        checkpoint_every: seconds between checkpoints.
        resume: a checkpoint to carry on from, with the same data. It brings its own options.
        engine: native, or reference for the same plan in plain NumPy.
        dtype: float64 or float32.
        threads: a number or "auto". The result does not depend on it.
        seed: decides all that is random.
    """
    return fit(dict(locals()), Data)


def fit(given: dict[str, Any], kind: Callable[..., Any]) -> Model:
    """Carry out `train` with all its arguments, on rows that a class like `Data` holds."""
    began, validation, monitor = time.perf_counter(), given["validation"], given["monitor"]
    _check_controls(given)
    held_rows = isinstance(validation, tuple | list) or is_source(validation)
    if validation is not None and not held_rows:
        name = "unless it is (X, y), validation"
        given["holdout"] = checks.number(name, validation, positive=True, below=1)
    recipe = Recipe(**{f.name: given[f.name] for f in fields(Recipe) if f.name in given})
    resumed = None if given["resume"] is None else _resumed(given["resume"], recipe)
    recipe = resumed.recipe if resumed else recipe
    data = kind(given["X"], given["y"], given["sample_weight"], recipe)
    fresh = data.start(given["class_weight"])
    model = resumed or fresh
    if model.position.checksum != fresh.position.checksum:  # type: ignore[union-attr]
        raise ValueError("resume needs the same X, y and sample_weight as the run that it is from")
    with ExitStack() as files:
        feed, held_out = data.feeds(model, files)
        monitored = {} if monitor is None or monitor is False else {"train": feed}
        if monitored and monitor is not True:
            monitored["test"] = _pair(data, model, "monitor", monitor)
        controls = Controls(
            monitored,
            _pair(data, model, "validation", validation) if held_rows else held_out,
            given["monitor_every"],
            given["patience"] or min(max(model.recipe.epochs // 2, 3), 30),
            given["callback"],
            given["progress"],
            None if given["time_limit"] is None else began + given["time_limit"],
            given["checkpoint"],
            given["checkpoint_every"],
            given["threads"],
        )
        try:
            data.run(model, feed, controls)
        except KeyboardInterrupt as interrupt:
            interrupt.model = model  # type: ignore[attr-defined]
            interrupt.add_note(
                "The model so far is this exception's .model (sys.last_value.model)."
            )
            raise
    return model


def _check_controls(given: dict[str, Any]) -> None:
    check_threads(given["threads"])
    checks.number("checkpoint_every", given["checkpoint_every"])
    for name in ("patience", "monitor_every"):
        if given[name] is not None:
            checks.integer(name, given[name])
    if given["patience"] is not None and given["validation"] is None:
        raise ValueError("patience needs validation: a share of the rows, or (X, y)")
    if given["time_limit"] is not None:
        checks.number("time_limit", given["time_limit"], positive=True)
    if given["callback"] is not None and not callable(given["callback"]):
        raise TypeError(f"callback must be a function of the model, not {given['callback']!r}")
    if not isinstance(given["progress"], bool):
        checks.choice("unless it is True or False, progress", given["progress"], ["auto"])


def _pair(data: Data, model: Model, name: str, rows: Any) -> Feed:
    listed = isinstance(rows, tuple | list) and len(rows) > 0
    chunks = is_source(rows[0] if listed else rows)
    if chunks or not listed or len(rows) not in (2, 3):
        found = "a source of chunks" if chunks else type(rows).__name__
        raise TypeError(f"{name} must be (X, y) or (X, y, sample_weight), not {found}")
    return data.watch(model, rows[0], rows[1], rows[2] if len(rows) == 3 else None, f"{name}'s ")


def _resumed(resume: Model | Path, recipe: Recipe) -> Model:
    if isinstance(resume, Model):
        model = copy.deepcopy(resume)
    else:
        from fastfc.io import load

        model = load(resume)
    if not isinstance(model, Model) or model.position is None:
        raise ValueError("resume needs an unfinished model; use partial_fit on a finished one")
    for field in fields(Recipe):
        asked, saved = getattr(recipe, field.name), getattr(model.recipe, field.name)
        if asked not in (field.default, saved) and field.name != "batch_size":
            raise ValueError(f"resume has {field.name}={saved!r}, which cannot change to {asked!r}")
    return model
