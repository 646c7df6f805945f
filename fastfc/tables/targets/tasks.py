"""Telling labels from quantities."""

from fastfc.tables.targets.summary import FEW_CLASSES, TargetSummary

_MANY_VALUES = 50  # beyond which whole numbers with gaps between them are quantities
_SPELT = 0.9  # the share of a text target that must spell numbers, for it to be taken as such
_RAREST = 0.1  # of a label's mean rows: a quantity has rarer values than that in its tails
_SPARSE = 10  # the mean gap between whole numbers, from which they may well be codes


def infer_task(summary: TargetSummary, prefer_classes: bool = False) -> str:
    """Tell labels from quantities, or raise where the targets could be either."""
    if len(summary.mean) > 1:
        binary = summary.whole and summary.low.min() >= 0 and summary.high.max() <= 1
        return "multilabel" if binary else "regression"
    counts = list((summary.counts or {}).values())
    is_text = summary.dtype.kind not in "iuf"
    if summary.categorical or (prefer_classes and (summary.whole or is_text)):
        return "classification"
    if is_text and summary.spelt_rows >= _SPELT * summary.rows:
        task = _task_of_spelt_numbers(summary, counts)
    elif is_text:
        task = "classification" if len(counts) <= max(_MANY_VALUES, summary.rows / 2) else None
    else:
        task = _task_of_numbers(summary, counts)
    if task is None:
        raise ValueError(
            f"y has {len(counts):,} different values in {summary.rows:,} rows, which could be "
            "labels or quantities: pass task='classification' or task='regression'"
        )
    return task


def _task_of_numbers(summary: TargetSummary, counts: list[int]) -> str | None:
    if not counts:
        return "regression"
    if len(counts) <= min(FEW_CLASSES, max(2, summary.rows / 2)):
        return "classification"
    span, common = summary.high[0] - summary.low[0] + 1, _are_common(summary, counts)
    if span == len(counts):
        return "classification" if common and summary.low[0] in (0, 1) else None
    may_be_codes = common or (min(counts) > 1 and span > _SPARSE * len(counts))
    return "regression" if len(counts) > _MANY_VALUES and not may_be_codes else None


def _task_of_spelt_numbers(summary: TargetSummary, counts: list[int]) -> str | None:
    """Text leans to labels: a few values are, and so are plain digits that all come again."""
    if not counts:
        return "regression"
    digits = all(str(label).strip().isdigit() for label in summary.counts or ())
    if len(counts) <= FEW_CLASSES or (digits and (len(counts) <= _MANY_VALUES or min(counts) > 1)):
        return "classification"
    if digits:
        return _task_of_numbers(summary, counts)
    return None if _are_common(summary, counts) else "regression"


def _are_common(summary: TargetSummary, counts: list[int]) -> bool:
    return min(counts) >= max(2, _RAREST * summary.rows / len(counts))
