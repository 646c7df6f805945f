"""A trained model: raw rows in, predictions in the user's own terms out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from fastfc import storage
from fastfc._typing import Array, Matrix, Path, Threads
from fastfc.data.chunks import read_chunk
from fastfc.data.sources import chunks_of, inputs_of, is_source, require_source
from fastfc.description import describe
from fastfc.encoding import Encoding
from fastfc.engine.base import BaseNetwork
from fastfc.explaining.explainer import Explainer, Explanation
from fastfc.explaining.gradients import input_gradients
from fastfc.predictor import linear, saving
from fastfc.predictor.predictor import Predictor
from fastfc.tables.targets import Target
from fastfc.training import evaluation
from fastfc.training.options import Recipe
from fastfc.training.partial import partial_fit
from fastfc.training.state import TRAINING, TrainingState


@dataclass(eq=False, repr=False)
class Model:
    """What `fastfc.train` returns: a predictor, and the state of its training."""

    predictor: Predictor
    state: TrainingState

    @property
    def task(self) -> str:
        """One of "classification", "regression" and "multilabel"."""
        return self.target.task

    @property
    def classes(self) -> Array | None:
        """The labels, in the order of `predict_proba`'s columns; None for regression."""
        return self.target.classes

    @property
    def recipe(self) -> Recipe:
        """The options of training, with each "auto" resolved."""
        return self.state.recipe

    @property
    def history(self) -> dict[str, list[float]]:
        """Lists of the "epoch", "step" and "loss", and of any monitored or validation scores."""
        return self.state.history

    @property
    def networks(self) -> list[BaseNetwork]:
        """One network, or the members of an ensemble or of a multi-class scheme."""
        return self.predictor.networks

    @property
    def encoding(self) -> Encoding:
        """The map from prepared rows to the networks' inputs."""
        return self.predictor.encoding

    @property
    def target(self) -> Target:
        """The map from labels, or from the user's units, to the networks' outputs."""
        return self.predictor.target

    def predict(self, X: Any, threads: Threads = "auto") -> Array:
        """Return a label, a value or a row of them for each row of a table or source of chunks."""
        return self._apply("predict", X, threads)

    def predict_proba(self, X: Any, threads: Threads = "auto") -> Array:
        """Return probabilities, with a column for each of `classes`."""
        if self.task == "regression":
            raise ValueError("predict_proba needs labels, but this model's task is 'regression'")
        return self._apply("predict_proba", X, threads)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the share of rows that are wholly right or, for regression, the mean R²."""
        if y is None:
            require_source(X, sample_weight, "score")
        given = chunks_of(X) if y is None else [("", X, y, sample_weight)]
        chunks = (read_chunk(self.predictor.reader.read, self.task, *own) for own in given)
        return evaluation.score(self.predictor, chunks)

    def explain(self, X: Any, background: Any = None) -> Explanation:
        """Return each column's contribution to each prediction, as estimated Shapley values.

        Rows are compared with those of the table `background`, or else with rows that are made up
        from each column's values in training. `X` is a table or a source of chunks.
        """
        explainer = explainer_of(self, background)
        return explainer.explanation(self._for_rows(explainer.explain, X))

    @property
    def importances(self) -> dict[str, float]:
        """Each column's share of the mean size of `explain`'s contributions. They sum to 1."""
        explainer = explainer_of(self)
        return dict(zip(explainer.names, explainer.importances.tolist(), strict=True))

    def input_gradients(self, X: Any) -> Array:
        """Return the derivatives of each prediction by each column, shaped like `explain`'s values.

        They are NaN for categories, vectors and words, and are by the second for dates.
        """
        gradients = self._for_rows(partial(input_gradients, self.predictor), X)
        return (
            gradients[:, :, 0]
            if self.predictor.decoder.flat and self.classes is None
            else gradients
        )

    def partial_fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        learning_rate: float | None = None,
        threads: Threads = "auto",
    ) -> Self:
        """Make one pass over new rows at a constant rate, with the classes left as they are.

        New levels, and numbers that were constant, get inputs of their own.
        The default rate is a tenth of the one that training began with. Sample weights are in
        the units of training's: a row of twice their mean is visited twice.
        """
        rows = X, y, sample_weight
        self.predictor = partial_fit(self.predictor, self.state, rows, learning_rate, threads)
        return self

    @property
    def coefficients(self) -> Array:
        """A linear model's weights in the user's units, of shape (`feature_names`, outputs).

        `X @ coefficients + intercepts` is the prediction, or the score before its sigmoid,
        softmax or exponential. Each member of a multi-class scheme has a column.
        """
        return linear.linear_form(self.predictor)[0]

    @property
    def intercepts(self) -> Array:
        """A linear model's constant term for each column of `coefficients`."""
        return linear.linear_form(self.predictor)[1]

    @property
    def feature_names(self) -> list[str]:
        """What each row of `coefficients` multiplies: numbers, missing flags, then categories."""
        linear.require_linear(self.predictor)
        return self.encoding.input_names(self.predictor.reader)

    def save(self, path: Path) -> None:
        """Write the model to one file, atomically. `fastfc.load` reads it."""
        storage.write(path, to_plain(self))

    def to_onnx(self, path: Path) -> None:
        """Write the whole model as an ONNX graph that takes raw columns."""
        from fastfc.export import onnx

        storage.write_bytes(path, onnx.serialize(self.predictor))

    def to_c(self, path: Path, name: str = "model") -> None:
        """Write the whole model as one C99 file, with the function `NAME_predict`."""
        from fastfc.export import c

        storage.write_bytes(path, c.source(self.predictor, name).encode())

    def __repr__(self) -> str:
        return describe(self.predictor, self.state, explainer_of(self).importances)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_explainer"}

    def _for_rows(self, function: Callable[[Matrix], Array], X: Any) -> Array:
        """Apply a function to the prepared rows of a table, or of each chunk of a source."""
        read = self.predictor.reader.read
        if type(X) is not np.ndarray and is_source(_in_memory(X, "X")):
            parts = [function(read(rows, name)) for name, rows in inputs_of(X)]
            result = np.concatenate(parts) if parts else np.empty(0)
        else:
            result = function(read(X))
        if not len(result):
            raise ValueError("X has no rows")
        return result

    def _apply(self, method: str, X: Any, threads: Threads) -> Array:
        if hasattr(type(X), "__dask_graph__"):
            from fastfc.predictor.lazy import by_partition

            return by_partition(self.predictor, method, X)
        predict = getattr(self.predictor, method)
        if type(X) is not np.ndarray and is_source(X):
            parts = [predict(rows, threads, name) for name, rows in inputs_of(X)]
            result = np.concatenate(parts) if parts else np.empty(0)
        else:
            result = predict(X, threads)
        if not len(result):
            raise ValueError("X has no rows")
        return result


def explainer_of(model: Model, background: Any = None) -> Explainer:
    """Return a model's explainer. That without a background is kept until the networks change."""
    predictor, profile = model.predictor, model.state.profile
    if background is not None:
        rows = predictor.reader.read(_in_memory(background, "background"), "background")
        if not rows.shape[0]:
            raise ValueError("background has no rows")
        return Explainer(predictor, profile, rows)
    kept = vars(model).get("_explainer")
    if kept is None or not kept.serves(predictor, profile):
        kept = vars(model)["_explainer"] = Explainer(predictor, profile)
    return kept


def _in_memory(rows: Any, name: str) -> Any:
    if hasattr(type(rows), "__dask_graph__"):
        raise TypeError(f"{name} is a Dask collection: compute the rows that are to be explained")
    return rows


def to_plain(model: Model) -> dict[str, Any]:
    """Return a model's description for a file."""
    _check(model)  # never put a file that cannot be loaded over one that can
    plain = saving.PREDICTOR.write(model.predictor)
    return {"model": plain | {"training": TRAINING.write(model.state)}}


def from_plain(plain: Any) -> Model:
    """Return the model under a description's "model", with every part checked."""
    stages = dict(plain)
    state = TRAINING.read(stages.pop("training", None), "model.training")
    model = Model(saving.PREDICTOR.read(stages, "model"), state)
    _check(model)
    return model


def _check(model: Model) -> None:
    saving.check(model.predictor)
    model.state.check(model.predictor)
