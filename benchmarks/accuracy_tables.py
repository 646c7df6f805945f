"""Write the accuracy benchmark's results as Markdown.

`results` has a row for each table and contender, with its loss, error and seconds, and whether
those were reused from an earlier run.
"""

from statistics import geometric_mean

import pandas as pd

from benchmarks.catalogue import DATASETS
from benchmarks.tables import grid, three_digits

NAMES = {
    "fastfc": "fastfc",
    "catboost": "CatBoost",
    "lightgbm": "LightGBM",
    "mlp": "scikit-learn's MLP",
    "linear": "the linear model",
    "constant": "a constant",
}
KINDS = ("noisy", "clean")
OFFSET = 0.01  # added to both sides of a ratio, so that a nearly solved table cannot decide a mean


def _by_contender(results: pd.DataFrame, figure: str, kind: str | None = None) -> pd.DataFrame:
    """Return one figure, with a row for each table of a kind and a column for each contender."""
    wide = results.set_index(["table", "contender"])[figure].unstack(sort=False)
    tables = [table for table in wide.index if kind in (None, DATASETS[table].kind)]
    return wide.loc[tables, [name for name in NAMES if name in wide]]


def _ratios(figures: pd.DataFrame, peer: str) -> pd.Series:
    return (figures["fastfc"] + OFFSET) / (figures[peer] + OFFSET)


def _score(ratios: pd.Series) -> str:
    return f"{geometric_mean(ratios.dropna()):.3f}" if ratios.notna().any() else ""


def _speed(seconds: pd.DataFrame, peer: str) -> str:
    if peer == "constant":  # it learns nothing, so its time says nothing
        return ""
    return f"{three_digits(geometric_mean((seconds[peer] / seconds['fastfc']).dropna()))}x"


def _worst_tables(results: pd.DataFrame, peers: list[str]) -> list[str]:
    """Name the table of each kind on which fastfc does worst against each simple model."""
    lines = []
    for kind in KINDS:
        losses = _by_contender(results, "loss", kind)
        for peer in ("constant", "linear"):
            if peer in peers and len(losses):
                ratios = _ratios(losses, peer)
                lines.append(
                    f"- Against {NAMES[peer]}, the worst {kind} table is {ratios.idxmax()}, "
                    f"with a loss ratio of {ratios.max():.3f}."
                )
    return lines


def summary(results: pd.DataFrame) -> str:
    """Write fastfc's scores and speed against each peer, and its worst tables."""
    seconds = _by_contender(results, "seconds")
    peers = list(seconds.columns.drop("fastfc"))
    columns = {"fastfc against": [NAMES[peer] for peer in peers]}
    for figure in ("loss", "error"):
        for kind in KINDS:
            figures = _by_contender(results, figure, kind)
            heading = f"{figure}, {len(figures)} {kind} tables"
            columns[heading] = [_score(_ratios(figures, peer)) for peer in peers]
    columns["training speed"] = [_speed(seconds, peer) for peer in peers]
    paragraphs = [grid(columns), "\n".join(_worst_tables(results, peers))]
    if reused := [NAMES[name] for name in results["contender"][results["reused"]].unique()]:
        paragraphs.append(
            f"The times of {' and '.join(reused)} come from an earlier run, in which they did "
            "not alternate with the others."
        )
    return "\n\n".join(filter(None, paragraphs))


def each_table(results: pd.DataFrame) -> str:
    """Write every contender's relative loss on each table, and the seconds of those that race."""
    seconds, paragraphs = _by_contender(results, "seconds"), []
    for kind in KINDS:
        losses = _by_contender(results, "loss", kind).dropna(axis="columns")
        if not len(losses):
            continue
        columns = {f"{kind} table": list(losses.index)}
        for name in losses:
            columns[NAMES[name]] = [f"{loss:.3f}" for loss in losses[name]]
        for name in seconds.columns.intersection(["fastfc", "catboost", "lightgbm"]):
            times = seconds.loc[losses.index, name]
            columns[f"{NAMES[name]}, seconds"] = [three_digits(time) for time in times]
        paragraphs.append(grid(columns))
    return "\n\n".join(paragraphs)


def makers() -> str:
    """Credit each table's makers, and name the package that it is loaded from."""
    lines = ["| table | made by | loaded from |", "|---|---|---|"]
    for dataset in DATASETS.values():
        source = f"{dataset.package}, `{dataset.item}`" if dataset.item else dataset.package
        lines.append(f"| {dataset.name} | {dataset.credit} | {source} |")
    return "\n".join(lines)
