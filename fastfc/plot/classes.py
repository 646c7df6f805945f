"""A classifier's predictions against the true classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fastfc import _validation as checks
from fastfc._matrices import is_sparse
from fastfc._typing import Array
from fastfc.engine.base import BaseNetwork
from fastfc.model import Model
from fastfc.plot.curves import learning_curves, recorded
from fastfc.plot.style import COLOURS, PLAIN, SLANTED, checked, legend, marks, new_axes, shortened
from fastfc.tables.cells import distinct
from fastfc.tables.reader import fit_reader
from fastfc.tables.survey import survey
from fastfc.tables.table import read_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

_GRID = 400  # predictions along each side of the decision regions
_MAX_CLASSES = 4000


def decision_regions(model: Model | BaseNetwork, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the rows of `X`, which has two numeric columns, over the class predicted around them."""
    from matplotlib.colors import to_rgba_array

    classes = _classes(model)
    points, names = _points(model, X)
    truth, classes = _truth(model, y, len(points), classes)
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    margin = np.where(high > low, high - low, np.maximum(abs(high), 1)) / 20
    across, up = np.linspace(low - margin, high + margin, _GRID).T
    grid = np.stack(np.meshgrid(across, up), axis=-1)
    regions = np.array([_predicted(model, line) for line in grid])
    shades = to_rgba_array(COLOURS, alpha=0.25)[regions % len(COLOURS)]
    # Colours repeat, so neighbours need a border as well.
    shades[1:, 1:][(np.diff(regions, axis=0)[:, 1:] != 0) | (np.diff(regions)[1:] != 0)] = 0.5
    ax = new_axes(ax)
    extent = across[0], across[-1], up[0], up[-1]
    ax.imshow(shades, extent=extent, origin="lower", aspect="auto")
    _scatter(ax, points, names, truth)
    legend(ax, classes, np.union1d(truth, regions))
    return ax


def confusion_matrix(model: Model | BaseNetwork, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the number of rows for each pair of true and predicted class."""
    from matplotlib.ticker import MaxNLocator

    classes, predicted = _classes(model), _predicted(model, X)
    truth, classes = _truth(model, y, len(predicted), classes)
    size = len(classes)
    counts = np.bincount(truth * size + predicted, minlength=size * size).reshape(size, size)
    ax = new_axes(ax)
    image = ax.imshow(counts, cmap="Blues", vmin=0)
    whole = MaxNLocator(steps=[1, 2, 5, 10], integer=True)
    ax.figure.colorbar(image, ax=ax, label="rows", ticks=whole)
    if size <= 20:
        for row, column in np.argwhere(counts).tolist():
            count = counts[row, column]
            colour = "white" if count > 0.6 * counts.max() else "black"
            points = min(10, 340 / size / len(str(counts.max())))
            ax.text(column, row, str(count), color=colour, size=points, ha="center", va="center")
    ticks = range(0, size, 1 if size <= 30 else size // 15)
    labels = [classes[tick] for tick in ticks]
    crowded = max(map(len, labels)) * len(labels) > 36
    ax.set_xticks(ticks, labels, **PLAIN, **(SLANTED if crowded else {}))
    ax.set_yticks(ticks, labels, **PLAIN)
    ax.set(xlabel="predicted class", ylabel="true class")
    return ax


def rings(
    model: Model | BaseNetwork, X: Any, y: Any, *, figure: Figure | SubFigure | None = None
) -> Figure | SubFigure:
    """Draw the true and the predicted classes of two-column rows, above the monitored errors."""
    from matplotlib import pyplot

    classes = _classes(model)
    points, names = _points(model, X)
    truth, classes = _truth(model, y, len(points), classes)
    panels = {"true": truth, "predicted": _predicted(model, X)}
    recorded(model, "error")  # fails before a figure opens
    if figure is None:
        figure = pyplot.figure(figsize=(9, 6.5), layout="constrained")
    axes = figure.subplot_mosaic([[*panels], ["errors", "errors"]], height_ratios=[3, 2])
    for name, positions in panels.items():
        _scatter(axes[name], points, names, positions)
        axes[name].set_title(f"{name} classes")
    legend(axes["predicted"], classes, np.union1d(*panels.values()))
    learning_curves(model, "error", ax=axes["errors"])
    return figure


def _scatter(ax: Axes, points: Array, names: Sequence[str], positions: Array) -> None:
    for position in np.unique(positions):
        ax.plot(*points[positions == position].T, **marks(position))
    ax.set_xlabel(names[0], **PLAIN)
    ax.set_ylabel(names[1], **PLAIN)


def _classes(model: Model | BaseNetwork) -> list[str]:
    """Return the names of a classifier's classes."""
    model = checked(model)
    labels: Any
    if isinstance(model, Model):
        labels = model.classes
        checks.choice("for this plot, the model's task", model.task, ["classification"])
    else:
        labels = range(max(model.sizes[-1], 2))
        checks.choice("for this plot, the network's output", model.output, ["sigmoid", "softmax"])
    return _names(labels)


def _names(labels: Sequence[Any]) -> list[str]:
    checks.integer("for a plot, the number of classes", len(labels), high=_MAX_CLASSES)
    return shortened(labels)


def _points(model: Model | BaseNetwork, X: Any) -> tuple[Array, Sequence[str]]:
    """Return the model's two columns of `X`, and their names."""
    if isinstance(model, Model):
        reader = model.predictor.reader
    else:
        reader = fit_reader(survey(read_table(X)))
        if model.sizes[0] != 2:
            raise ValueError(
                f"this plot needs a model of two numeric columns, not {model.sizes[0]}"
            )
    kinds = reader.kinds
    if kinds != ["number", "number"]:
        found = " and ".join(kinds) if len(kinds) == 2 else len(kinds)
        raise ValueError(f"this plot needs a model of two numeric columns, not {found}")
    rows = reader.read(X)
    points = np.array(rows.toarray() if is_sparse(rows) else rows, float)
    if np.isnan(points).any(axis=1).all():
        raise ValueError("X has no row with both of its values")
    return points, reader.names or ("x0", "x1")


def _predicted(model: Model | BaseNetwork, X: Any) -> Array:
    """Return the position of each row's predicted class."""
    if isinstance(model, Model):
        return model.target.positions(model.predict(X))
    return _winners(model.predict(X))


def _truth(
    model: Model | BaseNetwork, y: Any, rows: int, classes: list[str]
) -> tuple[Array, list[str]]:
    """Return the position of each row's true class, and `classes` with any that training lacked."""
    if not isinstance(model, Model):
        return _class_numbers(model, y, rows), classes
    labels = model.target.read(y, rows)
    positions = model.target.positions(labels)
    unknown = positions < 0
    new, codes = distinct("y", labels[unknown])
    if unknown.all():
        raise ValueError(f"y has none of the labels of training, but others such as {new[0]!r}")
    positions[unknown] = len(classes) + codes
    return positions, _names(classes + new)


def _class_numbers(network: BaseNetwork, y: Any, rows: int) -> Array:
    y, outputs = checks.numbers("y", y), network.sizes[-1]
    if y.shape == (rows, outputs):
        return _winners(checks.targets(y, (rows, outputs), float, "y"))
    if y.shape not in ((rows,), (rows, 1), (1, rows)):
        raise ValueError(f"y must have shape {(rows,)} or {(rows, outputs)}, not {y.shape}")
    numbers = range(max(outputs, 2))
    known = np.isin(y.ravel(), numbers)
    checks.every_row("y", known, f"hold class numbers from 0 to {numbers[-1]}")
    return y.ravel().astype(np.intp)


def _winners(outputs: Array) -> Array:
    return outputs.argmax(axis=1) if outputs.shape[1] > 1 else (outputs[:, 0] > 0.5).astype(np.intp)
