"""Labels and real targets: reading, summarizing, and the way to a network's outputs."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastfc import _validation as checks
from fastfc._matrices import is_sparse
from fastfc.tables.columns import distinct, is_missing, read_column
from fastfc.tables.containers import as_array

MAX_CLASSES = 50_000
TASKS = ("classification", "regression", "multilabel")
_CONSTANT = 1e-300  # the scale of a target that never varies, so that it is predicted exactly


def read_targets(y: Any, rows: int, task: str = "auto", name: str = "y") -> np.ndarray:
    """Return `y` flat, or with two or more columns. Labels keep their type."""
    array = y.toarray() if is_sparse(y) else as_array(y, name)
    if array.ndim == 2 and (array.shape[1] == 1 or array.shape == (1, rows)) and rows > 0:
        array = array.reshape(-1) if rows in (len(array), array.size) else array
    if array.ndim > 2 or 0 in array.shape[1:] or len(array) != rows:
        raise ValueError(f"{name} has shape {array.shape}, but X has {rows} rows")
    if array.dtype.kind == "c":
        raise TypeError(f"{name} holds complex numbers")
    if array.dtype.kind not in "biuf":
        array = _read_objects(array, task, name)
    if array.dtype.kind == "f":
        checks.every_row(name, np.isfinite(array), "be present and finite")
    return array


def _read_objects(array: np.ndarray, task: str, name: str) -> np.ndarray:
    values, codes = distinct(name, array.ravel())
    codes = codes.reshape(array.shape)
    present = np.array([not is_missing(value) for value in values], dtype=bool)
    checks.every_row(name, present[codes], "be present and finite")
    if array.dtype == object and all(isinstance(v, int | float | np.number) for v in values):
        return np.array(values)[codes]
    decimal = all(type(value).__name__ == "Decimal" for value in values)
    if task == "classification" or (task == "auto" and array.ndim == 1 and not decimal):
        return array
    column = read_column(name, array.ravel())
    if column.kind != "number":
        raise ValueError(f"{name} must hold numbers for regression or several targets")
    return column.values.reshape(array.shape)


@dataclass
class TargetSummary:
    """What is known of the targets of some rows; it merges with that of other rows.

    `counts` and `weights` go by label, and are dropped once `y` cannot be labels. The
    weighted `mean` and `spread`, and `low` and `high`, are zero unless `y` is numeric.
    `bulk` is like `low` and `high`, without the outer hundredth on each side.
    """

    dtype: np.dtype
    categorical: bool
    whole: bool
    rows: int
    weight: float
    counts: Counter[Any] | None
    weights: Counter[Any]
    mean: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray
    bulk: np.ndarray

    def merge(self, other: TargetSummary) -> TargetSummary:
        """Return the summary of both parts."""
        numeric = self.dtype.kind in "biuf"
        if len(self.mean) != len(other.mean) or numeric != (other.dtype.kind in "biuf"):
            raise ValueError("the chunks of y differ in their columns, or mix numbers and text")
        counts = None
        if self.counts is not None and other.counts is not None:
            counts = self.counts + other.counts
            counts = counts if len(counts) <= MAX_CLASSES else None
        weight = self.weight + other.weight
        ours, theirs, gap = self.weight / weight, other.weight / weight, other.mean - self.mean
        within = np.hypot(ours**0.5 * self.spread, theirs**0.5 * other.spread)
        return TargetSummary(
            np.result_type(self.dtype, other.dtype),
            self.categorical or other.categorical,
            self.whole and other.whole,
            self.rows + other.rows,
            weight,
            counts,
            self.weights + other.weights if counts else Counter(),
            self.mean + theirs * gap,
            np.hypot(within, (ours * theirs) ** 0.5 * gap),
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            np.array(
                [np.minimum(self.bulk[0], other.bulk[0]), np.maximum(self.bulk[1], other.bulk[1])]
            ),
        )


def summarize_targets(
    y: np.ndarray, weights: np.ndarray | None, task: str, categorical: bool
) -> TargetSummary:
    """Summarize at least one row of `read_targets`, whose weights are all above zero."""
    numeric = y.dtype.kind in "biuf"
    values = np.ascontiguousarray(y if numeric else np.zeros(len(y)), float).reshape(len(y), -1)
    low, high = values.min(axis=0), values.max(axis=0)
    size = np.maximum(np.maximum(-low, high), 1e-300)  # squares of 1e200 would overflow
    mean = np.average(values / size, axis=0, weights=weights)
    spread = np.average((values / size - mean) ** 2, axis=0, weights=weights) ** 0.5
    some = np.sort(values[:: len(y) // 4096 + 1], axis=0)
    tail = len(some) // 100 + (len(some) >= 10)
    whole = bool((values == np.rint(values)).all())
    weight = float(len(y) if weights is None else weights.sum())
    summary = TargetSummary(
        y.dtype, categorical, whole, len(y), weight, None, Counter(),
        mean * size, spread * size, low, high, some[[tail, -1 - tail]],
    )  # fmt: skip
    if y.ndim == 1 and (task == "classification" or (task == "auto" and (whole or categorical))):
        labels, codes = distinct("y", y)
        if len(labels) <= MAX_CLASSES:
            summary.counts = Counter(dict(zip(labels, np.bincount(codes).tolist(), strict=True)))
            totals = np.bincount(codes, weights).tolist()
            summary.weights = Counter(dict(zip(labels, totals, strict=True)))
    return summary


@dataclass(eq=False)
class Target:
    """How targets become outputs: one-hot by `classes`, or `(y - center) / scale`.

    `mean` is the weighted mean of the encoded targets. `class_weights` is empty, or has
    a mean of 1 over the training rows. A `flat` target is predicted as a flat array.
    `mean_weight` is that of the training rows.
    """

    task: str
    classes: np.ndarray | None
    flat: bool
    center: np.ndarray
    scale: np.ndarray
    mean: np.ndarray
    class_weights: np.ndarray = field(default_factory=lambda: np.empty(0))
    mean_weight: float = 1.0

    @property
    def width(self) -> int:
        """The number of classes, or of targets."""
        return len(self.mean)

    @property
    def constant(self) -> np.ndarray:
        """Whether each real target had one value throughout training."""
        return self.scale == _CONSTANT

    def read(self, y: Any, rows: int, name: str = "y") -> np.ndarray:
        """Check a user's `y` against the targets of training."""
        array = read_targets(y, rows, self.task, name)
        expected = 1 if self.task == "classification" else self.width
        if (found := array.shape[1] if array.ndim == 2 else 1) != expected:
            raise ValueError(f"{name} has {found} columns, but training had {expected}")
        return array

    def positions(self, y: np.ndarray) -> np.ndarray:
        """Return the position of each label in `classes`, or -1."""
        assert self.classes is not None
        labels, codes = distinct("y", y)
        known = {label: i for i, label in enumerate(_plain(self.classes))}
        return np.array([known.get(label, -1) for label in labels], dtype=np.intp)[codes]

    def prepare(self, y: np.ndarray, name: str = "y") -> np.ndarray:
        """Turn labels into positions, which must exist. Other targets stay as they are."""
        if self.task == "multilabel":
            checks.every_row(name, (y == 0) | (y == 1), "be 0 or 1 for task='multilabel'")
        if self.task != "classification":
            return y
        positions = self.positions(y)
        for row in np.flatnonzero(positions < 0)[:1]:
            label = _plain(y[row : row + 1])[0]
            raise ValueError(f"{name} has the label {label!r} in row {row}, unknown in training")
        return positions.astype(np.int32)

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
            decided = outputs * self.scale + self.center
        return decided[:, 0] if self.flat else decided


def _plain(labels: np.ndarray) -> list[Any]:
    return list(labels) if labels.dtype.kind in "mM" else labels.tolist()


def infer_task(summary: TargetSummary, prefer_classes: bool = False) -> str:
    """Tell labels from quantities, or raise where the targets could be either."""
    if len(summary.mean) > 1:
        binary = summary.whole and summary.low.min() >= 0 and summary.high.max() <= 1
        return "multilabel" if binary else "regression"
    counts = list((summary.counts or {}).values())
    if summary.categorical or (prefer_classes and summary.whole):
        return "classification"
    if summary.dtype.kind not in "iuf":
        if len(counts) <= max(50, summary.rows / 2):
            return "classification"
    elif not counts:
        return "regression"
    else:
        unbroken = summary.high[0] - summary.low[0] + 1 == len(counts)
        common = min(counts) >= max(2, summary.rows / len(counts) / 10)
        if len(counts) <= min(10, max(2, summary.rows / 2)):
            return "classification"
        if unbroken and common and summary.low[0] in (0, 1):
            return "classification"
        if len(counts) > 50 and not unbroken:
            return "regression"
    raise ValueError(
        f"y has {len(counts):,} different values in {summary.rows:,} rows, which could be labels "
        "or quantities: pass task='classification' or task='regression'"
    )


def learn_target(summary: TargetSummary, task: str, loss: str, class_weight: Any) -> Target:
    """Learn the encoding of the targets for a task."""
    if task == "classification":
        target = _weighted(_learn_classes(summary), class_weight)
    elif class_weight is None:
        target = _learn_values(summary, task, loss)
    else:
        raise ValueError(f"class_weight needs task='classification', not {task!r}")
    return replace(target, mean_weight=summary.weight / summary.rows)


def _learn_values(summary: TargetSummary, task: str, loss: str) -> Target:
    width = len(summary.mean)
    classes, center, scale = None, np.zeros(width), np.ones(width)
    if task == "multilabel":
        classes = np.arange(width)
    elif loss != "poisson":
        center, scale = summary.mean, np.where(summary.spread > 0, summary.spread, _CONSTANT)
        if loss in ("absolute", "quantile"):  # they shrug off a wild target, so the scale must too
            low, high = summary.bulk
            center = center.clip(low, high)
            scale = np.where(high > low, np.minimum(scale, (high - low) / 2), scale)
    elif summary.low.min() < 0:
        raise ValueError(f"y must be zero or more for loss='poisson', not {summary.low.min():g}")
    else:
        scale = np.maximum(summary.mean, 1)  # under the exponential link this only moves a bias
    return Target(task, classes, width == 1, center, scale, (summary.mean - center) / scale)


def _learn_classes(summary: TargetSummary) -> Target:
    if len(summary.mean) > 1:
        raise ValueError(
            f"y has {len(summary.mean)} columns, but classification takes one column of labels: "
            "pass y.argmax(axis=1), or task='multilabel'"
        )
    if summary.counts is None:
        raise ValueError(f"y has more than the limit of {MAX_CLASSES:,} classes")
    try:
        labels = sorted(summary.counts)
    except TypeError:
        labels = sorted(summary.counts, key=lambda label: (type(label).__name__, str(label)))
    if len(labels) < 2:
        raise ValueError(f"y has only one class, {labels[0]!r}; classification needs two or more")
    if blank := summary.counts[""]:  # Arrow reads an empty cell so, but it may be a real label
        warnings.warn(
            f"y is empty text in {blank:,} rows, which makes a class of its own; "
            "if their label is missing, leave them out",
            stacklevel=2,
        )
    classes = np.fromiter(labels, summary.dtype.newbyteorder("="), len(labels))
    shares = np.array([summary.weights[label] for label in labels]) / summary.weight
    return Target("classification", classes, True, np.empty(0), np.empty(0), shares)


def _weighted(target: Target, class_weight: Any) -> Target:
    if class_weight is None:
        return target
    if isinstance(class_weight, Mapping):
        weights = np.ones(target.width)
        positions = target.positions(np.fromiter(class_weight, object))
        for position, (label, weight) in zip(positions, class_weight.items(), strict=True):
            if position < 0:
                raise ValueError(f"class_weight names {label!r}, which is not a label of y")
            weights[position] = checks.number(f"class_weight[{label!r}]", weight)
        if not weights.any():
            raise ValueError("class_weight is zero for every class")
    else:
        checks.choice("unless it is a dict, class_weight", class_weight, ["balanced"])
        weights = 1 / target.mean
    weights /= weights @ target.mean
    return replace(target, mean=weights * target.mean, class_weights=weights)
