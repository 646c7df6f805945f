"""A trained model: raw rows in, predictions in the user's own terms out."""

from __future__ import annotations

import os
import reprlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fastfc._matrices import is_sparse
from fastfc.defaults import Recipe
from fastfc.engine.base import BaseNetwork
from fastfc.fitting.blocks import ArrayBlocks, Blocks
from fastfc.fitting.chunks import Chunk, is_source, iterate, read_chunk, read_source, require_source
from fastfc.fitting.feed import Feed
from fastfc.fitting.lesson import train_span
from fastfc.fitting.members import respond
from fastfc.tables.encoding import Encoding
from fastfc.tables.table import Matrix
from fastfc.tables.targets import Target, TargetSummary, summarize_targets

_PREDICTION_CELLS = 1 << 19  # encoded at a time: 4 MB, which stays in the cache


def _on_dask() -> Any:
    import fastfc.dask

    return fastfc.dask


@dataclass
class Position:
    """How far an unfinished run has come, at the start of a window.

    `best` has each member's weights and then its biases, as they were at `best_epoch`.
    """

    checksum: int
    window: int = 0
    schedule: float = 0.0
    epoch: int = 0
    step: int = 0
    records: int = 0
    loss_sum: float = 0.0
    loss_rows: float = 0.0
    best_epoch: int = 0
    best_loss: float = 0.0
    best: list[np.ndarray] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class Model:
    """What `fastfc.train` returns.

    Attributes:
        encoding: turns rows into the networks' inputs.
        target: turns their outputs into labels, or into the user's units.
        recipe: the options of training, with each "auto" resolved.
        networks: one network, or the members of an ensemble or of a multi-class scheme.
        history: lists of equal length: "epoch", "step" and "loss", and the loss and error
            rate of any monitored or validation rows.
        position: where training can resume, or None once it has finished.
    """

    encoding: Encoding
    target: Target
    recipe: Recipe
    networks: list[BaseNetwork]
    history: dict[str, list[float]] = field(default_factory=dict)
    position: Position | None = None

    @property
    def task(self) -> str:
        """One of "classification", "regression" and "multilabel"."""
        return self.target.task

    @property
    def classes(self) -> np.ndarray | None:
        """The labels, in the order of `predict_proba`'s columns; None for regression."""
        return self.target.classes

    def predict(self, X: Any, threads: int | str = "auto") -> np.ndarray:
        """Return a label, a value or a row of them for each row of a table or source of chunks."""
        if hasattr(X, "__dask_graph__"):
            return _on_dask().predict(self, X)
        return self._apply(self.target.decode, X, threads)

    def predict_proba(self, X: Any, threads: int | str = "auto") -> np.ndarray:
        """Return probabilities, with a column for each of `classes`."""
        if self.task == "regression":
            raise ValueError("predict_proba needs labels, but this model's task is 'regression'")
        if hasattr(X, "__dask_graph__"):
            return _on_dask().predict_proba(self, X)
        return self._apply(np.ascontiguousarray, X, threads)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the share of rows that are wholly right or, for regression, the mean R²."""
        if y is None:
            require_source(X, sample_weight, "score")
        coding = self.task, self.encoding
        chunks = (
            read_source(X, *coding) if y is None else [read_chunk(X, y, sample_weight, *coding)]
        )
        truth, error = None, 0.0
        for own, own_error in (self._compare(chunk) for chunk in chunks if len(chunk)):
            truth, error = truth.merge(own) if truth else own, error + own_error
        if truth is None:
            raise ValueError("X has no rows, or sample_weight is zero for every row")
        if self.task == "classification" and truth.high[0] < 0:
            raise ValueError(f"y has none of the model's labels, which are {self.classes!r}")
        if self.task != "regression":
            return float(1 - error / truth.weight)
        varies = truth.high > truth.low
        unexplained = error / truth.weight / np.where(varies, truth.spread**2, 1)
        return float(np.where(varies, 1 - unexplained, error == 0).mean())

    def partial_fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        learning_rate: float | None = None,
        threads: int | str = "auto",
    ) -> Self:
        """Make one pass over new rows at a constant rate, with the encoding left as it is.

        The default rate is a tenth of the one that training began with. Sample weights are in
        the units of training's: a row of twice their mean is visited twice.
        """
        rate = self.recipe.learning_rate / 10 if learning_rate is None else learning_rate
        feed = self.feed(X, y, sample_weight)
        constant = self.target.constant
        if constant.any() and any(window.Y[:, constant].any() for window in feed.windows()):
            raise ValueError("y has new values where it was constant in training: train afresh")
        # Weights on quite another scale must not make the pass endless.
        feed.blocks.mean_weight = max(self.target.mean_weight, feed.blocks.mean_weight / 100)
        feed.recipe = replace(self.recipe, learning_rate=rate, schedule="constant", epochs=1)
        epoch, step = (int(self.history.get(name, [0])[-1]) for name in ("epoch", "step"))
        loss = train_span(self.networks, feed, threads=threads, seed=self.recipe.seed + epoch)
        entry = {
            "epoch": epoch + 1,
            "step": step - (-feed.rows // self.recipe.batch_size),
            "loss": loss,
        }
        for name in entry | self.history:
            self.history.setdefault(name, []).append(entry.get(name, np.nan))
        return self

    def feed(self, X: Any, y: Any, sample_weight: Any = None, prefix: str = "") -> Feed:
        """Check rows against those of training, and return their encoded windows."""
        chunk = read_chunk(X, y, sample_weight, self.task, self.encoding, prefix)
        if not len(chunk):
            raise ValueError(f"{prefix}X has no rows, or sample_weight is zero for every row")
        return self.feed_from(ArrayBlocks(chunk, self.encoding, self.target, prefix + "y"))

    def feed_from(self, blocks: Blocks) -> Feed:
        """Return the encoded windows of rows that are already prepared."""
        return Feed(blocks, self.encoding, self.target, self.recipe)

    @property
    def coefficients(self) -> np.ndarray:
        """A linear model's weights in the user's units, of shape (`feature_names`, outputs).

        `X @ coefficients + intercepts` is the prediction, or the score before its sigmoid,
        softmax or exponential. Each member of a multi-class scheme has a column.
        """
        return self._linear_form()[0]

    @property
    def intercepts(self) -> np.ndarray:
        """A linear model's constant term for each column of `coefficients`."""
        return self._linear_form()[1]

    @property
    def feature_names(self) -> list[str]:
        """What each row of `coefficients` multiplies: numbers, missing flags, then categories."""
        self._require_linear()
        return self.encoding.input_names()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, atomically. `fastfc.load` reads it."""
        from fastfc.io import save

        save(self, path)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write the whole model as an ONNX graph that takes raw columns."""
        from fastfc.io import to_onnx

        to_onnx(self, path)

    def __repr__(self) -> str:
        recipe, network = self.recipe, self.networks[0]
        unit = {"classification": "classes", "multilabel": "labels"}.get(self.task, "targets")
        kinds = ", ".join(f"{kind}: {n}" for kind, n in Counter(self.encoding.kinds).items())
        scheme = "" if recipe.multiclass == "joint" else f", {recipe.multiclass}"
        layers = "-".join(map(str, network.sizes)) + (
            f" {recipe.activation}" if recipe.hidden else ""
        )
        epochs = self.history.get("epoch", [0])[-1]
        unused = self.encoding.unused_columns()
        kinds += f"; unused: {reprlib.repr(unused)}" if unused else ""
        return (
            f"Model({self.task}, {unit}: {self.target.width}\n"
            f"      columns: {len(self.encoding.kinds)} ({kinds})\n"
            f"      networks: {len(self.networks)} x {layers}, {recipe.output} output, "
            f"{recipe.loss} loss{scheme}\n"
            f"      epochs: {epochs}{'' if self.position is None else ', unfinished'})"
        )

    def _apply(self, finish: Callable[..., np.ndarray], X: Any, threads: int | str) -> np.ndarray:
        if type(X) is not np.ndarray and is_source(X):
            parts = list(self._apply_to_source(finish, X, threads))
            if not parts:
                raise ValueError("X has no rows")
            return np.concatenate(parts)
        prepared = self.encoding.read(X)
        if not prepared.shape[0]:
            raise ValueError("X has no rows")
        return self._apply_to_rows(finish, prepared, threads)

    def _apply_to_source(
        self, finish: Callable[..., np.ndarray], source: Any, threads: int | str
    ) -> Iterator[np.ndarray]:
        for number, item in enumerate(iterate(source)):
            X = item[0] if isinstance(item, tuple) else item
            prepared = self.encoding.read(X, f"chunk {number}: X")
            if prepared.shape[0]:
                yield self._apply_to_rows(finish, prepared, threads)

    def _apply_to_rows(
        self, finish: Callable[..., np.ndarray], prepared: Matrix, threads: int | str
    ) -> np.ndarray:
        rows, step = prepared.shape[0], 256
        if rows > step:
            inputs = 0 if self.encoding.sparse and is_sparse(prepared) else self.encoding.width
            step += _PREDICTION_CELLS // (inputs + self.target.width + 4 * len(self.networks))
        if rows <= step:
            encoded = self.encoding.encode(prepared, self.networks[0].dtype)
            return finish(respond(self.networks, self.recipe, self.target, encoded, threads))
        first = self._apply_to_rows(finish, prepared[:step], threads)
        out = np.empty((rows, *first.shape[1:]), first.dtype)
        out[:step] = first
        for at in range(step, rows, step):
            out[at : at + step] = self._apply_to_rows(finish, prepared[at : at + step], threads)
        return out

    def _compare(self, chunk: Chunk) -> tuple[TargetSummary, Any]:
        """Summarize the targets, and weigh up the wrong rows or each column's squared errors."""
        rows, target = chunk.counted, self.target
        prepared, y = self.encoding.prepare(chunk.table), target.read(chunk.y[rows], len(chunk))
        weights = np.ones(len(chunk)) if chunk.weights is None else chunk.weights[rows]
        if self.task == "classification":
            truth = target.positions(y)
            errors = truth != self._apply_to_rows(lambda p: p.argmax(1), prepared, "auto")[rows]
        else:
            truth = target.encode(target.prepare(y), np.float64)
            predicted = self._apply_to_rows(target.decode, prepared, "auto")[rows]
            errors = (truth - target.encode(predicted, np.float64)) ** 2
            errors = errors.any(axis=1) if self.task == "multilabel" else errors
        return summarize_targets(truth, weights, "regression", False), weights @ errors

    def _require_linear(self) -> None:
        if self.recipe.hidden:
            raise AttributeError("only a linear model has coefficients: train it with hidden=()")

    def _linear_form(self) -> tuple[np.ndarray, np.ndarray]:
        self._require_linear()
        members = [np.vstack([w[0], b[0]]) for w, b in (n.get_parameters() for n in self.networks)]
        copies = np.split(np.hstack(members).astype(np.float64), self.recipe.ensemble, axis=1)
        layer = np.mean(copies, axis=0)
        weights, biases = self.encoding.unscale(layer[:-1], layer[-1])
        if self.recipe.loss == "poisson":
            return weights, biases + np.log(self.target.scale)
        if self.task == "regression":
            return weights * self.target.scale, biases * self.target.scale + self.target.center
        return weights, biases
