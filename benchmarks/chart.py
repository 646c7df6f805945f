"""The README's chart."""

from pathlib import Path
from statistics import geometric_mean

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.tables import Result

PANELS = {
    "per_sample": "Per-sample SGD, float64",
    "batches_float32": "Mini-batch Adam, float32",
    "prediction_one_row": "Predicting one row, float32",
    "prediction_bulk": "Predicting in bulk, float32",
}
LABELS = {"reference": "NumPy"}
BLUE, GREY = "#0072b2", "#b8b8b8"  # these differ in lightness, and every bar is labelled


def draw_panel(axes: Axes, results: list[Result]) -> None:
    """Draw one bar for each contender that ran, the fastest on top."""
    speeds = {
        LABELS.get(name, name): 1e-3 / geometric_mean(result.seconds[name] for result in results)
        for name, seconds in results[0].seconds.items()
        if seconds
    }
    names = sorted(speeds, key=speeds.get)
    colours = [BLUE if name == "fastfc" else GREY for name in names]
    bars = axes.barh(names, [speeds[name] for name in names], height=0.72, color=colours)
    axes.bar_label(bars, fmt="{:,.0f}", padding=4)
    axes.set(xticks=[], xlim=(0, 1.16 * max(speeds.values())), ylim=(-0.5, len(names) - 0.5))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def draw(tables: dict[str, list[Result]], path: Path) -> None:
    """Draw the first panel on the left, and stack the others on the right."""
    first, *others = PANELS
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    panels = figure.subplot_mosaic(
        [[first, name] for name in others],
        height_ratios=[len(tables[name][0].seconds) for name in others],
    )
    for name, title in PANELS.items():
        draw_panel(panels[name], tables[name])
        panels[name].set_title(title, loc="left", fontsize=10, fontweight="bold")
    figure.suptitle("Thousands of rows per second on one core (geometric mean over network shapes)")
    path.parent.mkdir(exist_ok=True)
    with matplotlib.rc_context({"svg.hashsalt": "fastfc"}):  # the same figures, the same file
        figure.savefig(path, metadata={"Date": None})
