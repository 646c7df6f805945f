"""The encoding of a table."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from fastfc._matrices import MixedRows, dense_part, is_sparse
from fastfc._typing import Array, Matrix
from fastfc.encoding._encode import Encoder
from fastfc.encoding.statistics import DenseStatistics
from fastfc.encoding.transforms import bins, flags, lookups, scaling, sentinels, whitening
from fastfc.encoding.transforms.bins import Bins
from fastfc.encoding.transforms.flags import Flags
from fastfc.encoding.transforms.lookups import Codes, Lookups
from fastfc.encoding.transforms.scaling import Scaling
from fastfc.encoding.transforms.sentinels import Sentinels
from fastfc.encoding.transforms.whitening import Whitening
from fastfc.storage.schema import NUMBER, Record, require
from fastfc.tables.reader import Reader

_ROWS, _WHITENING_ROWS = 4096, 1024  # give the quantiles, and the components, well enough
_CODE_GAIN = 0.3  # to start from: the number itself has the trend
_LEAST_VARIANCE, _FEW_LEVELS = 0.25, 8  # for the starting weights


@dataclass(eq=False)
class DenseEncoding:
    """The dense inputs are the numbers, their bins and their flags, whitened. Look-ups follow.

    `squared_norm` is the mean for an encoded row. `levels` are the reader's.
    """

    kind: ClassVar[str] = "dense"
    sentinels: Sentinels
    scaling: Scaling
    bins: Bins
    flags: Flags
    whitening: Whitening
    lookups: Lookups
    squared_norm: float = 0.0
    levels: list[list[str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        count, coded = len(self.scaling.scale), [own.column for own in self.lookups.codes]
        sources = np.concatenate(
            [self.bins.column, self.flags.column, self.sentinels.column, coded]
        )
        require(
            ((sources >= 0) & (sources < count)).all()
            and self.dense_width == count + len(self.bins.column) + len(self.flags.column)
            and 0 <= self.squared_norm < np.inf,
            "the arrays of the encoding do not fit together",
        )

    @classmethod
    def fit(
        cls, reader: Reader, statistics: DenseStatistics, sample: Matrix, linear: bool, bins: int
    ) -> DenseEncoding:
        """Fit each transform in turn, with at most so many `bins` for each number."""
        sources = reader.number_columns
        table = dense_part(sample)
        numbers = np.asarray(table[:: len(table) // _ROWS + 1, : len(sources)], np.float64)
        ordered = np.sort(np.ascontiguousarray(numbers.T))  # a row per number; NaN comes last
        unknown = Sentinels.fit(ordered[:, : 0 if linear else None])
        low, high = statistics.low.copy(), statistics.high.copy()
        for j, value in zip(unknown.column, unknown.value, strict=True):
            ordered[j] = np.sort(np.where(ordered[j] == value, np.nan, ordered[j]))
            low[j], high[j] = np.nanmin(ordered[j]), np.nanmax(ordered[j])
        scaled = Scaling.fit(ordered, low, high, linear)
        parts = (
            unknown,
            scaled,
            Bins.fit(ordered, scaled, bins),
            Flags.fit(statistics, sources, unknown),
        )
        white, squared_norm = _fit_whitening(*parts, numbers, linear)
        sizes = np.array([len(levels) for levels in reader.levels], np.int64)
        looked_up = Lookups(sizes, [], len(reader.word_columns), np.ones(len(sizes) + 1))
        if len(white.mean) + looked_up.width == 0:
            raise ValueError("X has nothing to learn from: no value occurs twice in its columns")
        squared_norm += sum(own.sum() for own in statistics.level_counts) / statistics.rows
        squared_norm += len(set(reader.word_columns.tolist()))  # each text has unit length
        return cls(*parts, white, looked_up, float(squared_norm), reader.levels)

    def attach(self, reader: Reader) -> None:
        """Take the levels of the reader whose rows these are, or raise if they do not fit."""
        self.levels = reader.levels
        require(
            len(self.scaling.scale) == len(reader.number_columns)
            and self.lookups.sizes.tolist() == list(map(len, self.levels))
            and self.lookups.words == len(reader.word_columns),
            "the columns and their encoding do not fit together",
        )

    @property
    def dense_width(self) -> int:
        """The number of inputs that are not looked up."""
        return len(self.whitening.mean)

    @property
    def width(self) -> int:
        """The number of inputs that a row becomes."""
        return self.dense_width + self.lookups.width

    def encode(self, prepared: Matrix, dtype: DTypeLike, native: bool = True) -> Matrix:
        """Return prepared rows as inputs, by the fused encoder or else by `apply`."""
        if is_sparse(prepared):
            prepared = prepared.toarray()
        if native:
            return self._encoder.encode(prepared, dtype)
        table = dense_part(prepared)
        numbers, codes = np.hsplit(np.asarray(table, np.float64), [len(self.scaling.scale)])
        with np.errstate(over="ignore"):  # the bounds take care of it
            dense, indices, values = self.apply(numbers, codes.astype(np.int64))
        if not self.lookups.width:
            return dense.astype(dtype)
        return self._gather(dense, indices, values, prepared, dtype)

    def apply(self, numbers: Array, codes: Array) -> tuple[Array, Any, Any]:
        """Return the dense inputs, and the indices and values of any levels that are looked up."""
        dense = numbers
        if self.dense_width:
            present = self.sentinels.apply(numbers)
            standard = self.scaling.standardize(present)
            parts = [self.scaling.apply(standard)]
            if len(self.bins.column):
                parts.append(self.bins.apply(standard))
            if len(self.flags.column):
                parts.append(self.flags.apply(present))
            dense = self.whitening.apply(np.concatenate(parts, axis=1))
        if self.lookups.width == self.lookups.words:
            return dense, None, None
        return dense, *self.lookups.apply(numbers, codes)

    def slopes(self, numbers: Array) -> tuple[Array, Array]:
        """Return the derivative of each dense input before whitening, and the number it is by."""
        present = self.sentinels.apply(numbers)
        with np.errstate(over="ignore"):
            standard = self.scaling.standardize(present)
            parts = self.scaling.slopes(standard), self.bins.slopes(standard)
        flat = np.zeros((len(numbers), len(self.flags.column)))
        sources = np.concatenate([np.arange(numbers.shape[1]), self.bins.column, self.flags.column])
        factors = np.where(np.isnan(present), 0, self.scaling.scale)
        return np.hstack([*parts, flat]) * factors[:, sources], sources

    def unwhitened(self) -> DenseEncoding:
        """Return this encoding with only its centring, so that each input is of one column."""
        return replace(self, whitening=Whitening.centring(self.whitening.mean))

    def before_whitening(self, weights: Array) -> Array:
        """Restate the rows of a first layer for the inputs of `unwhitened`, in place."""
        weights[: self.dense_width] = self.whitening.fold_into(weights[: self.dense_width])
        return weights

    def starting_deviations(self) -> Array:
        """Return the spread of a first layer's starting weights, for each input.

        Those of a level are smaller the more levels there are, since few rows will correct them.
        """
        read = self.dense_width + len(self.lookups.gains) - 1
        deviation = max(self.squared_norm, _LEAST_VARIANCE * read) ** -0.5
        sizes = np.diff(self.lookups.starts)
        shares = np.repeat(_FEW_LEVELS / np.maximum(sizes, _FEW_LEVELS), sizes)
        return deviation * np.append(np.ones(self.dense_width), np.sqrt(shares))

    def bounded(self) -> DenseEncoding:
        """Return a linear encoding with bounds that only a wild value meets."""
        return replace(self, scaling=self.scaling.bounded())

    def with_codes(self, codes: Codes) -> DenseEncoding:
        """Return this encoding with one more number that is also looked up."""
        own = self.lookups
        more = replace(own, codes=[*own.codes, codes], gains=np.insert(own.gains, -1, _CODE_GAIN))
        return replace(self, lookups=more, squared_norm=self.squared_norm + 1)

    def scaled(self, factors: Array) -> DenseEncoding:
        """Return this encoding with a factor on each dense input, and then on each look-up."""
        dense, looked_up = factors[: self.dense_width], factors[self.dense_width :]
        return replace(
            self,
            whitening=replace(self.whitening, gains=self.whitening.gains * dense),
            lookups=replace(self.lookups, gains=self.lookups.gains * looked_up),
        )

    def extended(self, reader: Reader, prepared: Matrix) -> tuple[DenseEncoding, Array]:
        """Make room for the reader's new levels, and for numbers that now vary for the first time.

        Also return the present input that each new input carries on from, or -1.
        """
        table = prepared.toarray() if is_sparse(prepared) else dense_part(prepared)
        scaling, woken = self.scaling.woken(table)
        own, sizes = self.lookups, np.array([len(levels) for levels in reader.levels], np.int64)
        ends = self.dense_width + own.starts[1 : len(sizes) + 1]
        earlier = np.insert(np.arange(self.width), np.repeat(ends, sizes - own.sizes), -1)
        earlier[woken] = -1
        lookups = replace(own, sizes=sizes)
        return replace(self, scaling=scaling, lookups=lookups, levels=reader.levels), earlier

    def gain_sources(self, reader: Reader) -> Array:
        """Return the user's column behind each factor of `scaled`. The first text has all words."""
        numbers, coded = reader.number_columns, [codes.column for codes in self.lookups.codes]
        dense = numbers, numbers[self.bins.column], numbers[self.flags.column]
        words = reader.word_columns[:1] if self.lookups.words else [0]
        return np.concatenate([*dense, reader.category_columns, numbers[coded], words]).astype(
            np.intp
        )

    def sources(self, reader: Reader) -> Array:
        """Return the user's column that each input comes from, or -1 if it is always zero."""
        dense, looked_up = np.split(self.gain_sources(reader)[:-1], [self.dense_width])
        dense[np.flatnonzero(self.scaling.scale == 0)] = -1
        levels = np.repeat(looked_up, np.diff(self.lookups.starts[:-1]))
        return np.concatenate([dense, levels, reader.word_columns]).astype(np.intp)

    def notes(self, reader: Reader) -> dict[int, str]:
        """Say what was decided of some of the user's columns, after how they are read."""
        columns, notes = reader.number_columns.tolist(), defaultdict[int, str](str)
        for j, value in zip(self.sentinels.column, self.sentinels.value, strict=True):
            notes[columns[j]] += f", where {value:g} counts as missing"
        for codes in self.lookups.codes:
            notes[columns[codes.column]] += f", and also {len(codes.values):,} codes"
        return dict(notes)

    def input_names(self, reader: Reader) -> list[str]:
        """Name the inputs of a linear encoding."""
        numbers, names = reader.number_names(), reader.names
        inputs = numbers + [f"{numbers[j]} is missing" for j in self.flags.column]
        for j, levels in zip(reader.category_columns, reader.levels, strict=True):
            name = names[j] if names else f"x{j}"
            inputs += [f"{name} = {level}" if level else f"{name} is missing" for level in levels]
        return inputs + (reader.word_names() if self.lookups.words else [])

    def unscale(self, weights: Array, biases: Array) -> tuple[Array, Array]:
        """Restate a layer on the inputs of a linear encoding as one on their raw values."""
        count, dense = len(self.scaling.scale), self.dense_width
        looked_up = np.repeat(self.lookups.gains, np.diff(self.lookups.starts))
        weights = weights * np.append(self.whitening.gains, looked_up)[:, None]
        biases = biases - self.whitening.mean @ weights[:dense]
        weights[:count] *= self.scaling.scale[:, None]
        return weights, biases - self.scaling.center @ weights[:count]

    def _gather(
        self, dense: Array, indices: Any, values: Any, prepared: Matrix, dtype: DTypeLike
    ) -> MixedRows:
        """Return the results of `apply`, and any words of the prepared rows, as one matrix."""
        entries = []  # (rows, indices, values)
        if values is not None:
            known = values != 0
            entries.append((np.nonzero(known)[0], indices[known], values[known]))
        if isinstance(prepared, MixedRows):
            first, gain = self.lookups.starts[-2], self.lookups.gains[-1]
            entries.append(
                (prepared.row_numbers(), prepared.indices + first, prepared.values * gain)
            )
        rows, indices, values = map(np.concatenate, zip(*entries, strict=True))
        order = np.argsort(rows, kind="stable")
        starts = np.searchsorted(rows[order], np.arange(len(dense) + 1))
        sparse = starts, indices[order].astype(np.int32), values[order].astype(dtype)
        return MixedRows(dense.astype(dtype), *sparse, self.lookups.width)

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_encoder"}


def _fit_whitening(
    unknown: Sentinels, scaled: Scaling, cut: Bins, gaps: Flags, numbers: Array, linear: bool
) -> tuple[Whitening, float]:
    """Return the whitening of these transforms' inputs, and the inputs' mean squared norm."""
    width = len(scaled.scale) + len(cut.column) + len(gaps.column)
    if linear:  # a wild value must not drag the mean
        scaled = scaled.bounded()
    nothing = Whitening.centring(np.zeros(width)), Lookups(np.empty(0, np.int64), [], 0, np.ones(1))
    inputs = DenseEncoding(unknown, scaled, cut, gaps, *nothing).encode(
        numbers[:: -(-len(numbers) // _WHITENING_ROWS)], np.float64
    )
    mean = inputs.mean(axis=0)
    inputs -= mean
    squared_norm = float(np.vdot(inputs, inputs)) / len(inputs)
    if linear or not squared_norm:
        return Whitening.centring(mean), squared_norm
    return Whitening.fit(mean, inputs, squared_norm), squared_norm


SCHEMA = Record(
    DenseEncoding,
    sentinels=sentinels.SCHEMA,
    scaling=scaling.SCHEMA,
    bins=bins.SCHEMA,
    flags=flags.SCHEMA,
    whitening=whitening.SCHEMA,
    lookups=lookups.SCHEMA,
    squared_norm=NUMBER,
)
