"""`train`: raw data in, a good model out."""

from __future__ import annotations

import copy
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import fields
from typing import Any

from numpy.typing import DTypeLike

from fastfc.defaults import Recipe, resolve
from fastfc.engine import checks
from fastfc.engine.threads import check_threads
from fastfc.fitting.blocks import ArrayBlocks, FileBlocks
from fastfc.fitting.chunks import Chunk, DataSummary, is_source, merge, read_chunk, read_source
from fastfc.fitting.feed import Feed
from fastfc.fitting.members import new_networks
from fastfc.fitting.run import Controls, Run
from fastfc.model import Model, Position
from fastfc.tables.learning import learn_encoding
from fastfc.tables.targets import infer_task, learn_target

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


def new_model(summary: DataSummary, recipe: Recipe, class_weight: Any = None) -> Model:
    """Learn the encoding from a summary, settle the recipe, and return an untrained model."""
    task = recipe.task_hint
    if task == "auto":
        task = infer_task(summary.targets, recipe.wants_classes or class_weight is not None)
    target = learn_target(summary.targets, task, recipe.loss, class_weight)
    encoding = learn_encoding(summary.inputs, linear=recipe.hidden == ())
    recipe = resolve(recipe, encoding, target, summary.targets.rows)
    networks = new_networks(recipe, target, encoding)
    return Model(encoding, target, recipe, networks, position=Position(summary.checksum))


def _check_controls(given: dict[str, Any]) -> None:
    check_threads(given["threads"])
    checks.number("checkpoint_every", given["checkpoint_every"])
    for name in ("patience", "monitor_every"):
        if given[name] is not None:
            checks.whole(name, given[name])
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


def split(chunk: Chunk, recipe: Recipe, part: int) -> tuple[Chunk, Chunk | None]:
    """Return a chunk's training rows, and any that the recipe holds out."""
    if not recipe.holdout or not len(chunk):
        return chunk, None
    return chunk.split(recipe.holdout, [recipe.seed, part])


class Data:
    """The training rows, as one chunk in memory or as a source that is read twice."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, recipe: Recipe) -> None:
        self.source, self.recipe, self.whole = X, recipe, None
        if hasattr(X, "__dask_graph__"):
            raise TypeError("X is a Dask collection: use fastfc.dask.train, or pass X.compute()")
        if y is not None:
            self.whole = split(read_chunk(X, y, sample_weight, recipe.task_hint), recipe, 0)
        elif not is_source(X):
            raise TypeError("train needs y, unless X is a source of (X, y) chunks")
        elif isinstance(X, Iterator):
            raise TypeError(
                "X is an iterator, which can be read only once. Pass a list of (X, y) chunks, or "
                "a function that starts them afresh: train(read_chunks), not train(read_chunks())"
            )
        elif sample_weight is not None:
            raise TypeError("with chunks, yield (X, y, sample_weight) in place of sample_weight=")

    def start(self, class_weight: Any) -> Model:
        """Return the untrained model, from a summary of the rows that are not held out."""
        task, parts = self.recipe.task_hint, enumerate(self._read(None))
        summary = merge(rows.summarize(task, part) for part, (rows, _) in parts)
        self.rows = summary.targets.rows
        return new_model(summary, self.recipe, class_weight)

    def feeds(self, model: Model, files: ExitStack) -> tuple[Feed, Feed | None]:
        """Return the windows of the training rows, and of any that are held out."""
        coding = model.encoding, model.target
        stores: list[Any]
        if self.whole:
            stores = [ArrayBlocks(chunk, *coding) for chunk in self.whole if chunk is not None]
        else:
            count = 2 if self.recipe.holdout else 1
            stores = [FileBlocks(files) for _ in range(count)]
            for chunks in self._read(model):
                for store, chunk in zip(stores, chunks, strict=False):
                    if chunk:
                        store.append(ArrayBlocks(chunk, *coding))
        if stores[0].rows != self.rows:
            raise ValueError(
                f"X gave {self.rows:,} rows and then {stores[0].rows:,}: a source must "
                "start afresh each time that it is read"
            )
        if not stores[-1].rows:
            raise ValueError(f"validation={self.recipe.holdout} holds out none of so few rows")
        feeds = [model.feed_from(store) for store in stores]
        return feeds[0], feeds[1] if self.recipe.holdout else None

    def watch(self, model: Model, X: Any, y: Any, sample_weight: Any, prefix: str) -> Feed:
        """Return the windows of other rows, which the model is evaluated on."""
        return model.feed(X, y, sample_weight, prefix)

    def run(self, model: Model, feed: Feed, controls: Controls) -> None:
        """Train to the end."""
        Run(model, feed, controls).finish()

    def _read(self, model: Model | None) -> Iterator[tuple[Chunk, Chunk | None]]:
        if self.whole:
            yield self.whole
            return
        task, like = (model.task, model.encoding) if model else (self.recipe.task_hint, None)
        for part, chunk in enumerate(read_source(self.source, task, like)):
            yield split(chunk, self.recipe, part)
