"""Telling labels from quantities."""

from fastfc.tables.targets.summary import TargetSummary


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
