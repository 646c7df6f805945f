"""A summary of the training columns, from which rows like theirs can be made up."""

from dataclasses import dataclass, field, replace

import numpy as np

from fastfc._matrices import MixedRows, dense_part, is_sparse
from fastfc._typing import Array, Matrix
from fastfc.encoding.statistics import SparseStatistics, Statistics
from fastfc.encoding.transforms import scaling
from fastfc.predictor.predictor import Predictor
from fastfc.storage.schema import FLOATS, INTEGER, NUMBER, ListOf, Record, require
from fastfc.tables.reader import Reader

_ALL_QUANTILES, _QUANTILES = 2048, (16, 64)  # for all numbers together, and for each
_ROWS_PER_QUANTILE = 8
_CORRELATED_ROWS, _CORRELATED_COLUMNS = 50, 48  # fewer rows could be worked out; more is dear
_GRADES = 1000
_NOTHING = np.empty(0)
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, and fall in step with no cycle of rows


@dataclass(eq=False)
class Profile:
    """Each number's `quantiles`, end to end, and `missing` share, and each category's `levels`.

    `terms` has the share of the `rows` that hold each word, or each column of sparse rows.
    `word_weight` is the mean weight of a word in a row that holds it. `correlations` is the
    matrix of those between the numbers and the categories' codes, or is empty.
    """

    rows: int = 0
    quantiles: Array = field(default_factory=_NOTHING.copy)
    missing: Array = field(default_factory=_NOTHING.copy)
    levels: list[Array] = field(default_factory=list)
    terms: Array = field(default_factory=_NOTHING.copy)
    word_weight: float = 1.0
    correlations: Array = field(default_factory=_NOTHING.copy)

    @classmethod
    def fit(cls, reader: Reader, statistics: Statistics, sample: Matrix) -> Profile:
        """Describe prepared rows, given their statistics and a sample of them."""
        rows = statistics.rows
        if isinstance(statistics, SparseStatistics):
            return cls(rows, terms=statistics.nonzeros / rows)
        terms, weight = _NOTHING, 1.0
        if isinstance(sample, MixedRows):
            terms = np.bincount(sample.indices, minlength=sample.sparse_width) / sample.shape[0]
            weight = float(sample.values.sum()) / max(len(sample.values), 1)
        numbers = len(reader.number_columns)
        count = min(max(_ALL_QUANTILES // max(numbers, 1), _QUANTILES[0]), _QUANTILES[1])
        table = _thinned(dense_part(sample), count * _ROWS_PER_QUANTILE)
        quantiles = _quantiles(table[:, :numbers], count)
        levels = [counts / rows for counts in statistics.level_counts]
        missing, correlations = statistics.missing / rows, _correlations(table, quantiles)
        return cls(rows, quantiles.ravel(), missing, levels, terms, weight, correlations)

    def updated(self, before: Predictor, after: Predictor, prepared: Matrix) -> Profile:
        """Take in the rows of a `partial_fit`, which made one predictor of the other.

        The shares of levels and of sparse columns follow all rows so far. As in the encoding, a
        number changes only when it varies for the first time.
        """
        reader, rows = after.reader, self.rows + prepared.shape[0]
        quantiles, levels, terms = self.quantiles, self.levels, self.terms
        if reader.sparse:
            nonzeros = np.asarray((prepared != 0).sum(axis=0)).ravel()
            terms = (terms * self.rows + nonzeros) / rows
        elif after.encoding is not before.encoding:
            woken = np.flatnonzero(after.encoding.scaling.scale != before.encoding.scaling.scale)
            table = prepared.toarray() if is_sparse(prepared) else dense_part(prepared)
            by_number = self.table.T.copy()
            by_number[woken] = _quantiles(table[:, woken], by_number.shape[1])
            quantiles = by_number.ravel()
        if levels:
            codes = dense_part(prepared)[:, len(self.missing) :].astype(np.intp)
            levels = list(map(self._blend, levels, codes.T, map(len, reader.levels), strict=True))
        return replace(self, rows=rows, quantiles=quantiles, levels=levels, terms=terms)

    def check(self, reader: Reader) -> None:
        """Raise `ValueError` unless this could describe the reader's columns."""
        numbers = 0 if reader.sparse else len(reader.number_columns)
        shares = np.concatenate([self.missing, *self.levels, self.terms, abs(self.correlations)])
        require(
            len(self.missing) == numbers
            and len(self.quantiles) == numbers * len(self.table) >= numbers
            and list(map(len, self.levels)) == list(map(len, reader.levels))
            and len(self.terms) == len(reader.columns if reader.sparse else reader.word_columns)
            and len(self.correlations) in (0, (numbers + len(self.levels)) ** 2),
            "the profile does not fit the columns",
        )
        require(
            self.rows > 0 and 0 <= self.word_weight <= 2 and (abs(shares - 0.5) <= 0.501).all(),
            "the profile's shares are out of range",
        )

    @property
    def table(self) -> Array:
        """The quantiles, with a column for each number."""
        count = len(self.quantiles) // max(len(self.missing), 1)
        return self.quantiles[: count * len(self.missing)].reshape(len(self.missing), count).T

    def draw(self, count: int, random: np.random.Generator) -> Matrix:
        """Make up prepared rows, in which each column covers its own values evenly."""
        table, numbers = self.table, len(self.missing)
        scores = random.normal(size=(count, numbers + len(self.levels)))
        if len(self.correlations):
            scores = _correlate(scores, self.correlations.reshape(scores.shape[1], -1))
        rows = (scores.argsort(axis=0).argsort(axis=0) + 0.5) / count
        places = (rows[:, :numbers] - self.missing) / np.maximum(1 - self.missing, 1e-9)
        ranks = (places.clip(0) * len(table)).astype(np.intp).clip(max=len(table) - 1)
        rows[:, :numbers] = np.where(places < 0, np.nan, np.take_along_axis(table, ranks, axis=0))
        for codes, shares in zip(rows.T[numbers:], self.levels, strict=True):
            codes[:] = np.searchsorted(shares.cumsum(), codes)
            codes[codes == len(shares)] = -1  # the share of the levels that were too rare to keep
        if not len(self.terms):
            return rows
        holders = np.repeat(
            np.arange(len(self.terms)), random.binomial(count, self.terms.clip(0, 1))
        )
        # A term's holders are consecutive rows from a random start, so that none has it twice.
        firsts = random.integers(count, size=len(self.terms))
        cells = np.sort((firsts[holders] + np.arange(len(holders))) % count * len(firsts) + holders)
        starts = np.searchsorted(cells, np.arange(count + 1) * len(firsts))
        weights = np.full(len(cells), self.word_weight)
        return MixedRows(rows, starts, (cells % len(firsts)).astype(np.int32), weights, len(firsts))

    def _blend(self, shares: Array, codes: Array, size: int) -> Array:
        counts = np.bincount(codes + 1, minlength=size + 1)[1:].astype(np.float64)
        counts[: len(shares)] += shares * self.rows
        return counts / (self.rows + len(codes))


def _thinned(table: Array, count: int) -> Array:
    """Return at most so many rows, as float64."""
    if len(table) > count:
        table = table[(np.arange(count) * _GOLDEN % 1 * len(table)).astype(np.intp)]
    return np.asarray(table, np.float64)


def _quantiles(numbers: Array, count: int) -> Array:
    """Return a row for each column, with the middle value of each of so many equal parts."""
    ordered = np.sort(np.ascontiguousarray(numbers.T, np.float64))
    return scaling.quantiles(ordered, (np.arange(count) + 0.5) / count)


def _correlations(table: Array, quantiles: Array) -> Array:
    """Correlate the columns within their outer quantiles. As in `draw`, missing values are low."""
    if len(table) < _CORRELATED_ROWS or not 1 < table.shape[1] <= _CORRELATED_COLUMNS:
        return _NOTHING
    codes = table[:, len(quantiles) :]
    low = np.append(quantiles[:, 0], codes.min(axis=0)) / 2  # halves cannot overflow
    high = np.append(quantiles[:, -1], codes.max(axis=0)) / 2
    places = (np.fmin(np.fmax(table / 2, low), high) - low) / np.maximum(high - low, 1e-300)
    # Sums of whole numbers are exact, in whatever order BLAS takes them.
    grades = np.rint((places - places.mean(axis=0)) * _GRADES)
    products = grades.T @ grades
    norms = np.sqrt(np.maximum(products.diagonal(), 1))
    correlations = products / norms / norms[:, None]
    np.fill_diagonal(correlations, 1)
    return correlations.ravel()


def _correlate(scores: Array, correlations: Array) -> Array:
    """Give random columns these correlations, in place of those that they have by chance."""
    left, _, right = np.linalg.svd(scores - scores.mean(axis=0), full_matrices=False)
    variances, directions = np.linalg.eigh(correlations)
    root = directions * np.sqrt(variances.clip(0)) @ directions.T
    kept = len(scores) - 1  # centring leaves one direction fewer than there are rows
    return left[:, :kept] @ right[:kept] @ root


PROFILE = Record(
    Profile,
    rows=INTEGER,
    quantiles=FLOATS,
    missing=FLOATS,
    levels=ListOf(FLOATS),
    terms=FLOATS,
    word_weight=NUMBER,
    correlations=FLOATS,
)
