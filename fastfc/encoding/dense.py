"""The encoding of a table."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from fastfc._matrices import is_sparse
from fastfc._typing import Array, Matrix
from fastfc.encoding._encode import Encoder
from fastfc.encoding.statistics import DenseStatistics
from fastfc.encoding.transforms import bins, flags, one_hot, scaling, whitening
from fastfc.encoding.transforms.bins import Bins
from fastfc.encoding.transforms.flags import Flags
from fastfc.encoding.transforms.one_hot import OneHot
from fastfc.encoding.transforms.scaling import Scaling
from fastfc.encoding.transforms.whitening import Whitening
from fastfc.storage.schema import NUMBER, Record, require
from fastfc.tables.reader import Reader

_NATIVE_TYPES = frozenset(np.dtype(name) for name in ("uint8", "float32", "float64"))
_ROWS = 4096  # give the inputs' means well enough
_MEAN_BOUND = 50.0  # deviations: a wild value must not drag the mean, even in a linear model
_NONE, _NO_COLUMNS = np.empty(0), np.empty(0, np.int64)


@dataclass(eq=False)
class DenseEncoding:
    """The inputs are the numbers, their bins and their flags, whitened, and then the categories.

    `squared_norm` is the mean for an encoded row. `levels` are the reader's.
    """

    kind: ClassVar[str] = "dense"
    scaling: Scaling
    bins: Bins
    flags: Flags
    whitening: Whitening
    categories: OneHot
    squared_norm: float
    levels: list[list[str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        count, sources = len(self.scaling.scale), np.append(self.bins.column, self.flags.column)
        require(
            ((sources >= 0) & (sources < count)).all()
            and len(self.whitening.mean) == count + len(sources)
            and 0 <= self.squared_norm < np.inf,
            "the arrays of the encoding do not fit together",
        )

    @classmethod
    def fit(
        cls, reader: Reader, statistics: DenseStatistics, sample: Array, linear: bool
    ) -> DenseEncoding:
        """Fit each transform in turn."""
        sources = reader.number_columns
        numbers = np.asarray(sample[:, : len(sources)], np.float64)
        ordered = np.sort(np.ascontiguousarray(numbers.T))  # a row per number; NaN comes last
        plain = np.arange(len(sources)) < len(reader.kinds) - len(reader.levels)
        scaled = Scaling.fit(ordered, (statistics.high - statistics.low) * plain, linear)
        cut = Bins(_NO_COLUMNS, _NONE, _NONE)
        if not linear:
            cut = Bins.fit(ordered, scaled, statistics.rows)
        gaps, categories = Flags.fit(statistics, sources), OneHot.fit(statistics)
        width = len(sources) + len(cut.column) + len(gaps.column)
        if width + len(categories.shares) == 0:
            raise ValueError(
                "X has nothing to learn from: no value occurs twice in its text columns"
            )
        tame = replace(
            scaled, low=scaled.low.clip(-_MEAN_BOUND), high=scaled.high.clip(0, _MEAN_BOUND)
        )
        raw = cls(
            tame, cut, gaps, Whitening(np.zeros(width), _NONE, 1.0), OneHot(_NO_COLUMNS, _NONE), 0
        )
        inputs = raw.encode(numbers[:: len(numbers) // _ROWS + 1], np.float64)
        mean = inputs.mean(axis=0)
        inputs -= mean
        squared_norm = float(np.vdot(inputs, inputs)) / len(inputs)
        white = Whitening(mean, _NONE, 1.0)
        if squared_norm and not linear:
            white = Whitening.fit(mean, inputs, squared_norm)
        squared_norm += float(categories.shares @ (1 - categories.shares))
        return cls(scaled, cut, gaps, white, categories, squared_norm, reader.levels)

    def attach(self, reader: Reader) -> None:
        """Take the levels of the reader whose rows these are, or raise if they do not fit."""
        self.levels = reader.levels
        require(
            len(self.scaling.scale) == len(reader.number_columns)
            and self.categories.sizes.tolist() == list(map(len, self.levels)),
            "the columns and their encoding do not fit together",
        )

    @property
    def width(self) -> int:
        """The number of inputs that a row becomes."""
        return len(self.whitening.mean) + len(self.categories.shares)

    def encode(self, prepared: Matrix, dtype: DTypeLike, native: bool = True) -> Matrix:
        """Return prepared rows as inputs, by the fused encoder or else by `apply`."""
        if is_sparse(prepared):
            prepared = prepared.toarray()
        raw_type = prepared.dtype if prepared.dtype in _NATIVE_TYPES else np.float64
        if native:
            return self._encoder.encode(np.ascontiguousarray(prepared, raw_type), dtype)
        numbers, codes = np.hsplit(np.asarray(prepared, np.float64), [len(self.scaling.scale)])
        with np.errstate(over="ignore"):  # the bounds take care of it
            return self.apply(numbers, codes.astype(np.int64))[0].astype(dtype)

    def apply(self, numbers: Array, codes: Array) -> tuple[Array, Any, Any]:
        """Return the dense inputs, and the indices and values of any that are looked up."""
        blocks = []
        if len(self.scaling.scale):
            standard = self.scaling.standardize(numbers)
            parts = [self.scaling.apply(standard)]
            if len(self.bins.column):
                parts.append(self.bins.apply(standard))
            if len(self.flags.column):
                parts.append(self.flags.apply(numbers))
            blocks.append(self.whitening.apply(np.concatenate(parts, axis=1)))
        if len(self.categories.shares):
            blocks.append(self.categories.apply(codes))
        return np.concatenate(blocks, axis=1), None, None

    def sources(self, reader: Reader) -> Array:
        """Return the user's column that each input comes from, or -1 if it is always zero."""
        numbers = reader.number_columns
        varying = np.where(self.scaling.scale != 0, numbers, -1)
        levels = np.repeat(reader.category_columns, self.categories.sizes)
        return np.concatenate(
            [varying, numbers[self.bins.column], numbers[self.flags.column], levels]
        )

    def input_names(self, reader: Reader) -> list[str]:
        """Name the inputs of a linear encoding."""
        numbers, names = reader.number_names(), reader.names
        inputs = numbers + [f"{numbers[j]} is missing" for j in self.flags.column]
        for j, levels in zip(reader.category_columns, reader.levels, strict=True):
            name = names[j] if names else f"x{j}"
            inputs += [f"{name} = {level}" if level else f"{name} is missing" for level in levels]
        return inputs

    def unscale(self, weights: Array, biases: Array) -> tuple[Array, Array]:
        """Restate a layer on the inputs of `input_names` as one on their raw values."""
        count, scale = len(self.scaling.scale), np.ones(self.width)
        scale[:count] = self.scaling.scale
        shift = np.concatenate([self.whitening.mean, self.categories.shares])
        shift[:count] += self.scaling.center * self.scaling.scale
        return weights * scale[:, None], biases - shift @ weights

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_encoder"}


SCHEMA = Record(
    DenseEncoding,
    scaling=scaling.SCHEMA,
    bins=bins.SCHEMA,
    flags=flags.SCHEMA,
    whitening=whitening.SCHEMA,
    categories=one_hot.SCHEMA,
    squared_norm=NUMBER,
)
