"""What each column adds to a model's predictions."""

from __future__ import annotations

import reprlib
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from fastfc import _validation as checks
from fastfc._typing import Array
from fastfc.model import Model, explainer_of
from fastfc.plot.style import COLOURS, PLAIN, legend, marks, new_axes, shortened
from fastfc.plot.values import Values, decimals, values_of, written
from fastfc.tables.containers import is_from

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_UP, _DOWN, _REST = COLOURS[0], COLOURS[5], "#999999"
_POINTS = 2000  # rows, beyond which a cloud looks no different
_LEVELS, _OUTPUTS = 20, 8  # the most that `effect` shows
_STRIP = 0.13  # of the width, for the missing values
_BAR_INCHES, _FRAME_INCHES, _WIDTH_INCHES = 0.3, 1.2, 6.4


def importances(model: Model, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """Draw the shares of the `top` columns in `model.importances`."""
    named = _checked(model).importances
    names, shares = list(named), np.array(list(named.values()))
    shown, others, shares = _largest(shares, top)
    rest = f" ({others[0]} have {shares[-1]:.1%})" if others else ""
    ax, shares = _bar_axes(ax, shortened(names[j] for j in shown)), shares[: len(shown)]
    bars = ax.barh(range(len(shown)), shares, height=0.7, color=_UP)
    ax.bar_label(bars, [f"{share:.1%}" for share in shares], padding=3, size="small")
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.set(xlabel=f"share of all contributions{rest}", xlim=(0, 1.14 * shares.max()))
    return ax


def explanation(
    model: Model,
    row: Any,
    *,
    output: Any = None,
    background: Any = None,
    top: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Draw the steps from the baseline to one row's prediction, for the `top` columns.

    `output` is a class, a quantile's level, or a target's name or position. The default is the
    predicted class, the middle quantile or the first target.
    """
    predictor, row = _checked(model).predictor, _as_table(row)
    prepared = predictor.reader.read(row, "row")
    if prepared.shape[0] != 1:
        raise ValueError(f"row must be one row, not {prepared.shape[0]:,}")
    explained = model.explain(row, background)
    values = explained.values.reshape(len(explained.columns), -1)
    baselines = np.ravel(explained.baseline)
    if output is not None:
        k = _position(model, output)
    elif model.classes is not None:
        k = int((baselines + values.sum(axis=0)).argmax())
    else:
        k = len(baselines) // 2 if predictor.decoder.several_quantiles else 0
    shown, others, steps = _largest(values[:, k], top)
    cells = (values_of(predictor, prepared, j) for j in shown)
    names = shortened(explained.columns[j] for j in shown)
    labels = [
        f"{name} = {own.text(0)}" if own else name for name, own in zip(names, cells, strict=True)
    ]
    ax = _bar_axes(ax, ["baseline", *labels, *others, "prediction"])
    _waterfall(ax, baselines[k], steps)
    ax.set_xlabel(_quantity(model, [k]), **PLAIN)
    return ax


def effect(
    model: Model,
    X: Any,
    column: str | int,
    *,
    output: Any = None,
    background: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a column's contribution against its value, with a point for each row of `X`.

    Points of one value lie apart where the column acts together with others. `output` is as for
    `explanation`. The default is all outputs, up to eight, or the second of two classes.
    """
    predictor = _checked(model).predictor
    explainer = explainer_of(model, background)
    j = _column(explainer.names, column)
    prepared = predictor.reader.read(X)
    if not prepared.shape[0]:
        raise ValueError("X has no rows")
    if prepared.shape[0] > _POINTS:
        chosen = np.random.default_rng(0).choice(prepared.shape[0], _POINTS, replace=False)
        prepared = prepared[np.sort(chosen)]
    cells = values_of(predictor, prepared, j)
    if cells is None:
        raise ValueError(f"column {column!r} has words or vectors, which no axis can show")
    step = explainer.rows_at_once  # only one column of each slice is kept
    parts = (prepared[at : at + step] for at in range(0, prepared.shape[0], step))
    values = np.concatenate([explainer.explain(part)[:, j].copy() for part in parts])
    if output is not None:
        outputs = np.array([_position(model, output)])
    elif model.task == "classification" and values.shape[1] == 2:
        outputs = np.array([1])
    else:
        outputs = np.sort(np.argsort(-np.abs(values).sum(axis=0), kind="stable")[:_OUTPUTS])
    ax, (name,) = new_axes(ax), shortened([explainer.names[j]])
    draw = _by_level if cells.kind == "category" else _by_number
    draw(
        ax, cells, values[:, outputs], name, f"contribution to {_quantity(model, outputs.tolist())}"
    )
    ax.spines[["top", "right"]].set_visible(False)
    if len(outputs) > 1:
        title, labels = _outputs(model)
        legend(ax, shortened(labels[k] for k in outputs), np.arange(len(outputs)), title)
    return ax


def _waterfall(ax: Axes, baseline: float, steps: Array) -> None:
    """Draw each step from the end of the one before, between a mark for each end."""
    ends = baseline + np.append(0, steps.cumsum())
    places, rows = decimals(np.abs(steps).max() or baseline) - 1, np.arange(1, len(steps) + 1)
    ax.vlines(ends, np.append(0, rows), np.append(rows, rows[-1] + 1), _REST, lw=0.8, zorder=1)
    ax.barh(rows, steps, 0.7, ends[:-1], color=np.where(steps < 0, _DOWN, _UP), zorder=2)
    ax.plot(ends[[0, -1]], [0, len(steps) + 1], "o", color="black", ms=6)
    notes = [
        (0, ends[0], written(ends[0], places)),
        (rows[-1] + 1, ends[-1], written(ends[-1], places)),
    ]
    texts = (written(step, places, "+") for step in steps)
    notes += zip(rows, np.maximum(ends[:-1], ends[1:]), texts, strict=True)
    for at, (row, right, text) in enumerate(notes):
        weight = "bold" if at < 2 else "normal"
        shift: dict[str, Any] = {"xytext": (6, 0), "textcoords": "offset points", "va": "center"}
        ax.annotate(text, (right, row), size="small", weight=weight, **shift)
    span = np.ptp(ends) or abs(baseline) or 1
    ax.set_xlim(ends.min() - 0.04 * span, ends.max() + 0.18 * span)
    ax.locator_params(axis="x", nbins=5)


def _by_number(ax: Axes, cells: Values, values: Array, name: str, quantity: str) -> None:
    """Rows without a value go to a strip of their own, at the right edge."""
    from matplotlib.dates import ConciseDateFormatter

    present, (positions, unit) = ~np.isnan(cells.numbers), cells.on_an_axis()
    ax.axhline(0, color=_REST, lw=0.8)
    for k, own in enumerate(values.T):
        ax.plot(positions[present], own[present], **_points(k, len(own)))
    if cells.kind == "date" and present.any():
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    if not present.all():
        low, high = ax.get_xlim()
        ax.set_xticks([tick for tick in ax.get_xticks() if low <= tick <= high and present.any()])
        ax.set_xlim(low, low + (high - low) / (1 - _STRIP))
        edge, middle = 1 - _STRIP, 1 - _STRIP / 2  # as shares of the width
        strip = middle + _STRIP / 4 * _jitter(np.count_nonzero(~present))
        for k, own in enumerate(values[~present].T):
            ax.plot(strip, own, transform=ax.get_yaxis_transform(), **_points(k, len(values)))
        ax.plot([edge, edge], [0, 1], transform=ax.transAxes, color=_REST, lw=0.8, ls="dotted")
        ax.text(
            middle, 1, "missing", transform=ax.transAxes, size="small", ha="center", va="bottom"
        )
    ax.set_xlabel(f"{name} ({unit})" if unit else name, **PLAIN)
    ax.set_ylabel(quantity, **PLAIN)
    ax.grid(alpha=0.3)


def _by_level(ax: Axes, cells: Values, values: Array, name: str, quantity: str) -> None:
    """The commonest levels each get a line, in the order of their mean contributions."""
    levels, codes, counts = np.unique(cells.numbers, return_inverse=True, return_counts=True)
    common = np.argsort(-counts, kind="stable")[:_LEVELS]
    common = common[np.argsort(-(np.bincount(codes, values[:, -1]) / counts)[common])]
    lines = np.full(len(levels), len(common))
    lines[common] = np.arange(len(common))
    labels = [cells.levels[int(level)] for level in levels[common]]
    labels += [f"{len(levels) - len(common):,} more"] * (len(levels) > len(common))
    height = 0.8 / values.shape[1]  # of each output's band
    ax.axvline(0, color=_REST, lw=0.8)
    for k, own in enumerate(values.T):
        bands = lines[codes] - 0.4 + height * (k + 0.5 + 0.35 * _jitter(len(own)))
        ax.plot(own, bands, **_points(k, len(own)))
    ax.set_yticks(range(len(labels)), labels, **PLAIN)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.set_ylabel(name, **PLAIN)
    ax.set_xlabel(quantity, **PLAIN)
    ax.locator_params(axis="x", nbins=6)
    ax.grid(axis="x", alpha=0.3)


def _points(position: int, count: int) -> dict[str, Any]:
    return marks(position) | ({"ms": 3, "mew": 0, "alpha": 0.5} if count > 300 else {})


def _jitter(count: Any) -> Array:
    return np.random.default_rng(0).uniform(-1, 1, count)


def _bar_axes(ax: Axes | None, labels: list[str]) -> Axes:
    """Return axes with a line for each label, from the top down."""
    is_new, ax = ax is None, new_axes(ax)
    if is_new:
        inches = _WIDTH_INCHES, _FRAME_INCHES + _BAR_INCHES * len(labels)
        ax.get_figure().set(size_inches=inches)  # type: ignore[union-attr]
    ax.set_yticks(range(len(labels)), labels, **PLAIN)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    return ax


def _largest(values: Array, top: int) -> tuple[Array, list[str], Array]:
    """Return the columns of the largest values, a label for any others, and all their values."""
    order = np.argsort(-np.abs(values), kind="stable")
    if len(order) <= checks.integer("top", top) + 1:
        return order, [], values[order]
    shown, others = np.split(order, [top])
    return shown, [f"{len(others):,} other columns"], np.append(values[shown], values[others].sum())


def _checked(model: Any) -> Model:
    if not isinstance(model, Model):
        raise TypeError(f"this plot needs a Model from fastfc.train, not {type(model).__name__}")
    return model


def _as_table(row: Any) -> Any:
    """Take one row as `frame.iloc[i]` and `array[i]` give it, too."""
    if is_from(row, "pandas", "Series"):
        return row.to_frame().T.infer_objects()
    if getattr(row, "ndim", 2) == 1:
        return row.reshape(1, -1)
    flat = isinstance(row, (list, tuple)) and any(map(np.isscalar, row))
    return [list(row)] if flat else row


def _column(names: list[str], column: Any) -> int:
    """Return the position of a column, given that or its name."""
    if str(column) in names:
        return names.index(str(column))
    if isinstance(column, Integral):
        return checks.integer("column", column, 0, len(names) - 1)
    raise ValueError(f"column must be one of {reprlib.repr(names)}, not {column!r}")


def _outputs(model: Model) -> tuple[str, list[Any]]:
    """Return what the model's outputs are, and how a user names each."""
    if isinstance(model.recipe.quantile, tuple):
        return "quantile", list(model.recipe.quantile)
    if model.task == "classification":
        return "class", list(np.asarray(model.classes))
    title = "target" if model.task == "regression" else "label"
    return title, list(model.target.names or range(model.target.width))


def _position(model: Model, output: Any) -> int:
    title, labels = _outputs(model)
    if output in labels:
        return labels.index(output)
    if title in ("target", "label") and isinstance(output, Integral):
        return checks.integer("output", output, 0, len(labels) - 1)
    known = reprlib.repr(shortened(labels))
    raise ValueError(f"output must be a {title} among {known}, not {output!r}")


def _quantity(model: Model, outputs: list[int]) -> str:
    """Say what the values of some outputs are."""
    title, labels = _outputs(model)
    word = "prediction" if model.task == "regression" else "probability"
    if len(outputs) > 1 or len(labels) == 1:
        return word
    (label,) = shortened([labels[outputs[0]]])
    return f"{word} of {title} {label}"
