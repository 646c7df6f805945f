"""From a table's summary to its encoding."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fastfc.tables._encode import AXES
from fastfc.tables.encoding import Encoding
from fastfc.tables.summary import DenseSummary, SparseSummary, Summary

_TAIL = 0.005  # the share of each tail that does not count toward a column's scale
_WILD = 10  # a value this many spans beyond the tails is in the wrong unit
_LIMIT, _SPARSE_LIMIT, _LINEAR_LIMIT = 4.0, 10.0, 1e15
_BINS, _ROWS_PER_BIN, _ALL_BINS = 20, 20, 144
_CALM, _DAMPING = 0.3, 0.35
_LEVELS, _ALL_LEVELS = 1024, 4096
_PERIODS = 86400 * np.array([1, 7, 365.2425])


def learn_encoding(summary: Summary, linear: bool = False) -> Encoding:
    """Learn an encoding. A `linear` one only shifts and scales, so that lines stay straight."""
    if isinstance(summary, SparseSummary):
        return _learn_sparse(summary, linear)
    encoding = _blank(summary.names, ["number" if k == "empty" else k for k in summary.kinds])
    encoding.limit = _LINEAR_LIMIT if linear else _LIMIT
    if not linear:
        _choose_phases(encoding, summary)
    numbers = encoding.numbers(summary.sample)
    plain = np.array([kind != "category" for kind in encoding.kinds])
    ordered = np.sort(np.ascontiguousarray(numbers.T))  # a row per column; NaN comes last
    _choose_scales(encoding, ordered, summary.low[plain], summary.high[plain], linear)
    if not linear:
        _choose_bins(encoding, ordered, summary.rows)
    missing = summary.missing[plain]
    encoding.flag_column = np.flatnonzero((missing > 0) & (missing < summary.rows))
    shares = _choose_levels(encoding, summary)
    return _finish(encoding, numbers, shares, linear)


def _blank(names: list[str] | None, kinds: list[str]) -> Encoding:
    none, no_columns = np.empty(0), np.empty(0, dtype=np.int64)
    return Encoding(
        names, kinds, levels=[], phase_column=no_columns, phase_period=none,
        center=none, scale=none, fill=none, limit=_LIMIT,
        bin_column=no_columns, bin_start=none, bin_slope=none,
        flag_column=no_columns, offset=none, axes=none, gain=1.0, energy=0.0, sparse=False,
    )  # fmt: skip


def _learn_sparse(summary: SparseSummary, linear: bool) -> Encoding:
    """Scale the non-zeros to a geometric mean of 1, which one wild value barely moves.

    A column that is far from zero in every row, such as a year, is dense anyway and is centred.
    """
    zeros = np.zeros(len(summary.nonzeros))
    typical = np.exp(summary.log_sum / np.maximum(summary.nonzeros, 1))
    middle, reach = summary.high / 2 + summary.low / 2, summary.high / 2 - summary.low / 2
    far = (summary.nonzeros == summary.rows) & (reach > 0) & (abs(middle) > 2 * reach)
    center, typical = np.where(far, middle, 0), np.where(far, reach / 2, typical)
    return replace(
        _blank(None, ["number"] * len(zeros)),
        center=center,
        scale=(summary.nonzeros > 0) / typical.clip(1e-300),
        fill=center,
        limit=_LINEAR_LIMIT if linear else _SPARSE_LIMIT,
        offset=zeros,
        energy=2 * float(summary.nonzeros.sum()) / summary.rows,
        sparse=True,
    )


def _choose_phases(encoding: Encoding, summary: DenseSummary) -> None:
    """Give each date its time of day, week and year, where it covers two such periods."""
    dates = np.flatnonzero([kind == "date" for kind in encoding.kinds])
    spans = summary.high[dates] - summary.low[dates]
    date, period = np.nonzero(spans[:, None] >= 2 * _PERIODS)
    encoding.phase_column, encoding.phase_period = dates[date], _PERIODS[period]


def _quantiles(ordered: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Pick order statistics of each row, never its extremes: either may be a wild value."""
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1, keepdims=True) - 1, 0)
    margin = np.where(last >= 9, np.maximum(_TAIL * last, 1), 0)
    ranks = np.rint(np.clip(shares * last, margin, last - margin)).astype(np.intp)
    return np.nan_to_num(np.take_along_axis(ordered, ranks, axis=1))


def _choose_scales(
    encoding: Encoding, ordered: np.ndarray, low: np.ndarray, high: np.ndarray, linear: bool
) -> None:
    """Standardise each number by the spread of its values, with their tails pulled in."""
    bottom, median, top = _quantiles(ordered, np.array([0, 0.5, 1])).T[:, :, None]
    with np.errstate(all="ignore"):
        span = top - bottom
        values = (ordered - median) / span  # of size 1, so squares neither overflow nor vanish
        tails_in = values.clip((bottom - median) / span, (top - median) / span)
        values = np.where(np.abs(values) <= _WILD, values, tails_in) if linear else tails_in
        spread = values.std(axis=1, where=~np.isnan(values) | ~(span > 0)) * span[:, 0]
        # A column of nearly one value has no spread between its tails: use its whole range.
        whole = np.pad(high - low, (0, len(spread) - len(low)))
        spread = np.where(spread > 0, spread, whole)
        varies = spread > np.maximum(4 * np.spacing(np.abs(median[:, 0])), 1e-300)
        encoding.scale = np.where(varies, 1 / spread, 0.0)
    encoding.center = encoding.fill = np.where(varies, median[:, 0], 0.0)


def _choose_bins(encoding: Encoding, ordered: np.ndarray, rows: int) -> None:
    """Cut each number at its quantiles, as finely as the rows can support."""
    columns = max(int(np.count_nonzero(encoding.scale)), 1)
    count = min(_BINS, rows // (_ROWS_PER_BIN * columns), _ALL_BINS // columns)
    edges = _quantiles(ordered, np.linspace(0, 1, count + 1))
    edges = (edges - encoding.center[:, None]) * encoding.scale[:, None]
    widths = np.diff(edges)
    wide = widths > 1e-9
    wide &= wide.sum(axis=1, keepdims=True) > 1  # a lone bin would repeat the number itself
    encoding.bin_column = np.nonzero(wide)[0]
    encoding.bin_start, encoding.bin_slope = edges[:, :-1][wide], 1 / widths[wide]


def _choose_levels(encoding: Encoding, summary: DenseSummary) -> np.ndarray:
    """Keep the commonest levels that occur twice or more, and return their shares."""
    categories = [j for j, kind in enumerate(encoding.kinds) if kind == "category"]
    room = min(max(summary.rows // 20, 64), _LEVELS, max(_ALL_LEVELS // (len(categories) or 1), 8))
    shares = []
    for j in categories:
        counts = {**summary.counts[j], "": int(summary.missing[j])}
        repeated = [level for level, count in counts.items() if count > 1]
        kept = sorted(sorted(repeated, key=lambda level: (-counts[level], level))[:room])
        encoding.levels.append(kept)
        shares += [counts[level] / summary.rows for level in kept]
    return np.array(shares)


def _finish(encoding: Encoding, numbers: np.ndarray, shares: np.ndarray, linear: bool) -> Encoding:
    """Set the offsets, the axes and the energy from the encoded sample."""
    width = len(encoding.center) + len(encoding.bin_column) + len(encoding.flag_column)
    if width + len(shares) == 0:
        raise ValueError("X has nothing to learn from: no value occurs twice in its text columns")
    # A wild value must not drag the mean, even where the encoding leaves it unbounded.
    trial = replace(encoding, levels=[], offset=np.zeros(width), limit=min(encoding.limit, 50.0))
    inputs = trial.encode(numbers[:: len(numbers) // 4096 + 1], np.float64)
    mean = inputs.mean(axis=0)
    inputs -= mean
    energy = float(np.vdot(inputs, inputs)) / len(inputs)
    if energy and not linear:
        encoding.axes, encoding.gain = _damping(inputs, energy)
    encoding.offset = np.concatenate([mean, shares])
    encoding.energy = energy + float(shares @ (1 - shares))
    return encoding


def _damping(inputs: np.ndarray, energy: float) -> tuple[np.ndarray, float]:
    """Return the axes that shrink the strongest directions, and the gain that keeps the energy.

    SGD learns each direction at a pace set by its variance. Correlated columns and their bins
    put most of it into a few, and the rest are barely learnt and are drowned by dropout.
    """
    variances, directions = _principal(inputs[:: len(inputs) // 2048 + 1], AXES + 1)
    calm = max(variances[AXES], _CALM)
    kept = (calm / np.maximum(variances[:AXES], calm)) ** _DAMPING
    axes = directions[:AXES] * np.sqrt(1 - kept)[:, None]
    lost = ((inputs @ directions[:AXES].T) ** 2).mean(axis=0) @ (1 - kept**2)
    return axes.ravel(), float(energy / (energy - lost)) ** 0.5


def _principal(inputs: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest variances and their directions, by subspace iteration; zeros fill up."""
    basis = np.random.default_rng(0).normal(size=(inputs.shape[1], 2 * count))
    for _ in range(2):
        basis = np.linalg.qr(inputs.T @ (inputs @ basis))[0]
    along = inputs @ basis
    found, turn = np.linalg.eigh(along.T @ along / len(along))
    variances, directions = np.zeros(count), np.zeros((count, len(basis)))
    variances[: len(found)] = found[::-1][:count]
    directions[: len(found)] = (basis @ turn).T[::-1][:count]
    return variances, directions * inputs.any(axis=0)  # an unused input stays exactly zero
