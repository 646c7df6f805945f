"""What all the pictures have in common."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from fastfc._typing import Array
from fastfc.engine.base import BaseNetwork
from fastfc.model import Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colour-blind-safe set. With 7 markers, 56 classes each get a pair of their own.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000")
_MARKERS = "o^sDvPX"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # "$5 to $9" is no formula
SLANTED: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
_LONG_LABEL = re.compile(r"^(.{16}).{2,}(.{16})$", re.DOTALL)  # it would crowd out the picture


def checked(model: Any) -> Model | BaseNetwork:
    """Return a model or a network, and refuse anything else."""
    if not isinstance(model, (Model, BaseNetwork)):
        raise TypeError(f"model must be a fastfc Model or Network, not {type(model).__name__}")
    return model


def new_axes(ax: Axes | None) -> Axes:
    """Return the axes that were given, or those of a new figure."""
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def marks(position: int) -> dict[str, Any]:
    """Return the style of the points of one class."""
    colour, marker = COLOURS[position % len(COLOURS)], _MARKERS[position % len(_MARKERS)]
    return {"color": colour, "marker": marker, "ls": "", "ms": 5, "mec": "white", "mew": 0.3}


def legend(ax: Axes, classes: list[str], shown: Array, title: str = "class") -> None:
    """Name the classes `shown` beside the axes, unless they outnumber the styles."""
    from matplotlib.lines import Line2D

    if len(shown) > len(COLOURS) * len(_MARKERS):
        return
    handles = [Line2D([], [], **marks(position)) for position in shown]
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    # The names go in afterwards: some Matplotlib versions drop one that starts with "_".
    blank, columns = [""] * len(shown), -(-len(shown) // 19)
    box = ax.legend(handles, blank, title=title, ncols=columns, markerscale=1.5, **place)
    for text, position in zip(box.get_texts(), shown, strict=True):
        text.set(text=classes[position], **PLAIN)


def shortened(labels: Iterable[Any]) -> list[str]:
    """Return labels as text, without the middle of any that is long."""
    return [_LONG_LABEL.sub(r"\1…\2", str(label)) for label in labels]
