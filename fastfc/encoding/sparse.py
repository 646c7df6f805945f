"""The encoding of a sparse matrix, which is never made dense."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from fastfc._matrices import is_sparse
from fastfc._typing import Array, Matrix
from fastfc.encoding.statistics import SparseStatistics, measure_sparse
from fastfc.encoding.transforms import scaling
from fastfc.encoding.transforms.scaling import UNBOUNDED, Scaling
from fastfc.storage.schema import NUMBER, Record, require
from fastfc.tables.reader import Reader

_BOUND = 10.0  # times a column's typical non-zero
_TYPICAL_SQUARE = 2.0  # of values whose geometric mean is 1


@dataclass(eq=False)
class SparseEncoding:
    """Each column is scaled and bounded. `squared_norm` is the mean for an encoded row."""

    kind: ClassVar[str] = "sparse"
    scaling: Scaling
    squared_norm: float

    def __post_init__(self) -> None:
        require(0 <= self.squared_norm < np.inf, "the encoding's squared_norm is out of range")

    @classmethod
    def fit(cls, statistics: SparseStatistics, linear: bool) -> SparseEncoding:
        """Scale the non-zeros to a geometric mean of 1, which one wild value barely moves.

        A column that is far from zero in every row, such as a year, is dense anyway and is centred.
        """
        nonzeros, low, high = statistics.nonzeros, statistics.low, statistics.high
        typical = np.exp(statistics.log_sum / np.maximum(nonzeros, 1))
        middle, reach = high / 2 + low / 2, high / 2 - low / 2
        far = (nonzeros == statistics.rows) & (reach > 0) & (abs(middle) > 2 * reach)
        center, typical = np.where(far, middle, 0), np.where(far, reach / 2, typical)
        bound = np.full(len(nonzeros), UNBOUNDED if linear else _BOUND)
        scaled = Scaling(center, (nonzeros > 0) / typical.clip(1e-300), -bound, bound)
        return cls(scaled, _TYPICAL_SQUARE * float(nonzeros.sum()) / statistics.rows)

    def attach(self, reader: Reader) -> None:
        """Raise unless these are the reader's columns."""
        fits = self.width == len(reader.number_columns) == reader.kinds.count("number")
        require(fits and self.width == len(reader.kinds), "a sparse encoding has more than numbers")

    @property
    def width(self) -> int:
        """The number of inputs that a row becomes."""
        return len(self.scaling.scale)

    @property
    def dense_width(self) -> int:
        """None of the inputs is dense."""
        return 0

    @property
    def levels(self) -> list[list[str]]:
        """Sparse rows have no categories."""
        return []

    def encode(self, prepared: Matrix, dtype: DTypeLike, native: bool = True) -> Matrix:
        """Return prepared rows as sparse inputs."""
        from scipy.sparse import csr_array

        rows = prepared if is_sparse(prepared) else csr_array(prepared.astype(float))
        if self._centers.nnz:
            rows = rows - csr_array(np.ones((rows.shape[0], 1))) @ self._centers
            rows.sort_indices()
        own, columns = self.scaling, rows.indices
        data = np.nan_to_num(rows.data * own.scale[columns]).clip(
            own.low[columns], own.high[columns]
        )
        return csr_array((data.astype(dtype), columns, rows.indptr), rows.shape)

    def apply(self, numbers: Array, codes: Array) -> tuple[Array, Any, Any]:
        """Return the inputs for dense rows, of which none is looked up."""
        return self.scaling.apply(self.scaling.standardize(numbers)), None, None

    def slopes(self, numbers: Array) -> tuple[Array, Array]:
        """Return the derivative of each input for dense rows, and the number that it is by."""
        with np.errstate(over="ignore"):
            slopes = self.scaling.slopes(self.scaling.standardize(numbers))
        return np.where(np.isnan(numbers), 0, slopes * self.scaling.scale), np.arange(self.width)

    def unwhitened(self) -> SparseEncoding:
        """Sparse rows are never whitened."""
        return self

    def before_whitening(self, weights: Array) -> Array:
        """Return the rows of a first layer as they are."""
        return weights

    def bounded(self) -> SparseEncoding:
        """Return a linear encoding with bounds that only a wild value meets."""
        return replace(self, scaling=self.scaling.bounded())

    def starting_deviations(self) -> Array:
        """Return the spread of a first layer's starting weights, for each input."""
        return np.full(self.width, self.width**-0.5)

    def extended(self, reader: Reader, prepared: Matrix) -> tuple[SparseEncoding, Array]:
        """Scale the columns that now have their first non-zeros.

        Also return the present input that each new input carries on from, or -1.
        """
        from scipy.sparse import csr_array

        fresh = self.fit(measure_sparse(csr_array(prepared)), linear=False).scaling
        woken = (self.scaling.scale == 0) & (fresh.scale != 0) & (fresh.center == 0)
        scaling = replace(self.scaling, scale=np.where(woken, fresh.scale, self.scaling.scale))
        return replace(self, scaling=scaling), np.where(woken, -1, np.arange(self.width))

    def sources(self, reader: Reader) -> Array:
        """Return the user's column that each input comes from, or -1 if it is always zero."""
        return np.where(self.scaling.scale != 0, reader.number_columns, -1)

    def notes(self, reader: Reader) -> dict[int, str]:
        """Nothing is decided of single columns."""
        return {}

    def input_names(self, reader: Reader) -> list[str]:
        """Name the inputs."""
        return reader.number_names()

    def unscale(self, weights: Array, biases: Array) -> tuple[Array, Array]:
        """Restate a layer on the inputs as one on their raw values."""
        weights = weights * self.scaling.scale[:, None]
        return weights, biases - self.scaling.center @ weights

    @cached_property
    def _centers(self) -> Matrix:
        from scipy.sparse import csr_array

        return csr_array(self.scaling.center[None])


SCHEMA = Record(SparseEncoding, scaling=scaling.SCHEMA, squared_norm=NUMBER)
