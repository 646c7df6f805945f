"""Measure what each option gains or costs, next to the default recipe, for docs/guide.md.

    python -m benchmarks.tuning [--tables NAME ...]

A run of all tables writes its figures to the guide. It needs what benchmarks/accuracy.py needs.
"""

import argparse
import sys
import time
from collections.abc import Callable
from statistics import geometric_mean
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

import fastfc
from benchmarks.accuracy_tables import OFFSET
from benchmarks.catalogue import DATASETS, Dataset
from benchmarks.folds import HOLD_OUT_EVERY, score
from benchmarks.pages import fill
from benchmarks.tables import grid
from fastfc.training.options import Recipe

MOST_ROWS = 10_000
CLEAR_GAIN = 0.02  # of the loss

CHANGES: dict[str, Callable[[Recipe], dict[str, Any]]] = {
    "a quarter of `l2`": lambda recipe: {"l2": recipe.l2 / 4},
    "4 times `l2`": lambda recipe: {"l2": recipe.l2 * 4},
    "`dropout=0`": lambda recipe: {"dropout": 0.0},
    "`dropout=0.2`": lambda recipe: {"dropout": 0.2},
    "half the `learning_rate`": lambda recipe: {"learning_rate": recipe.learning_rate / 2},
    "twice the `learning_rate`": lambda recipe: {"learning_rate": recipe.learning_rate * 2},
    "3 times the `epochs`": lambda recipe: {"epochs": recipe.epochs * 3},
    "10 times the `epochs`": lambda recipe: {"epochs": recipe.epochs * 10},
    "`hidden` twice as wide": lambda recipe: {
        "hidden": [2 * width for width in recipe.hidden],
        "ensemble": recipe.ensemble,  # which would otherwise fall to 1
    },
    "`ensemble=8`": lambda recipe: {"ensemble": 8},
}


def ratios_on(dataset: Dataset) -> list[dict[str, Any]]:
    """Return each change's loss and CPU time over the default's, or nothing if it is left out."""
    X, y = dataset.load()
    if len(X) >= MOST_ROWS:
        return []
    test = X.index % HOLD_OUT_EVERY == 0
    rows = X[~test], y[~test]

    def fit(**options: Any) -> tuple[Recipe, float, float]:
        began = time.process_time()
        model = fastfc.train(*rows, task=dataset.task, threads=1, progress=False, **options)
        seconds = time.process_time() - began
        return model.recipe, score(model, X[test], y[test], dataset.task)["loss"] + OFFSET, seconds

    fit()  # so that lazy imports and cold caches are not timed
    recipe, default_loss, default_seconds = fit()
    if not recipe.hidden:  # a linear model has few of these options
        return []
    print(dataset.name, file=sys.stderr)
    ratios = []
    for name, change in CHANGES.items():
        _, loss, seconds = fit(**change(recipe))
        figures = {"loss": loss / default_loss, "time": seconds / default_seconds}
        ratios.append({"kind": dataset.kind, "change": name, **figures})
    return ratios


def markdown(ratios: pd.DataFrame) -> str:
    """Write a table for each kind of data, with a line for each change."""
    paragraphs = []
    for kind, own in ratios.groupby("kind"):
        lines = [line for _, line in own.groupby("change", sort=False)]
        gains = [(line["loss"] < 1 - CLEAR_GAIN).sum() for line in lines]
        columns = {
            f"on {len(lines[0])} {kind} tables": list(CHANGES),
            "loss": [f"{geometric_mean(line['loss']):.3f}" for line in lines],
            "time": [f"{geometric_mean(line['time']):.1f}" for line in lines],
            f"tables that gain over {CLEAR_GAIN:.0%}": [str(count) for count in gains],
        }
        paragraphs.append(grid(columns))
    return "\n\n".join(paragraphs)


@threadpool_limits.wrap(1)
def main() -> None:
    """Measure the tables, print the figures, and publish them if the run was complete."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", choices=DATASETS, default=DATASETS, nargs="+", metavar="NAME")
    tables = parser.parse_args().tables
    ratios = [ratio for table in tables for ratio in ratios_on(DATASETS[table])]
    if not ratios:
        parser.error(f"each of these tables has {MOST_ROWS:,} rows or more, or gets a linear model")
    text = markdown(pd.DataFrame(ratios))
    print(text)
    if set(tables) == DATASETS.keys():
        fill("tuning", text)


if __name__ == "__main__":
    main()
