"""How the loss and the error rate went during training."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fastfc import _validation as checks
from fastfc.engine.base import BaseNetwork
from fastfc.model import Model
from fastfc.plot.style import checked, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVES: dict[str, dict[str, Any]] = {
    "train": {"color": "#000000", "linestyle": "solid"},
    "test": {"color": "#D55E00", "linestyle": "dashed"},
    "validation": {"color": "#0072B2", "linestyle": "dashdot"},
}


def learning_curves(
    model: Model | BaseNetwork, metric: str = "loss", *, ax: Axes | None = None
) -> Axes:
    """Draw the "loss" or the "error" rate of each set of rows in the model's `history`."""
    curves, history = recorded(model, metric), model.history
    epochs = history.get("epoch", [])
    unit = "epoch" if len(set(epochs)) == len(history["step"]) else "step"
    ax = new_axes(ax)
    for name, values in curves.items():
        marker = "." if len(values) <= 20 else ""
        ax.plot(history[unit], values, marker=marker, label=name, **_CURVES[name])
    ax.set(xlabel=unit, ylabel="error rate" if metric == "error" else "loss")
    ax.locator_params(axis="x", integer=True)
    if metric == "error":
        ax.yaxis.set_major_formatter(lambda rate, _: f"{100 * rate:g}%")
    ax.grid(alpha=0.3)
    ax.legend()
    return ax


def recorded(model: Model | BaseNetwork, metric: str) -> dict[str, list[float]]:
    """Return the records of a metric for each set of rows that has any."""
    history = checked(model).history
    if checks.choice("metric", metric, ["loss", "error"]) == "error":
        network = model.networks[0] if isinstance(model, Model) else model
        if network.output == "identity":
            raise ValueError("metric='error' needs labels: for regression, draw metric='loss'")
    curves = {name: history.get(f"{name}_{metric}") for name in _CURVES}
    curves["train"] = curves["train"] or history.get(metric)  # a Model always has a running loss
    if not any(curves.values()):
        raise ValueError(f"history has no {metric}: train with monitor=True or monitor=(X, y)")
    return {name: values for name, values in curves.items() if values}
