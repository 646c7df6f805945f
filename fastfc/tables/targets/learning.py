"""From the summary of the targets to their encoding."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fastfc import _validation as checks
from fastfc.losses import Loss
from fastfc.tables.targets.summary import MAX_CLASSES, TargetSummary
from fastfc.tables.targets.target import CONSTANT, Target


def learn_target(
    summary: TargetSummary, task: str, loss: Loss, class_weight: Any, parameter: Any = None
) -> Target:
    """Learn the encoding of the targets for a task, and a loss with its `parameter`."""
    if task == "classification":
        target = _weighted(_learn_classes(summary), class_weight)
    elif class_weight is None:
        target = _learn_values(summary, task, loss, parameter)
    else:
        raise ValueError(f"class_weight needs task='classification', not {task!r}")
    return replace(target, mean_weight=summary.weight / summary.rows, names=summary.names)


def _learn_values(summary: TargetSummary, task: str, loss: Loss, parameter: Any) -> Target:
    width = len(summary.mean)
    if task == "multilabel":
        return Target(
            task, np.arange(width), width == 1, np.zeros(width), np.ones(width), summary.mean
        )
    center, scale = loss.scaling(summary.mean, summary.spread, summary.bulk)
    scale = np.where(scale > 0, scale, CONSTANT)
    mean = (summary.mean - center) / scale
    return Target(
        task, None, width == 1, center, scale, mean, least=float(loss.bounds(parameter)[0])
    )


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
