"""From prepared rows to a network's inputs.

`statistics` describes the rows, `transforms/` has each step's fitting, NumPy form and state, and
`dense` and `sparse` put the steps in order. `_encode.pyx` is the fast path of the dense steps.
"""

from fastfc._typing import Matrix
from fastfc.encoding import dense, sparse
from fastfc.encoding.dense import DenseEncoding
from fastfc.encoding.sparse import SparseEncoding
from fastfc.encoding.statistics import SparseStatistics, Statistics
from fastfc.storage.schema import OneOf
from fastfc.tables.reader import Reader

__all__ = ["ENCODING", "DenseEncoding", "Encoding", "SparseEncoding", "fit_encoding"]

Encoding = DenseEncoding | SparseEncoding
ENCODING = OneOf({"dense": dense.SCHEMA, "sparse": sparse.SCHEMA})


def fit_encoding(
    reader: Reader, statistics: Statistics, sample: Matrix, linear: bool, bins: int = 0
) -> Encoding:
    """Fit an encoding, with so many `bins` for each number.

    A `linear` one only shifts and scales, so that lines stay straight.
    """
    if isinstance(statistics, SparseStatistics):
        return SparseEncoding.fit(statistics, linear)
    return DenseEncoding.fit(reader, statistics, sample, linear, bins)
