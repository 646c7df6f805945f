"""The way from targets to a network's outputs, and back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastfc import _validation as checks
from fastfc.storage.labels import LABELS
from fastfc.storage.schema import (
    FLAG,
    FLOATS,
    NUMBER,
    TEXT,
    Added,
    ListOf,
    Nullable,
    Record,
    require,
)
from fastfc.tables.cells import distinct
from fastfc.tables.targets.reading import match_targets, read_targets
from fastfc.tables.targets.summary import MAX_CLASSES

TASKS = ("classification", "regression", "multilabel")
CONSTANT = 1e-300  # the scale of a target that never varies, so that it is predicted exactly


@dataclass(eq=False)
class Target:
    """How targets become outputs: one-hot by `classes`, or `(y - center) / scale`.

    `mean` is the weighted mean of the encoded targets. `class_weights` is empty, or has
    a mean of 1 over the training rows. A `flat` target is predicted as a flat array.
    `mean_weight` is that of the training rows. Several targets may have `names`, and the
    loss takes none below `least`.
    """

    task: str
    classes: np.ndarray | None
    flat: bool
    center: np.ndarray
    scale: np.ndarray
    mean: np.ndarray
    class_weights: np.ndarray = field(default_factory=lambda: np.empty(0))
    mean_weight: float = 1.0
    names: list[str] | None = None
    least: float = -math.inf

    def __post_init__(self) -> None:
        checks.number("mean_weight", self.mean_weight, positive=True)
        labelled, width = checks.choice("task", self.task, TASKS) == "classification", self.width
        most = MAX_CLASSES if labelled else 2**62
        checks.integer("the number of outputs", width, 1 + labelled, most)
        labels = None if self.classes is None else self.classes.tolist()
        require(
            labels is None
            if self.task == "regression"
            else labels is not None and len(labels) == len(set(labels)) == width,
            "classes does not have a distinct label for each output",
        )
        require(
            len(self.center) == len(self.scale) == (0 if labelled else width)
            and (self.scale > 0).all()
            and self.flat == (labelled or width == 1),
            "the center, scale and shape of the target do not fit its outputs",
        )
        require(
            len(self.class_weights) in (0, width * labelled) and (self.class_weights >= 0).all(),
            "class_weights does not have a weight for each class",
        )
        require(
            self.names is None or len(self.names) == len(set(self.names)) == width,
            "names does not name each target once",
        )

    @property
    def width(self) -> int:
        """The number of classes, or of targets."""
        return len(self.mean)

    @property
    def constant(self) -> np.ndarray:
        """Whether each real target had one value throughout training."""
        return self.scale == CONSTANT

    def read(
        self, y: Any, rows: int, name: str = "y", names: list[str] | None = None
    ) -> np.ndarray:
        """Check a user's `y`, whose columns may have `names`, against the targets of training."""
        array = read_targets(y, rows, self.task, name)
        expected = 1 if self.task == "classification" else self.width
        if (found := array.shape[1] if array.ndim == 2 else 1) != expected:
            raise ValueError(f"{name} has {found} columns, but training had {expected}")
        return array[:, match_targets(names, self.names, name)] if array.ndim == 2 else array

    def positions(self, y: np.ndarray) -> np.ndarray:
        """Return the position of each label in `classes`, or -1."""
        assert self.classes is not None
        labels, codes = distinct("y", y)
        known = {label: i for i, label in enumerate(_plain(self.classes))}
        return np.array([known.get(label, -1) for label in labels], dtype=np.intp)[codes]

    def prepare(
        self, y: np.ndarray, name: str = "y", rows: Sequence[int] | np.ndarray | None = None
    ) -> np.ndarray:
        """Check targets for training, and turn labels into positions. `rows` are their numbers."""
        prepared, rule = y, "above zero" if self.least > 0 else "zero or more"
        if self.task == "classification":
            prepared = self.positions(y).astype(np.int32)
            bad, fault = prepared < 0, "has the label {0} in row {1}, unknown in training"
        elif self.task == "multilabel":
            bad, fault = (
                (y != 0) & (y != 1),
                "must be 0 or 1 for task='multilabel', but row {1} has {0}",
            )
        else:
            bad, fault = y < self.least, f"must be {rule} for this loss, but row {{1}} has {{0}}"
        if bad.any():
            at = np.unravel_index(bad.argmax(), bad.shape)
            value, row = (
                _plain(np.array([y[at]], y.dtype))[0],
                at[0] if rows is None else rows[int(at[0])],
            )
            raise ValueError(f"{name} {fault.format(repr(value), row)}")
        return prepared

    def encode(self, prepared: np.ndarray, dtype: Any) -> np.ndarray:
        """Return prepared targets as a matrix with `width` columns."""
        if self.task != "classification":
            columns = prepared.reshape(len(prepared), -1)
            scale = np.where(self.constant, 1, self.scale)
            return ((columns - self.center) / scale).astype(dtype, order="C")
        one_hot = np.zeros((len(prepared), self.width), dtype)
        one_hot[np.arange(len(prepared)), prepared] = 1
        return one_hot

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """Turn probabilities into labels, or standardised outputs into the user's units."""
        if self.task == "classification":
            return self.classes[outputs.argmax(axis=1)]  # type: ignore[index]
        if self.task == "multilabel":
            decided = (outputs > 0.5).astype(np.int64)
        else:
            decided = self.unscale(outputs)
        return decided[:, 0] if self.flat else decided

    def unscale(self, outputs: np.ndarray) -> np.ndarray:
        """Return standardised outputs in the user's units, a column for each. Exports trace it."""
        return outputs.astype(np.float64) * self.scale + self.center


def _plain(labels: np.ndarray) -> list[Any]:
    return list(labels) if labels.dtype.kind in "mM" else labels.tolist()


TARGET = Record(
    Target,
    task=TEXT,
    classes=Nullable(LABELS),
    flat=FLAG,
    center=FLOATS,
    scale=FLOATS,
    mean=FLOATS,
    class_weights=FLOATS,
    mean_weight=NUMBER,
    names=Added(Nullable(ListOf(TEXT)), None),
    least=Added(NUMBER, -math.inf),
)
